"""Connections to a DuckDB file, with a memory limit and a timeout for its lock."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
import psutil

from warehouse.errors import DatabaseBusyError, UserError

Connection = duckdb.DuckDBPyConnection

MEMORY_MB_PER_CORE = 1250
MIN_CORE_COUNT = 2
BYTES_PER_MB = 1_000_000
DUCKDB_MEMORY_FRACTION = 0.8  # of the available memory, which DuckDB takes as its default limit
DEFAULT_LOCK_TIMEOUT_SECONDS = 10
LOCK_RETRY_INTERVAL_SECONDS = 0.2


def get_memory_limit() -> str:
    """Return EPIMART_MEMORY_LIMIT, or by default MEMORY_MB_PER_CORE per core, capped at half of the memory."""
    limit = os.environ.get("EPIMART_MEMORY_LIMIT") or f"{_compute_default_memory_mb()}MB"
    if not re.fullmatch(r"[\d.]+ ?[KMGT]i?B", limit, re.IGNORECASE):
        raise UserError(f"EPIMART_MEMORY_LIMIT is {limit}; give a size such as 8GB.")
    return limit


def validate_study_path(root: Path) -> None:
    """Raise `UserError` if dbt cannot open a warehouse in `root`, because dbt-duckdb parses its path as a URL."""
    if characters := sorted(set("#?") & set(str(root))):
        raise UserError(
            f"dbt cannot open a study whose path contains {' or '.join(characters)}, as {root} does. "
            "Rename that directory, or put the study elsewhere."
        )


def quote_literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def open_connection(path: Path, write: bool = False, timeout_multiplier: float = 1) -> Iterator[Connection]:
    """Open the DuckDB file at `path`, read-only unless `write` is true.

    A write connection takes an exclusive lock, so keep its block short. If another process holds a conflicting
    lock, retry for `timeout_multiplier` times EPIMART_WAIT_SECONDS, and then raise `DatabaseBusyError`.
    """
    with _connect_with_retries(path, write, timeout_multiplier * _get_lock_timeout_seconds()) as connection:
        connection.execute(
            f"set memory_limit = '{get_memory_limit()}'; set autoinstall_known_extensions = false;"
            "set enable_progress_bar = false"
        )
        yield connection


@contextmanager
def open_transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):  # a fatal error has already aborted the transaction
            connection.rollback()
        raise
    connection.commit()


def has_table(connection: Connection, schema: str, table: str) -> bool:
    query = "from information_schema.tables where table_schema = {} and table_name = {}"
    return bool(connection.execute(query.format(quote_literal(schema), quote_literal(table))).fetchall())


@cache
def _compute_default_memory_mb() -> int:
    """Derive the limit from DuckDB's own defaults, which reflect a SLURM allocation or a container's limits."""
    query = "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    with duckdb.connect() as connection:
        ((core_count, duckdb_limit_bytes),) = connection.execute(query).fetchall()
    memory_bytes = min(psutil.virtual_memory().total, duckdb_limit_bytes / DUCKDB_MEMORY_FRACTION)
    return min(max(MIN_CORE_COUNT, core_count) * MEMORY_MB_PER_CORE, round(memory_bytes / 2 / BYTES_PER_MB))


def _get_lock_timeout_seconds() -> float:
    value = os.environ.get("EPIMART_WAIT_SECONDS", str(DEFAULT_LOCK_TIMEOUT_SECONDS))
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", value.strip()):
        raise UserError(f"EPIMART_WAIT_SECONDS is {value}; give a number of seconds such as 30.")
    return float(value)


def _connect_with_retries(path: Path, write: bool, timeout_seconds: float) -> Connection:
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            return duckdb.connect(path, read_only=not write)
        except duckdb.ConnectionException:
            raise DatabaseBusyError(
                f"This Python session has a connection of its own to {path}. Close it and try again."
            ) from None
        except duckdb.IOException as error:
            if not re.search("Conflicting lock|already open|used by another process", str(error)):
                raise UserError(f"Cannot open {path}: {error}") from None
            if time.monotonic() >= deadline:
                holder = _describe_lock_holder(str(error))
                raise DatabaseBusyError(
                    f"{path} is held by {holder}. Close its connection, or wait for it to finish."
                ) from None
            time.sleep(LOCK_RETRY_INTERVAL_SECONDS)


def _describe_lock_holder(error_message: str) -> str:
    if match := re.search(r"\(PID (\d+)\)", error_message):
        with suppress(psutil.Error):
            arguments = [Path(argument).name for argument in psutil.Process(int(match[1])).cmdline()[:3]]
            command_line = " ".join(" ".join(arguments).split())
            return f"`{command_line[:60]}` (process {match[1]})"
    return "another program"
