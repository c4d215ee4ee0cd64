"""Shocks, small counts, damping, populations, joint draws and nordpred."""

import numpy as np
import pytest
from scipy.stats import poisson

from models.burden import ensemble, joint_draws, level_models, nordpred
from models.burden.intervals import Forecast
from models.burden.log_scale import LogScale, interpolate_gaps
from models.burden.population import project_population
from models.burden.small_counts import adjust_small_counts
from tests.models.burden.test_ensemble import AGE_STARTS, forecast_last_origin, generate_panels


def forecast_with_options(values, horizon, **options):
    return ensemble.forecast_panels(values, AGE_STARTS, horizon, is_count=False, device=None, **options)


@pytest.mark.parametrize(
    ("factors", "pandemic_indices"),
    [([0.9], ()), ([0.88, 0.93], ()), ([0.88, 0.93, 0.97, 1], ()), ([1.03, 1.08], (23, 24))],
)
def test_transient_shock_does_not_change_long_range_forecast(factors, pandemic_indices):
    values = generate_panels(5, 1, shock_scale=0.005, noise_scale=0.005)
    expected = forecast_with_options(values, 10, pandemic_indices=pandemic_indices).forecasts[25]
    values[..., -len(factors) :] *= factors
    result = forecast_with_options(values, 10, pandemic_indices=pandemic_indices)
    actual = result.forecasts[25]
    assert actual.value[..., -1].sum() == pytest.approx(expected.value[..., -1].sum(), rel=0.02)
    assert result.ends_in_shock.tolist() == [factors[-1] != 1]
    assert ((actual.lower < values[..., -1:]) & (values[..., -1:] < actual.upper))[..., 0].mean() > 0.9


def test_pandemic_dip_is_found_beside_bands_without_cases():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.array([0, 0.05, 1, 30, 300, 600])[:, None], (3, 2, 6, 25)).astype(float)
    counts[:, :, 1] = np.arange(25) == 2
    options = {"case_values": np.ones(counts.shape), "pandemic_indices": (23, 24, 25)}
    expected, actual = (
        forecast_with_options(values, 19, **options).forecasts[25].value[..., -1].sum((1, 2))
        for values in (counts, (counts * np.append(np.ones(23), [0.88, 0.93])).round())
    )
    np.testing.assert_allclose(actual, expected, rtol=0.05)


def test_level_model_matches_separate_fit_at_each_origin():
    values = generate_panels(7, 1, 14)
    values[..., 6] = np.nan
    prior = level_models.AGE_PERIOD_COHORT
    case_values = np.full(values.shape, 0.1)
    actual = level_models.forecast_logs(LogScale.from_values(values), AGE_STARTS, [9, 14], 3, prior, case_values)
    for origin, forecast in zip((9, 14), actual, strict=True):
        scale = LogScale.from_values(values[..., :origin])
        covariance = level_models._build_covariance(np.array(AGE_STARTS), 2, origin, 3, prior)
        past, cross = np.split(covariance, [12 * origin])
        noise = level_models._estimate_noise_variances(scale, case_values[..., :origin]).reshape(12, -1).T.ravel()
        logs = scale.logs.reshape(12, -1).T
        mean = logs[:5].mean(0)
        expected = mean + (cross @ np.linalg.solve(past + np.diag(noise), (logs - mean).ravel())).reshape(3, 12)
        np.testing.assert_allclose(forecast.reshape(12, 3).T, expected)


def test_gaps_are_interpolated_as_by_numpy():
    rng = np.random.default_rng(0)
    series = np.where(rng.random((30, 8)) < 0.6, np.nan, rng.normal(size=(30, 8)))
    for row, actual in zip(series, interpolate_gaps(series), strict=True):
        years = np.flatnonzero(~np.isnan(row))
        np.testing.assert_allclose(actual, np.interp(range(8), years, row[years]) if len(years) else 0)


def test_sharp_change_of_trend_is_followed():
    values = generate_panels(5, 1, 30, shock_scale=0.005, noise_scale=0.005)
    values[..., 15:] *= 0.9 ** np.arange(1, 16)
    forecast = forecast_last_origin(values[..., :25]).value
    assert forecast[..., -1].sum() == pytest.approx(values[..., -1].sum(), rel=0.15)


