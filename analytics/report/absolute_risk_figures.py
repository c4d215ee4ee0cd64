"""The figures of absolute risks. Callers apply suppression before they pass the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure as Canvas

from analytics.report.plotting import GREY, PALETTE, get_line_style, wrap_label

MARKERS = "os^"
AXIS_MARGIN = 1.08


def draw_calibration(canvas: Canvas, groups: Mapping[str, pl.DataFrame], curves: Mapping[str, pl.DataFrame]) -> None:
    """Draw each model's groups of deciles as points, and its smooth curve if it has one. Risks are percentages."""
    axes = canvas.subplots()
    maximum = 0.0
    for index, (model, points) in enumerate(groups.items()):
        color = PALETTE[index]
        columns = points.select("expected", "observed", "lower", "upper").cast(pl.Float64).to_numpy().T
        expected, observed, lower, upper = columns
        axes.vlines(expected, lower, upper, color=color, linewidth=1)
        axes.plot(expected, observed, MARKERS[index], color=color, clip_on=False, label=wrap_label(model, 40))
        maximum = max(maximum, np.nanmax(columns))
        if (curve := curves.get(model)) is not None:
            axes.fill_between(curve["predicted"], curve["lower"], curve["upper"], color=color, alpha=0.12, linewidth=0)
            axes.plot(curve["predicted"], curve["observed"], **get_line_style(index))
    limits = (0, AXIS_MARGIN * maximum)
    axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=limits, ylim=limits, xlabel="Predicted risk, %", ylabel="Observed risk, %")
    if len(groups) > 1:
        canvas.legend(loc="outside lower center")


def draw_net_benefit(canvas: Canvas, net_benefit: pl.DataFrame) -> None:
    """Draw the curves. A null breaks the line, and markers show the points that have no visible neighbour."""
    axes = canvas.subplots()
    curves = net_benefit.drop("threshold") * 1000
    axes.axhline(0, color=GREY, linewidth=0.8, label="Nobody")
    for index, curve in enumerate(curves):
        style: dict[str, Any] = get_line_style(index) | {"marker": MARKERS[index], "markersize": 3.5}
        axes.plot(100 * net_benefit["threshold"], curve.to_numpy(), label=curve.name, **style)
    y_max = 1.1 * max(np.nanmax(curves.to_numpy()), 0.1)
    axes.set(xlabel="Screen from this risk, %", ylabel="Net benefit per 1,000", ylim=(-0.2 * y_max, y_max))
    axes.grid(axis="y")
    axes.legend(loc="upper right")
