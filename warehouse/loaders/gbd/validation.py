"""Checks that refuse a table of estimates whose series or numbers could be misread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from warehouse.database import Connection
from warehouse.errors import UserError
from warehouse.files.headers import SourceTable
from warehouse.files.kinds import normalize_header
from warehouse.files.reading import read_table
from warehouse.loaders.file_registry import FileRecord
from warehouse.loaders.gbd.coding import format_age_coding_question, infer_age_coding

NON_SERIES_COLUMNS = ("year", "year_end", "value", "lower", "upper", "sex_id", "age_id", "metric_id")
IDENTIFIER_SUFFIXES = ("_id", "_code")
EXTRA_COLUMN_PREFIX = "extra:"
GROUPED_DIGITS_QUERY_FILE = Path(__file__).with_name("grouped_digits.sql")


def validate_series_are_distinct(tables: Sequence[SourceTable], temporary_directory: Path) -> None:
    """Raise `UserError` if rows of one series differ in an ignored column that appears to be a label.

    That is a column that separates two values of the same year or, where no cause is named, any column of labels.
    """
    frames = [
        _read_with_extra_columns(table, names, temporary_directory)
        for table in tables
        if (names := _find_possible_labels(table))
    ]
    if not frames:
        return
    rows = pl.concat(frames, how="diagonal_relaxed").drop_nulls("value")
    kind = tables[0].kind
    series_columns = [name for name in (*kind.columns, *kind.constant_columns) if name not in NON_SERIES_COLUMNS]
    for column in rows.select(pl.selectors.starts_with(EXTRA_COLUMN_PREFIX)).columns:
        labelled_rows = rows.filter(pl.col(column).str.strip_chars() != "")
        if labelled_rows[column].str.contains(r"^\s*-?\d*[.,]\d+([eE][+-]?\d+)?\s*$").any():
            continue  # a measurement, such as a standard error
        label_count = pl.col(column).n_unique()
        estimate_columns = [*series_columns, "year", "year_end"]
        is_merged = (label_count.over(estimate_columns) > 1) & (pl.col("value").n_unique().over(estimate_columns) > 1)
        is_label = column.endswith(IDENTIFIER_SUFFIXES) or labelled_rows[column].str.contains(r"\pL").all()
        if is_label and labelled_rows.height == rows.height:
            is_merged |= pl.col("cause").is_null() & (label_count.over(series_columns) > 1)
        merged_rows = labelled_rows.filter(is_merged)
        if merged_rows.height:
            first_label, second_label = merged_rows[column].unique(maintain_order=True)[:2]
            raise UserError(
                f"{merged_rows['file_name'][0]} has the column {column.removeprefix(EXTRA_COLUMN_PREFIX)}, which is "
                f"not read, so {first_label} and {second_label} would be merged into one series. Rename the column "
                "to cause, risk or location, or remove it if it does not distinguish series."
            )


def validate_decimal_points(connection: Connection, records: Sequence[FileRecord]) -> None:
    """Raise `UserError` if the dots in the values of one of `records` could mark either decimals or thousands."""
    if not records:
        return
    names_by_id = {record.file_id: record.name for record in records}
    semicolon_ids = [record.file_id for record in records if record.separator == ";"]
    parameters = {"file_ids": list(names_by_id), "semicolon_ids": semicolon_ids}
    for file_id, value in connection.execute(GROUPED_DIGITS_QUERY_FILE.read_text(), parameters).fetchall():
        raise UserError(
            f"{names_by_id[file_id]}: the value {value} is ambiguous, because a dot could mark decimals or "
            "thousands. Save the numbers with no thousands separator, or with four decimal places."
        )


def validate_ages_are_not_codes(connection: Connection, records: Sequence[FileRecord]) -> None:
    """Raise `UserError` if the ages in one of `records` that was not reshaped may be codes or lower bounds."""
    names_by_id = {record.file_id: record.name for record in records}
    query = r"""
        select file_id, list(distinct trim(age)) from raw.gbd
        where file_id in (select unnest(?)) and layout is null and age is not null and age_id is null
            and not regexp_full_match(measure, '\d+')
        group by file_id
    """
    for file_id, ages in connection.execute(query, [list(names_by_id)]).fetchall():
        if infer_age_coding(ages) != "years":
            raise UserError(format_age_coding_question(names_by_id[file_id]))


def _find_possible_labels(table: SourceTable) -> set[str]:
    """Return the normalized names of the ignored columns, except ids of columns that are read, such as sex_id."""
    read_columns = table.kind.find_column_indices(table.header).keys()
    return {
        name
        for name in map(normalize_header, table.ignored_columns)
        if name
        and not (
            name.endswith("_id") and read_columns & table.kind.find_column_indices([name.removesuffix("_id")]).keys()
        )
    }


def _read_with_extra_columns(table: SourceTable, names: set[str], temporary_directory: Path) -> pl.DataFrame:
    patterns = {EXTRA_COLUMN_PREFIX + name: re.escape(name) for name in sorted(names)}
    kind = replace(table.kind, optional={**table.kind.optional, **patterns})
    constants = {name: pl.lit(table.constants.get(name), pl.String) for name in kind.constant_columns}
    frame = read_table(replace(table, kind=kind), temporary_directory)
    return frame.with_columns(file_name=pl.lit(table.file.name), **constants)
