"""One burden topic's past: its observed series, and the decomposition of the change in its count."""

from functools import partial

import polars as pl

from analytics.report import burden_figures
from analytics.report.blocks import Block, Cell, Figure, Number, Subsection, Table
from analytics.report.context import ReportContext
from analytics.report.topics import SEX_LABELS, TOPIC_COLUMNS, Row

TOPIC_CONDITION = " and ".join(f"{column} is not distinct from ${column}" for column in TOPIC_COLUMNS)


def read_observed_series(context: ReportContext, row: Row) -> pl.DataFrame:
    """Return the loaded and standardised series of the topic and metric of `row`, from the marts."""
    return context.query_dataframe(
        f"from intermediate.int_gbd_trend_series where {TOPIC_CONDITION} and metric = $metric order by year",
        **{column: row[column] for column in (*TOPIC_COLUMNS, "metric")},
    )


def build_decomposition_subsections(context: ReportContext, topic: Row, heading: str) -> list[Subsection]:
    decomposition = context.query_dataframe(f"from decomposition where {TOPIC_CONDITION}", **topic)
    if decomposition.is_empty():
        return []
    decomposition = decomposition.filter(to_year=pl.max("to_year").over("sex")).sort("sex")
    spans = dict.fromkeys(f"from {_format_years(row)}, {row['ages'].lower()}" for row in decomposition.to_dicts())
    caption = f"The change in the count {'; or '.join(spans)}."
    titles = {"from_count": "First count", **burden_figures.COMPONENT_TITLES, "to_count": "Last count"}
    rows: list[list[Cell]] = []
    for row in decomposition.to_dicts():
        digits = Number.with_significant_digits(max(row["from_count"], row["to_count"])).digits
        numbers = [Number(row[column], digits=digits) for column in titles]
        rows.append([SEX_LABELS[row["sex"]], _format_years(row), *numbers])
    blocks: list[Block] = [
        Figure(
            "Why the count changed",
            partial(burden_figures.draw_decomposition, decomposition=decomposition),
            caption,
            data=decomposition.select("sex", "growth", "ageing", "rates", "change"),
        ),
        Table("Decomposition of the change", ["Sex", "Years", *titles.values()], rows, caption, label_column_count=2),
    ]
    return [context.create_subsection(f"{heading}. Change in the count", blocks, source="gbd")]


def _format_years(row: Row) -> str:
    return f"{row['from_year']} to {row['to_year']}"
