import numpy as np
import pytest
from scipy.stats import multivariate_normal

from models.burden import baselines, change_models, ensemble, gaussian_process

AGE_STARTS = (40.0, 45.0, 50.0, 55.0, 60.0, 65.0)


def generate_panels(seed, panel_count=2, year_count=25, shock_scale=0.02, noise_scale=0.02):
    """Simulate random walks with drift on the log scale, with observation noise."""
    rng = np.random.default_rng(seed)
    shape = (panel_count, 2, len(AGE_STARTS), year_count)
    drift = rng.normal(0, 0.02, (panel_count, 1, 1, 1))
    return np.exp(4 + (drift + rng.normal(0, shock_scale, shape)).cumsum(-1) + rng.normal(0, noise_scale, shape))


def forecast_last_origin(values, horizon=5, age_starts=AGE_STARTS, is_count=False, device=None):
    return ensemble.forecast_panels(values, age_starts, horizon, is_count=is_count, device=device).forecasts[
        values.shape[-1]
    ]


def test_intervals_cover_95_percent_and_mape_is_below_last_value_baseline():
    values = generate_panels(0, panel_count=20, year_count=30)
    future = values[..., 25:]
    result = forecast_last_origin(values[..., :25])
    assert 0.92 < np.mean((result.lower <= future) & (future <= result.upper)) < 0.98
    assert np.abs(result.value / future - 1).mean() < 0.85 * np.abs(values[..., 24:25] / future - 1).mean()


def test_ensemble_propagates_cohort_effect_to_older_bands():
    birth_years = np.arange(30) - np.array(AGE_STARTS)[:, None]
    counts = generate_panels(1, 1, 30, 0.002, 0.002) * np.exp(0.4 * np.sin(birth_years / 3))
    errors = forecast_last_origin(counts[..., :25], is_count=True).value / counts[..., 25:] - 1
    assert np.abs(errors[:, :, 1:]).mean() < 0.02


@pytest.mark.parametrize("max_small_batch_panels", [0, 2])
def test_backtest_is_independent_of_later_years(monkeypatch, max_small_batch_panels):
    monkeypatch.setattr(change_models, "MAX_SMALL_BATCH_PANELS", max_small_batch_panels)
    values = generate_panels(2, year_count=24)
    perturbed_values = values.copy()
    perturbed_values[..., 21:] *= np.random.default_rng(0).uniform(0.5, 2, perturbed_values[..., 21:].shape)
    before, after = (
        ensemble.forecast_panels(panels, AGE_STARTS, 8, is_count=False) for panels in (values, perturbed_values)
    )
    for name in ("value", "lower", "upper"):
        np.testing.assert_allclose(getattr(before.forecasts[21], name), getattr(after.forecasts[21], name), rtol=1e-6)
    np.testing.assert_allclose(sum(before.weights.values()), 1)
    if max_small_batch_panels:
        np.testing.assert_allclose(before.attention.sum(-1), 1, rtol=1e-5)
    else:
        assert before.attention is None


def test_lstm_has_weight_only_if_it_reduces_backtest_error(monkeypatch):
    values = generate_panels(3, year_count=30)
    for offset, expected_weight in [(0.0, change_models.LSTM_WEIGHT), (1.0, 0.0)]:
        lstm_results = np.log([values[..., origin : origin + 5] for origin in range(18, 26)]) + offset, None
        monkeypatch.setattr(
            "models.burden.pooled_lstm.forecast_logs", lambda *_, lstm_results=lstm_results, **__: lstm_results
        )
        weights = ensemble.forecast_panels(values[..., :25], AGE_STARTS, 5, is_count=False).weights
        change_weight = 1 - sum(weights[member] for member in ensemble.LEVEL_MEMBERS)
        np.testing.assert_allclose(weights["attention_lstm"], expected_weight * change_weight)


def test_forecast_is_scale_equivariant():
    values = generate_panels(4)
    np.testing.assert_allclose(
        forecast_last_origin(1000 * values).upper, 1000 * forecast_last_origin(values).upper, rtol=1e-5
    )


@pytest.mark.parametrize("seed", range(12))
def test_sparse_incomplete_and_short_panels_have_ordered_finite_forecasts(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, [3, 3, 5]), rng.choice([5, 6, 9, 20]))
    values = rng.poisson(10 ** rng.uniform(-2, 3, (*shape[:3], 1)), shape).astype(float)
    values[..., 1:-1][rng.random(values[..., 1:-1].shape) < 0.15] = np.nan
    result = forecast_last_origin(values, int(rng.choice([1, 5, 15])), AGE_STARTS[: shape[2]], is_count=bool(seed % 2))
    assert (np.diff([0 * result.value, result.lower, result.value, result.upper], axis=0) >= 0).all()
    assert (result.value <= 30 * np.nanmax(values, axis=-1, keepdims=True)).all()


def test_forecast_extrapolates_constant_and_exponential_series():
    assert forecast_last_origin(np.full((1, 1, 1, 20), 7.0), age_starts=(0.0,)).value == pytest.approx(7)
    growth = 100 * 1.03 ** np.arange(35).reshape(1, 1, 1, -1)
    for is_count in (True, False):
        assert forecast_last_origin(growth[..., :20], 15, (0.0,), is_count).value == pytest.approx(
            growth[..., 20:], rel=0.01
        )


def test_gaussian_process_standard_deviation_matches_random_walk():
    logs = multivariate_normal(cov=0.05**2).rvs((40, 2, 6, 19), random_state=0).cumsum(-1)
    standard_deviation = np.mean(
        [gaussian_process.fit_process(panel, AGE_STARTS, 4).standard_deviation for panel in logs], axis=(0, 1)
    )
    assert standard_deviation == pytest.approx(0.05 * np.sqrt([1, 2, 3, 4]), rel=0.2)


def test_arima_020_extrapolates_last_change_and_clips_at_zero():
    history = np.array([[1.0, 3, 4, 8, 10], [9, 9, 8, 7, 4]])
    np.testing.assert_allclose(baselines.forecast_arima(history, 3), [[12, 14, 16], [1, 0, 0]], atol=1e-6)
