"""The input of the image models: decoded images with their pixel size, and their labels, patients and masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np


@dataclass(frozen=True)
class SourceImage:
    pixels: np.ndarray  # uint8, of shape (height, width, channels), with 1 or 3 channels
    spacing_mm: float | None = None  # the side of a pixel, if known


@dataclass(frozen=True)
class LabelledImages:
    """Images, and for each its class index, its patient and its boolean mask, if it has one."""

    images: Sequence[SourceImage]
    labels: np.ndarray
    patient_ids: np.ndarray
    masks: Sequence[np.ndarray | None]

    def select_rows(self, row_mask: np.ndarray) -> LabelledImages:
        return LabelledImages(
            images=list(compress(self.images, row_mask)),
            labels=self.labels[row_mask],
            patient_ids=self.patient_ids[row_mask],
            masks=list(compress(self.masks, row_mask)),
        )

    def count_outlines(self) -> int:
        """Return the number of masks that are not empty."""
        return sum(mask is not None and bool(mask.any()) for mask in self.masks)
