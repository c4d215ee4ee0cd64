"""The figures of the imaging section."""

import io
import math

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure as Canvas
from PIL import Image

from analytics.report.blocks import Number
from analytics.report.plotting import BLUE, RED, TEXT_COLOR, create_integer_locator, draw_point_ranges, wrap_label
from analytics.report.suppression import CellRanges

GRID_COLUMN_COUNT = 6
THUMBNAIL_SIZE_PIXELS = (128, 128)


def draw_confusion_matrix(canvas: Canvas, classes: list[str], ranges: CellRanges) -> None:
    """Draw the matrix. The shading also uses `ranges`, because shading by exact counts would disclose them."""
    axes = canvas.subplots()
    intensities = ranges.minimum / max(ranges.minimum.max(), 1)
    has_many_classes = len(classes) > 3
    font_size = 8 if has_many_classes else 11
    for (true_index, predicted_index), intensity in np.ndenumerate(intensities):
        minimum = ranges.minimum[true_index, predicted_index]
        maximum = ranges.maximum[true_index, predicted_index]
        cell_color = colormaps["Blues"](0.05 + 0.75 * intensity)
        axes.barh(true_index, 0.98, 0.97, left=predicted_index - 0.49, color=cell_color)
        text = f"{minimum:,}" if minimum == maximum else f"{minimum:,}–{maximum:,}"
        text_color = "white" if intensity > 0.7 else TEXT_COLOR
        axes.text(predicted_index, true_index, text, ha="center", va="center", size=font_size, color=text_color)
    labels = [wrap_label(name, 14) for name in classes]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if has_many_classes else 0)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Predicted", ylabel="True", xlim=(-0.5, len(labels) - 0.5), ylim=(len(labels) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_loss_curves(canvas: Canvas, curves: pl.DataFrame) -> None:
    axes = canvas.subplots()
    for curve in curves.partition_by("network"):
        handles = [
            *axes.plot(curve["epoch"], curve["train_loss"], "o-", color=BLUE, markersize=2.5),
            *axes.plot(curve["epoch"], curve["validation_loss"].cast(pl.Float64), "s--", color=RED, markersize=2.5),
        ]
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.grid(axis="y")
    network_count = curves["network"].n_unique()
    axes.legend(handles, ["Training", "Validation"], title=f"{network_count} networks" if network_count > 1 else None)


def draw_variant_aurocs(canvas: Canvas, aurocs: dict[str, Number]) -> None:
    axes = canvas.subplots()
    draw_point_ranges(axes, [wrap_label(variant, 22) for variant in aurocs], aurocs.values())
    axes.set_xlim(right=min(axes.get_xlim()[1], 1.003))
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel("AUROC")


def draw_overlays(canvas: Canvas, overlays: pl.DataFrame, column: str) -> None:
    row_count = math.ceil(overlays.height / GRID_COLUMN_COUNT)
    for index, row in enumerate(overlays.to_dicts()):
        axes = canvas.add_subplot(row_count, GRID_COLUMN_COUNT, index + 1)
        image = Image.open(io.BytesIO(row[column]))
        image.thumbnail(THUMBNAIL_SIZE_PIXELS)
        axes.imshow(image, interpolation="none")
        prediction_text = f"{wrap_label(row['predicted'], 14, max_lines=1)}, {row['probability']:.0%}"
        label_text = f"labelled {wrap_label(row['label'], 12, max_lines=1)}" if row["label"] else "no label"
        axes.set_title(f"{prediction_text}\n{label_text}", weight="normal", size=8.5)
        axes.set_axis_off()
