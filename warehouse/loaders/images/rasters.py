"""Reading PNG, JPEG, TIFF and the other formats that hold one picture."""

from pathlib import Path

import numpy as np
import SimpleITK
from PIL import ExifTags, Image, ImageFile, ImageOps

from warehouse.loaders.images.formats import ImageDecodeError, validate_size

PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def open_raster(path: Path) -> ImageFile.ImageFile:
    """Open `path` and validate its header, without decoding its pixels."""
    image = Image.open(path, formats=PILLOW_FORMATS)
    try:
        validate_size(image.width * image.height)
        if image.format in ("TIFF", "GIF", "WEBP") and getattr(image, "is_animated", False):
            raise ImageDecodeError(f"{image.format} has several pages; save the one to classify")
    except Exception:
        image.close()
        raise
    return image


def read_raster(path: Path) -> np.ndarray:
    """Return the grey or RGB values at their full depth. Dots per inch describe a print, so they are not a spacing."""
    with open_raster(path) as image:
        if _is_deep_colour(image):  # Pillow would keep only the high byte
            return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path, imageIO=f"{image.format}ImageIO"))
        oriented_image = ImageOps.exif_transpose(image)
        is_greyscale = oriented_image.mode == "L" or oriented_image.mode.startswith(("I", "F"))
        return np.asarray(oriented_image if is_greyscale else oriented_image.convert("RGB"))


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return int(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8))) > 8
    return image.format == "PNG" and ";16" in str(image.tile[0].args)
