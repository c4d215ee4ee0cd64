"""Running dbt on a study, and the preparation that precedes every dbt command."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from warehouse.build_state import BuildState
from warehouse.child_process import open_parent_pipe
from warehouse.database import get_memory_limit, open_transaction, validate_study_path
from warehouse.dbt_package import SOURCES, install_package
from warehouse.design_tables import write_design_tables
from warehouse.designs import resolve_designs
from warehouse.errors import UserError
from warehouse.lineage import store_present_inputs
from warehouse.loaders.claims.column_records import validate_loaded_columns
from warehouse.opening import synchronize_study
from warehouse.package_declaration import declare_package
from warehouse.run_storage import store_finished_runs
from warehouse.study_directory import StudyDirectory

# dbt allocates millions of long-lived objects, and at the default threshold a quarter of its time is collection.
GC_THRESHOLD = 1_000_000
DBT_SCRIPT = f"""
import gc
from warehouse.child_process import terminate_with_parent

terminate_with_parent()
gc.set_threshold({GC_THRESHOLD})
from dbt.cli.main import cli

cli()
"""
FAILURE_EVENTS = ("RunResultFailure", "RunResultError", "MainEncounteredError")


def prepare_dbt_invocation(study: StudyDirectory, overrides: Mapping[str, Any], write: bool) -> dict[str, str]:
    """Validate the settings and update the study's package. Return the environment variables for dbt's hooks.

    `write` says whether the dbt command writes to the warehouse. If not, it needs no write lock here either.
    """
    validate_study_path(study.root)
    settings = study.read_settings(overrides)
    if not write:
        synchronize_study(study)  # writes only what is pending, and only if no other program holds the warehouse
    with study.connect(write=write) as connection:
        build_state = BuildState(connection, settings)
        designs = resolve_designs(connection, settings, study.root)
        if write:
            with open_transaction(connection):
                write_design_tables(connection, designs, has_claims="claims" in build_state.file_digests)
    if write:
        with study.connect() as connection:
            validate_loaded_columns(connection, settings.claims_columns)
        store_finished_runs(study)  # the user's models may read results
        store_present_inputs(study)
    declare_package(study.root)
    install_package(study)
    fingerprints = {source: build_state.compute_build_fingerprint(source) for source in SOURCES}
    spark_notice = build_state.format_stale_message("claims") or "The cohort is kept as Spark built it."
    return {
        "EPIMART_FINGERPRINTS": json.dumps(fingerprints),
        "EPIMART_MEMORY_LIMIT": get_memory_limit(),
        "EPIMART_SPARK_NOTICE": spark_notice if build_state.spark_source else "",
    }


def run_dbt(study: StudyDirectory, arguments: Sequence[str]) -> None:
    """Run the dbt command `arguments` on `study`. Raise `UserError` with dbt's messages if it fails."""
    validate_study_path(study.root)
    directory_options = ["--project-dir", str(study.root), "--profiles-dir", str(study.root)]
    process = run_dbt_process([*arguments, *directory_options, "--log-format", "json", "--no-use-colors"], study.root)
    if process.returncode:
        events = [json.loads(line)["info"] for line in process.stdout.splitlines() if line.startswith('{"data"')]
        errors = [event["msg"].strip() for event in events if event["name"] in FAILURE_EVENTS]
        cause = "\n".join(errors) or f"dbt stopped early; its log is in {study.root / 'logs'}."
        raise UserError(f"The build failed. {cause}")


def run_dbt_process(arguments: Sequence[str], directory: Path) -> subprocess.CompletedProcess[str]:
    """Run dbt in a subprocess, because dbt holds its lock on the warehouse until its process exits."""
    command = [sys.executable, "-P", "-c", DBT_SCRIPT, *arguments]
    # On KeyboardInterrupt, `subprocess.run` kills dbt, which releases the lock.
    with open_parent_pipe() as stdin:
        return subprocess.run(
            command, cwd=directory, stdin=stdin, capture_output=True, encoding="utf-8", errors="replace"
        )
