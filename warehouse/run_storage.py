"""Inserting finished runs into the warehouse. Every step is idempotent, so a repeat after a kill completes it."""

import shutil
from pathlib import Path

from warehouse.database import Connection, open_transaction, quote_identifier, quote_literal
from warehouse.study_directory import StudyDirectory

PENDING_RUN_NOTICE = "A finished run is not shown, because another program holds the warehouse. Close its connection."


def has_finished_runs(study: StudyDirectory) -> bool:
    return any(study.work_directory.glob("finished/*"))


def store_finished_runs(study: StudyDirectory, timeout_multiplier: float = 1) -> None:
    if not has_finished_runs(study):
        return
    with study.connect(write=True, timeout_multiplier=timeout_multiplier) as connection:
        for run_directory in sorted(study.work_directory.glob("finished/*")):
            if not connection.execute("from results.runs where run_id = ?", [run_directory.name]).fetchall():
                with open_transaction(connection):
                    for path in sorted(run_directory.glob("*.parquet")):
                        _insert_parquet(connection, path.name.partition(".")[0], path)
            _move_model(run_directory, study.saved_models_directory)
            shutil.rmtree(run_directory)


def _move_model(run_directory: Path, saved_models_directory: Path) -> None:
    if any(run_directory.glob("model/*")):
        saved_models_directory.mkdir(exist_ok=True)
        (run_directory / "model").rename(saved_models_directory / run_directory.name)


def _insert_parquet(connection: Connection, table: str, path: Path) -> None:
    import polars as pl

    # Bytes are passed because both readers treat characters such as `[` in a path as a glob pattern.
    rows = pl.read_parquet(path.read_bytes())
    connection.register("new_rows", rows.to_arrow())
    column_types = connection.execute(
        "select column_name, data_type from duckdb_columns() "
        f"where schema_name = 'results' and table_name = {quote_literal(table)}"
    ).fetchall()
    map_columns = {name for name, data_type in column_types if data_type.startswith("MAP")}
    expressions = [
        f"map_from_entries({quote_identifier(name)}) as {quote_identifier(name)}"
        if name in map_columns
        else quote_identifier(name)
        for name in rows.columns
    ]
    connection.execute(
        f"insert into results.{quote_identifier(table)} by name select {', '.join(expressions)} from new_rows"
    )
