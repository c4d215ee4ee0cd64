"""Grad-CAM overlays and drawn outlines, as result rows and as PNG files."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import colormaps
from PIL import Image, ImageOps
from scipy.ndimage import binary_dilation

from analytics.imaging.scored_images import ScoredImages
from models.imaging.classifier import Classifier
from models.imaging.grad_cam import compute_grad_cam
from warehouse.errors import UserError
from warehouse.results.imaging import ImageExplanation
from warehouse.run_writer import RunWriter

OVERLAY_SIZE = 224
MAX_OVERLAY_OPACITY = 0.6
OUTLINE_WIDTH_PIXELS = 2
REFERENCE_OUTLINE_RGB = (86, 180, 233)
PREDICTED_OUTLINE_RGB = (255, 140, 0)


def explain_predictions(
    run: RunWriter, classifier: Classifier, scored: ScoredImages, images_per_dataset: int
) -> list[dict]:
    """Write and return Grad-CAM rows. Test and external images are selected first, round-robin by predicted class.

    Within a class, images are ordered by their digest, so that the selection does not favour good predictions.
    """
    rank_in_class = pl.col("digest").rank("ordinal").over("dataset", "is_outside_test", "predicted")
    selected = (
        scored.rows.with_row_index()
        .with_columns(is_outside_test=~pl.col("split").is_in(["test", "external"]))
        .sort("is_outside_test", rank_in_class, "predicted")
        .filter(pl.int_range(pl.len()).over("dataset") < images_per_dataset)
    )
    rows = []
    for row in selected.select("index", "dataset", "path", "label", "predicted", "probability").iter_rows(named=True):
        index = row["index"]
        image = scored.images[index]
        heat_map = compute_grad_cam(classifier, image, scored.classes.index(row["predicted"]))
        peak_x, peak_y = _locate_peak(heat_map)
        row |= {"peak_x": peak_x, "peak_y": peak_y, "overlay": _render_overlay(image.pixels, heat_map)}
        row["outlines"] = None
        if scored.outlines:
            row["outlines"] = _render_outlines(image.pixels, scored.outlines[index], scored.reference_masks[index])
        rows.append(row)
    run.write(ImageExplanation, rows)
    return rows


def _locate_peak(heat_map: np.ndarray) -> tuple[float, float]:
    """Return the (x, y) of the maximum as fractions of the width and height, or NaN if the map is all zero."""
    if not heat_map.any():
        return np.nan, np.nan
    peak_y, peak_x = np.add(np.unravel_index(heat_map.argmax(), heat_map.shape), 0.5) / heat_map.shape
    return peak_x, peak_y


def _render_overlay(image: np.ndarray, heat_map: np.ndarray) -> bytes:
    """Return a PNG of the heat map over the image. The overlay is transparent where the heat map is zero."""
    colours = colormaps["plasma"](heat_map)[..., :3] * 255
    opacity = MAX_OVERLAY_OPACITY * heat_map[..., None]
    blended = Image.fromarray(np.rint(image * (1 - opacity) + colours * opacity).astype(np.uint8))
    return _encode_png(_scale_to_overlay_size(blended))


def _render_outlines(image: np.ndarray, predicted: np.ndarray, reference: np.ndarray | None) -> bytes:
    """Return a PNG of the image with the boundaries of the reference outline, if any, and of the predicted one."""
    pixels = np.array(_scale_to_overlay_size(Image.fromarray(image.repeat(3 // image.shape[2], axis=2))))
    for mask, colour in ((reference, REFERENCE_OUTLINE_RGB), (predicted, PREDICTED_OUTLINE_RGB)):
        if mask is not None:
            inside = np.asarray(_scale_to_overlay_size(Image.fromarray(mask * np.uint8(255)))) > 127
            pixels[binary_dilation(inside, iterations=OUTLINE_WIDTH_PIXELS) & ~inside] = colour
    return _encode_png(Image.fromarray(pixels))


def _scale_to_overlay_size(image: Image.Image) -> Image.Image:
    return ImageOps.contain(image, (OVERLAY_SIZE, OVERLAY_SIZE))


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def save_overlays(explanations: list[dict], output_directory: Path) -> None:
    """Write the overlay of each row from `explain_predictions` as a PNG file."""
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        for number, row in enumerate(explanations, 1):
            name = re.sub(r"[^\w-]+", "_", f"{row['path'][-40:]}-{row['predicted'][:20]}")
            (output_directory / f"{number:03}-{name}.png").write_bytes(row["overlay"])
    except OSError as error:
        raise UserError(
            f"The predictions are stored, but {output_directory} cannot be written: {error.strerror}. "
            "Pass --overlays with another directory."
        ) from None
