"""The default forecaster: models of yearly changes and of levels, weighted by their backtest errors.

Each origin uses only the years and the errors known by then. The forecast is the last origin, and the earlier origins
are its backtests.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from models.burden import level_models
from models.burden.change_models import forecast_changes
from models.burden.intervals import Forecast, add_intervals, list_origins
from models.burden.log_scale import LogScale
from models.burden.pooled_regression import DIRECT_HORIZON_YEARS
from models.burden.shocks import Shocks, find_shocks
from models.burden.small_counts import adjust_small_counts
from models.burden.stacking import compute_stacking_weights, damp_trend

# The keys are values of forecast_members.member.
LEVEL_MEMBERS = {"cohort_levels": level_models.AGE_PERIOD_COHORT, "period_levels": level_models.AGE_PERIOD}

# These settings were chosen on backtests; see docs/forecasts-methods.md.
UNDAMPED_PRIOR_WEIGHT = 1.0
DAMPED_PRIOR_WEIGHT = 0.5
NOISY_LEVEL_PRIOR_WEIGHT = 2.0
LONG_RANGE_LEVEL_PRIOR_WEIGHT = 0.5
LONG_RANGE_YEARS = 12
SMOOTH_PANEL_NOISE_SHARE = 0.35  # GBD's smoothed estimates are under 0.05, or near this where rounding dominates
NOISY_PANEL_NOISE_SHARE = 0.5  # typical of a registry's counts


@dataclass(frozen=True)
class EnsembleResult:
    forecasts: dict[int, Forecast]  # by origin: the backtests, then the forecast itself
    weights: dict[str, np.ndarray]  # by member, in the forecast's last year: panel, sex
    attention: np.ndarray | None  # panel, sex, band, each of the last ten years
    noise_shares: np.ndarray  # of the last origin's error variance: the part that is independent between series
    ends_in_shock: np.ndarray  # by panel: whether its last year is treated as a transient shock

    def select_panels(self, indices: np.ndarray) -> EnsembleResult:
        return EnsembleResult(
            {origin: forecast.map_arrays(lambda array: array[indices]) for origin, forecast in self.forecasts.items()},
            {member: weights[indices] for member, weights in self.weights.items()},
            None if self.attention is None else self.attention[indices],
            self.noise_shares[indices],
            self.ends_in_shock[indices],
        )


def forecast_panels(
    values: np.ndarray,
    age_starts: tuple[float, ...],
    horizon: int,
    *,
    is_count: bool,
    case_values: np.ndarray | None = None,
    period_years: int = 1,
    pandemic_indices: Collection[int] = (),
    seed: int = 0,
    device: str | None = "cpu",
    on_progress: Callable[[int], object] | None = None,
) -> EnsembleResult:
    """Forecast `values`, which is (panel, sex, band, year) with NaN for gaps.

    `age_starts` are the lower bounds of the bands. `is_count` is true if the values scale with the population.
    `case_values`, shaped like `values`, is the value of one case where cases were counted, and NaN elsewhere.
    If `period_years` is above 1, each value is at the middle of a period that long, and the years between are gaps.
    `pandemic_indices` are the years in which shocks are expected.
    `device=None` omits the LSTM. `on_progress` receives numbers of finished panels.
    """
    if case_values is None:
        case_values = np.full(values.shape, np.nan)
    observed_scale = LogScale.from_values(values)
    is_yearly = period_years == 1
    shocks = find_shocks(observed_scale, pandemic_indices) if is_yearly else Shocks(*np.zeros((2, *values.shape)))
    scale = replace(observed_scale, logs=observed_scale.logs - shocks.transient - shocks.level_shift)
    origins = list_origins(values.shape[-1], horizon, period_years)
    with threadpool_limits(1, "blas"):  # the matrices are too small for several threads
        changes = forecast_changes(
            scale,
            age_starts,
            origins,
            horizon,
            is_count=is_count,
            seed=seed,
            device=device if is_yearly else None,
            on_progress=on_progress,
        )
        level_prior = _compute_level_prior(changes.noise_shares, is_yearly)
        levels = np.array([changes.logs] * len(LEVEL_MEMBERS))
        if (has_weight := level_prior.any((0, 2))).any():
            for logs, prior in zip(levels, LEVEL_MEMBERS.values(), strict=True):
                logs[:, has_weight] = level_models.forecast_logs(
                    scale.select_panels(has_weight), age_starts, origins, logs.shape[-1], prior, case_values[has_weight]
                )
    candidates = [changes.logs, damp_trend(changes.logs), *levels]
    prior_weights: list[float | np.ndarray] = [UNDAMPED_PRIOR_WEIGHT, DAMPED_PRIOR_WEIGHT, *[level_prior] * len(levels)]
    weights = compute_stacking_weights(scale, origins, candidates, prior_weights)[:, :, :, None, None]
    log_forecasts = np.array([shocks.level_shift[..., origin - 1, None] for origin in origins])
    for weight, candidate in zip(weights, candidates, strict=True):
        log_forecasts = log_forecasts + weight * candidate

    shifted_scale = replace(scale, logs=scale.logs + shocks.level_shift)
    intervals = add_intervals(
        shifted_scale, origins, log_forecasts, changes.standard_deviations, changes.noise_shares, shocks.transient
    )
    forecasts = {
        origin: adjust_small_counts(
            forecast.map_arrays(lambda array: array[..., :horizon]),
            values[..., :origin],
            case_values[..., origin - 1, None],
        )
        for origin, forecast in intervals.items()
    }
    undamped_weight, damped_weight, *level_weights = weights[:, -1, :, :, 0, horizon - 1] * np.ones(values.shape[:2])
    member_weights = {name: weight * (undamped_weight + damped_weight) for name, weight in changes.weights.items()}
    return EnsembleResult(
        forecasts,
        member_weights | dict(zip(LEVEL_MEMBERS, level_weights, strict=True)),
        changes.attention,
        changes.noise_shares[-1, ..., :horizon],
        ends_in_shock=shocks.transient[..., -1].any((1, 2)),
    )


def _compute_level_prior(noise_shares: np.ndarray, is_yearly: bool) -> np.ndarray:
    """Return the prior weight of each model of levels, as (origin, panel, year ahead).

    They count at every lead time in a noisy panel. In a smooth one, the last changes predict the first years best.
    """
    panel_noise_shares = np.median(noise_shares[..., :1], axis=(2, 3))
    if not is_yearly:  # interpolated periods look smooth, whatever their noise
        panel_noise_shares[:] = NOISY_PANEL_NOISE_SHARE
    noisiness = np.interp(panel_noise_shares, [SMOOTH_PANEL_NOISE_SHARE, NOISY_PANEL_NOISE_SHARE], [0, 1])
    lead_times = np.arange(1, noise_shares.shape[-1] + 1)
    remoteness = np.interp(lead_times, [DIRECT_HORIZON_YEARS, LONG_RANGE_YEARS], [0, 1]) ** 2
    return np.maximum(NOISY_LEVEL_PRIOR_WEIGHT * noisiness, LONG_RANGE_LEVEL_PRIOR_WEIGHT * remoteness)
