"""Conversion of images to one intensity window, so that a grey level means the same source value in all of them."""

from dataclasses import replace

import numpy as np
import polars as pl

from analytics.imaging.image_sets import ImageSet
from warehouse.errors import UserError

type Window = tuple[float, float]

# A window that is the image's own range has clipped no value, so it converts to any other.
HAS_FIXED_WINDOW = pl.col("window_source").is_in(["option", "ct"])


def find_common_window(image_set: ImageSet) -> Window | None:
    """Return the source values that every fixed window includes, or None if no image has a fixed window."""
    rows = image_set.rows.filter(HAS_FIXED_WINDOW)
    if rows.is_empty():
        return None
    low, high = rows.select(pl.max("window_low"), pl.min("window_high")).row(0)
    if low >= high:
        raise UserError("The images' windows do not overlap. Load them again with the same --window and --replace.")
    return low, high


def convert_to_window(image_set: ImageSet, window: Window | None) -> ImageSet:
    """Rescale each image that was loaded with another window, or raise `UserError` if that window clipped `window`."""
    if window is None:
        return image_set
    low, high = window
    clipped = image_set.rows.filter(HAS_FIXED_WINDOW, (pl.col("window_low") > low) | (pl.col("window_high") < high))
    if clipped.height:
        dataset, clipped_low, clipped_high = clipped.select("dataset", "window_low", "window_high").row(0)
        raise UserError(
            f"The images of {dataset} hold the values from {clipped_low:g} to {clipped_high:g}, and the model needs "
            f"those from {low:g} to {high:g}. Load them again with --window {low:g} {high:g} --replace."
        )
    images = list(image_set.images)
    for index, (image_low, image_high) in enumerate(image_set.rows.select("window_low", "window_high").rows()):
        if image_low is not None and (image_low, image_high) != window:
            source_values: np.ndarray = np.linspace(image_low, image_high, 256)
            levels = np.interp(source_values, window, (0, 255)).round().astype(np.uint8)
            images[index] = replace(images[index], pixels=levels[images[index].pixels])
    return replace(image_set, images=images)
