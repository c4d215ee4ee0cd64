"""Runs of format 1 get their lineage, SQL edits make them stale, and DuckDB 1.4 reads all their views."""

import json
import subprocess
import sys

import duckdb
import pytest
from filelock import FileLock

from analytics import Study, UserError
from analytics.simulate.images import simulate_images

OLDEST_DUCKDB_VERSION = "1.4.5"
COUNT_VIEW_ROWS_SCRIPT = """
import duckdb, json

connection = duckdb.connect("warehouse.duckdb", read_only=True)
views = connection.sql("select schema_name || '.' || view_name from duckdb_views() where not internal").fetchall()
print(json.dumps([duckdb.__version__, {name: len(connection.sql(f"from {name}").fetchall()) for (name,) in views}]))
"""


@pytest.fixture
def root(extract_study):
    return extract_study("format-1")


@pytest.fixture
def rebuilt_root(root, copy_cached_directory, run_command):
    """The study after plain `dbt build`, before any command of Epimart has opened it."""

    def build_copy(directory):
        root.copy(directory)
        run_command("dbt", "build", cwd=directory)

    return copy_cached_directory("format-1-rebuilt", build_copy)


@pytest.fixture
def oldest_duckdb_directory(request):
    directory = request.config.cache.mkdir("duckdb") / OLDEST_DUCKDB_VERSION
    with FileLock(f"{directory}.lock"):
        if not directory.exists():
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={directory}"]
            subprocess.run([*install, f"duckdb=={OLDEST_DUCKDB_VERSION}"], check=True)
    return directory


def read_stale_models(study):
    return set(study.sql("select model from runs where not is_current")["model"])


def test_parents_and_inputs_are_recovered(root):
    study = Study(root)
    parents = study.sql(
        "select run.model, parent.model as parent_model "
        "from runs as run join runs as parent on parent.run_id in run.parent_run_ids"
    )
    expected = dict.fromkeys(["risk-dnn", "risk-xgboost", "risk-logistic"], "select")
    assert dict(parents.rows()) == expected | {"absolute-risk": "risk-logistic"}
    assert study.sql("select distinct cohort from runs where 'claims' in sources").item() == "main"
    assert not read_stale_models(study)


def test_runs_whose_inputs_changed_before_migration_are_not_current(root):
    with duckdb.connect(root / "warehouse.duckdb") as connection:
        connection.execute("update raw.files set digest = 'changed' where source = 'gbd'")
    assert read_stale_models(Study(root)) == {"forecast"}


def test_plain_build_narrows_inputs_to_panels_and_data_sets(rebuilt_root, tmp_path):
    with duckdb.connect(rebuilt_root / "warehouse.duckdb", read_only=True) as connection:
        rows = connection.sql("select model, inputs, is_current from runs where cohort is null order by model")
        (_, [panel_entry], is_forecast_current), (_, [dataset_entry], is_model_current) = rows.fetchall()
    assert panel_entry.startswith("gbd:") and dataset_entry.startswith("images:simulated=")
    assert is_forecast_current and is_model_current
    study = Study(rebuilt_root)
    study.load_images(simulate_images(tmp_path / "other", 2, seed=1), "other")
    assert "image-vit" not in read_stale_models(study)


def test_user_table_with_name_of_view_is_renamed(root):
    with duckdb.connect(root / "warehouse.duckdb") as connection:
        connection.execute("drop view metrics; create table metrics as select 7 as number")
    study = Study(root)
    assert study.sql("from user_metrics").item() == 7 and study.sql("select is_current from metrics").height


def test_every_view_reads_in_oldest_duckdb(rebuilt_root, oldest_duckdb_directory, run_command, monkeypatch):
    def count_view_rows():
        return json.loads(run_command(sys.executable, "-c", COUNT_VIEW_ROWS_SCRIPT, cwd=rebuilt_root).stdout)

    _, expected = count_view_rows()
    assert expected["main.forecast_totals"] > 0
    monkeypatch.setenv("PYTHONPATH", str(oldest_duckdb_directory))
    assert count_view_rows() == [OLDEST_DUCKDB_VERSION, expected]
    views = Study(rebuilt_root).sql(
        "select table_name, bool_or(column_name = 'is_current') from duckdb_columns() "
        "where schema_name = 'main' and not internal group by table_name"
    )
    assert dict(views.rows()) == dict.fromkeys(views["table_name"], True)


@pytest.mark.parametrize(
    ("query", "stale_source", "stale_model"),
    [
        ("delete from raw.gbd where year = '2021'", "gbd", "forecast"),
        ("use raw; update DIAGNOSES set code = '496' where rowid = 0; use main", "claims", "risk-dnn"),
        ("begin; delete from raw.images where row_number = 1; commit", "images", "image-vit"),
        ("update marts.gbd_estimates set value = 0", "gbd", None),
        ("drop view forecast_totals", "gbd", None),
        ("create table mine as from marts.cohort; delete from raw.gbd where false", None, None),
        ("begin; delete from raw.gbd", None, None),
        ("drop view metrics", None, None),
    ],
)
def test_sql_edit_makes_only_its_source_stale(rebuilt_root, query, stale_source, stale_model):
    study = Study(rebuilt_root)
    stale_models_before = read_stale_models(study)
    study.sql(query, write=True)
    stale_lines = [line for line in study.status().notes if "The marts are out of date" in line]
    assert [line.partition(":")[0] for line in stale_lines] == ([stale_source] if stale_source else [])
    stale_models = read_stale_models(study)
    assert stale_model in stale_models if stale_model else stale_models == stale_models_before
    assert study.sql("from metrics").height


def test_failed_sql_edit_changes_nothing(rebuilt_root):
    study = Study(rebuilt_root)
    with pytest.raises(UserError, match="no_such_table"):
        study.sql("delete from raw.gbd; from no_such_table", write=True)
    assert study.sql("from raw.gbd").height and "The marts are out of date" not in str(study.status())
