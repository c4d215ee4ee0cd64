"""Burden topics, and the words that identify a series.

A topic is one combination of `TOPIC_COLUMNS`, such as the incidence of one cause in one location. An indicator
is a topic without its location.
"""

import difflib
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl

from analytics.burden.filters import SeriesFilters
from analytics.report.context import ReportContext
from warehouse.dbt_package import PACKAGE_DIRECTORY
from warehouse.errors import UserError

INDICATOR_COLUMNS = ("round", "measure", "cause", "risk")
TOPIC_COLUMNS = (*INDICATOR_COLUMNS, "location", "location_id")
INDICATOR_CONDITION = " and ".join(f"{column} is not distinct from ${column}" for column in INDICATOR_COLUMNS)
MAX_DEFAULT_INDICATORS = 6
MAX_FILTERED_INDICATORS = 24
MIN_DEFAULT_TOPICS = 3
MAX_FILTERED_TOPICS = 12
UNKNOWN_ROUND = "unknown"
SEX_NAMES = {"Female": "women", "Male": "men", "Both": "both sexes"}
SEX_LABELS = {sex: name.capitalize() for sex, name in SEX_NAMES.items()}
# Where one sex's value is below this share of the other's, the headline is the other sex. In breast cancer it is 1-3%.
MAX_MINOR_SEX_RATIO = 0.05
UNITS_PATH = PACKAGE_DIRECTORY / "seeds" / "gbd" / "units.csv"

type Row = dict[str, Any]


def read_topics(context: ReportContext) -> pl.DataFrame:
    """Return all topics in order of preference. Those that only the tables of the marts have are last."""
    topics = context.query_dataframe("burden_topics.sql").select(TOPIC_COLUMNS)
    if context.has_current_marts("gbd"):
        topics = pl.concat([topics, context.query_dataframe("burden_table_topics.sql")]).unique(maintain_order=True)
    return topics


def select_topics(topics: pl.DataFrame, filters: SeriesFilters) -> list[Row]:
    """Return the topics to chart. With no filter, there are as many as there are indicators with tables."""
    indicator_count = min(topics.select(INDICATOR_COLUMNS).n_unique(), MAX_DEFAULT_INDICATORS)
    topic_count = MAX_FILTERED_TOPICS if filters.names else max(MIN_DEFAULT_TOPICS, indicator_count)
    for column, names in filters.names.items():
        available_names = topics[column].drop_nulls().unique(maintain_order=True)
        for name in names:
            if topics.filter(_has_any_name(column, [name])).is_empty():
                raise UserError(_format_no_match_message(column, name, available_names.to_list()))
        topics = topics.filter(_has_any_name(column, names))
    return topics.select(TOPIC_COLUMNS).head(topic_count).to_dicts()


def select_indicators(context: ReportContext, filters: SeriesFilters) -> list[Row]:
    """Return the indicators to give tables for. The marts must be current."""
    topics = context.query_dataframe("burden_table_topics.sql")
    topics = topics.filter(True, *(_has_any_name(column, names) for column, names in filters.names.items()))
    indicators = topics.select(INDICATOR_COLUMNS).unique(maintain_order=True)
    return indicators.head(MAX_FILTERED_INDICATORS if filters.names else MAX_DEFAULT_INDICATORS).to_dicts()


def filter_rows(rows: pl.DataFrame, **column_values: Any) -> pl.DataFrame:
    """Keep the rows that have `column_values`, where None matches null."""
    return rows.filter(pl.col(column).eq_missing(value) for column, value in column_values.items())


def format_measure(row: Row) -> str:
    """Return the measure, followed by the cause and the risk factor where `row` has them."""
    cause = f", {row['cause']}" if row["cause"] else ""
    risk_factor = f", due to {row['risk']}" if row["risk"] else ""
    return row["measure"] + cause + risk_factor


def format_location(row: Row, topics: pl.DataFrame) -> str:
    """Return the location, with its id if another location in `topics` has the same name."""
    has_homonym = topics.filter(location=row["location"])["location_id"].drop_nulls().n_unique() > 1
    return f"{row['location']} (id {row['location_id']})" if has_homonym else row["location"]


def format_round(row: Row) -> str:
    """Return the GBD round in parentheses after a space, or nothing if the files named none."""
    return "" if row["round"] == UNKNOWN_ROUND else f" (GBD {row['round']})"


def format_unit(row: Row) -> str:
    """Return the unit from the seed that also gives `gbd_estimates.unit`, since results outlive the marts."""
    units_by_pattern = {
        pattern: unit
        for metric, pattern, unit in _read_units()
        if metric == row["metric"] and re.search(pattern, row["measure"].lower())
    }
    return units_by_pattern[max(units_by_pattern, key=len)] if units_by_pattern else row["metric"].lower()


def format_rate_basis(row: Row) -> str:
    """Return the ages and the kind of rate of a row of `gbd_burden`, or of a mart that is made from it."""
    ages = row["ages"] if row["ages"] == "All ages" else f"Ages {row['ages']}"
    if row["rate_type"] == "Age-standardized":
        return f"{ages}, standardised {f'to the {row["standard"]} standard' if row['standard'] else 'by the source'}"
    return f"{ages}, crude" if row["rate_type"] else ages


def format_ages(row: Row) -> str:
    """Return the age group, and the standard population if Epimart standardised the series."""
    return f"{row['age']}, {row['standard']} standard" if row.get("standard") else row["age"]


def format_series(row: Row) -> str:
    """Return everything that identifies a series within its topic's location, except the sex."""
    return f"{format_measure(row)}{format_round(row)}, {format_unit(row)}. {format_ages(row)}"


@cache
def _read_units() -> list[tuple[str, ...]]:
    return pl.read_csv(UNITS_PATH).rows()


def _has_any_name(column: str, names: Sequence[str]) -> pl.Expr:
    aliases = pl.col(column, "location_id") if column == "location" else pl.col(column)
    return pl.any_horizontal(aliases.cast(pl.String).str.to_lowercase().is_in([name.lower() for name in names]))


def _format_no_match_message(column: str, name: str, available_names: list[str]) -> str:
    suggestions = ", ".join(map(repr, difflib.get_close_matches(name, available_names, n=5, cutoff=0)))
    remedy = f"Pass --{column} with a value such as {suggestions}." if suggestions else f"Omit --{column}."
    return f"No burden result has the {column} {name!r}. {remedy}"
