"""The subsection for one burden topic's joinpoint regression."""

from functools import partial

import polars as pl

from analytics.report import trend_figures
from analytics.report.blocks import Block, Cell, Figure, Number, Subsection, Table
from analytics.report.context import ReportContext
from analytics.report.topics import SEX_LABELS, TOPIC_COLUMNS, Row, filter_rows, format_series, format_unit
from analytics.report.trends import TOPIC_CONDITION, read_observed_series
from analytics.run_history import RunRecord

SERIES_COLUMNS = ("metric", "age", "standard")


def build_joinpoint_subsections(context: ReportContext, topic: Row, heading: str) -> list[Subsection]:
    """Show the topic's most aggregated series: a standardised rate, on its own round's standard, if there is one."""
    candidates = context.query_dataframe(f"from joinpoints where {TOPIC_CONDITION}", **topic)
    if candidates.is_empty():
        return []
    preferences = [
        pl.col("is_current"),
        pl.col("age").str.starts_with("Age-standardized"),
        pl.col("age").str.starts_with("All ages"),
        pl.col("metric"),
        pl.col("standard").is_null(),
        pl.col("standard") == f"GBD {topic['round']}",
        pl.col("standard").str.starts_with("GBD"),
        pl.col("standard"),
        pl.col("to_value"),
    ]
    series = candidates.sort(preferences).row(-1, named=True)
    run = context.runs_by_id[series["run_id"]]
    return [context.create_subsection(f"{heading}. Trend", _build_joinpoint_blocks(context, run, series), run)]


def _build_joinpoint_blocks(context: ReportContext, run: RunRecord, series: Row) -> list[Block]:
    series_key = {column: series[column] for column in (*TOPIC_COLUMNS, *SERIES_COLUMNS)}
    segments = context.read_results("joinpoints", run, **series_key).sort("sex", "segment")
    rows: list[list[Cell]] = []
    aapcs = {}
    for (sex,), sex_segments in segments.group_by("sex", maintain_order=True):
        segment_rows = sex_segments.to_dicts()
        aapcs[sex] = _build_change_number(segment_rows[0], "aapc")
        rows += [
            [SEX_LABELS[sex], f"{row['from_year']} to {row['to_year']}", _build_change_number(row, "apc")]
            for row in segment_rows
        ]
        if len(segment_rows) > 1:
            years = f"{segment_rows[0]['from_year']} to {segment_rows[-1]['to_year']} (AAPC)"
            rows.append([SEX_LABELS[sex], years, aapcs[sex]])
    missing_marts_note = context.explain_missing_marts("gbd", "Observed values are", [run])
    observed = None if missing_marts_note else filter_rows(read_observed_series(context, series), **series_key)
    description = f"{format_series(series)}."
    unit = f"{series['measure']}, {format_unit(series)}"
    points = _collect_points(segments, observed)
    blocks: list[Block] = [
        Figure(
            "Joinpoints",
            partial(trend_figures.draw_joinpoints, points=points, aapcs=aapcs, unit=unit),
            f"{description} {'' if missing_marts_note else 'Filled markers are estimates. '}Open markers are joins. "
            "AAPC is the average annual percentage change.",
            height_inches=3.8,
            data=points,
        ),
        Table(
            "Annual percentage change", ["Sex", "Years", "Change a year, %"], rows, description, label_column_count=2
        ),
    ]
    return [missing_marts_note, *blocks] if missing_marts_note else blocks


def _collect_points(segments: pl.DataFrame, observed: pl.DataFrame | None) -> pl.DataFrame:
    """Return the `fitted` value at each knot, and the `observed` value of each year that was fitted."""
    knots = pl.concat(
        segments.select("sex", year=f"{end}_year", fitted=f"{end}_value") for end in ("from", "to")
    ).unique(["sex", "year"])
    if observed is None:
        return knots.with_columns(observed=pl.lit(None, pl.Float64)).sort("sex", "year")
    spans = knots.group_by("sex").agg(first_year=pl.min("year"), last_year=pl.max("year"))
    observed = observed.join(spans, "sex").filter(pl.col("year").is_between("first_year", "last_year"))
    points = observed.select("sex", pl.col("year").cast(knots["year"].dtype), observed="value")
    return points.join(knots, ["sex", "year"], "full", coalesce=True).sort("sex", "year")


def _build_change_number(segment: Row, column: str) -> Number:
    return Number(segment[column], segment[f"{column}_lower"], segment[f"{column}_upper"])
