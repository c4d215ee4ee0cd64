"""The figures of forecasts. A frame of series has the columns `sex`, `year` and `value`; a forecast also has bounds."""

import math
from typing import Any

import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from analytics.report.burden_figures import SEX_COLORS, SEX_MARKERS
from analytics.report.plotting import (
    BLUE,
    GREY,
    LIGHT_GREY,
    TEXT_COLOR,
    create_decimal_formatter,
    create_integer_locator,
    get_line_style,
    label_panels,
    wrap_label,
)
from analytics.report.topics import SEX_LABELS, format_ages

MAX_GRID_COLUMNS = 4
SCENARIO_LINE_STYLES = {"rates up 1% a year": ":", "constant rates": "-", "rates down 1% a year": "-."}


def draw_forecasts_by_age(canvas: Canvas, forecasts: pl.DataFrame, observed: pl.DataFrame, unit: str) -> None:
    age_groups = forecasts.partition_by("age")
    column_count = min(MAX_GRID_COLUMNS, len(age_groups))
    row_count = math.ceil(len(age_groups) / column_count)
    legend_handles: dict[str, Line2D] = {}
    for index, age_group in enumerate(age_groups):
        axes = canvas.add_subplot(row_count, column_count, index + 1)
        legend_handles |= _draw_forecasts(axes, age_group, observed.filter(age=age_group["age"][0]))
        axes.set_title(wrap_label(format_ages(age_group.row(0, named=True)), 28 if column_count > 1 else 60))
        _format_axes(axes)
    canvas.supylabel(wrap_label(unit, 45), size=9)
    canvas.legend(legend_handles.values(), list(legend_handles), loc="outside lower left", ncols=3)


def draw_projection(canvas: Canvas, series: pl.DataFrame, titles: dict[str, str]) -> None:
    """Draw a panel for each `metric` in `titles`. The column `series` is observed, forecast or a scenario."""
    panels = canvas.subplots(1, len(titles), squeeze=False)[0]
    legend_handles: dict[str, Line2D] = {}
    for axes, (metric, title) in zip(panels, titles.items(), strict=True):
        rows = series.filter(metric=metric)
        legend_handles |= _draw_forecasts(axes, rows.filter(series="forecast"), rows.filter(series="observed"))
        for scenario, line_style in SCENARIO_LINE_STYLES.items():
            if (line := rows.filter(series=scenario)).height:
                (legend_handles[scenario.capitalize()],) = axes.plot(
                    line["year"], line["value"], color=GREY, linewidth=0.9, linestyle=line_style
                )
        axes.set_title(wrap_label(title, 55))
        _format_axes(axes)
    label_panels(panels)
    canvas.legend(legend_handles.values(), list(legend_handles), loc="outside lower left", ncols=len(legend_handles))


def draw_baselines(canvas: Canvas, forecasts: pl.DataFrame, unit: str) -> None:
    axes = canvas.subplots()
    for index, rows in enumerate(forecasts.partition_by("model")):
        axes.plot(rows["year"], rows["value"], label=rows["model"][0], marker=".", **get_line_style(index))
    observed = forecasts.unique("year").sort("year")
    axes.plot(observed["year"], observed["observed"], "o", color=TEXT_COLOR, label="observed")
    axes.set_ylabel(wrap_label(unit, 45))
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.yaxis.set_major_formatter(create_decimal_formatter())
    axes.grid(axis="y")
    canvas.legend(loc="outside lower left", ncols=3)


def draw_backtest_errors(canvas: Canvas, scores: pl.DataFrame) -> None:
    axes = canvas.subplots()
    labels = [
        f"{model}\n{split}, {from_year} to {to_year}"
        for model, split, from_year, to_year in scores.select("model", "split", "from_year", "to_year").rows()
    ]
    # Baselines are the rows with a null coverage, since they have no intervals.
    colors = [LIGHT_GREY if coverage is None else BLUE for coverage in scores["coverage"]]
    axes.bar_label(axes.barh(labels, scores["mape"], 0.6, color=colors), fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.set_xlabel("Mean absolute percentage error")


def draw_attention_weights(canvas: Canvas, weights: pl.DataFrame) -> None:
    axes = canvas.subplots()
    axes.bar(weights["year"], 100 * weights["weight"], 0.7, color=BLUE)
    axes.axhline(100 / weights.height, color=TEXT_COLOR, linewidth=0.8, linestyle=":")
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.set_ylabel("Attention, %")


def _draw_forecasts(axes: Axes, forecasts: pl.DataFrame, observed: pl.DataFrame) -> dict[str, Line2D]:
    """Draw each sex's history, and its forecast from the last value before it. Return the lines for a legend."""
    lines = {}
    for (sex,), series in forecasts.partition_by("sex", as_dict=True).items():
        history = observed.filter(sex=sex)
        origin_row = history.filter(pl.col("year") < series["year"][0]).tail(1)
        origin_row = origin_row.select("year", "value", lower="value", upper="value")
        forecast = pl.concat([origin_row, series.select(origin_row.columns)], how="vertical_relaxed")
        color = SEX_COLORS[sex]
        style: dict[str, Any] = {"color": color, "linewidth": 1.3, "markersize": 3, "marker": SEX_MARKERS[sex]}
        axes.fill_between(forecast["year"], forecast["lower"], forecast["upper"], color=color, alpha=0.2, linewidth=0)
        axes.plot(forecast["year"], forecast["value"], linestyle=(0, (2, 1)), markevery=[-1], **style)
        (lines[SEX_LABELS[sex]],) = axes.plot(history["year"], history["value"], markevery=[], **style)
    return lines


def _format_axes(axes: Axes) -> None:
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(create_integer_locator(4))
    axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(create_decimal_formatter())
    axes.tick_params(labelsize=8, length=2)
    axes.grid(axis="y")
