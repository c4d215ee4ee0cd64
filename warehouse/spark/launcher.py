"""Launching the Spark driver in a subprocess, which isolates the caller from the JVM's environment and output."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from warehouse.build_state import BuildState
from warehouse.child_process import open_parent_pipe
from warehouse.database import open_transaction, quote_literal
from warehouse.dbt_package import install_package
from warehouse.design_tables import write_design_tables
from warehouse.designs import resolve_designs
from warehouse.errors import UserError
from warehouse.loaders.claims.icd import load_code_lists
from warehouse.loaders.file_registry import FileRecord
from warehouse.spark.mart_import import import_spark_marts, read_claims_file_records, validate_no_claims_files
from warehouse.spark.request import CODE_LISTS_FILE, REQUEST_FILE, RESPONSE_FILE, SparkBuildRequest, resolve_source
from warehouse.study_directory import StudyDirectory

MIN_JAVA_VERSION = 17


def build_cohort_on_spark(
    study: StudyDirectory,
    source: str | Path | None = None,
    date_format: str | None = None,
    codes_are_whole: bool = False,
) -> None:
    """Build the cohorts from `source`, by default that of the previous build, and import them into the warehouse."""
    validate_spark_installation()
    settings = study.read_settings()
    install_package(study)
    with study.create_temporary_directory() as temporary_directory:
        with study.connect(write=True) as connection:
            validate_no_claims_files(connection)
            resolved_source = (
                BuildState(connection, settings).spark_source if source is None else resolve_source(source)
            )
            if resolved_source is None:
                raise UserError("Pass --source: the directory of Parquet files, or the schema, that holds the claims.")
            validated_tables = {record.digest: record for record in read_claims_file_records(connection)}
            with open_transaction(connection):
                load_code_lists(connection)
            connection.execute(
                f"attach {quote_literal(temporary_directory / CODE_LISTS_FILE)} as lists; create schema lists.raw"
            )
            for table in ("icd9_codes", "icd10_equivalences"):
                connection.execute(f"create table lists.raw.{table} as from raw.{table}")
            designs = resolve_designs(connection, settings, study.root)
            write_design_tables(connection, designs, has_claims=True, schema="lists.main")
        request = SparkBuildRequest(
            study_root=study.root,
            log_directory=study.work_directory / "spark",
            source=resolved_source,
            settings=settings,
            date_format=date_format,
            codes_are_whole=codes_are_whole,
            validated_tables=validated_tables,
        )
        import_spark_marts(study, settings, _run_driver(request, temporary_directory), temporary_directory)


def validate_spark_installation() -> None:
    missing_requirements = []
    if not (find_spec("pyspark") and find_spec("dbt.adapters.spark")):
        missing_requirements.append("the spark extra (pip install '.[spark]' in Epimart's directory)")
    if _get_java_version() < MIN_JAVA_VERSION:
        missing_requirements.append(
            f"Java {MIN_JAVA_VERSION} or later, under JAVA_HOME if that is set and otherwise on the PATH"
        )
    if missing_requirements:
        raise UserError(f"To build on Spark, install {' and '.join(missing_requirements)}.")


def _get_java_version() -> int:
    """Return the major version of the Java that Spark would start, or 0 if there is none."""
    java_home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=Path(java_home, "bin") if java_home else None)):
        return 0
    version_output = subprocess.run([java, "-XX:-UsePerfData", "-version"], capture_output=True, text=True).stderr
    return int(match[1]) if (match := re.search(r'version "(\d+)', version_output)) else 0


def _run_driver(request: SparkBuildRequest, temporary_directory: Path) -> list[FileRecord]:
    (temporary_directory / REQUEST_FILE).write_bytes(pickle.dumps(request))
    request.log_directory.mkdir(exist_ok=True)
    command = [sys.executable, "-P", "-m", "warehouse.spark.driver"]
    with (
        (request.log_directory / "spark.log").open("w") as log_file,
        open_parent_pipe() as stdin,
        subprocess.Popen(command, cwd=temporary_directory, stdin=stdin, stdout=log_file, stderr=log_file) as driver,
    ):
        try:
            driver.wait()
        except KeyboardInterrupt:
            driver.terminate()
            driver.wait()  # the driver drops its schema before it exits
            raise
    if not (temporary_directory / RESPONSE_FILE).exists():
        raise UserError(f"Spark stopped early. Its log is {log_file.name}.")
    response = pickle.loads((temporary_directory / RESPONSE_FILE).read_bytes())
    if isinstance(response, UserError):
        raise response
    return response
