import polars as pl
import pytest

from tests.claims_generator import generate_claims, generate_extended_claims
from warehouse.errors import UserError
from warehouse.loaders.file_registry import FileRecord
from warehouse.spark.mart_import import import_spark_marts
from warehouse.spark.request import MAX_EXAMPLES_PER_REASON

pytest.importorskip("pyspark")


@pytest.mark.parametrize("control_pool", ["risk_set", "never_case"])
def test_spark_marts_match_duckdb_in_rows_and_types(copy_spark_study, control_pool):
    spark_study = copy_spark_study(control_pool)
    assert spark_study.study.directory.read_settings().control_pool == control_pool
    assert spark_study.study.sql("from raw.diagnoses").is_empty()
    assert len(spark_study.duckdb_tables["marts.cohort"][1]) > 100
    assert len(spark_study.duckdb_tables["marts.cohort_history"][1]) > 100
    assert spark_study.read_tables() == spark_study.duckdb_tables


def test_spark_build_updates_status_and_stores_rejection_examples(copy_spark_study):
    study = copy_spark_study("risk_set").study
    status = str(study.status())
    assert f"{len(generate_extended_claims(1).registry)} rows of registry" in status
    assert "Cohort main: Lung cancer. The cohort has" in status
    assert "130 rows of claims: the person has no usable row" in status
    assert status.endswith("Next: analytics train risk-dnn")
    examples = study.sql("select file from marts.rejected_rows where reason like 'the person has no%'")
    assert examples["file"].to_list() == ["diagnoses"] * MAX_EXAMPLES_PER_REASON
    assert study.sql("from intermediate.int_persons").is_empty()  # the import truncated the DuckDB build's rows


def test_dbt_build_preserves_spark_cohort_and_reports_staleness(copy_spark_study, set_vars, run_command):
    spark_study = copy_spark_study("risk_set")
    study = spark_study.study
    expected_message = "out of date.*analytics build --target spark"
    (study.root / "models" / "cases.sql").write_text("select * from {{ ref('cohort') }} where is_case")
    set_vars(study, lag_days=7)
    process = run_command("dbt", "build", "--select", "tag:claims", "cases", cwd=study.root)
    assert "Run `analytics build --target spark`" in process.stdout
    assert spark_study.read_tables() == spark_study.duckdb_tables
    assert study.sql("from cases").height == study.sql("from marts.cohort where is_case").height > 0
    assert str(study.status()).endswith("Next: analytics build --target spark")
    with pytest.raises(UserError, match=expected_message):
        study.select()
    (study.root / "models" / "cases.sql").unlink()
    assert "analytics build --target spark" in study.build().headline
    set_vars(study, lag_days=90)
    assert study.build().headline == "The marts are up to date."


def test_claims_files_and_spark_source_are_mutually_exclusive(copy_spark_study, tmp_path):
    study = copy_spark_study("risk_set").study
    with pytest.raises(UserError, match="analytics unload claims"):
        study.load_claims(generate_claims(1, person_count=20).write(tmp_path))
    study.unload("claims")
    assert "claims: nothing loaded" in str(study.status())
    study.load_claims(tmp_path)
    assert str(study.status()).endswith("Next: dbt build")
    with pytest.raises(UserError, match="loaded from files.*analytics unload claims"):
        study.build(target="spark", source=tmp_path)


def test_failed_mart_import_rolls_back(copy_spark_study, tmp_path):
    spark_study = copy_spark_study("risk_set")
    status = str(spark_study.study.status())
    pl.DataFrame({"set_id": ["only the first table"]}).write_parquet(tmp_path / "cohort.parquet")
    with pytest.raises(Exception, match="cohort_history"):
        import_spark_marts(
            spark_study.study.directory,
            spark_study.study.directory.read_settings(),
            [FileRecord("persons", "persons", "spark:other", "1")],
            tmp_path,
        )
    assert spark_study.read_tables() == spark_study.duckdb_tables
    assert str(spark_study.study.status()) == status


def test_predict_risk_rejects_spark_cohort(copy_spark_study):
    with pytest.raises(UserError, match="outside the cohort.*analytics model export"):
        copy_spark_study("risk_set").study.predict_risk("2005-01-01", 5)
