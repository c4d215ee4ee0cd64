"""Validation that runs before any model. None of these tests starts Spark."""

from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

from warehouse.errors import UserError
from warehouse.loaders.claims import icd
from warehouse.settings import Settings
from warehouse.spark import launcher
from warehouse.spark.request import SparkBuildRequest, is_schema_name, resolve_source
from warehouse.spark.validation import TableProfile, find_column_indices, get_table_kinds, validate_source_table

REQUEST = SparkBuildRequest(Path(), Path(), "claims", Settings())


def test_installation_error_lists_all_missing_requirements(study, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(UserError, match="install Java 17"):
        study.build(target="spark", source=tmp_path)
    monkeypatch.setattr(launcher, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"spark extra \(pip install .*\) and Java 17"):
        study.build(target="spark", source=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "spark"}, "Pass --source"),
        ({"target": "spark", "source": __file__}, "takes the directory or the schema"),
        ({"source": "claims"}, "need --target spark"),
        ({"target": "hive"}, "no target hive"),
    ],
)
def test_build_rejects_invalid_option_combinations(study, options, message):
    with pytest.raises(UserError, match=message):
        study.build(**options)


def test_source_resolves_to_local_directory_schema_or_cluster_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    resolved_sources = [
        resolve_source(source) for source in ("here", "claims", "lake.claims", "hdfs:///claims", "/no/such/claims")
    ]
    assert resolved_sources[0] == f"file:{tmp_path.as_posix()}/here"
    assert list(map(is_schema_name, resolved_sources)) == [False, True, True, False, False]


def test_column_lookup_uses_custom_names_and_reports_missing_or_duplicate_columns():
    kinds = get_table_kinds(Settings(claims_columns={"diagnoses": {"code": ["dx1"]}}))
    (diagnoses,) = (kind for kind in kinds if kind.table == "diagnoses")
    assert find_column_indices(diagnoses, ["DX1", "Person ID", "x", "date"]) == {"code": 0, "person_id": 1, "date": 3}
    with pytest.raises(UserError, match="diagnoses has no column date and no column code. Its columns are person_id"):
        find_column_indices(diagnoses, ["person_id", "day"])
    with pytest.raises(UserError, match="two columns for person_id"):
        find_column_indices(diagnoses, ["person_id", "PersonID", "date", "dx1"])


def test_ambiguous_dates_require_date_format_unless_table_is_unchanged():
    profile = TableProfile(1, "digest", ["03/04/2007"], [])
    with pytest.raises(UserError, match="03/04/2007 could have the day or the month first"):
        validate_source_table(REQUEST, "registry", profile, Path())
    record = validate_source_table(replace(REQUEST, date_format="day-first"), "registry", profile, Path())
    second_request = replace(REQUEST, validated_tables={record.digest: record})
    assert record.day_first and validate_source_table(second_request, "registry", profile, Path()).day_first
    with pytest.raises(UserError, match="could have the day or the month first"):
        validate_source_table(second_request, "registry", replace(profile, digest="changed"), Path())


def test_validation_rejects_codes_without_leading_zeros(tmp_path):
    with duckdb.connect(code_lists_path := tmp_path / "lists.duckdb") as connection:
        connection.execute(
            f"create schema raw; create table raw.icd9_codes as {icd.build_code_list_queries()['icd9_codes']}"
        )
    profile = TableProfile(3, "digest", [], ["4019", "1190", "7054"])
    with pytest.raises(UserError, match="diagnoses has lost the leading zeros"):
        validate_source_table(REQUEST, "diagnoses", profile, code_lists_path)
    assert (
        validate_source_table(replace(REQUEST, codes_are_whole=True), "diagnoses", profile, code_lists_path).row_count
        == 3
    )
