"""The user's models, tests and configuration never change Epimart's marts, and `analytics build` never skips them."""

import pytest

from analytics import UserError
from tests.locks import hold_lock
from warehouse.user_project import has_user_nodes, validate_user_project

GBD_CSV = "measure,location,sex,age,cause,metric,year,val\nDeaths,Simuland,Male,40-44,Simulated,Number,2020,7\n"
SOURCE_YAML = "sources: [{name: raw_gbd, schema: main, tables: [{name: gbd}]}]"


def write_files(study, files):
    for name, text in files.items():
        (study.root / name).parent.mkdir(exist_ok=True)
        (study.root / name).write_text(text)


def append_to_project(study, text):
    with (study.root / "dbt_project.yml").open("a") as stream:
        stream.write(f"{text}\n")


@pytest.fixture
def study_with_stale_gbd(study):
    write_files(study, {"estimates.csv": GBD_CSV})
    study.load_gbd(study.root / "estimates.csv")
    return study


def test_build_runs_user_nodes_and_keeps_own_marts(study_with_stale_gbd):
    study = study_with_stale_gbd
    files = {
        "models/gbd_estimates.sql": "select 1 as number",
        "models/tagged.sql": "{{ config(tags='claims') }} select count(*) as n from {{ ref('images') }}",
        "macros/alias.sql": "{% macro generate_alias_name(name, node) %}my_{{ node.name }}{% endmacro %}",
        "tests/has_members.sql": "select count(*) from {{ ref('cohort') }} having count(*) = 0",
    }
    write_files(study, files)
    cohort_query = "select count(*) from duckdb_columns() where table_name = 'cohort' and column_name = 'marker'"
    with study.directory.connect(write=True) as connection:
        connection.execute("alter table marts.cohort add column marker integer")
    with pytest.raises(UserError, match="has_members"):
        study.build()
    assert study.sql("from my_tagged").item() == 0 and study.sql("from my_gbd_estimates").item() == 1
    assert study.sql("select value from intermediate.int_gbd_trend_series").item() == 7
    assert "Built. There are 1 GBD estimates" in str(study.status())
    assert study.sql(cohort_query).item() == 1, "the current claims marts were built again"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"models/Metrics.sql": "select 1 as number"}, "Metrics.sql would be stored as main.metrics"),
        ({"models/sources.yml": SOURCE_YAML}, "Your source raw_gbd.gbd would replace"),
    ],
)
def test_build_refuses_conflicting_names_before_any_node_runs(study_with_stale_gbd, files, message):
    study = study_with_stale_gbd
    write_files(study, files)
    with pytest.raises(UserError, match=message):
        study.build()
    assert study.sql("select run_id from metrics union select run_id from factors").is_empty()
    assert study.sql("from marts.gbd_estimates").is_empty()


def test_user_model_named_cohort_is_never_used_for_marts(study, set_vars):
    write_files(study, {"models/cohort.sql": "select 1 as number"})  # lacks every column that the marts would need
    set_vars(study, lag_days=1)
    try:
        study.build()
    except UserError as error:
        assert "Your model cohort would replace" in str(error)
    assert "is_case" in study.sql("from marts.cohort").columns


@pytest.mark.parametrize(
    "text",
    [
        "models: {+schema: analysis}",
        "models: {materialized: table}",
        "models: {epimart: {marts: {+enabled: false}}}",
        "seeds: {+tags: claims}",
        "data_tests: {+severity: warn}",
        "dispatch: [{macro_namespace: epimart, search_order: [study, epimart]}]",
    ],
)
def test_configuration_of_package_is_refused(study, text):
    append_to_project(study, text)
    with pytest.raises(UserError, match="In dbt_project.yml"):
        validate_user_project(study.root)


def test_settings_scoped_to_package_are_refused(study):
    append_to_project(study, "  epimart: {lag_days: 0}")
    with pytest.raises(UserError, match="cannot be under epimart"):
        study.build()


def test_plain_dbt_refuses_project_wide_schema(study, run_command):
    append_to_project(study, "models: {+schema: analysis}")
    assert "Configure yours under `study:`" in run_command("dbt", "build", cwd=study.root, exit_status=2).stdout


def test_own_configuration_and_paths_are_accepted(study):
    append_to_project(study, "models: {+meta: {owner: me}, study: {+schema: analysis}}\ntest-paths: [checks]")
    validate_user_project(study.root)
    assert not has_user_nodes(study.root)
    write_files(study, {"checks/mine.sql": "select 1"})
    assert has_user_nodes(study.root)


def test_successful_partial_build_is_not_up_to_date(study_with_stale_gbd, monkeypatch):
    monkeypatch.setenv("DBT_EXCLUDE_RESOURCE_TYPES", "test")
    with pytest.raises(UserError, match="gbd marts are not built.*DBT_EXCLUDE_RESOURCE_TYPES"):
        study_with_stale_gbd.build()
    assert "did not finish" in str(study_with_stale_gbd.status())


@pytest.mark.parametrize(
    ("arguments", "read_only", "expected"),
    [(["compile", "--select", "images"], True, "int_listed_images"), (["ls"], False, "epimart.marts.images.images")],
)
def test_reading_commands_work_while_warehouse_is_held(study, run_command, monkeypatch, arguments, read_only, expected):
    monkeypatch.setenv("EPIMART_WAIT_SECONDS", "0")
    with hold_lock(study, read_only):
        assert expected in run_command("dbt", *arguments, cwd=study.root).stdout
