"""Inserting tabular files into the `raw` schema: the steps that the claims and GBD loaders share."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from warehouse.database import Connection, quote_identifier, quote_literal
from warehouse.errors import UserError
from warehouse.files.dates import AMBIGUOUS_DATE_PATTERN, is_day_first, validate_no_serial_dates
from warehouse.files.headers import SourceTable
from warehouse.files.kinds import FileKind, normalize_header
from warehouse.files.normalization import normalize_csv
from warehouse.files.reading import (
    build_file_lookup,
    build_rows_query,
    count_expected_rows,
    find_irregular_tables,
    get_batch_key,
)
from warehouse.loaders.file_registry import (
    FileRecord,
    LoadResult,
    LoadTransaction,
    open_load_transaction,
    read_file_records,
)
from warehouse.loaders.omissions import Omissions, describe_omissions
from warehouse.loaders.options import LoadOptions
from warehouse.study_directory import StudyDirectory

PARSE_ERROR_PATTERN = re.compile("^Invalid Input|CSV Error|GZIP|Thrift|decompress")
MIN_DATA_ROW_VALUES = 2  # a row with fewer values in its required columns may be a footer


class _TableParseError(Exception):
    """DuckDB failed to parse `tables`, or read other numbers of rows from them than they have."""

    def __init__(self, tables: Sequence[SourceTable]) -> None:
        self.origins = {table.file.origin for table in tables}


def load_tables(
    study: StudyDirectory,
    source: str,
    tables: Sequence[SourceTable],
    temporary_directory: Path,
    options: LoadOptions,
    *,
    before_commit: Callable[[LoadTransaction], None],
    stated_day_first: bool | None = None,
) -> LoadResult:
    """Load `tables` in one transaction. A table that DuckDB cannot parse, or miscounts, is normalized and retried once.

    `before_commit` can query the new rows, and can raise an error to roll the load back.
    """
    with ThreadPoolExecutor() as executor:
        file_digests = list(executor.map(lambda table: table.file.compute_digest(), tables))
    records = list(map(_build_file_record, tables, file_digests, strict=True))
    format_1_digests = list(map(_compute_format_1_digest, tables, file_digests, strict=True))
    directories = {table.file.directory for table in tables if table.file.directory}
    normalized_origins: set[str] = set()
    while True:
        try:
            with open_load_transaction(study, source, options.replace) as transaction:
                _add_content_digests(transaction.connection, records, format_1_digests)
                new_records = {record.origin: record for record in transaction.register_new_files(records, directories)}
                _validate_date_order(transaction, tables, records, stated_day_first)
                omissions = _load_batches(transaction.connection, tables, new_records, stated_day_first)
                before_commit(transaction)
                transaction.result.notes += describe_omissions(omissions)
            return transaction.result
        except _TableParseError as error:
            if error.origins <= normalized_origins:
                names = ", ".join(table.file.name for table in tables if table.file.origin in error.origins)
                raise UserError(f"{names} cannot be read as a table. Export it again.") from error
            normalized_origins |= error.origins
            tables = [
                normalize_csv(table, temporary_directory) if table.file.origin in error.origins else table
                for table in tables
            ]


def _build_file_record(table: SourceTable, file_digest: str) -> FileRecord:
    """Return the raw.files row of `table`. Studies store the digests, so their computation must not change."""
    content_digest = _hash_values(file_digest, dict(table.constants), _get_used_partitions(table))
    column_mapping = json.dumps(table.column_mapping, sort_keys=True, ensure_ascii=False)
    return FileRecord(
        raw_table=table.kind.table,
        name=table.file.name,
        origin=table.file.origin,
        digest=_hash_values(content_digest, table.kind.table, column_mapping),
        simulated=table.file.is_simulated,
        separator=table.separator,
        content_digest=content_digest,
        column_mapping=column_mapping,
        ignored_columns=table.ignored_columns,
    )


def _compute_format_1_digest(table: SourceTable, file_digest: str) -> str | None:
    """Return the digest that format 1 stored for `table`, or None if that format lost its partition columns."""
    return None if _get_used_partitions(table) else _hash_values(file_digest, table.kind.table, dict(table.constants))


def _get_used_partitions(table: SourceTable) -> dict[str, str | None]:
    return {name: value for name, value in table.partitions.items() if name not in table.ignored_columns}


def _hash_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _add_content_digests(
    connection: Connection, records: Sequence[FileRecord], format_1_digests: Sequence[str | None]
) -> None:
    """Set `content_digest` for those of `records` that were loaded in format 1, so that they are recognized."""
    unmatched_digests = connection.execute("select digest from raw.files where content_digest is null").fetchall()
    for record, digest in zip(records, format_1_digests, strict=True):
        if (digest,) in unmatched_digests:
            connection.execute(
                "update raw.files set content_digest = ? where digest = ?", [record.content_digest, digest]
            )


def _validate_date_order(
    transaction: LoadTransaction,
    tables: Sequence[SourceTable],
    records: Sequence[FileRecord],
    stated_day_first: bool | None,
) -> None:
    """Raise `UserError` if one of `tables` is already loaded, and was read with the opposite --date-format."""
    if stated_day_first is None:
        return
    kinds_by_digest = {record.content_digest: table.kind for table, record in zip(tables, records, strict=True)}
    for record in read_file_records(transaction.connection, transaction.result.source):
        if record.day_first == stated_day_first or not (kind := kinds_by_digest.get(record.content_digest)):
            continue
        loaded_rows = f"raw.{kind.table} where file_id = {record.file_id}"
        date_counts = _count_ambiguous_dates(transaction.connection, kind, loaded_rows)[record.file_id]
        try:
            is_day_first(record.name, (value for value, _ in date_counts), None)
        except UserError:  # the dates do not determine their order, so the option did
            raise UserError(
                f"{record.name} is loaded with --date-format {'day' if record.day_first else 'month'}-first. "
                "Pass --replace to read it in the other order, or omit the file to keep it as it is."
            ) from None


def _load_batches(
    connection: Connection, tables: Sequence[SourceTable], records: dict[str, FileRecord], stated_day_first: bool | None
) -> list[Omissions]:
    """Load those of `tables` whose origins are in `records`.

    A parse error aborts the transaction. The later batches are then checked too, so that one retry serves them all.
    """
    batches_by_key = defaultdict(list)
    for table in tables:
        if table.file.origin in records:
            batches_by_key[get_batch_key(table)].append(table)
    omissions = []
    batches = iter(batches_by_key.values())
    for batch in batches:
        batch_records = [records[table.file.origin] for table in batch]
        try:
            omissions += _load_batch(connection, batch, batch_records, stated_day_first)
        except _TableParseError as error:
            error.origins |= {table.file.origin for table in find_irregular_tables(batches)}
            raise
    return omissions


def _load_batch(
    connection: Connection, tables: Sequence[SourceTable], records: Sequence[FileRecord], stated_day_first: bool | None
) -> list[Omissions]:
    """Insert the rows of `tables`, and set `row_count` and `day_first` on the corresponding `records`.

    Every row that `count_expected_rows` finds must be stored or counted in the returned omissions.
    """
    kind = tables[0].kind
    file_ids = [record.file_id for record in records]
    with ThreadPoolExecutor(1) as executor:
        expected_counts = executor.map(count_expected_rows, tables)
        empty_counts = _insert_rows(connection, tables, file_ids)
    new_rows = f"raw.{kind.table} where file_id between {min(file_ids)} and {max(file_ids)}"
    footer_counts = _delete_footers(connection, tables[0], new_rows)
    row_counts = Counter(
        dict(connection.execute(f"select file_id, count(*) from {new_rows} group by file_id").fetchall())
    )
    read_counts = row_counts + empty_counts + footer_counts
    if miscounted_tables := [
        table
        for table, file_id, expected_count in zip(tables, file_ids, expected_counts, strict=True)
        if read_counts[file_id] != expected_count
    ]:
        raise _TableParseError(miscounted_tables)
    _validate_single_header(connection, tables[0], new_rows, records)
    date_counts_by_file = _count_ambiguous_dates(connection, kind, new_rows)
    for record in records:
        date_counts = date_counts_by_file[record.file_id]
        record.row_count = row_counts[record.file_id]
        validate_no_serial_dates(record.name, date_counts, record.row_count)
        record.day_first = is_day_first(record.name, (value for value, _ in date_counts), stated_day_first)
    return [
        Omissions(table, empty_counts[file_id], footer_counts[file_id] + table.footer_row_count)
        for table, file_id in zip(tables, file_ids, strict=True)
    ]


def _insert_rows(connection: Connection, tables: Sequence[SourceTable], file_ids: Sequence[int]) -> Counter[int]:
    """Insert the data rows of `tables`. Return the number of empty rows and repeated headers by `file_id`.

    Those rows are inserted with a negated `file_id` and then deleted, which counts them without a second read.
    """
    kind = tables[0].kind
    select_list = [
        f"{build_file_lookup(file_ids)}::integer * if(is_data_row, 1, -1) as file_id",
        "* exclude (file_index, is_data_row)",
    ]
    select_list += [
        f"{build_file_lookup([table.constants.get(name) for table in tables])} as {quote_identifier(name)}"
        for name in kind.constant_columns
    ]
    try:
        connection.execute(
            f"insert into raw.{kind.table} by name select {', '.join(select_list)} from ({build_rows_query(tables)})"
        )
    except duckdb.Error as error:
        if PARSE_ERROR_PATTERN.search(str(error)):
            raise _TableParseError(tables) from None
        raise
    return _delete_rows(connection, kind, "file_id < 0")


def _delete_rows(connection: Connection, kind: FileKind, condition: str) -> Counter[int]:
    """Delete the rows that satisfy `condition`, and return their number by absolute `file_id`."""
    rows = connection.execute(f"delete from raw.{kind.table} where {condition} returning abs(file_id)").fetchall()
    return Counter(file_id for (file_id,) in rows)


def _validate_single_header(
    connection: Connection, table: SourceTable, new_rows: str, records: Sequence[FileRecord]
) -> None:
    """Raise `UserError` for a second header with other columns, as in files that were concatenated."""
    headers = {
        column: names[0]
        for column, names in table.column_mapping.items()
        if column not in table.kind.list_columns and names[0] not in table.partitions
    }
    for date_column in map(quote_identifier, headers.keys() & table.kind.dates):
        rows = connection.execute(
            f"select distinct file_id, {', '.join(map(quote_identifier, headers))} from {new_rows} "
            f"and {date_column} >= 'A' and lower(trim({date_column})) in ?",  # the first test skips nearly all dates
            [[name.strip().lower() for name in table.header]],
        )
        for file_id, *cells in rows.fetchall():
            for cell, header in zip(cells, headers.values(), strict=True):
                if normalize_header(cell or "") != normalize_header(header):
                    file_name = next(record.name for record in records if record.file_id == file_id)
                    raise UserError(
                        f"{file_name} has a second header, with {cell or ''!r} in the column {header}. "
                        "Save each table as a file of its own."
                    )


def _count_ambiguous_dates(connection: Connection, kind: FileKind, new_rows: str) -> dict[int, list[tuple[str, int]]]:
    """Return (value, count) pairs by `file_id` for the ambiguous dates in `new_rows`, a table and its where clause."""
    date_counts_by_file = defaultdict(list)
    for column in map(quote_identifier, kind.dates):
        query = f"""
            with non_iso_dates as (
                select file_id, {column} as day, count(*) as row_count
                from {new_rows} and {column} not like '____-__-__%'
                group by all
            ),
            matches as (
                select file_id, regexp_extract(day, {quote_literal(AMBIGUOUS_DATE_PATTERN)}) as day, row_count
                from non_iso_dates
            )
            select file_id, day, sum(row_count) from matches where day <> '' group by all
        """
        for file_id, value, count in connection.execute(query).fetchall():
            date_counts_by_file[file_id].append((value.strip(" T"), count))
    return date_counts_by_file


def _delete_footers(connection: Connection, table: SourceTable, new_rows: str) -> Counter[int]:
    """Delete and count the rows after a file's last data row that have free text in at most one required column."""
    kind = table.kind
    excluded_columns = {
        *kind.list_columns,
        *kind.find_column_indices(list(table.partitions)),
    }  # a partition fills every row
    required_columns = [quote_identifier(name) for name in kind.required if name not in excluded_columns]
    if len(required_columns) < MIN_DATA_ROW_VALUES:
        return Counter()
    value_count = " + ".join(f"({name} is not null)::integer" for name in required_columns)
    return _delete_rows(
        connection,
        kind,
        f"""
        rowid in (
            select sparse_rows.rowid
            from (
                select rowid, file_id, concat({", ".join(required_columns)}) as row_text
                from {new_rows} and {value_count} < {MIN_DATA_ROW_VALUES}
            ) as sparse_rows
            left join (
                select file_id, max(rowid) as last_data_row
                from {new_rows} and {value_count} >= {MIN_DATA_ROW_VALUES}
                group by file_id
            ) using (file_id)
            where sparse_rows.rowid > coalesce(last_data_row, -1) and regexp_matches(row_text, '^$|\\S[ :]+\\S|^\\D+$')
        )
        """,
    )
