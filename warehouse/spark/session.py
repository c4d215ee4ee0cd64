"""The Spark session that the `spark` target of profiles.yml describes. dbt-spark reuses the active session."""

import os
from pathlib import Path
from typing import Any

import yaml
from dbt.config.renderer import ProfileRenderer
from dbt_common.context import set_invocation_context
from duckdb import connect
from pyspark.sql import SparkSession

from warehouse.database import get_memory_limit
from warehouse.errors import UserError

DEFAULT_PARAMETERS = {
    "spark.app.name": "epimart",
    "spark.sql.ansi.enabled": "false",  # matches dbt-spark's setting
    "spark.driver.maxResultSize": "0",  # the cohort's history can exceed the default of 1 GB
    "spark.sql.execution.arrow.localRelationThreshold": "0",  # keeps the code lists out of query plans
    "spark.sql.timestampNanosTypes.enabled": "true",  # pandas writes these; Spark < 4.3 cannot read them
    "spark.ui.showConsoleProgress": "false",
}
MIN_DRIVER_MEMORY_MIB = 1024
SHUFFLE_PARTITIONS_PER_CORE = 4


def read_spark_target(study_root: Path) -> dict[str, Any]:
    try:
        target = yaml.safe_load((study_root / "profiles.yml").read_bytes())["epimart"]["outputs"]["spark"]
    except yaml.YAMLError, KeyError, TypeError:
        raise UserError("profiles.yml has no valid spark target. Copy the one that `analytics init` writes.") from None
    set_invocation_context(os.environ)  # for env_var()
    target = ProfileRenderer().render_data(target)
    if target.get("method") != "session":
        raise UserError(
            "The spark target in profiles.yml must have `method: session`. "
            "Name the cluster as spark.master, under server_side_parameters."
        )
    for name, value in target.setdefault("server_side_parameters", {}).items():
        if not isinstance(value, str):  # dbt would reject it too, but only after the claims had been read
            raise UserError(f"In profiles.yml, put quotes around the value of {name}.")
    return target


def start_session(target: dict[str, Any], needs_metastore: bool) -> SparkSession:
    """Start the session. A local session writes all of its files to the working directory, so use a temporary one."""
    user_parameters = target["server_side_parameters"]
    master = user_parameters.setdefault("spark.master", "local[*]")
    is_local = master.startswith("local")
    if is_local:
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "SPARK_LOCAL_DIRS": "."}
        os.environ["SPARK_LAUNCHER_OPTS"] = "-XX:-UsePerfData"
    catalog_parameters = {
        "spark.sql.catalogImplementation": "in-memory" if is_local and not needs_metastore else "hive"
    }
    parameters: dict[str, Any] = (
        DEFAULT_PARAMETERS | catalog_parameters | (_get_local_parameters() if is_local else {}) | user_parameters
    )
    if set(parameters.get("spark.sql.warehouse.dir", "")) & set("[]{}*?"):
        raise UserError(
            "Spark cannot keep tables under a path with any of [ ] { } * ? in it. "
            "Move the study, or set spark.sql.warehouse.dir in profiles.yml."
        )
    spark = SparkSession.builder.config(map=parameters).getOrCreate()
    if not is_local and Path.cwd().name in str(spark.conf.get("spark.sql.warehouse.dir")):
        spark.stop()  # each executor would write its part of a table to its own disk
        raise UserError("In profiles.yml, set spark.sql.warehouse.dir to a directory that every executor can write to.")
    return spark


def _get_local_parameters() -> dict[str, str]:
    with connect(config={"memory_limit": get_memory_limit()}) as connection:
        ((memory_bytes,),) = connection.execute(
            "select parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.warehouse.dir": f"file:{Path.cwd().as_posix()}/tables",  # the default turns a space into %20
        "spark.ui.enabled": "false",
        "spark.sql.ui.explainMode": "simple",  # no UI displays the plans, and long ones are slow to format
        "spark.sql.maxPlanStringLength": "1000",
        "spark.driver.memory": f"{max(memory_bytes // 2**20, MIN_DRIVER_MEMORY_MIB)}m",
        "spark.driver.defaultJavaOptions": "-Djava.io.tmpdir=. -XX:-UsePerfData",
        "spark.sql.shuffle.partitions": str(SHUFFLE_PARTITIONS_PER_CORE * (os.cpu_count() or 1)),
    }
