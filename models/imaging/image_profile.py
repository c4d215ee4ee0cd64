"""A summary of the training images, and the ways in which other images differ from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.imaging.examples import SourceImage

INTENSITY_PERCENTILES = (5, 50, 95)
# A data set is unlike the training images if the mean of a percentile differs by more than MAX_INTENSITY_SHIFT of the
# training images' standard deviation, plus SAMPLING_ERROR_MULTIPLIER standard errors, and by MIN_GREY_LEVEL_SHIFT.
MAX_INTENSITY_SHIFT = 0.5
SAMPLING_ERROR_MULTIPLIER = 3.5
MIN_GREY_LEVEL_SHIFT = 5
MAX_SIZE_RATIO = 1.15  # beyond the training images' range


@dataclass(frozen=True)
class ImageProfile:
    """Aggregates only. The field names are stored in the model file."""

    intensity_means: tuple[float, ...]  # of each image's INTENSITY_PERCENTILES
    intensity_stds: tuple[float, ...]
    side_range_pixels: tuple[float, float]  # the 5th and the 95th percentile of the longer side
    side_range_mm: tuple[float, float] | None
    spacing_range_mm: tuple[float, float] | None
    has_colour: bool

    @classmethod
    def from_images(cls, images: Sequence[SourceImage]) -> ImageProfile:
        percentiles = np.array([np.percentile(image.pixels, INTENSITY_PERCENTILES) for image in images])
        sides = np.array([max(image.pixels.shape[:2]) for image in images])
        spacings = np.array([image.spacing_mm or np.nan for image in images])
        is_known = ~np.isnan(spacings)
        return cls(
            intensity_means=tuple(percentiles.mean(axis=0).tolist()),
            intensity_stds=tuple(percentiles.std(axis=0).tolist()),
            side_range_pixels=_compute_range(sides),
            side_range_mm=_compute_range((sides * spacings)[is_known]) if is_known.any() else None,
            spacing_range_mm=_compute_range(spacings[is_known]) if is_known.any() else None,
            has_colour=bool(np.mean([image.pixels.shape[2] == 3 for image in images]) > 0.5),
        )


def _compute_range(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [5, 95])
    return float(low), float(high)


def describe_differences(training: ImageProfile, images: Sequence[SourceImage]) -> list[str]:
    """Return a phrase for each way in which `images` are unlike the training images."""
    other = ImageProfile.from_images(images)
    differences = []
    if other.has_colour != training.has_colour:
        differences.append("they are in colour, not grey" if other.has_colour else "they are grey, not in colour")
    ranges = [("width", "pixels", other.side_range_pixels, training.side_range_pixels)]
    if other.side_range_mm and training.side_range_mm and other.spacing_range_mm and training.spacing_range_mm:
        ranges = [
            ("width", "mm", other.side_range_mm, training.side_range_mm),
            ("pixel spacing", "mm", other.spacing_range_mm, training.spacing_range_mm),
        ]
    for name, unit, (low, high), (training_low, training_high) in ranges:
        if not training_low / MAX_SIZE_RATIO <= (low + high) / 2 <= training_high * MAX_SIZE_RATIO:
            differences.append(
                f"their {name} is {_format_range(low, high)} {unit}, not {_format_range(training_low, training_high)}"
            )
    tolerances = np.array(training.intensity_stds) * (
        MAX_INTENSITY_SHIFT + SAMPLING_ERROR_MULTIPLIER / len(images) ** 0.5
    )
    shifts = np.abs(np.subtract(other.intensity_means, training.intensity_means))
    if (shifts > np.maximum(tolerances, MIN_GREY_LEVEL_SHIFT)).any():
        actual, expected = ("/".join(f"{mean:.0f}" for mean in each.intensity_means) for each in (other, training))
        differences.append(f"their dark/median/bright intensities are {actual}, not {expected}")
    return differences


def _format_range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([f"{low:.3g}", f"{high:.3g}"]))
