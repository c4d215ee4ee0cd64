"""`analytics sql`: run a query, and return or print its rows. By default it cannot modify the study."""

import csv
import itertools
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

import duckdb

from analytics.summary import format_count, format_table
from warehouse.build_state import BuildState
from warehouse.database import Connection, has_table
from warehouse.edit_tracking import track_edits
from warehouse.errors import UserError
from warehouse.lineage import bind_present_inputs
from warehouse.opening import synchronize_study
from warehouse.run_storage import PENDING_RUN_NOTICE, has_finished_runs
from warehouse.study_directory import StudyDirectory

if TYPE_CHECKING:
    import polars as pl

DELIMITERS = {"csv": ",", "tsv": "\t"}
FETCH_BATCH_SIZE = 10_000
MAX_TABLE_ROWS = 1000


@contextmanager
def connect_for_query(study: StudyDirectory, query: str, write: bool = False) -> Iterator[Connection]:
    """Yield a connection for `query`. Unless `write` is true, a statement that is not read-only is refused."""
    synchronize_study(study)
    if has_finished_runs(study):
        print(PENDING_RUN_NOTICE, file=sys.stderr)
    with study.connect(write=write) as connection:
        if has_table(connection, "meta", "inputs"):  # a locked study may not be migrated yet
            with suppress(UserError):  # invalid settings must not prevent a query
                bind_present_inputs(connection, BuildState(connection, study.read_settings()))
        try:
            statements = connection.extract_statements(query)
            if not statements:
                raise UserError("The query is empty.")
            if not write and not all(map(_is_read_only, statements)):
                raise UserError("That statement is not a query, and could change the study. Pass --write to run it.")
            with track_edits(connection, query) if write else nullcontext():
                yield connection
        except duckdb.Error as error:
            raise UserError(str(error)) from None
    if write:
        with suppress(UserError):  # the next command reports a study that the query has made unusable
            synchronize_study(study)


def _is_read_only(statement: Any) -> bool:
    """A read-only connection is not enough: COPY and ATTACH write files through one."""
    if statement.type in (duckdb.StatementType.EXPLAIN, duckdb.StatementType.MULTI):  # a PIVOT is a MULTI
        return bool(re.match(r"(?i)\s*(explain\s+(analyze\s+)?)?(select|from|with|pivot)\b", statement.query))
    return statement.type == duckdb.StatementType.SELECT


def run_query(study: StudyDirectory, query: str, write: bool) -> pl.DataFrame:
    import polars as pl

    with connect_for_query(study, query, write) as connection:
        return pl.DataFrame() if (rows := connection.sql(query)) is None else rows.pl()


def print_query(study: StudyDirectory, query: str, output_format: str, write: bool) -> None:
    with connect_for_query(study, query, write) as connection:
        notes = write_rows(connection.execute(query), output_format, sys.stdout)
    for note in notes:
        print(note, file=sys.stderr)


def write_rows(rows: Connection, output_format: str, stream: TextIO, limit: int | None = MAX_TABLE_ROWS) -> list[str]:
    """Write the result in `rows` to `stream`, and return notes on altered values. `limit` applies only to a table."""
    columns = [column[0] for column in rows.description or ()]
    all_rows = (row for batch in iter(lambda: rows.fetchmany(FETCH_BATCH_SIZE), []) for row in batch)
    if output_format in DELIMITERS:
        return _write_delimited_rows(columns, all_rows, DELIMITERS[output_format], stream)
    if output_format == "json":
        stream.write("[")
        for index, row in enumerate(all_rows):
            record = dict(zip(columns, map(_convert_to_json, row), strict=True))
            separator = ",\n" if index else ""
            stream.write(separator + json.dumps(record, default=str, ensure_ascii=False))
        stream.write("]\n")
    elif output_format == "table":
        visible_rows = rows.fetchmany(limit + 1) if limit else rows.fetchall()
        print(format_table(columns, visible_rows[:limit]), file=stream)
        if limit and len(visible_rows) > limit:
            print(f"These are the first {format_count(limit, 'row')}. --format csv gives them all.", file=stream)
    else:
        raise UserError("--format takes table, csv, tsv or json, or parquet together with --output.")
    return []


def _write_delimited_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str, stream: TextIO
) -> list[str]:
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    escaped_counts: Counter[str] = Counter()
    for row in itertools.chain([columns], rows):
        cells = tuple(map(escape_spreadsheet_cell, row))
        writer.writerow(cells)
        if cells != row:
            escaped_counts.update(
                column
                for column, value, cell in zip(columns, row, cells, strict=True)
                if isinstance(value, str) and value != cell
            )
    if not escaped_counts:
        return []
    return [
        f"Added an apostrophe to {format_count(escaped_counts.total(), 'value')} in {', '.join(escaped_counts)} that "
        "a spreadsheet would run as a formula, so a join on them will not match. Parquet and JSON keep every value "
        "unchanged: use --output FILE.parquet or --format json."
    ]


def escape_spreadsheet_cell(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula, and encode nested values as JSON."""
    if isinstance(value, str) and value[:1] in "=+-@\t\r" and not re.fullmatch(r"|[+-]?[\d.]*", value):
        return "'" + value
    return json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, dict | list) else value


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
