"""Images with a model's predictions and outlines, from which every result table is computed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from analytics.imaging.image_sets import ImageSet
from models.imaging.examples import SourceImage
from models.imaging.outlines import measure_long_axis
from models.imaging.predictions import Predictions

PATIENT_KEY = pl.coalesce("patient_id", "group_id")


@dataclass(frozen=True)
class ScoredImages:
    rows: pl.DataFrame  # of marts.images, with the columns of `add_predictions`, `area_mm2` and `diameter_mm`
    images: Sequence[SourceImage]
    reference_masks: Sequence[np.ndarray | None]
    classes: list[str]
    predictions: Predictions
    outlines: Sequence[np.ndarray] | None

    @classmethod
    def from_predictions(
        cls, image_set: ImageSet, classes: list[str], predictions: Predictions, outlines: Sequence[np.ndarray] | None
    ) -> ScoredImages:
        areas = diameters = pl.Series([None] * len(image_set.rows), dtype=pl.Float64)
        if outlines:
            areas = pl.Series([float(outline.sum()) for outline in outlines])
            diameters = pl.Series([measure_long_axis(outline) for outline in outlines])
        spacings = image_set.rows["pixel_spacing_mm"]
        rows = add_predictions(image_set.rows, predictions, classes).with_columns(
            area_mm2=areas * spacings**2, diameter_mm=diameters * spacings
        )
        return cls(rows, image_set.images, image_set.segmentation_masks, classes, predictions, outlines)

    @property
    def labels(self) -> np.ndarray:
        return encode_labels(self.rows, self.classes)

    @property
    def group_ids(self) -> np.ndarray:
        return self.rows["group_id"].to_numpy()

    def select_rows(self, row_mask: np.ndarray) -> ScoredImages:
        return replace(
            self,
            rows=self.rows.filter(row_mask),
            images=list(compress(self.images, row_mask)),
            reference_masks=list(compress(self.reference_masks, row_mask)),
            predictions=self.predictions.select_rows(row_mask),
            outlines=self.outlines and list(compress(self.outlines, row_mask)),
        )


def encode_labels(rows: pl.DataFrame, classes: list[str], column: str = "label") -> np.ndarray:
    """Return the index in `classes` of each value of `column`, or -1 for a null or unknown one."""
    return rows[column].replace_strict(classes, range(len(classes)), default=-1, return_dtype=pl.Int64).to_numpy()


def add_predictions(rows: pl.DataFrame, predictions: Predictions, classes: list[str]) -> pl.DataFrame:
    """Add the columns `predicted`, `probability` (of the predicted class) and `probabilities`."""
    map_entries = [
        [{"key": name, "value": value} for name, value in zip(classes, row, strict=True)]
        for row in predictions.probabilities.tolist()
    ]
    return rows.with_columns(
        predicted=pl.Series(classes).gather(predictions.class_indices),
        probability=predictions.probabilities[np.arange(len(rows)), predictions.class_indices],
        probabilities=pl.Series(map_entries),
    )
