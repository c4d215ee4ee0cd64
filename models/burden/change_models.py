"""The members that forecast yearly log changes, and their mean, weighted by their recent backtest errors.

Forecasts are (origin, panel, sex, band, year ahead).
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from models.burden import gaussian_process
from models.burden.intervals import compute_errors, compute_known_weights
from models.burden.log_scale import LogScale
from models.burden.pooled_regression import DIRECT_HORIZON_YEARS, PooledRegression

# The values of forecast_members.member
GAUSSIAN_PROCESS_MEMBER = "age_period_cohort"
REGRESSION_MEMBER = "pooled_regression"
DAMPED_TREND_MEMBER = "damped_trend"
LSTM_MEMBER = "attention_lstm"

# A large batch has no LSTM, which adds nothing to a regression that is pooled over so many panels.
MAX_SMALL_BATCH_PANELS = 50
# A backtest applies the latest fit at or before its origin to the years through that origin. In a small batch, every
# member but the LSTM is refitted each year.
LSTM_REFIT_INTERVAL_YEARS = 5
LARGE_BATCH_REFIT_INTERVAL_YEARS = 10

# These settings were chosen on backtests; see docs/forecasts-methods.md.
TREND_DAMPING = 0.8
GAUSSIAN_PROCESS_PRIOR_WEIGHT = 1.0
SMALL_BATCH_REGRESSION_PRIOR_WEIGHT = 0.5
LARGE_BATCH_REGRESSION_PRIOR_WEIGHT = 1.0
MAX_DAMPED_TREND_PRIOR_WEIGHT = 4
ERROR_EXPONENT = 3
RECENT_ORIGIN_COUNT = 5
ERROR_DECAY_PER_YEAR = 0.8
SMOOTHNESS_WINDOW_YEARS = 11
SMOOTHNESS_LAG_YEARS = 4
FULL_SMOOTHNESS_MARGIN = 0.3  # smoothness is 1 once lag-1 differences are this fraction below long-lag differences
LSTM_WEIGHT = 0.15
MIN_LSTM_ERROR_REDUCTION = 0.01  # the fraction of backtest error that the LSTM must remove to be included

MIN_LSTM_YEARS = 18  # a shorter series has too few training windows
EPSILON = 1e-9


@dataclass(frozen=True)
class ChangeForecast:
    logs: np.ndarray
    standard_deviations: np.ndarray  # the Gaussian process's
    noise_shares: np.ndarray  # the Gaussian process's
    weights: dict[str, np.ndarray]  # by member, at the last origin: panel, sex
    attention: np.ndarray | None  # panel, sex, band, each of the last ten years


def forecast_changes(
    scale: LogScale,
    age_starts: tuple[float, ...],
    origins: list[int],
    horizon: int,
    *,
    is_count: bool,
    seed: int,
    device: str | None,
    on_progress: Callable[[int], object] | None,
) -> ChangeForecast:
    """Combine the members for DIRECT_HORIZON_YEARS. Later years follow the changes of the Gaussian process."""
    logs = scale.logs
    is_small_batch = len(logs) <= MAX_SMALL_BATCH_PANELS
    origin_groups = _group_origins(origins, 1 if is_small_batch else LARGE_BATCH_REFIT_INTERVAL_YEARS)
    # NumPy releases the GIL in the regression. SciPy's LAPACK wrappers hold it in the Gaussian process.
    with ThreadPoolExecutor(1) as executor:
        regression_forecasts = executor.map(PooledRegression(logs, age_starts).forecast_logs, origin_groups)
        process_means, standard_deviations, noise_shares = _forecast_with_process(
            logs, age_starts, origin_groups, max(horizon, DIRECT_HORIZON_YEARS), on_progress
        )
    cumulative_damping = np.cumsum(TREND_DAMPING ** np.arange(1, DIRECT_HORIZON_YEARS + 1))
    last_two_years = np.array([logs[..., origin - 2 : origin] for origin in origins])
    members = {
        GAUSSIAN_PROCESS_MEMBER: process_means[..., :DIRECT_HORIZON_YEARS],
        REGRESSION_MEMBER: np.concatenate(list(regression_forecasts)),
        DAMPED_TREND_MEMBER: last_two_years[..., 1:] + np.diff(last_two_years) * cumulative_damping,
    }
    # The damped trend has weight only for smooth rates. In noisy rates the last change is mostly noise, and counts
    # follow the sizes of their birth cohorts.
    smoothness = np.array([_compute_smoothness(logs[..., :origin]) for origin in origins]) * (not is_count)
    recent_errors = {name: _sum_recent_errors(scale, origins, forecasts) for name, forecasts in members.items()}
    regression_prior = SMALL_BATCH_REGRESSION_PRIOR_WEIGHT if is_small_batch else LARGE_BATCH_REGRESSION_PRIOR_WEIGHT
    prior_weights: dict[str, float | np.ndarray] = {
        GAUSSIAN_PROCESS_MEMBER: GAUSSIAN_PROCESS_PRIOR_WEIGHT,
        REGRESSION_MEMBER: regression_prior,
        DAMPED_TREND_MEMBER: MAX_DAMPED_TREND_PRIOR_WEIGHT * smoothness,
    }
    weights = _compute_weights(recent_errors, prior_weights)
    combined = np.sum([weights[name][..., None, None] * forecasts for name, forecasts in members.items()], axis=0)
    last_weights = {name: weight[-1] for name, weight in weights.items()}

    attention = None
    lstm_origins = [origin for origin in origins if origin >= MIN_LSTM_YEARS]
    if device is not None and is_small_batch and len(lstm_origins) > 1:
        lstm_rows = np.s_[-len(lstm_origins) :]
        lstm_forecasts, attention = _forecast_with_lstm(logs, lstm_origins, seed, device)
        combined[lstm_rows], lstm_weight = _blend_lstm(scale, lstm_origins, combined[lstm_rows], lstm_forecasts)
        last_weights = {name: weight * (1 - lstm_weight) for name, weight in last_weights.items()}
        last_weights[LSTM_MEMBER] = np.full(logs.shape[:2], lstm_weight)

    later_changes = process_means[..., DIRECT_HORIZON_YEARS:] - process_means[..., [DIRECT_HORIZON_YEARS - 1]]
    extended = np.concatenate([combined, combined[..., -1:] + later_changes], axis=-1)
    return ChangeForecast(extended, standard_deviations, noise_shares, last_weights, attention)


def _group_origins(origins: list[int], interval_years: int) -> list[list[int]]:
    """Group the origins that share one fit, made at the first of them. The last origin has a fit of its own."""
    groups = groupby(origins, lambda origin: (origin - origins[-1]) // interval_years)
    return [list(group) for _, group in groups]


def _forecast_with_process(
    logs: np.ndarray,
    age_starts: tuple[float, ...],
    origin_groups: list[list[int]],
    horizon: int,
    on_progress: Callable[[int], object] | None,
) -> np.ndarray:
    """Return the means, the standard deviations and the noise shares."""
    posteriors = np.empty((3, sum(map(len, origin_groups)), *logs.shape[:3], horizon))
    for index, panel in enumerate(logs):
        rows = iter(posteriors[:, :, index].swapaxes(0, 1))
        for group in origin_groups:
            process = gaussian_process.fit_process(panel[..., : group[0]], age_starts, horizon)
            for origin, row in zip(group, rows, strict=False):
                row[0] = process.forecast_logs(panel[..., :origin])
                row[1] = process.standard_deviation
                row[2] = process.noise_share
        if on_progress:
            on_progress(1)
    return posteriors


def _forecast_with_lstm(logs: np.ndarray, origins: list[int], seed: int, device: str) -> tuple[np.ndarray, np.ndarray]:
    from models.burden import pooled_lstm  # imports torch
    from models.devices import choose_device

    origin_groups = _group_origins(origins, LSTM_REFIT_INTERVAL_YEARS)
    return pooled_lstm.forecast_logs(logs, origin_groups, seed=seed, device=choose_device(device))


def _blend_lstm(
    scale: LogScale, origins: list[int], baseline: np.ndarray, lstm_forecasts: np.ndarray
) -> tuple[np.ndarray, float]:
    """Give the LSTM its weight at each origin where that reduced the earlier errors. Also return the last weight."""
    blended = baseline + LSTM_WEIGHT * (lstm_forecasts - baseline)
    known_weights = compute_known_weights(origins, DIRECT_HORIZON_YEARS, decay_per_year=1)
    baseline_errors, blended_errors = (
        np.tensordot(known_weights, np.nansum(compute_errors(scale, origins, forecasts), axis=(1, 2, 3)))
        for forecasts in (baseline, blended)
    )
    is_beneficial = blended_errors < (1 - MIN_LSTM_ERROR_REDUCTION) * baseline_errors
    return np.where(is_beneficial.reshape(-1, 1, 1, 1, 1), blended, baseline), LSTM_WEIGHT * float(is_beneficial[-1])


def _sum_recent_errors(scale: LogScale, origins: list[int], forecasts: np.ndarray) -> np.ndarray:
    """Sum the errors per year ahead over the RECENT_ORIGIN_COUNT origins before each, as (origin, panel, sex)."""
    is_recent = np.subtract.outer(origins, origins)[..., None] <= RECENT_ORIGIN_COUNT
    weights = is_recent * compute_known_weights(origins, DIRECT_HORIZON_YEARS, ERROR_DECAY_PER_YEAR)
    errors = np.nansum(compute_errors(scale, origins, forecasts), axis=3) / np.arange(1, DIRECT_HORIZON_YEARS + 1)
    return np.einsum("cel,epsl->cps", weights, errors) + EPSILON


def _compute_smoothness(logs: np.ndarray) -> np.ndarray:
    """Score each panel and sex from 0 to 1 by comparing differences of yearly changes at lag 1 and a long lag."""
    changes = np.diff(logs)[..., -SMOOTHNESS_WINDOW_YEARS:]
    if changes.shape[-1] <= SMOOTHNESS_LAG_YEARS:
        return np.zeros(logs.shape[:2])
    short_lag_difference = _compute_mean_difference(changes, 1)
    long_lag_difference = _compute_mean_difference(changes, SMOOTHNESS_LAG_YEARS)
    roughness = np.median(short_lag_difference / (long_lag_difference + EPSILON), axis=-1)
    return np.clip((1 - roughness) / FULL_SMOOTHNESS_MARGIN, 0, 1)


def _compute_mean_difference(changes: np.ndarray, lag: int) -> np.ndarray:
    differences: np.ndarray = changes[..., lag:] - changes[..., :-lag]
    return np.abs(differences).mean(-1)


def _compute_weights(
    errors: dict[str, np.ndarray], prior_weights: dict[str, float | np.ndarray]
) -> dict[str, np.ndarray]:
    """Divide each member's prior weight by a power of its recent error, and normalize.

    The error is the geometric mean of the error for one sex and the mean error over the sexes.
    """
    weights = {
        name: prior_weights[name] / (error * error.mean(-1, keepdims=True)) ** (ERROR_EXPONENT / 2)
        for name, error in errors.items()
    }
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
