"""Which run each view of forecasts shows, and which loads make a run stale."""

import duckdb
import pytest
from polars.testing import assert_frame_equal

from analytics import Study

PANEL = {"metric": "Number", "location": "Small", "measure": "Incidence"}
SERIES_COLUMNS = "metric, location, sex, age"


@pytest.fixture
def study(copy_cached_directory, copy_gbd_study):
    """A study with a forecast of PANEL."""

    def create_study(directory):
        study = copy_gbd_study()
        study.train_forecast(**PANEL)
        study.root.rename(directory)

    return Study(copy_cached_directory("forecast-views", create_study))


def read_run_ids(study, view, condition="true"):
    return set(study.sql(f"select run_id from {view} where {condition}")["run_id"])


def read_is_current_directly(study):
    """Read the warehouse as another program does, without Epimart."""
    with duckdb.connect(study.root / "warehouse.duckdb", read_only=True) as connection:
        return connection.execute("select distinct is_current from forecast_totals").fetchall()


def test_validation_does_not_replace_forecast(study):
    forecast_run_ids = read_run_ids(study, "runs")
    run_id = study.train_forecast(**PANEL, through=2018).run_id
    for view in ("forecasts", "forecast_totals", "backtests", "forecast_members"):
        assert read_run_ids(study, view) == forecast_run_ids, view
    assert read_run_ids(study, "forecast_scores", "split = 'backtest'") == forecast_run_ids
    for view in ("forecast_scores", "forecast_variant_scores"):
        assert read_run_ids(study, view, "split = 'test'") == {run_id}
    for view in ("forecast_variants", "forecast_variant_totals"):
        variants = study.sql(f"select distinct origin, is_validation from {view} order by origin")
        assert variants.rows() == [(2018, True), (2021, False)]
    assert [("through 2018" in line) for line in str(study.status()).splitlines() if "current" in line] == [False, True]


def test_through_last_year_is_a_forecast(study):
    run_id = study.train_forecast(**PANEL, through=2021).run_id
    assert read_run_ids(study, "forecasts") == read_run_ids(study, "forecast_variants") == {run_id}


def test_other_horizons_and_models_stay_in_variants(study):
    # Stands in for a slow run of the paper's recipe.
    study.sql("update results.forecasts set model = 'psoa-lstm'", write=True)
    study.train_forecast(**PANEL)
    run_id = study.train_forecast(**PANEL, horizon=2).run_id
    assert study.sql("select distinct run_id, year from forecasts order by year").rows() == [
        (run_id, 2022),
        (run_id, 2023),
    ]
    assert read_run_ids(study, "forecast_totals") == {run_id}
    variants = study.sql("select model, horizon, count(*) from forecast_variants group by all order by all")
    assert variants.rows() == [("ensemble", 2, 6 * 2), ("ensemble", 5, 6 * 5), ("psoa-lstm", 5, 6 * 5)]


def test_series_forecast_twice_appears_once_and_totals_use_one_run(study):
    totals_query = "from forecast_totals where age = '40-54' order by sex, year"
    expected_totals = study.sql(totals_query)
    run_id = study.train_forecast(**PANEL, age="40-44").run_id
    assert read_run_ids(study, "forecasts", "age = '40-44'") == {run_id}
    assert study.sql("from forecasts").height == 6 * 5
    for view, key in {"forecasts": "year", "backtests": "origin, year", "forecast_totals": "standard, year"}.items():
        assert not study.sql(f"select {SERIES_COLUMNS}, {key} from {view}").is_duplicated().any(), view
    assert expected_totals.height == 3 * 5
    assert_frame_equal(study.sql(totals_query), expected_totals)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("other location", True),
        ("other cause", True),
        ("other population", True),
        ("earlier year", False),
        ("population", False),
        ("rates", False),
    ],
)
def test_load_makes_only_dependent_runs_stale_until_unloaded(study, name, expected):
    study.joinpoint(**PANEL, max_joins=0)
    study.load_gbd(study.root / f"{name}.csv", round=2021)
    assert read_is_current_directly(study) == [(expected,)]
    assert study.sql("select distinct is_current from joinpoints").item() == expected
    study.unload("gbd", f"{name}.csv")
    assert read_is_current_directly(study) == [(True,)]


def test_seed_setting_makes_only_runs_that_used_it_stale(study, set_vars):
    study.train_forecast(**PANEL, seed=2021)
    query = "select is_current from runs order by run_id"
    set_vars(study, lag_days=1, max_rejected_share=0.2)
    assert study.sql(query)["is_current"].to_list() == [True, True]
    set_vars(study, seed=1)
    assert study.sql(query)["is_current"].to_list() == [False, True]
