"""Converting a plane to the stored form: 8 bits, square pixels, and at most MAX_STORED_SIDE a side."""

import hashlib
from typing import Any

import numpy as np
from PIL import Image

from warehouse.loaders.images.formats import ImagePlane

type ImageRecord = dict[str, Any]  # values by column of raw.images and raw.image_pixels
type Window = tuple[float, float] | None

MAX_STORED_SIDE = 224  # the largest input size of any recipe
LUNG_WINDOW = (-1000.0, 400.0)
MAX_SQUARE_PIXEL_ERROR = 0.01
DIGEST_LENGTH = 32


def convert_plane(plane: ImagePlane, window: Window) -> tuple[np.ndarray, ImageRecord]:
    """Return the uint8 image to store, of shape (height, width, 1 or 3), and the columns that describe it."""
    values, record = _apply_window(plane, window)
    image = _resize_image(_merge_equal_channels(values), plane.spacing_mm)
    height, width, channels = image.shape
    source_height, source_width = values.shape[:2]
    row_scale, column_scale = source_height / height, source_width / width
    if plane.spacing_mm:
        record["pixel_spacing_mm"] = plane.spacing_mm[1] * column_scale
    return image, record | {
        "header_patient_id": plane.patient_id,
        "pixels": image.tobytes(),
        "digest": compute_digest(image),
        "height": height,
        "width": width,
        "channels": channels,
        "source_height": source_height,
        "source_width": source_width,
        "source_affine": [row_scale, 0, (row_scale - 1) / 2, 0, column_scale, (column_scale - 1) / 2],
    }


def compute_digest(image: np.ndarray) -> str:
    """Return a hash that identifies a duplicate of `image` in any lossless format."""
    height, width = image.shape[:2]
    return hashlib.sha256(f"{height}x{width}".encode() + image.tobytes()).hexdigest()[:DIGEST_LENGTH]


def _apply_window(plane: ImagePlane, window: Window) -> tuple[np.ndarray, ImageRecord]:
    """Scale a window of the values to 0-255, unless they are uint8 already. An alpha channel is dropped."""
    values = np.atleast_3d(plane.values)
    values = values[..., : 3 if values.shape[2] >= 3 else 1]
    if values.dtype == np.uint8:
        return values, {}
    values = np.nan_to_num(values.astype(np.float32))
    if window:
        source = "option"
    elif plane.is_hounsfield:
        source, window = "ct", LUNG_WINDOW
    else:
        source, window = "range", (float(values.min()), float(values.max()))
    low, high = window
    fractions: np.ndarray = (values - low) / ((high - low) or 1)
    values = np.rint(fractions.clip(0, 1) * 255).astype(np.uint8)
    return values, {"window_low": float(low), "window_high": float(high), "window_source": source}


def _merge_equal_channels(values: np.ndarray) -> np.ndarray:
    is_greyscale = all(np.array_equal(values[..., 0], values[..., index]) for index in range(1, values.shape[2]))
    return values[..., :1] if is_greyscale else values


def _resize_image(values: np.ndarray, spacing_mm: tuple[float, float] | None) -> np.ndarray:
    image = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if spacing_mm and abs(spacing_mm[0] / spacing_mm[1] - 1) > MAX_SQUARE_PIXEL_ERROR:
        extent_mm = np.multiply(values.shape[:2], spacing_mm)
        height, width = np.rint(extent_mm / max(min(spacing_mm), extent_mm.max() / MAX_STORED_SIDE)).clip(1)
        image = image.resize((int(width), int(height)), Image.Resampling.LANCZOS)
    else:
        image.thumbnail((MAX_STORED_SIDE, MAX_STORED_SIDE), Image.Resampling.LANCZOS)
    return np.atleast_3d(np.asarray(image))
