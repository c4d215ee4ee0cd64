"""What the readers of all image formats share: suffixes, size limits, their result and their error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from PIL import Image

RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr")
IMAGE_SUFFIXES = RASTER_SUFFIXES + DICOM_SUFFIXES + VOLUME_SUFFIXES

MAX_PIXEL_COUNT = 80_000_000  # per plane; a mammogram has 30 million
MAX_VOXEL_COUNT = 1_000_000_000  # a chest CT of 1,000 slices has 262 million
MAX_CROPPED_VOLUME_SIDE = 128  # a volume up to this size is treated as a crop, and its middle slice is stored
HOUNSFIELD_THRESHOLD = -500  # where no tag names the modality, a lower value, such as air's -1000, identifies CT


class ImageDecodeError(Exception):
    """A manifest row cannot be decoded.

    The message is stored as `raw.images.problem`, and is part of the data set's digest. Rewording one makes a data
    set that is already loaded appear changed.
    """


class ImagePlane(NamedTuple):
    values: np.ndarray  # (height, width) or (height, width, channels), in the source's units
    spacing_mm: tuple[float, float] | None = None  # between rows, and between columns
    is_hounsfield: bool = False
    patient_id: str | None = None


def is_image(path: PurePath) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def is_raster(path: PurePath) -> bool:
    return path.name.lower().endswith(RASTER_SUFFIXES)


def is_volume(path: PurePath) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES)


def get_stem(path: PurePath) -> str:
    """Return the file name without its image suffix. A UID, which has dots and no suffix, is returned whole."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


@contextmanager
def translate_decode_errors() -> Iterator[None]:
    """Convert any exception that a decoder raises in the block to `ImageDecodeError`."""
    try:
        yield
    except ImageDecodeError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageDecodeError(f"image has over {MAX_PIXEL_COUNT:,} pixels") from error
    except Exception as error:  # Pillow, pydicom and ITK raise about a dozen exception types
        raise ImageDecodeError("image file is corrupt or in an unknown format") from error


def get_middle_index(shape: tuple[int, ...]) -> int:
    """Return the index of the slice that represents a volume of `shape` (slices, height, width)."""
    if shape[0] > 1 and max(shape) > MAX_CROPPED_VOLUME_SIDE:
        raise ImageDecodeError("a whole scan needs coordX, coordY and coordZ in the manifest")
    return shape[0] // 2


def validate_size(pixel_count: float, plane_count: float = 1) -> None:
    for count, limit in ((pixel_count, MAX_PIXEL_COUNT), (pixel_count * plane_count, MAX_VOXEL_COUNT)):
        if count > limit:
            raise ImageDecodeError(f"image has over {limit:,} pixels")
