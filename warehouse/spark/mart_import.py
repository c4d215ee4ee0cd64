"""The import of Spark's output into the warehouse in one transaction, which marks the claims as loaded and built."""

import glob
from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

from warehouse.build_state import SPARK_ORIGIN_PREFIX, BuildState
from warehouse.database import Connection, open_transaction, quote_literal
from warehouse.dbt_package import PACKAGE_DIRECTORY
from warehouse.errors import UserError
from warehouse.loaders.file_registry import FileRecord
from warehouse.settings import Settings
from warehouse.spark.request import OUTPUT_TABLE_SCHEMAS, REJECTION_COUNTS_TABLE
from warehouse.study_directory import StudyDirectory

# A Spark build is costly to repeat, so wait longer than usual for the warehouse's lock.
LOCK_TIMEOUT_MULTIPLIER = 30


def read_claims_file_records(connection: Connection) -> list[FileRecord]:
    columns = ", ".join(column.name for column in fields(FileRecord))
    rows = connection.execute(f"select {columns} from raw.files where source = 'claims'").fetchall()
    return [FileRecord(*row) for row in rows]


def validate_no_claims_files(connection: Connection) -> None:
    if any(not record.origin.startswith(SPARK_ORIGIN_PREFIX) for record in read_claims_file_records(connection)):
        raise UserError(
            "This study has claims loaded from files, and a cohort comes from those or from Spark, not both. "
            "Run `analytics unload claims` first, or create another study."
        )


def import_spark_marts(
    study: StudyDirectory, settings: Settings, records: Sequence[FileRecord], directory: Path
) -> None:
    """Import the Parquet files in `directory`."""
    with (
        study.connect(write=True, timeout_multiplier=LOCK_TIMEOUT_MULTIPLIER) as connection,
        open_transaction(connection),
    ):

        def import_table(name: str, schema: str, columns: str = "*") -> None:
            path_literal = quote_literal(glob.escape(str(directory / name)) + ".parquet")
            connection.execute(
                f"create schema if not exists {schema}; create or replace table {schema}.{name} as select {columns} "
                f"from read_parquet({path_literal}, hive_partitioning = false) order by all"
            )

        validate_no_claims_files(connection)
        _truncate_intermediate_tables(connection)
        renumbered_columns = f"* replace (file_id + {_replace_file_records(connection, records)} as file_id)"
        for name, schema in OUTPUT_TABLE_SCHEMAS.items():
            import_table(name, schema, renumbered_columns if name == "rejected_claims" else "*")
        import_table(REJECTION_COUNTS_TABLE, "raw", renumbered_columns)
        fingerprint = BuildState(connection, settings).compute_build_fingerprint("claims")
        connection.execute("delete from meta.builds where build = 'claims'")
        connection.execute("insert into meta.builds values ('claims', ?, true)", [fingerprint])


def _replace_file_records(connection: Connection, records: Sequence[FileRecord]) -> int:
    """Replace the claims rows of raw.files with `records`. Return the offset that was added to their file ids."""
    connection.execute("delete from raw.files where source = 'claims'")
    ((first_id,),) = connection.execute("select coalesce(max(file_id), 0) + 1 from raw.files").fetchall()
    now = datetime.now(UTC).replace(tzinfo=None)
    for record in records:
        row = asdict(record) | {"file_id": first_id + record.file_id, "source": "claims", "loaded_at": now}
        connection.execute("insert into raw.files by name select unnest(?)", [row])
    return first_id


def _truncate_intermediate_tables(connection: Connection) -> None:
    """Truncate the intermediate claims tables, which can hold person-level rows from an earlier DuckDB build."""
    model_names = {model.stem for model in (PACKAGE_DIRECTORY / "models" / "intermediate" / "claims").rglob("*.sql")}
    tables = connection.execute("select table_name from duckdb_tables() where schema_name = 'intermediate'").fetchall()
    for table in model_names & {name for (name,) in tables}:
        connection.execute(f"truncate intermediate.{table}")
