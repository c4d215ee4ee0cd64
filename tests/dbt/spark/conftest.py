"""Two Spark builds are shared by these tests. Each follows a DuckDB build of the same files in the same study."""

import pickle
from dataclasses import dataclass

import polars as pl
import pytest
import yaml

from analytics import Study
from tests.claims_generator import EXTENDED_SETTINGS, generate_claims, generate_extended_claims
from tests.conftest import DEPRECATION_MARKERS
from warehouse.settings import PRESETS

# On small inputs, code generation and planning dominate Spark's run time, so these parameters minimize both.
FAST_SPARK_PARAMETERS = {
    "spark.master": "local[1]",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms1g -XX:MetaspaceSize=400m",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
}
COMPARED_TABLES = [
    "marts.cohort",
    "marts.cohort_history",
    "marts.cohort_attrition",
    "marts.cohort_characteristics",
    "marts.cohort_means",
    "marts.cohort_follow_up",
    "marts.cohort_designs",
    "marts.source_coverage",
    "marts.cases_by_quarter",
    "marts.features",
    "marts.feature_catalog",
    "reference.icd9_categories",
]


def build_dataframes(claims):
    return {
        name: pl.DataFrame(rows, schema=claims.headers[name], orient="row", infer_schema_length=None)
        for name, rows in claims.get_tables().items()
    }


def write_typed_tables_with_registry(directory):
    """Ids are floats, dates are dates or timestamps, the diagnoses are partitioned, and some rows are invalid."""
    claims = generate_extended_claims(1)
    day = claims.diagnoses[0][1]
    claims.diagnoses += [(f"P9{number:04}", day, "486", "outpatient") for number in range(130)]
    claims.diagnoses += [(row[0], day, code, None) for row in claims.persons[::40] for code in ("J44.9", "??", None)]
    claims.persons.append(("P80000", "?", day, day, *[None] * 6))
    tables = {
        name: rows.with_columns(pl.col("person_id").str.replace("P", "120").cast(float))
        for name, rows in build_dataframes(claims).items()
    }
    for name in ("persons", "prescriptions", "procedures", "measurements"):
        tables[name].write_parquet(directory / f"{name}.parquet")
    tables["registry"].with_columns(pl.col("date").cast(pl.Datetime("ns"))).write_parquet(
        directory / "Registry.parquet"
    )
    (directory / "diagnoses").mkdir()
    for part in range(2):
        tables["diagnoses"].gather_every(2, part).write_parquet(directory / "diagnoses" / f"part-{part}.parquet")


def write_minimal_text_tables(directory):
    """Headers are upper case, and dates have the day first."""
    for name, rows in build_dataframes(generate_claims(2, registry=False)).items():
        text = rows.drop("death_date", "setting", strict=False).with_columns(pl.col(pl.Date).dt.strftime("%d/%m/%Y"))
        text.rename(lambda header: header.upper().replace("_", " ")).write_parquet(directory / f"{name}.parquet")


SCENARIOS = {
    "risk_set": (write_typed_tables_with_registry, EXTENDED_SETTINGS | {"max_rejected_share": 1}),
    "never_case": (write_minimal_text_tables, PRESETS["paper"]),
}


@dataclass
class SparkStudy:
    study: Study
    duckdb_tables: dict  # the result of `read_tables` after the DuckDB build

    def read_tables(self):
        return read_compared_tables(self.study)


def read_compared_tables(study):
    dataframes = {name: study.sql(f"from {name} order by all") for name in COMPARED_TABLES}
    tables = {name: (rows.schema, rows.rows()) for name, rows in dataframes.items()}
    return tables | {"rejected": [line for line in study.status().notes if " of claims: " in line]}


@pytest.fixture(scope="session")
def copy_spark_study(copy_cached_directory, create_empty_study, set_vars):
    """copy_spark_study("risk_set") returns a private copy of the study with that control pool."""

    def copy_study(control_pool):
        def create_study(directory):
            write_source, settings = SCENARIOS[control_pool]
            source = directory / "Ann's claims [2], {{ final }}"
            source.mkdir(parents=True)
            write_source(source)
            study = Study(create_empty_study().root.rename(directory / "Ann's study, 100%"))
            set_vars(study, **settings)
            study.load_claims(source)
            study.build()
            (directory / "duckdb_tables.pickle").write_bytes(pickle.dumps(read_compared_tables(study)))
            study.unload("claims")
            profiles = yaml.safe_load((study.root / "profiles.yml").read_text())
            profiles["epimart"]["outputs"]["spark"]["server_side_parameters"] = FAST_SPARK_PARAMETERS
            (study.root / "profiles.yml").write_text(yaml.safe_dump(profiles))
            initial_paths = set(directory.rglob("*"))
            study.build(target="spark", source=source)
            leftover_paths = {
                path
                for path in set(directory.rglob("*")) - initial_paths
                if study.directory.work_directory / "spark" not in (path, *path.parents)
            }
            assert not leftover_paths
            driver_log = (study.directory.work_directory / "spark" / "spark.log").read_text()
            assert "Completed successfully" in driver_log
            assert not any(marker in driver_log for marker in DEPRECATION_MARKERS), driver_log
            study.root.rename(directory / "study")

        directory = copy_cached_directory(f"spark-{control_pool}", create_study)
        return SparkStudy(Study(directory / "study"), pickle.loads((directory / "duckdb_tables.pickle").read_bytes()))

    return copy_study
