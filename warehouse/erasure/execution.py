"""Carrying out an erasure. One rename replaces the warehouse, so a kill leaves it as before or as after."""

import secrets
import shutil
from datetime import date

from warehouse.database import Connection, quote_literal
from warehouse.erasure.plan import ErasurePlan
from warehouse.erasure.rewrite import copy_warehouse
from warehouse.erasure.tables import build_file_update
from warehouse.study_directory import StudyDirectory

# Logs, dbt's artefacts, DuckDB's spill files and training checkpoints, all of which are regenerated when needed.
DISPOSABLE_DIRECTORIES = ("logs", "target", "warehouse.duckdb.tmp", ".work/spark", ".work/checkpoints")


def execute_erasure(
    study: StudyDirectory, connection: Connection, plan: ErasurePlan, source: str, is_whole_source: bool
) -> None:
    """`connection` is the write connection on which `plan` was made."""
    run_ids = ", ".join(map(quote_literal, plan.affected_run_ids)) or "null"
    warning = quote_literal(f"It used data of people who were erased on {date.today()}.")
    statements = [
        f"delete from rewritten.meta.builds where starts_with(build, {quote_literal(source)})",
        f"update rewritten.results.runs set warnings = list_append(warnings, {warning}), inputs = null "
        f"where run_id in ({run_ids})",
    ]
    if not is_whole_source:
        statements += _build_exclusion_statements(connection, plan, source)
    with study.create_temporary_directory() as directory:
        connection.execute("checkpoint")
        copy_warehouse(connection, directory / "rewritten.duckdb", plan.conditions, statements)
        for name in DISPOSABLE_DIRECTORIES:
            if (study.root / name).exists():
                shutil.rmtree((study.root / name).resolve())
        study.replace_warehouse(directory / "rewritten.duckdb")


def _build_exclusion_statements(connection: Connection, plan: ErasurePlan, source: str) -> list[str]:
    """Return the statements that record the hashes of the erased ids, and correct each file's row count."""
    stored_salt = connection.execute("select salt from meta.erased_persons limit 1").fetchone()
    salt = quote_literal(stored_salt[0] if stored_salt else secrets.token_hex(16))
    statements = [
        f"insert into rewritten.meta.erased_persons select {quote_literal(source)}, {salt}, sha256({salt} || id) "
        "from erased_ids except from meta.erased_persons"
    ]
    raw_tables = [table for table in plan.row_counts if table.schema == "raw"]
    return [*statements, *(build_file_update(table, "rewritten.") for table in raw_tables)]