def test_lasting_shift_changes_level_and_not_trend():
    values = generate_panels(5, 1, shock_scale=0.005, noise_scale=0.005)
    expected = 0.8 * forecast_last_origin(values, 10).value[..., -1].sum()
    values[..., -3:] *= 0.8
    assert forecast_last_origin(values, 10).value[..., -1].sum() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("outbreak_year", [-1, -4, -15])
def test_outbreak_in_one_band_has_sensible_bounds_and_spoils_no_other_series(outbreak_year):
    values = generate_panels(6)
    expected = forecast_last_origin(values)
    values[0, 0, 0] = 0
    values[0, 0, 0, outbreak_year] = 35
    actual = forecast_last_origin(values)
    assert actual.value[0, 0, 0].max() <= 3.5 and actual.upper[0, 0, 0].max() <= 35
    np.testing.assert_allclose(actual.upper[1], expected.upper[1], rtol=0.03)
    np.testing.assert_allclose(actual.upper[0, :, 1:], expected.upper[0, :, 1:], rtol=0.15)


def test_intervals_cover_small_poisson_counts():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.geomspace(0.2, 30, 6)[:, None], (8, 2, 6, 25)).astype(float)
    result = forecast_with_options(counts[..., :20], 5, case_values=np.ones((8, 2, 6, 20))).forecasts[20]
    is_covered = (result.lower <= counts[..., 20:]) & (counts[..., 20:] <= result.upper)
    assert (is_covered.mean((0, 1, 3)) > 0.92).all()


def test_poisson_bounds_match_scipy():
    means = np.geomspace(0.01, 100, 50)
    forecast = Forecast(*[means[:, None]] * 3)
    actual = adjust_small_counts(forecast, np.full((50, 10), 1000.0), np.ones((50, 1)))
    lower, upper = poisson.interval(0.95, means)
    np.testing.assert_allclose([actual.lower[:, 0], actual.upper[:, 0]], [np.fmin(lower, means), np.fmax(upper, means)])


def test_population_follows_cohorts_and_keeps_known_years():
    # Births vary, and survival over five years depends only on age, so the cohort change ratios are constant.
    births = np.random.default_rng(0).uniform(100, 200, 60)
    population = np.array([0.9**band * births[25 - 5 * band :][:30] for band in range(5)])
    for year in range(5, 30):
        population[-1, year] = 0.6 * population[-2:, year - 5].sum()
    known = np.where(np.arange(30) < 20, population, np.nan)
    known[0, 20:] = population[0, 20:]
    age_starts = np.arange(0.0, 25, 5)
    np.testing.assert_allclose(project_population(known, age_starts, np.append(age_starts[1:], np.inf)), population)


@pytest.mark.parametrize("common_share", [0, 0.5])
def test_joint_draws_match_normal_sums(monkeypatch, common_share):
    monkeypatch.setattr(joint_draws, "COMMON_TREND_SHARE", common_share)
    value = np.full((2, 6, 1), 100.0)
    forecast = Forecast(value, value / 1.01, value * 1.01)
    weights = np.ones((1, 2, 6, 1))
    independent = joint_draws.forecast_totals(forecast, np.ones(value.shape), AGE_STARTS, weights)
    assert (independent.upper - independent.lower).item() / 2 == pytest.approx(
        np.sqrt(common_share * 12**2 + (1 - common_share) * 12), rel=0.05
    )
    correlated = joint_draws.forecast_totals(forecast, np.zeros(value.shape), AGE_STARTS, weights)
    age_correlation = 0.3 + 0.7 * np.exp(-np.abs(np.subtract.outer(AGE_STARTS, AGE_STARTS)) / 10)
    expected = np.sqrt(common_share * 12**2 + (1 - common_share) * 2 * (1 + 0.7) * age_correlation.sum())
    assert (correlated.upper - correlated.lower).item() / 2 == pytest.approx(expected, rel=0.05)


def test_nordpred_matches_its_r_implementation(shared_data):
    def read_table(name):
        return np.genfromtxt(shared_data / "gbd" / "registries" / name, delimiter=",", skip_header=1)[:, 1:]

    rates = nordpred.forecast_period_rates(
        read_table("colon-men-Norway.txt")[:, -4:],
        read_table("men-Norway.txt")[:, -4:],
        5,
        first_fitted_band=4,
        first_projected_band=5,
        use_recent_slope=True,
    )
    actual = rates * read_table("men-Norway-pred.txt") / 1e5
    np.testing.assert_allclose(actual, read_table("nordpred_results.csv"), atol=0.001)
