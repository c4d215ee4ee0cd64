"""Boolean outlines in the pixels of the source image: their extraction, their size, and their agreement."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

EIGHT_NEIGHBOURS = np.ones((3, 3))
HAUSDORFF_PERCENTILE = 95


class OutlineAgreement(NamedTuple):
    dice: float
    iou: float
    hd95_pixels: float


def extract_outline(probabilities: np.ndarray, is_centred_lesion: bool) -> np.ndarray:
    """Return the pixels with a probability above one half; for a centred lesion, only the most central region."""
    outline = probabilities > 0.5
    if not is_centred_lesion or not outline.any():
        return outline
    regions, _ = ndimage.label(outline, EIGHT_NEIGHBOURS)
    coordinates = np.argwhere(outline)
    distances = np.linalg.norm(coordinates - (np.array(outline.shape) - 1) / 2, axis=1)
    return regions == regions[tuple(coordinates[distances.argmin()])]


def measure_long_axis(outline: np.ndarray) -> float:
    """Return the longest extent of the outline's largest region, in pixels. It is 0 for an empty outline."""
    if not outline.any():
        return 0.0
    regions, _ = ndimage.label(outline, EIGHT_NEIGHBOURS)
    largest_region = regions == np.bincount(regions[outline]).argmax()
    return float(pdist(np.argwhere(_find_boundary(largest_region))).max(initial=0) + 1)


def compare_outlines(predicted: np.ndarray, reference: np.ndarray) -> OutlineAgreement:
    """Return Dice, the intersection over union, and the 95th-percentile Hausdorff distance.

    The distance is the larger of the two directed percentiles between the boundaries' pixels. Two empty outlines
    agree perfectly. If only one is empty, the distance is the image's diagonal, so that a miss is not left out.
    """
    if not (predicted.any() and reference.any()):
        is_miss = predicted.any() or reference.any()
        return (
            OutlineAgreement(0.0, 0.0, float(np.hypot(*reference.shape)))
            if is_miss
            else OutlineAgreement(1.0, 1.0, 0.0)
        )
    intersection, union = (predicted & reference).sum(), (predicted | reference).sum()
    first, second = _find_boundary(predicted), _find_boundary(reference)
    distance = max(
        np.percentile(ndimage.distance_transform_edt(~target)[origin], HAUSDORFF_PERCENTILE)
        for origin, target in ((first, second), (second, first))
    )
    return OutlineAgreement(
        float(2 * intersection / (intersection + union)), float(intersection / union), float(distance)
    )


def _find_boundary(outline: np.ndarray) -> np.ndarray:
    return outline & ~ndimage.binary_erosion(outline)
