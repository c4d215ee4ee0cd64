"""Conversion of decoded images of any size and spacing to one array: framing, min-max scaling and Otsu's mask."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from skimage.filters import threshold_otsu
from torch.nn.functional import interpolate

from models.imaging.examples import SourceImage
from models.imaging.recipes import Recipe

MAX_LESION_CROP_SIZE = 128  # pixels per side; a larger image shows more than one lesion's surroundings
MAX_LESION_CROP_MM = 90  # the same limit for finer pixels: 128 pixels of 0.7 mm
MIN_LESION_CONTRAST = 25  # grey levels by which the centre exceeds the lower quartile of its surroundings
MIN_TISSUE_FRACTION = 0.9
MIN_LESION_FRACTION = 0.75
ANTIALIAS_SIGMA = 0.4  # the width of a pixel's Gaussian footprint, in pixels


def infer_framing(images: Sequence[SourceImage]) -> str:
    """Return "tissue" for large colour images, "lesion" for small grey ones with a bright centre, or else "whole"."""
    if np.mean([_is_tissue_tile(image.pixels) for image in images]) > MIN_TISSUE_FRACTION:
        return "tissue"
    return "lesion" if np.mean([_is_lesion_crop(image) for image in images]) > MIN_LESION_FRACTION else "whole"


def _is_tissue_tile(image: np.ndarray) -> bool:
    return image.shape[2] == 3 and min(image.shape[:2]) > MAX_LESION_CROP_SIZE


def _is_lesion_crop(source: SourceImage) -> bool:
    image = source.pixels
    side = max(image.shape)
    is_small = side <= MAX_LESION_CROP_SIZE or side * (source.spacing_mm or np.inf) <= MAX_LESION_CROP_MM
    if image.shape[2] == 3 or not is_small:
        return False
    centre = _crop_centre(image, 3, 3)
    surroundings = _crop_centre(image, image.shape[0] * 2 // 3 + 1, image.shape[1] * 2 // 3 + 1)
    return bool(centre.mean() > np.quantile(surroundings, 0.25) + MIN_LESION_CONTRAST)


def preprocess_images(images: Sequence[SourceImage], recipe: Recipe) -> np.ndarray:
    """Return a uint8 array of shape (images, channels, image_size, image_size). No image affects another."""
    channel_count = max((image.pixels.shape[2] for image in images), default=1)
    batch = np.empty((len(images), channel_count, recipe.image_size, recipe.image_size), np.uint8)
    for index, source in enumerate(images):
        image = _change_frame(source.pixels, (recipe.image_size,) * 2, _get_scale(source, recipe), recipe.framing)
        if recipe.min_max_scaling:
            image = _apply_min_max_scaling(image)
        if recipe.otsu:
            image = image * compute_otsu_mask(image)[..., None]
        batch[index] = image.transpose(2, 0, 1)
    return batch


def restore_source_frame(values: np.ndarray, source: SourceImage, recipe: Recipe) -> np.ndarray:
    """Map two-dimensional float `values` from the preprocessed image onto `source`. Pixels outside it are zero."""
    scale = _get_scale(source, recipe)
    if scale or recipe.framing == "lesion":
        values = np.pad(values, 2)
    return _change_frame(values[..., None], source.pixels.shape[:2], scale and 1 / scale, recipe.framing)[..., 0]


def _get_scale(source: SourceImage, recipe: Recipe) -> float | None:
    """Return the side of the model's pixel in pixels of `source`, or None unless both are known in millimetres."""
    return recipe.pixel_spacing_mm / source.spacing_mm if recipe.pixel_spacing_mm and source.spacing_mm else None


def _change_frame(image: np.ndarray, shape: tuple[int, ...], scale: float | None, framing: str) -> np.ndarray:
    """Resample `image` to `shape` at `scale`. Without a scale, resize it, or crop a lesion, whose size is evidence."""
    if scale:
        return _resample_about_centre(image, shape, scale)
    if image.shape[:2] == shape:
        return image
    if framing == "lesion":
        return _crop_centre(image, *shape)
    channels_first = torch.tensor(image).permute(2, 0, 1)[None]
    return interpolate(channels_first, shape, mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


def _resample_about_centre(image: np.ndarray, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Sample `image` every `scale` pixels with a cubic spline, and repeat the edge pixels where it is too small."""
    offset = (np.array(image.shape[:2]) - 1) / 2 - scale * (np.array(shape) - 1) / 2
    sigma = ANTIALIAS_SIGMA * np.sqrt(max(scale**2 - 1, 0))
    channels = [
        ndimage.affine_transform(ndimage.gaussian_filter(channel, sigma), [scale] * 2, offset, shape, mode="nearest")
        for channel in image.astype(np.float32).transpose(2, 0, 1)
    ]
    resampled = np.stack(channels, axis=2)
    return np.rint(resampled.clip(0, 255)).astype(np.uint8) if image.dtype == np.uint8 else resampled


def _crop_centre(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Crop around the centre pixel, and pad by repeating the edge pixels where `image` is too small."""
    rows = np.arange(height) - height // 2 + image.shape[0] // 2
    columns = np.arange(width) - width // 2 + image.shape[1] // 2
    return image.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def _apply_min_max_scaling(image: np.ndarray) -> np.ndarray:
    """Apply the paper's equation 1, with an output range of 0 to 255. A constant image becomes 0.

    scikit-image's `rescale_intensity` rounds some ties the other way, which would change saved models' predictions.
    """
    return np.rint((image - image.min()) * (255 / max(int(np.ptp(image)), 1))).astype(np.uint8)


def compute_otsu_mask(image: np.ndarray) -> np.ndarray:
    """Return the tissue mask after morphological opening and closing. Tissue is bright in CT and dark on a slide."""
    grey = image.mean(axis=2).astype(np.uint8)
    is_bright = grey > threshold_otsu(grey)
    tissue = (is_bright if image.shape[2] == 1 else ~is_bright).astype(np.uint8)
    return ndimage.grey_closing(ndimage.grey_opening(tissue, size=3), size=3).astype(bool)
