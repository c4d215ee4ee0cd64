"""The figures that compare countries by their socio-demographic index (SDI)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from analytics.report.blocks import Number
from analytics.report.plotting import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    TEXT_COLOR,
    create_decimal_formatter,
    create_integer_locator,
    label_panels,
    wrap_label,
)

REGION_COLORS = (*PALETTE, TEXT_COLOR)
REGION_MARKERS = "os^vDPX"
FIRST_AND_LAST_YEAR_STYLES = ((RED, "--"), (BLUE, "-"))
MAX_BUBBLE_AREA = 500
MIN_BUBBLE_AREA = 4
LABELLED_EXTREME_COUNT = 4  # of the highest values, and of the lowest
LABEL_CHARACTER_WIDTH = 0.014  # as shares of a panel's width and height, to keep labels apart
LABEL_HEIGHT = 0.035
LABEL_MARGIN = 0.015
# By the direction from a marker to its label, in order of preference.
LABEL_ALIGNMENTS = {
    (1, 0): ("left", "center"),
    (-1, 0): ("right", "center"),
    (0, 1): ("center", "bottom"),
    (0, -1): ("center", "top"),
}


def draw_sdi_scatter_plots(
    canvas: Canvas, countries: pl.DataFrame, expected_rates: pl.DataFrame, rate_label: str, captions: dict[str, str]
) -> None:
    """Draw a panel for each column in `captions`, which is `rate` or `eapc`, with its caption as the title."""
    panels = canvas.subplots(1, len(captions), squeeze=False)[0]
    regions = countries.sort("super_region").partition_by("super_region")
    handles = {}
    for axes, (column, caption) in zip(panels, captions.items(), strict=True):
        for region, color, marker in zip(regions, REGION_COLORS, REGION_MARKERS, strict=False):
            (handles[region["super_region"][0]],) = axes.plot(
                region["sdi"], region[column], marker, color=color, alpha=0.8, markeredgewidth=0
            )
        if column == "eapc":
            axes.axhline(0, color=GREY, linewidth=0.8)
        elif expected_rates.height:
            (handles["Expected rate"],) = axes.plot(*expected_rates.select("sdi", "expected_rate"), color=TEXT_COLOR)
        axes.margins(y=0.08)
        if column == "rate":
            axes.set_ylim(bottom=0)
        axes.set_title(caption)
        axes.set(xlabel="Socio-demographic index", ylabel=wrap_label(rate_label, 45) if column == "rate" else "EAPC, %")
        axes.yaxis.set_major_formatter(create_decimal_formatter())
        axes.grid(axis="y")
        points = countries.select("location", "sdi", value=column).drop_nulls().sort("value", descending=True)
        names = points["location"].to_list()
        extreme_names = names[:LABELLED_EXTREME_COUNT] + names[::-1][:LABELLED_EXTREME_COUNT]
        _label_points(axes, points, dict.fromkeys(extreme_names))
    label_panels(panels)
    canvas.legend(handles.values(), handles, loc="outside lower center", ncols=3, fontsize=8)


def draw_inequality_plots(canvas: Canvas, indices: pl.DataFrame, countries: pl.DataFrame, rate_label: str) -> None:
    """Draw the regression of the slope index and the concentration curve, for each year in `countries`."""
    slope_axes, concentration_axes = canvas.subplots(1, 2)
    concentration_axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    years = countries.sort("year", maintain_order=True).partition_by("year")
    slope_handles = []
    for points, (color, line_style) in zip(years, FIRST_AND_LAST_YEAR_STYLES[-len(years) :], strict=True):
        row = indices.filter(year=points["year"][0]).row(0, named=True)
        style: dict[str, Any] = {"color": color, "linestyle": line_style}
        areas = MAX_BUBBLE_AREA * points["population"].to_numpy() / countries["population"].to_numpy().max()
        slope_axes.scatter(
            points["relative_rank"],
            points["rate"],
            np.maximum(areas, MIN_BUBBLE_AREA),
            facecolors=color if line_style == "-" else "none",
            edgecolors=color,
            linewidths=0.6,
            alpha=0.45 if line_style == "-" else 0.8,
        )
        slope_axes.plot([0, 1], [row["intercept"], row["intercept"] + row["slope_index"]], **style)
        slope = Number.with_significant_digits(row["slope_index"], row["slope_index_lower"], row["slope_index_upper"])
        slope_handles.append(Line2D([], [], **style, label=f"{row['year']}: {slope}"))
        index, lower, upper = (row[f"concentration_index{suffix}"] for suffix in ("", "_lower", "_upper"))
        concentration = Number(index, lower, upper, digits=3)
        concentration_axes.plot(
            [0, *points["cumulative_population_share"]],
            [0, *points["cumulative_burden_share"]],
            **style,
            label=f"{row['year']}: {concentration}",
        )
    slope_axes.set_title("Slope index of inequality")
    slope_axes.set(xlabel="Relative rank by SDI", ylabel=wrap_label(rate_label, 45))
    slope_axes.set_ylim(0, 1.15 * slope_axes.get_ylim()[1])  # leaves room for the legend
    slope_axes.yaxis.set_major_formatter(create_decimal_formatter())
    slope_axes.grid(axis="y")
    slope_axes.legend(handles=slope_handles, loc="upper right", fontsize=8)
    concentration_axes.set_title("Concentration index")
    concentration_axes.set(xlim=(0, 1), xlabel="Cumulative share of the population, by SDI")
    concentration_axes.set(ylim=(0, 1), ylabel="Cumulative share of the burden")
    is_above_diagonal = indices["concentration_index"][-1] < 0
    concentration_axes.legend(loc="lower right" if is_above_diagonal else "upper left", fontsize=8)
    label_panels([slope_axes, concentration_axes])


def draw_inequality_by_year(canvas: Canvas, indices: pl.DataFrame, unit: str) -> None:
    panels = canvas.subplots(1, 2)
    titles = {"slope_index": "Slope index of inequality", "concentration_index": "Concentration index"}
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        lower, upper = indices[f"{column}_lower"], indices[f"{column}_upper"]
        axes.fill_between(indices["year"], lower, upper, color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(indices["year"], indices[column], color=BLUE, marker="o", markersize=3)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set_title(title)
        axes.set(xlabel="Year", ylabel=wrap_label(f"Difference {unit}") if column == "slope_index" else "Index")
        axes.xaxis.set_major_locator(create_integer_locator())
        axes.yaxis.set_major_formatter(create_decimal_formatter())
        axes.grid(axis="y")
    label_panels(panels)


def _label_points(axes: Axes, points: pl.DataFrame, names: Iterable[str]) -> None:
    """Label the `points` of `names`, in order. A label is omitted if no side is clear of other points and labels."""
    axes.autoscale_view()
    positions = axes.transLimits.transform(points.select("sdi", "value").to_numpy())
    label_boxes: list[Bbox] = []
    for name in names:
        index = points["location"].to_list().index(name)
        text = wrap_label(name, 26, max_lines=1)
        size = np.array([LABEL_CHARACTER_WIDTH * len(text), LABEL_HEIGHT])
        for direction, (horizontal_alignment, vertical_alignment) in LABEL_ALIGNMENTS.items():
            centre = positions[index] + np.array(direction) * (size / 2 + LABEL_MARGIN)
            box = Bbox([centre - size / 2, centre + size / 2])
            # Another marker close to the text would make the label ambiguous.
            padded_box = box.padded(3 * LABEL_MARGIN, (1 + abs(direction[1])) * LABEL_MARGIN)
            is_covered = padded_box.count_contains(np.delete(positions, index, 0))
            if is_covered or box.count_overlaps(label_boxes) or min(box.min) < 0 or max(box.max) > 1:
                continue
            label_boxes.append(box)
            x, y = positions[index] + np.array(direction) * LABEL_MARGIN
            axes.text(x, y, text, transform=axes.transAxes, size=7, ha=horizontal_alignment, va=vertical_alignment)
            break
