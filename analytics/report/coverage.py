"""Blocks that show when a cohort's data is complete: each source's cover, and the cases by quarter."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import polars as pl

from analytics.report import risk_figures
from analytics.report.blocks import Block, Cell, Figure, Table
from analytics.report.cohort_counts import merge_aligned_rows
from analytics.report.suppression import SuppressionPolicy

SOURCE_TITLES = {
    "diagnosis": "Diagnoses",
    "drug": "Drugs",
    "procedure": "Procedures",
    "measurement": "Measurements",
    "registry": "Registry",
}


def format_month(day: date | str) -> str:
    """Return the month of `day`. The first or last day of a source can be one person's date, and is not published."""
    return f"{date.fromisoformat(str(day)):%B %Y}"


def build_coverage_table(coverage: pl.DataFrame) -> Table:
    periods = {source: days for source, *days in coverage.select("source", "first_day", "last_day").rows()}
    rows = [
        [title, *map(format_month, periods[source])] for source, title in SOURCE_TITLES.items() if source in periods
    ]
    caption = "The period in which each source has dense data. Stray dates outside it do not extend it."
    return Table("Cover of each source", ["Source", "From", "To"], rows, caption, label_column_count=3)


def build_quarter_blocks(
    quarters: pl.DataFrame, policy: SuppressionPolicy, overlapping_quarters: Sequence[pl.DataFrame] = ()
) -> list[Block]:
    """Draw and tabulate marts.cases_by_quarter, with adjacent quarters merged until no count is small.

    `overlapping_quarters` has the same for the cohorts that can be subtracted from this one.
    """
    tables = [table.select("quarter", "cases") for table in (quarters, *overlapping_quarters)]
    quarters = quarters.sort("quarter").with_columns(
        name=pl.format("{} Q{}", pl.col("quarter").dt.year(), pl.col("quarter").dt.quarter()),
        start_year=pl.col("quarter").dt.year() + (pl.col("quarter").dt.quarter() - 1) / 4,
    )
    merged_quarters = merge_aligned_rows(tables, "quarter", policy)
    groups = [
        group for days in merged_quarters if (group := quarters.filter(pl.col("quarter").is_in(list(days)))).height
    ]
    periods = [(group["start_year"][0], group.height, int(group["cases"].sum())) for group in groups]
    rows: list[list[Cell]] = [[group["name"][0], group["name"][-1], int(group["cases"].sum())] for group in groups]
    caption = "A fall at either end can mean that the data is incomplete there."
    if len(groups) < quarters.height:
        caption += " A hatched bar is the mean of quarters that are joined to hide small counts."
    draw_content = partial(risk_figures.draw_cases_by_quarter, periods=periods)
    data = pl.DataFrame(rows, ["from", "to", "cases"], orient="row")
    return [
        Figure("Cases by quarter", draw_content, caption, height_inches=2.6, data=data),
        Table("Cases by quarter in numbers", ["From", "To", "Cases"], rows, label_column_count=2, is_collapsed=True),
    ]
