"""Telling a mask's foreground from its background, however the mask was saved."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from warehouse.loaders.images.formats import ImageDecodeError
from warehouse.loaders.images.rasters import open_raster

MAX_GREY_LABEL_COUNT = 8  # more levels than this, up to a bright maximum, are the trace of compression or smoothing
MIN_BRIGHT_LEVEL = 128
MAX_ASPECT_RATIO_ERROR = 0.05


def read_raster_mask(path: Path) -> np.ndarray:
    """Return a boolean array of shape (height, width)."""
    with open_raster(path) as file:
        image = ImageOps.exif_transpose(file)
        if file.format == "JPEG":
            values = np.asarray(image.convert("L"))
            return values > values.max() / 2
    if image.mode == "P":
        return _find_palette_foreground(image)
    if image.mode.endswith("A") and np.ptp(opacity := np.asarray(image.getchannel("A"))):
        return find_foreground(opacity)  # an overlay on a transparent background
    return find_foreground(np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image))


def find_foreground(values: np.ndarray) -> np.ndarray:
    """Return where `values` are not zero, or above half their maximum if they are shades and not labels."""
    values = np.nan_to_num(np.atleast_3d(values).max(axis=2))
    levels = np.unique(values)
    has_shades = len(levels) > MAX_GREY_LABEL_COUNT and (levels[-1] >= MIN_BRIGHT_LEVEL or levels[-1] <= 1)
    return values > (levels[-1] / 2 if has_shades else 0)


def resize_mask(foreground: np.ndarray, source_shape: tuple[int, ...], stored_shape: tuple[int, ...]) -> np.ndarray:
    """Resize the mask of an image of `source_shape` to `stored_shape`."""
    row_scale, column_scale = np.divide(foreground.shape, source_shape[:2])
    if abs(row_scale / column_scale - 1) > MAX_ASPECT_RATIO_ERROR:
        raise ImageDecodeError("its shape differs from the image's")
    return np.asarray(Image.fromarray(foreground).resize((stored_shape[1], stored_shape[0]), Image.Resampling.NEAREST))


def _find_palette_foreground(image: Image.Image) -> np.ndarray:
    """The background is the palette's first entry or its black, whichever has more of the image's border."""
    candidates = np.asarray(image) != 0, find_foreground(np.asarray(image.convert("RGB")))
    return min(candidates, key=lambda foreground: foreground.sum() - foreground[1:-1, 1:-1].sum())
