"""The cohort on Spark, with separate executor processes, at two sizes a factor of ten apart, compared with DuckDB.

EPIMART_BENCHMARK_PERSONS sets the larger size. Each model's times follow the table.
"""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import duckdb
import yaml

from analytics import Study
from analytics.simulate.claims import simulate_claims
from benchmarks.harness import Comparison, measure_time

PERSON_COUNT = int(os.environ.get("EPIMART_BENCHMARK_PERSONS", 200_000))
SIZE_RATIO = 10  # each model has a fixed cost too, so one that is linear grows by less than this
# Three Java processes share the cores for a minute or two, too short for the optimising JIT compiler to help.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:MetaspaceSize=400m -Xms1g -XX:-UsePerfData"
CLUSTER_PARAMETERS = {
    "spark.master": "local-cluster[2,1,1536]",  # two executors, each with a core and 1.5 GB
    "spark.executor.memory": "1536m",
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.extraJavaOptions": JVM_OPTIONS,
    "spark.executor.extraJavaOptions": JVM_OPTIONS,
}
COMPARED_MARTS = ("cohort", "cohort_history", "cohort_attrition")


def benchmark_spark_cohort(temporary_directory: Path) -> Iterator[Comparison]:
    _create_spark_home(temporary_directory / "spark-home")
    model_times = []
    for person_count in (PERSON_COUNT // SIZE_RATIO, PERSON_COUNT):
        source = _simulate_single_birth_year_claims(temporary_directory / f"claims-{person_count}", person_count)
        study = Study.init(temporary_directory / f"study-{person_count}")
        profiles = yaml.safe_load((study.root / "profiles.yml").read_text())
        profiles["epimart"]["outputs"]["spark"]["server_side_parameters"] = CLUSTER_PARAMETERS
        (study.root / "profiles.yml").write_text(yaml.safe_dump(profiles))

        duckdb_timing = measure_time(partial(_load_and_build, study, source))
        expected = _read_marts(study)
        duckdb_times = _read_model_times(study.root / "target")
        study.unload("claims")
        spark_timing = measure_time(partial(study.build, target="spark", source=source))
        model_times.append((_read_model_times(study.directory.work_directory / "spark" / "target"), duckdb_times))

        diagnosis_count = study.sql("select row_count from raw.files where raw_table = 'diagnoses'").item()
        is_consistent = all(
            actual.equals(reference) for actual, reference in zip(_read_marts(study), expected, strict=True)
        )
        evidence = f"identical marts, with {expected[0].height:,} members"
        if person_count == PERSON_COUNT:
            growth, model = max(
                (seconds / model_times[0][0][name], name) for name, seconds in model_times[1][0].items()
            )
            is_consistent = is_consistent and growth < SIZE_RATIO
            evidence += f"; no model grows more than {model}, by {growth:.1f} times"
        label = f"Cohort on Spark, {person_count:,} people and {diagnosis_count:,} diagnoses"
        # The speed target is 0, because Spark is for data that exceed one computer.
        yield Comparison(label, "Epimart on DuckDB", spark_timing, duckdb_timing, 0, is_consistent, evidence)
    _print_model_times(*model_times)


def _simulate_single_birth_year_claims(directory: Path, person_count: int) -> Path:
    """Write claims with one birth year, which maximizes stratum size and so exposes any quadratic step."""
    simulate_claims(directory / "csv", person_count, seed=1)
    (directory / "parquet").mkdir()
    duckdb.execute("set enable_progress_bar = false")
    for name in ("persons", "diagnoses", "registry"):
        rows = duckdb.read_csv(str(directory / "csv" / f"{name}.csv"), all_varchar=True)
        rows = rows.select("* replace ('1935-07-01' as birth_date)" if name == "persons" else "*")
        rows.write_parquet(str(directory / "parquet" / f"{name}.parquet"))
    return directory / "parquet"


def _create_spark_home(spark_home: Path) -> None:
    """Redirect SPARK_HOME, where local executors write their files, away from the installed pyspark package."""
    spark_home.mkdir()
    for subdirectory in ("bin", "jars", "python"):
        (spark_home / subdirectory).symlink_to(Path(find_spec("pyspark").origin).with_name(subdirectory))
    os.environ |= {"SPARK_HOME": str(spark_home), "SPARK_SCALA_VERSION": "2.13"}


def _load_and_build(study: Study, source: Path) -> None:
    study.load_claims(source)
    study.build()


def _read_marts(study: Study) -> list:
    return [study.sql(f"from marts.{name} order by all") for name in COMPARED_MARTS]


def _read_model_times(target_directory: Path) -> dict[str, float]:
    results = json.loads((target_directory / "run_results.json").read_text())["results"]
    return {
        node["unique_id"].split(".")[2]: node["execution_time"]
        for node in results
        if node["unique_id"].startswith("model.")
    }


def _print_model_times(small_times: tuple[dict, dict], large_times: tuple[dict, dict]) -> None:
    lines = ["", "| Model | Spark, small (s) | Spark, large (s) | Growth | DuckDB, large (s) |", "|---" * 5 + "|"]
    for name, seconds in large_times[0].items():
        small_seconds = small_times[0][name]
        lines.append(
            f"| `{name}` | {small_seconds:.1f} | {seconds:.1f} | "
            f"{seconds / small_seconds:.1f} | {large_times[1][name]:.2f} |"
        )
    print("\n".join(lines), file=sys.stderr)


BENCHMARKS = [benchmark_spark_cohort]
