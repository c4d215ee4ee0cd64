"""The Spark driver process, which registers the source tables, runs dbt on them, and exports the marts.

Its working directory is a temporary directory, where it reads REQUEST_FILE and writes RESPONSE_FILE.
"""

import json
import os
import pickle
import re
import signal
import sys
import tempfile
import traceback
import uuid
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from dbt.cli.main import dbtRunner
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as sql

from warehouse.child_process import terminate_with_parent
from warehouse.dbt_package import PACKAGE_DIRECTORY
from warehouse.design_tables import DESIGN_TABLES
from warehouse.errors import UserError
from warehouse.loaders.file_registry import FileRecord
from warehouse.spark.request import (
    CODE_LISTS_FILE,
    MAX_EXAMPLES_PER_REASON,
    OUTPUT_TABLE_SCHEMAS,
    REJECTION_COUNTS_TABLE,
    REQUEST_FILE,
    RESPONSE_FILE,
    SparkBuildRequest,
    is_schema_name,
)
from warehouse.spark.session import read_spark_target, start_session
from warehouse.spark.source_tables import create_empty_table, profile_table, read_table
from warehouse.spark.validation import get_table_kinds, validate_source_table

TEMPORARY_VIEW_SCHEMA = "global_temp"  # where Spark registers global temporary views
MAX_ERROR_LENGTH = 700


def build_cohort(request: SparkBuildRequest) -> list[FileRecord]:
    target = read_spark_target(request.study_root)
    # The random suffix isolates this build from every other, including those of a copy of this study.
    schema = f"{target.get('schema', 'epimart')}_{uuid.uuid4().hex[:12]}"
    with start_session(target, needs_metastore=is_schema_name(request.source)) as spark:
        records = register_source_views(spark, request)
        spark.sql("create schema identifier(?)", [schema])
        try:
            upload_code_lists(spark, schema)
            run_models(request, schema)
            export_marts(spark, schema)
        finally:
            spark.sql("drop schema identifier(?) cascade", [schema])
    return records


def register_source_views(spark: SparkSession, request: SparkBuildRequest) -> list[FileRecord]:
    """Register dbt's sources as temporary views, so the claims are neither copied nor in the schema that is dropped."""
    tables = [(kind, read_table(spark, request.source, kind)) for kind in get_table_kinds(request.settings)]
    records = []
    headers = []
    for file_id, (kind, source_table) in enumerate(tables):
        table, attribute_names = source_table or (create_empty_table(spark, kind), [])
        headers.append({"file_id": file_id, "attribute_names": attribute_names})
        if source_table:
            records.append(
                validate_source_table(request, kind.table, profile_table(table, kind), Path(CODE_LISTS_FILE))
            )
            records[-1].file_id = file_id
        table.withColumn("file_id", sql.lit(file_id)).createGlobalTempView(kind.table)
    files = pa.Table.from_pylist([asdict(record) for record in records])
    spark.createDataFrame(files).createGlobalTempView("files")
    header_schema = pa.schema({"file_id": pa.int32(), "attribute_names": pa.list_(pa.string())})
    spark.createDataFrame(pa.Table.from_pylist(headers, header_schema)).createGlobalTempView("claims_headers")
    return records


def upload_code_lists(spark: SparkSession, schema: str) -> None:
    """Create the code list and design tables. `dbt seed` would not escape the apostrophe in Hodgkin's disease."""
    with duckdb.connect(CODE_LISTS_FILE) as connection:
        seed = connection.read_csv(
            str(PACKAGE_DIRECTORY / "seeds" / "claims" / "icd9_categories.csv"), all_varchar=True
        )
        code_lists = {"icd9_categories": seed, "icd10_equivalences": connection.table("raw.icd10_equivalences")}
        code_lists |= {name: connection.table(name) for name in DESIGN_TABLES}
        for name, rows in code_lists.items():
            spark.createDataFrame(rows.to_arrow_table()).write.saveAsTable(f"{schema}.{name}", format="parquet")
    for name in ("icd10_equivalences", *DESIGN_TABLES):
        spark.table(f"{schema}.{name}").createGlobalTempView(name)


def run_models(request: SparkBuildRequest, schema: str) -> None:
    variables = request.settings.model_dump(mode="json", include={"event_models", "icd10_from", "max_rejected_share"})
    variables |= {"schema_override": schema, "source_schema_override": TEMPORARY_VIEW_SCHEMA}
    arguments = ["build", "--target=spark", "--select=package:epimart,tag:claims", "--indirect-selection=empty"]
    arguments += ["--exclude-resource-type=seed", f"--vars={json.dumps(variables)}", "--no-use-colors", "--fail-fast"]
    arguments += [f"--project-dir={request.study_root}", f"--profiles-dir={request.study_root}", "--no-partial-parse"]
    arguments += [f"--target-path={request.log_directory / 'target'}", f"--log-path={request.log_directory}"]
    dbt_result: Any = dbtRunner().invoke(arguments)
    if not dbt_result.success:
        errors = [node.message for node in dbt_result.result or () if node.status in ("error", "fail")]
        raise RuntimeError(dbt_result.exception or errors[0])


def export_marts(spark: SparkSession, schema: str) -> None:
    """Write the output tables as Parquet. There can be millions of rejected rows, so write counts and examples."""
    tables = {name: spark.table(f"{schema}.{name}") for name in OUTPUT_TABLE_SCHEMAS}
    rejected_rows = tables["rejected_claims"]
    group_columns = ["file_id", "scope", "reason"]
    example_rank = sql.row_number().over(Window.partitionBy(*group_columns).orderBy("content"))
    tables["rejected_claims"] = (
        rejected_rows.withColumn("rank", example_rank).where(sql.col("rank") <= MAX_EXAMPLES_PER_REASON).drop("rank")
    )
    tables[REJECTION_COUNTS_TABLE] = rejected_rows.groupBy(*group_columns).agg(sql.count("*").alias("rejected"))
    for name, table in tables.items():
        pq.write_table(table.toArrow(), f"{name}.parquet")


def _format_error_message(error: Exception) -> str:
    """Return the message of `error` on one line, without the Java stack trace or the macro call stack."""
    text = re.split(r"\n\s*(?:at \w+\.|JVM stacktrace)|SQLSTATE", str(error))[0]
    text = re.sub(r"An error occurred while calling \S+\s*:|Compilation Error in test .*", "", text)
    return " ".join(text.split("> in macro")[0].split())[:MAX_ERROR_LENGTH].rstrip(". ")


def run_driver() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher forwards it once, as SIGTERM
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    terminate_with_parent()
    # PySpark warns when it finds pandas 3 installed. The driver exchanges only Arrow tables with it.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    os.environ["TMPDIR"] = tempfile.tempdir = str(Path.cwd())
    request: SparkBuildRequest = pickle.loads(Path(REQUEST_FILE).read_bytes())
    response: list[FileRecord] | UserError
    try:
        response = build_cohort(request)
    except UserError as error:
        response = error
    except Exception as error:
        traceback.print_exc()
        response = UserError(
            f"The Spark build failed: {_format_error_message(error)}. Its logs are in {request.log_directory}."
        )
    Path(RESPONSE_FILE).write_bytes(pickle.dumps(response))


if __name__ == "__main__":
    run_driver()
