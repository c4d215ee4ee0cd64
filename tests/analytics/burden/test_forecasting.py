import numpy as np
import pytest
from polars.testing import assert_frame_equal

from analytics.simulate.gbd import CAUSE, TRENDS_BY_SEX
from warehouse.errors import UserError

RATE_FILTERS = {"cause": CAUSE, "metric": "Rate"}
FORECAST_COLUMNS = "sex, age, year, value, lower, upper"


def test_all_series_are_forecast_with_consistent_totals(gbd_study):
    summary = gbd_study.train_forecast(cause=CAUSE.upper(), through=2016)
    assert "48 series in 2 panels, 2017 to 2021" in summary.headline
    test_mapes = dict(gbd_study.sql("select model, value from metrics where split = 'test' and metric = 'mape'").rows())
    assert test_mapes["ensemble"] < min(2, test_mapes["last-value"] / 2)
    where_clause = f"where cause = '{CAUSE}' and metric = 'Number'"
    summed = gbd_study.sql(f"select sum(value) from forecasts {where_clause} group by year order by year")
    total = gbd_study.sql(
        f"select value from forecast_totals {where_clause} and sex = 'Both' and age = '40+' order by year"
    )
    np.testing.assert_allclose(total, summed)
    standardised = gbd_study.sql(
        "select total.value / loaded.value from forecast_totals as total "
        "join marts.gbd_standardised_rates as loaded using (cause, sex, standard, year) "
        f"where cause = '{CAUSE}' and total.age = 'Age-standardized (40+)'"
    )
    np.testing.assert_allclose(standardised, np.ones((3 * 4 * 5, 1)), atol=0.04)


def test_forecasts_are_independent_of_years_after_through(gbd_study):
    def train_and_read_forecasts(**filters):
        run_id = gbd_study.train_forecast(**filters, through=2005, horizon=15).run_id
        return gbd_study.sql(f"select {FORECAST_COLUMNS} from forecast_variants where run_id = '{run_id}' order by all")

    original = train_and_read_forecasts(**RATE_FILTERS)
    assert original.height == 24 * 15
    assert original.equals(train_and_read_forecasts(cause="altered"))


def test_totals_are_derived_from_band_forecasts(gbd_study):
    gbd_study.train_forecast(cause="with totals")
    bands = gbd_study.sql("from forecasts where cause = 'with totals' order by age, year")
    assert (bands.height, set(bands["sex"])) == (24 * 5, {"Male", "Female"})
    both_sexes = gbd_study.sql(
        "from forecast_totals where cause = 'with totals' and standard is null order by age, year"
    )
    expected = 0.25 * bands.filter(sex="Male")["value"] + 0.75 * bands.filter(sex="Female")["value"]
    np.testing.assert_allclose(both_sexes["value"], expected)


def test_later_run_preserves_other_panels(gbd_study):
    gbd_study.train_forecast(cause="single")
    gbd_study.train_forecast(cause="with totals", age="All ages")
    ages = gbd_study.sql("select age from forecasts where cause in ('single', 'with totals')")["age"]
    assert {"Age-standardized", "All ages"} <= set(ages)


def test_forecast_handles_zeros_and_gaps_and_reports_short_series(gbd_study):
    summary = gbd_study.train_forecast(cause="ragged")
    assert "Left out 1 series (Incidence, Rate, ragged, Simuland, Male, 40-44): fewer than 5 years" in summary.notes[0]
    assert gbd_study.sql(f"select warnings from runs where run_id = '{summary.run_id}'").row(0) == (summary.notes[:1],)
    forecasts = gbd_study.sql("from forecasts where cause = 'ragged'")
    assert forecasts.height == 23 * 5
    assert forecasts.filter(age="40-44")["upper"].to_list() == [0] * 5
    assert gbd_study.sql("from backtests where cause = 'ragged' and 2015 in (origin, year)").is_empty()


def test_compared_models_are_independent_of_test_years(gbd_study, monkeypatch):
    monkeypatch.setattr("models.burden.psoa_lstm.SEARCH_EPOCH_COUNT", 1)
    monkeypatch.setattr("models.burden.psoa_lstm.MAX_EPOCHS", 10)
    monkeypatch.setattr("models.burden.psoa_lstm.EARLY_STOPPING_ROUNDS", 1)
    for cause in ("small", "small perturbed"):
        gbd_study.train_forecast(cause=cause, recipe="paper", compare=True)
    original, perturbed = (
        gbd_study.sql(f"from forecast_baselines where cause = '{cause}' order by model, sex, year")
        for cause in ("small", "small perturbed")
    )
    assert original.height == 9 * 2 * 5
    np.testing.assert_allclose(perturbed["observed"], 3 * original["observed"])
    columns = ["model", "sex", "year", "value", "lower", "upper"]
    assert_frame_equal(original.select(columns), perturbed.select(columns))

    scores = gbd_study.sql("from forecast_scores where cause = 'small' and split = 'test'")
    ablation = {"lstm", "attention-lstm", "pso-lstm", "psoa-lstm"}
    assert set(scores["model"]) == {"ensemble", "last-value", "arima-020", "svr", "random-forest", *ablation}
    assert scores.select("from_year", "to_year").unique().rows() == [(2017, 2021)]
    attention = gbd_study.sql("select min(year), max(year), sum(weight) from attention_weights where cause = 'small'")
    assert attention.row(0) == pytest.approx((2012, 2021, 1))
    forecasts = gbd_study.sql("from forecasts where cause = 'small' and 0 <= lower and lower < upper")
    assert forecasts["model"].to_list() == ["psoa-lstm"] * 2 * 5
    assert 16 <= gbd_study.sql("select hidden from forecast_tuning where cause = 'small'").item() <= 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cause": "bronchus"}, "one such as 'Tracheal"),
        ({"risk": "Smoking"}, "Leave out --risk"),
        ({"through": 1980}, "within --through 1980"),
        ({"through": 1992}, "fewer than 5 years"),
        ({"cause": "altered"}, "negative values"),
        ({"horizon": 0}, "--horizon must be"),
        ({"cause": "single", "recipe": "paper"}, "22 years that the paper's recipe needs"),
        ({"cause": "single", "compare": True, "horizon": 7}, "--compare needs 12 years"),
        ({"cause": "single", "exclude_year": 1900}, "Leave out --exclude-year 1900"),
        ({"exclude_year": "2020-2021"}, "Repeat it for each year"),
    ],
)
def test_invalid_options_raise_user_error(gbd_study, options, message):
    with pytest.raises(UserError, match=message):
        gbd_study.train_forecast(**options)


def test_joinpoint_recovers_simulated_trend(gbd_study):
    gbd_study.joinpoint(cause=CAUSE, age="Age-standardized (40+)", max_joins=1)
    for sex, trend in TRENDS_BY_SEX.items():
        segments = gbd_study.sql(f"from joinpoints where sex = '{sex}' and standard = 'WHO' order by segment")
        assert segments["to_year"].to_list() == pytest.approx([trend.join_year, 2021], abs=1)
        assert segments["apc"].to_list() == pytest.approx([100 * trend.slope_before, 100 * trend.slope_after], abs=0.3)
