"""The figures of the burden section."""

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.figure import Figure as Canvas

from analytics.report.plotting import (
    BLUE,
    GREEN,
    GREY,
    RED,
    create_decimal_formatter,
    wrap_label,
)
from analytics.report.topics import SEX_LABELS

SEX_COLORS = {"Female": RED, "Male": BLUE, "Both": GREEN}
# Markers and hatch patterns distinguish the sexes in greyscale print.
SEX_MARKERS = {"Female": "o", "Male": "s", "Both": "^"}
HATCH_PATTERNS = ("", "///", "..")
COMPONENT_TITLES = {"growth": "Population growth", "ageing": "Ageing", "rates": "Rates by age"}


def draw_error_scatter_plot(canvas: Canvas, errors: pl.DataFrame) -> None:
    axes = canvas.subplots()
    values = errors.select("last_value_mape", "mape").to_numpy()
    limits = (values.min() / 1.3, values.max() * 1.3)
    axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle=":")
    axes.plot(*values.T, "o", color=BLUE, alpha=0.55, markeredgewidth=0)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="Error of repeating the last value, %", ylabel="Error of the forecast, %")
    for axis in (axes.xaxis, axes.yaxis):
        locator = ticker.LogLocator(subs=(1, 2, 5) if limits[1] / limits[0] < 300 else (1,))
        axis.set(major_locator=locator, major_formatter=create_decimal_formatter(), minor_locator=ticker.NullLocator())
    axes.grid()


def draw_decomposition(canvas: Canvas, decomposition: pl.DataFrame) -> None:
    axes = canvas.subplots()
    titles = COMPONENT_TITLES | {"change": "Net change"}
    bar_width = 0.75 / decomposition.height
    for index, row in enumerate(decomposition.to_dicts()):
        positions = np.arange(len(titles)) + bar_width * (index - (decomposition.height - 1) / 2)
        axes.bar(
            positions,
            [row[column] for column in titles],
            bar_width,
            label=SEX_LABELS[row["sex"]],
            color=SEX_COLORS[row["sex"]],
            edgecolor="white",
            hatch=HATCH_PATTERNS[index % len(HATCH_PATTERNS)],
        )
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(range(len(titles)), [wrap_label(title, 12) for title in titles.values()])
    axes.yaxis.set_major_formatter(create_decimal_formatter())
    axes.set_ylabel("Change in the count")
    axes.grid(axis="y")
    axes.legend()
