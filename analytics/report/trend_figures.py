"""The figures of one location's past burden: by year, by age and sex, joinpoints, and age, period and cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from analytics.report.blocks import Number
from analytics.report.burden_figures import SEX_COLORS, SEX_MARKERS
from analytics.report.plotting import (
    GREY,
    TEXT_COLOR,
    create_decimal_formatter,
    create_integer_locator,
    format_decimal,
    label_panels,
    wrap_label,
)
from analytics.report.topics import SEX_LABELS

MAX_LABELLED_AGES = 25
MIN_LOG_AXIS_RATIO = 20  # of the largest ratio to the smallest
COUNT_UNITS = {1e9: "billions", 1e6: "millions"}


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    null_value: float | None = None

    @property
    def full_title(self) -> str:
        return self.title if self.y_label.lower() in self.title.lower() else f"{self.title}, {self.y_label.lower()}"


RATE_LABEL = "Rate per 100,000"
AGE_PERIOD_COHORT_PANELS = {
    "local_drift": Panel("Local drift", "Age, years", "% a year", 0),
    "longitudinal_age_rate": Panel("Longitudinal age curve", "Age, years", RATE_LABEL),
    "period_rate_ratio": Panel("Period rate ratio", "Period", "Rate ratio", 1),
    "cohort_rate_ratio": Panel("Cohort rate ratio", "Birth cohort", "Rate ratio", 1),
    "cross_sectional_age_rate": Panel("Cross-sectional age curve", "Age, years", RATE_LABEL),
    "fitted_temporal_trend": Panel("Fitted temporal trend", "Period", RATE_LABEL),
    "fitted_cohort_pattern": Panel("Fitted cohort pattern", "Birth cohort", RATE_LABEL),
    "age_deviation": Panel("Age deviation", "Age, years", "Deviation", 0),
    "period_deviation": Panel("Period deviation", "Period", "Deviation", 0),
    "cohort_deviation": Panel("Cohort deviation", "Birth cohort", "Deviation", 0),
}


def draw_burden_by_year(canvas: Canvas, burden: pl.DataFrame, labels: dict[str, str]) -> None:
    """Draw a panel for each column in `labels`, which is `count` or `rate`."""
    panels = canvas.subplots(1, len(labels), squeeze=False)[0]
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        rows = burden.select("sex", "year", value=column, lower=f"{column}_lower", upper=f"{column}_upper")
        _draw_lines_by_sex(axes, rows.drop_nulls("value"), "year")
        axes.set_title(column.capitalize())
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        divisor, unit = _choose_count_unit(axes.get_ylim()[1])
        axes.yaxis.set_major_formatter(lambda value, _, divisor=divisor: format_decimal(value / divisor))
        axes.set(xlabel="Year", ylabel=wrap_label(label + unit, 36))
    if len(panels) > 1:
        label_panels(panels)
    _add_sex_legend(canvas)


def draw_pyramids(canvas: Canvas, bands: pl.DataFrame, labels: dict[str, str]) -> None:
    """Draw a pyramid for each metric in `labels`, with men on the left. `bands` is in ascending order of age."""
    panels = canvas.subplots(1, len(labels), squeeze=False)[0]
    ages = bands["age"].unique(maintain_order=True).to_list()
    is_two_sided = bands["sex"].n_unique() > 1
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        for (sex,), rows in bands.filter(metric=metric).group_by("sex", maintain_order=True):
            sign = -1 if is_two_sided and sex == "Male" else 1
            positions = [ages.index(age) for age in rows["age"]]
            axes.barh(positions, sign * rows["value"], 0.8, color=SEX_COLORS[sex], alpha=0.85, label=sex)
            if rows["lower"].is_not_null().any():
                lower, upper = sign * rows.select("lower", "upper").to_numpy().T
                axes.hlines(positions, lower, upper, color=TEXT_COLOR, linewidth=0.7)
        limit = max(map(abs, axes.get_xlim()))
        divisor, unit = _choose_count_unit(limit)
        axes.set(xlim=(-limit if is_two_sided else 0, limit), ylim=(-0.7, len(ages) - 0.3))
        axes.set(xlabel=wrap_label(label + unit, 50), ylabel="Age, years")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(lambda value, _, divisor=divisor: format_decimal(abs(value) / divisor))
        step = 1 if len(ages) <= MAX_LABELLED_AGES else 5
        axes.set_yticks(range(0, len(ages), step), ages[::step], size=8)
        axes.tick_params(axis="y", length=0)
        axes.axvline(0, color="white", linewidth=0.8)
        axes.set_title("Count" if metric == "Number" else metric)
        axes.grid(axis="x")
    if len(panels) > 1:
        label_panels(panels)
    _add_sex_legend(canvas)


def draw_joinpoints(canvas: Canvas, points: pl.DataFrame, aapcs: dict[str, Number], unit: str) -> None:
    """Draw each sex's `observed` values, and the curve through the `fitted` values at its knots.

    `aapcs` has each sex's average annual percentage change, for the legend.
    """
    axes = canvas.subplots()
    for (sex,), rows in points.group_by("sex", maintain_order=True):
        style: dict[str, Any] = {"color": SEX_COLORS[sex], "marker": SEX_MARKERS[sex]}
        knots = rows.drop_nulls("fitted")
        years = np.arange(knots["year"][0], knots["year"][-1] + 1)
        axes.plot(rows["year"], rows["observed"], **style, linewidth=0, markersize=4, alpha=0.6, markeredgewidth=0)
        axes.plot(
            years,
            np.exp(np.interp(years, knots["year"], knots["fitted"].log())),
            **style,
            linewidth=1.2,
            markersize=5.5,
            markerfacecolor="white",
            markevery=(knots["year"][1:-1] - years[0]).to_list(),
            label=f"{SEX_LABELS[sex]}: AAPC {aapcs[sex]}",
        )
    axes.set(xlabel="Year", ylabel=wrap_label(unit, 36))
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.yaxis.set_major_formatter(create_decimal_formatter())
    axes.grid(axis="y")
    canvas.legend(loc="outside lower center", fontsize=8)


def draw_age_period_cohort_panels(canvas: Canvas, estimates: pl.DataFrame, quantities: Sequence[str]) -> None:
    panels = canvas.subplots(2, len(quantities) // 2).ravel()
    for axes, quantity in zip(panels, quantities, strict=True):
        panel, rows = AGE_PERIOD_COHORT_PANELS[quantity], estimates.filter(quantity=quantity)
        _draw_lines_by_sex(axes, rows, "midpoint")
        if panel.null_value is not None:
            axes.axhline(panel.null_value, color=GREY, linewidth=0.8)
        if quantity == "local_drift":
            for sex, net_drift in estimates.filter(quantity="net_drift").select("sex", "value").rows():
                axes.axhline(net_drift, color=SEX_COLORS[sex], linewidth=0.9, linestyle="--")
        if panel.null_value != 0:
            _scale_positive_axis(axes, rows, is_ratio=panel.null_value == 1)
        axes.set_title(panel.title)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    label_panels(panels)
    _add_sex_legend(canvas)


def _scale_positive_axis(axes: Axes, rows: pl.DataFrame, is_ratio: bool) -> None:
    """Scale the y axis to the estimates, since the interval of an outermost cohort can be orders of magnitude wider."""
    values, lower, upper = rows.select("value", "lower", "upper").to_numpy().T
    bottom, top = max(lower.min(), values.min() / 2), min(upper.max(), 2 * values.max())
    if is_ratio and top / bottom >= MIN_LOG_AXIS_RATIO:
        axes.set(yscale="log", ylim=(bottom, top))
        locator = ticker.LogLocator(subs=(1, 2, 5) if top / bottom < MIN_LOG_AXIS_RATIO**2 else (1,))
        axes.yaxis.set(
            major_locator=locator, major_formatter=create_decimal_formatter(), minor_locator=ticker.NullLocator()
        )
    elif top > bottom:
        margin = 0.05 * (top - bottom)
        axes.set_ylim(max(0, bottom - margin), top + margin)


def _draw_lines_by_sex(axes: Axes, rows: pl.DataFrame, x_column: str) -> None:
    for (sex,), series in rows.group_by("sex", maintain_order=True):
        x, value, lower, upper = series.select(x_column, "value", "lower", "upper").cast(pl.Float64).to_numpy().T
        axes.fill_between(x, lower, upper, color=SEX_COLORS[sex], alpha=0.16, linewidth=0)
        axes.plot(x, value, color=SEX_COLORS[sex], marker=SEX_MARKERS[sex], markersize=3, linewidth=1.2, label=sex)
    axes.xaxis.set_major_locator(create_integer_locator())
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(create_decimal_formatter())
    axes.grid(axis="y")


def _add_sex_legend(canvas: Canvas) -> None:
    handles = {
        label: handle for axes in canvas.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    labels = [SEX_LABELS[sex] for sex in handles]
    canvas.legend(handles.values(), labels, loc="outside lower center", ncols=len(labels))


def _choose_count_unit(maximum: float) -> tuple[float, str]:
    """Return the divisor of an axis that reaches `maximum`, and the suffix of its label."""
    return next(((divisor, f", {name}") for divisor, name in COUNT_UNITS.items() if maximum >= 2 * divisor), (1, ""))
