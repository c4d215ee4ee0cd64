"""The figures of the risk section. Callers apply suppression before they pass the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from analytics.report.blocks import Number
from analytics.report.plotting import (
    BLUE,
    GREY,
    LIGHT_GREY,
    PALETTE,
    create_decimal_formatter,
    create_integer_locator,
    draw_point_ranges,
    get_line_style,
    wrap_label,
)

MAX_LABELLED_CURVES = 12
MAX_CURVE_LABEL_LENGTH = 20
BOX_CENTER_X = 0.365
MARKERS = "os^Dv"
CONTROLS_LABEL = "People matched to them as controls"
SERIES_SPACING = 0.6  # the part of a row that the series of a grouped forest plot share


def draw_flow_chart(canvas: Canvas, boxes: Sequence[tuple[str, int]], control_count: int | None) -> None:
    """Draw one box per (description, person count), and a last box for the controls unless `control_count` is None."""
    axes = canvas.subplots()
    all_boxes = list(boxes)
    if control_count:
        all_boxes.append((CONTROLS_LABEL, control_count))
    axes.set(xlim=(0, 1), ylim=(len(all_boxes) - 0.58, -0.42))
    axes.set_axis_off()
    arrow_style = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    for index, (description, person_count) in enumerate(all_boxes):
        is_in_cohort = index >= len(boxes) - 1
        face_color, edge_color = ("#e3f0f8", BLUE) if is_in_cohort else ("#f5f7f9", LIGHT_GREY)
        axes.barh(index, 0.72, 0.7, left=0.005, color=face_color, edgecolor=edge_color, linewidth=0.8)
        label = wrap_label(description, 48, max_lines=3)
        line_break_count = label.count("\n")
        count_y = index - (0.2 if line_break_count else 0.11)
        axes.text(BOX_CENTER_X, count_y, f"{person_count:,}", ha="center", va="center", size=11, weight="bold")
        axes.text(BOX_CENTER_X, index + 0.13, label, ha="center", va="center", size=9 - line_break_count, linespacing=1)
        if 0 < index < len(boxes):
            axes.annotate("", (BOX_CENTER_X, index - 0.35), (BOX_CENTER_X, index - 0.65), arrowprops=arrow_style)
            if excluded_count := all_boxes[index - 1][1] - person_count:
                axes.annotate("", (0.75, index - 0.5), (BOX_CENTER_X, index - 0.5), arrowprops=arrow_style)
                axes.text(0.765, index - 0.5, f"{excluded_count:,}\nleft out", va="center", color=GREY)
        elif index:
            axes.text(BOX_CENTER_X, index - 0.5, "+", ha="center", va="center", color=GREY, size=11)


def draw_cases_by_quarter(canvas: Canvas, periods: Sequence[tuple[float, int, int]]) -> None:
    """Draw a bar per (start year, quarter count, case count), whose area is proportional to its cases."""
    axes = canvas.subplots()
    for start_year, quarter_count, case_count in periods:
        style: dict[str, Any] = {
            "color": BLUE,
            "edgecolor": "white",
            "linewidth": 0.4,
            "hatch": "///" if quarter_count > 1 else None,
        }
        axes.bar(start_year, case_count / quarter_count, quarter_count / 4, align="edge", **style)
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.set_ylabel("Cases per quarter")
    axes.grid(axis="y")


def draw_lasso_path(canvas: Canvas, lasso_path: pl.DataFrame, selected_codes: Sequence[str]) -> None:
    axes = canvas.subplots()
    endpoints = {}
    for (code,), curve in lasso_path.group_by("feature", maintain_order=True):
        is_selected = code in selected_codes
        color = PALETTE[selected_codes.index(code) % len(PALETTE)] if is_selected else LIGHT_GREY
        line_width = 1.5 if is_selected else 0.7
        axes.plot(curve["penalty"], curve["coefficient"], color=color, lw=line_width, zorder=2 if is_selected else 1)
        if code in selected_codes[:MAX_LABELLED_CURVES]:
            endpoints[code] = (curve["coefficient"][-1], color)
    axes.axvline(lasso_path.filter("is_best")["penalty"][0], color=GREY, linestyle=":", linewidth=1)
    axes.set(xscale="log", xlabel="Penalty, from strong to weak", ylabel="Coefficient")
    axes.invert_xaxis()
    axes.margins(x=0)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    axes.xaxis.set(major_formatter=create_decimal_formatter(), minor_formatter=ticker.NullFormatter())
    min_label_spacing = np.ptp(axes.get_ylim()) / 22
    label_y = np.inf
    transform = axes.get_yaxis_transform()
    for code, (coefficient, color) in sorted(endpoints.items(), key=lambda item: -item[1][0]):
        label_y = min(coefficient, label_y - min_label_spacing)
        line_style = {"arrowstyle": "-", "color": color, "linewidth": 0.7, "shrinkB": 0, "relpos": (0, 0.5)}
        label = wrap_label(code.removeprefix("icd9:").removeprefix("covariate:"), MAX_CURVE_LABEL_LENGTH, max_lines=1)
        axes.annotate(label, (1, coefficient), (1.04, label_y), transform, transform, line_style, va="center", size=8)


def draw_forest_plot(canvas: Canvas, odds_ratios: Sequence[tuple[str, Number]]) -> None:
    axes = canvas.subplots()
    draw_point_ranges(axes, [wrap_label(name, 27) for name, _ in odds_ratios], [ratio for _, ratio in odds_ratios])
    _format_odds_ratio_axis(axes)


def draw_odds_ratio_pairs(canvas: Canvas, points: pl.DataFrame) -> None:
    _format_odds_ratio_axis(_draw_grouped_ranges(canvas, points))


def draw_subgroup_aurocs(canvas: Canvas, points: pl.DataFrame) -> None:
    axes = _draw_grouped_ranges(canvas, points)
    axes.axvline(0.5, color=GREY, linewidth=0.8)
    axes.set_xlabel("AUROC and 95% interval")


def _draw_grouped_ranges(canvas: Canvas, points: pl.DataFrame) -> Axes:
    """Draw a row for each `label` of `points`, and in it the `value`, `lower` and `upper` of each `series`."""
    axes = canvas.subplots()
    labels = points["label"].unique(maintain_order=True).to_list()
    draw_point_ranges(axes, [wrap_label(label, 27) for label in labels], [])
    all_series = points.partition_by("series")
    for index, series in enumerate(all_series):
        offset = SERIES_SPACING * ((index + 0.5) / len(all_series) - 0.5)
        y = [labels.index(label) + offset for label in series["label"]]
        color = PALETTE[index % len(PALETTE)]
        axes.hlines(y, series["lower"], series["upper"], color=color, linewidth=1.2)
        axes.plot(series["value"], y, MARKERS[index % len(MARKERS)], color=color, label=wrap_label(series["series"][0]))
    canvas.legend(loc="outside lower center", ncols=min(len(all_series), 3), columnspacing=1, handletextpad=0.2)
    return axes


def _format_odds_ratio_axis(axes: Axes) -> None:
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set(xscale="log", xlabel="Odds ratio and 95% interval")
    axes.tick_params(axis="y", labelsize=8)
    x_min, x_max = axes.get_xlim()
    limit_ratio = x_max / x_min
    locator = ticker.LogLocator(2 if limit_ratio < 100 else 10) if limit_ratio > 3 else ticker.MaxNLocator(4)
    axes.xaxis.set(
        major_locator=locator, major_formatter=create_decimal_formatter(), minor_locator=ticker.NullLocator()
    )


def draw_roc_curves(canvas: Canvas, curves: dict[str, np.ndarray], is_thinned: bool) -> None:
    """Draw each curve, or if `is_thinned` its points, with the rectangles in which the curve between them lies."""
    axes = _create_diagonal_axes(canvas, 1)
    for index, (name, points) in enumerate(curves.items()):
        true_rates, false_rates = np.vstack([[0, 0], points]).T
        style = get_line_style(index)
        if is_thinned:
            style |= {"linestyle": "none", "marker": MARKERS[index % len(MARKERS)], "markersize": 3.5}
            corners = np.repeat(false_rates, 2)[1:-1], np.repeat(true_rates[:-1], 2), np.repeat(true_rates[1:], 2)
            axes.fill_between(*corners, color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(false_rates, true_rates, label=wrap_label(name, 40), clip_on=False, **style)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity")
    axes.legend(loc="lower right")


def draw_smooth_calibration(canvas: Canvas, curves: dict[str, pl.DataFrame], x_label: str, y_label: str) -> None:
    """Draw each curve's `observed` against its `predicted`, with a band from `lower` to `upper`."""
    maximum = max(curve.select("predicted", "upper").to_numpy().max() for curve in curves.values())
    axes = _create_diagonal_axes(canvas, 1.04 * maximum)
    for index, (name, curve) in enumerate(curves.items()):
        style = get_line_style(index)
        axes.fill_between(*curve.select("predicted", "lower", "upper"), color=style["color"], alpha=0.13, linewidth=0)
        axes.plot(curve["predicted"], curve["observed"], label=wrap_label(name, 40), **style)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend(loc="upper left")


def _create_diagonal_axes(canvas: Canvas, maximum: float) -> Axes:
    """Create axes from 0 to `maximum` in both directions, with the line y = x."""
    axes = canvas.subplots()
    axes.plot([0, maximum], [0, maximum], color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, maximum), ylim=(0, maximum))
    axes.grid()
    return axes
