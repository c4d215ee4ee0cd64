import json

import polars as pl
import pytest

from analytics import UserError


@pytest.mark.parametrize(
    "statement",
    [
        "drop table raw.files",
        "select 1; delete from meta.study",
        "copy (select 1) to 'dbt_project.yml'",
        "explain analyze copy (select 1) to 'dbt_project.yml'",
        "attach 'other.duckdb' (read_write)",
        "create table pivot_of_mine as select 1",
        "install httpfs",
    ],
)
def test_sql_rejects_writing_statements_by_default(study, monkeypatch, statement):
    monkeypatch.chdir(study.root)
    before = {path: path.read_bytes() for path in study.root.glob("*.*") if path.is_file()}
    with pytest.raises(UserError):
        study.sql(statement)
    assert {path: path.read_bytes() for path in study.root.glob("*.*") if path.is_file()} == before


def test_sql_allows_read_only_statements(study):
    for query in (
        "show tables",
        "describe risk_scores",
        "summarize meta.builds",
        "explain select 1",
        "pivot meta.builds on build",
    ):
        assert study.sql(query).height


def test_export_preserves_values_and_escapes_formulas(study, tmp_path):
    query = "select '=1+1' as text, '007' as id, -0.1234567890123::double as number, "
    query += "map {'a': 0.5::double} as odds, null as gap"
    for name in ("a.csv", "a.json", "a.parquet"):
        study.export(query, tmp_path / name)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == '\'=1+1,007,-0.1234567890123,"{""a"": 0.5}",'
    expected = {"text": "=1+1", "id": "007", "number": -0.1234567890123, "odds": {"a": 0.5}, "gap": None}
    assert json.loads((tmp_path / "a.json").read_text()) == [expected]
    assert pl.read_parquet(tmp_path / "a.parquet")["id"].to_list() == ["007"]
    with pytest.raises(UserError, match="no_such_table"):
        study.export("from no_such_table", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == [expected]
    with pytest.raises(UserError, match="part of the study"):
        study.export(query, study.directory.warehouse_path)
