"""Reading a table's cells as text. Types are never inferred, because that would turn the code 01882 into 1882."""

import glob
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from warehouse.database import quote_identifier, quote_literal
from warehouse.files import limits
from warehouse.files.conversion import open_text
from warehouse.files.headers import SourceTable
from warehouse.files.normalization import normalize_csv
from warehouse.files.parquet import build_text_cast, read_parquet_columns, read_parquet_row_count

COUNT_BLOCK_BYTES = 2**18  # small enough that a block and its masks stay in the processor's cache


def get_batch_key(table: SourceTable) -> tuple[object, ...]:
    """Return a key that is equal for tables that one query can read together."""
    layout = (table.separator, table.header_line_number) if table.separator else read_parquet_columns(table.file)
    return table.kind.table, table.header, table.stored_column_count, layout, table.file.path.suffix.lower()


def build_rows_query(tables: Sequence[SourceTable]) -> str:
    """Return SQL that selects `file_index`, `is_data_row` and the kind's columns from every row of `tables`.

    `is_data_row` is false for a repeated header, and for a row that is empty in all of the kind's columns. All
    `tables` must have the same batch key.
    """
    kind = tables[0].kind
    header = tables[0].header
    reader, cells = _build_reader(tables)
    cells += [build_file_lookup([table.partitions[name] for table in tables]) for name in tables[0].partitions]
    column_indices = kind.find_column_indices(header)
    select_list = []
    for name in kind.columns:
        matching_cells = [cells[index] for index in column_indices.get(name, [])]
        if name in kind.list_columns:
            expression = f"[{', '.join(matching_cells)}]"
        else:
            expression = matching_cells[0] if matching_cells else "null::varchar"
        select_list.append(f"{expression} as {quote_identifier(name)}")
    used_indices = [
        index for indices in column_indices.values() for index in indices if index < tables[0].stored_column_count
    ]
    has_value = " or ".join(f"trim({cells[index]}, ' \t\u00a0') <> ''" for index in used_indices)
    is_header = " and ".join(
        f"trim({cells[index]}, ' \ufeff') = {quote_literal(header[index].strip(' '))}" for index in used_indices
    )
    first_cell = cells[used_indices[0]]
    first_heading = quote_literal(header[used_indices[0]])
    # Nearly every row takes the first branch, which avoids the cost of `trim`.
    is_data_row = (
        f"case when {first_cell} between '!' and '~' and {first_cell} <> {first_heading} then true "
        f"else ({has_value}) is true and ({is_header}) is not true end"
    )
    return f"select file_index, {is_data_row} as is_data_row, {', '.join(select_list)} from {reader}"


def build_file_lookup(values: Sequence[object]) -> str:
    """Return a SQL expression for the element of `values` at the row's `file_index`, as text."""
    literals = ["null::varchar" if value is None else quote_literal(value) for value in values]
    return literals[0] if len(set(literals)) == 1 else f"[{', '.join(literals)}][file_index::integer + 1]"


def count_expected_rows(table: SourceTable) -> int:
    """Count the rows of `table` without DuckDB: from Parquet's metadata, or as the non-empty lines below the header."""
    if not table.separator:
        return read_parquet_row_count(table.file)
    with open_text(table.file) as stream:
        line_count = -sum(line != "\n" for line in itertools.islice(stream, table.header_line_number))
    with open_text(table.file) as stream:
        follows_line_break = True
        while block := stream.buffer.read(COUNT_BLOCK_BYTES):
            characters = np.frombuffer(block, np.uint8)
            is_line_break = characters == ord("\n")
            if b"\r" in block:
                is_line_break |= characters == ord("\r")
            line_count += int(np.count_nonzero(is_line_break[:-1] > is_line_break[1:]))
            line_count += follows_line_break and not is_line_break[0]
            follows_line_break = bool(is_line_break[-1])
    return line_count


def find_irregular_tables(batches: Iterable[Sequence[SourceTable]]) -> Iterator[SourceTable]:
    """Yield the tables that need `normalize_csv`. The tables of each batch must have the same batch key."""
    with duckdb.connect() as connection:
        for tables in batches:
            query = f"select file_index, count(is_data_row) from ({build_rows_query(tables)}) group by all"
            try:
                row_counts = dict(connection.execute(query).fetchall())
            except duckdb.Error:
                yield from tables
            else:
                yield from (
                    table
                    for index, table in enumerate(tables)
                    if row_counts.get(index, 0) != count_expected_rows(table)
                )


def read_table(table: SourceTable, temporary_directory: Path) -> pl.DataFrame:
    """Read the kind's columns of a small table into memory, as text."""
    query = build_rows_query([normalize_csv(table, temporary_directory)])
    with duckdb.connect() as connection:
        return connection.sql(f"select * exclude (file_index, is_data_row) from ({query}) where is_data_row").pl()


def _build_reader(tables: Sequence[SourceTable]) -> tuple[str, list[str]]:
    """Return the DuckDB table function call that reads `tables`, and a text expression for each stored column."""
    first_table = tables[0]
    paths = ", ".join(quote_literal(glob.escape(str(table.file.path))) for table in tables)
    if not first_table.separator:
        reader = f"read_parquet([{paths}], hive_partitioning = false)"
        return reader, list(map(build_text_cast, read_parquet_columns(first_table.file)))
    cells = [f"c{index}" for index in range(first_table.stored_column_count)]
    types = ", ".join(f"{cell}: 'varchar'" for cell in cells)
    compression = "gzip" if first_table.file.is_gzipped else "none"
    reader = (
        f"read_csv([{paths}], auto_detect = false, header = false, skip = {first_table.header_line_number}, "
        f"""delim = {quote_literal(first_table.separator)}, quote = '"', escape = '"', columns = {{{types}}}, """
        f"null_padding = true, max_line_size = {limits.MAX_LINE_LENGTH}, compression = '{compression}', "
        "hive_partitioning = false)"
    )
    return reader, cells
