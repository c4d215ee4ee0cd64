"""95% prediction intervals from a model's standard deviations and its backtest errors.

The standard deviation is scaled by the ratio of the series' earlier errors to their expected size, and combined with
an allowance for a change of trend. No interval depends on the errors of another panel.

An origin is the number of years of data that a forecast uses.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.burden.log_scale import LogScale

MIN_HISTORY_YEARS = 5
BACKTEST_COUNT = 10
COVERAGE_LEVEL = 0.95
TAIL_PROBABILITY = (1 - COVERAGE_LEVEL) / 2
MEAN_ABSOLUTE_NORMAL_ERROR = 0.8
MAX_ERROR_RATIO = 8  # of an error to its standard deviation; limits the influence of an outlier

# These settings were chosen on backtests; see docs/forecasts-methods.md.
ERROR_DECAY_PER_YEAR = 0.6
ALL_AGES_PRIOR_WEIGHT = 0.1
SERIES_PRIOR_WEIGHT = 0.5
ERROR_RATIO_EXPONENT = 0.85
STANDARD_DEVIATION_MULTIPLIER = 2.15
LEAD_TIME_EXPONENT = -0.17  # a mean of members errs less at long range than one member expects
FIRST_TREND_HALF_WIDTH = 0.017
TREND_LEAD_TIME_EXPONENT = 1.15


@dataclass(frozen=True)
class Forecast:
    """Arrays of (panel, sex, band, year ahead). The field names are stored as column names."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def map_arrays(self, function: Callable[[np.ndarray], np.ndarray]) -> Forecast:
        return Forecast(function(self.value), function(self.lower), function(self.upper))


def list_origins(year_count: int, horizon: int, period_years: int = 1) -> list[int]:
    """Return the origins of the backtests, followed by `year_count`, the origin of the forecast itself."""
    first_origin = max(MIN_HISTORY_YEARS, year_count - max(BACKTEST_COUNT, horizon + 2 * period_years))
    return sorted(range(year_count, first_origin - 1, -period_years))


def add_intervals(
    scale: LogScale,
    origins: list[int],
    log_forecasts: np.ndarray,
    standard_deviations: np.ndarray,
    noise_shares: np.ndarray | None = None,
    transient_shocks: np.ndarray | None = None,
) -> dict[int, Forecast]:
    """Return each forecast on the original scale, with an interval from the errors known at its origin.

    `log_forecasts`, `standard_deviations` and `noise_shares` are (origin, panel, sex, band, year ahead). An interval
    extends by the origin's log deviation in `transient_shocks`, to cover a shock that persists.
    """
    lead_times = np.arange(1, log_forecasts.shape[-1] + 1)
    error_ratios = np.minimum(compute_errors(scale, origins, log_forecasts) / standard_deviations, MAX_ERROR_RATIO)
    series_factors = _compute_series_factors(error_ratios, origins)
    forecasts = {}
    for index, origin in enumerate(origins):
        noise_share = 0 if noise_shares is None else noise_shares[index]
        lead_factors = np.sqrt(noise_share + (1 - noise_share) * lead_times ** (2 * LEAD_TIME_EXPONENT))
        half_width = np.hypot(
            STANDARD_DEVIATION_MULTIPLIER * series_factors[index] * lead_factors * standard_deviations[index],
            compute_trend_half_widths(lead_times),
        )
        half_width = np.maximum.accumulate(half_width, axis=-1)
        shock = 0 if transient_shocks is None else transient_shocks[..., origin - 1, None]
        deviations = 0, np.minimum(shock, 0) - half_width, np.maximum(shock, 0) + half_width
        forecasts[origin] = Forecast(
            *(scale.restore_values(log_forecasts[index] + deviation) for deviation in deviations)
        )
    return forecasts


def compute_trend_half_widths(lead_times: np.ndarray) -> np.ndarray:
    """Return the allowance for a change of trend, as half-widths of an interval on the log scale."""
    return FIRST_TREND_HALF_WIDTH * lead_times**TREND_LEAD_TIME_EXPONENT


def compute_errors(scale: LogScale, origins: list[int], log_forecasts: np.ndarray) -> np.ndarray:
    """Return the absolute errors of `log_forecasts`, which is (origin, panel, sex, band, year ahead), or NaN."""
    observed_logs = np.where(scale.is_observed, scale.logs, np.nan)
    errors = np.full(log_forecasts.shape, np.nan)
    for origin, forecast, origin_errors in zip(origins, log_forecasts, errors, strict=True):
        observed = observed_logs[..., origin : origin + forecast.shape[-1]]
        origin_errors[..., : observed.shape[-1]] = np.abs(forecast[..., : observed.shape[-1]] - observed)
        # An origin inside a gap is not scored, since its interpolated value depends on later years.
        origin_errors[~scale.is_observed[..., origin - 1]] = np.nan
    return errors


def compute_known_weights(origins: list[int], horizon: int, decay_per_year: float) -> np.ndarray:
    """Return the weights of backtest errors as (current origin, earlier origin, year ahead).

    A weight decays with the years between the origins, and is zero if the error is unknown at the current origin.
    """
    origin_lags = np.subtract.outer(origins, origins)[..., None]
    return np.where(origin_lags >= np.arange(1, horizon + 1), decay_per_year ** np.abs(origin_lags), 0.0)


def _compute_series_factors(error_ratios: np.ndarray, origins: list[int]) -> np.ndarray:
    """Return each series' recent ratio of actual to expected error, shrunk towards all ages of the same sex."""
    horizon = error_ratios.shape[-1]
    weights = compute_known_weights(origins, horizon, ERROR_DECAY_PER_YEAR) / np.arange(1, horizon + 1)
    ratio_sums, weight_sums = (
        np.tensordot(weights, terms, ((1, 2), (0, 4)))
        for terms in (np.nan_to_num(error_ratios), ~np.isnan(error_ratios))
    )
    all_ages_ratio = (ratio_sums.mean(-1, keepdims=True) + ALL_AGES_PRIOR_WEIGHT * MEAN_ABSOLUTE_NORMAL_ERROR) / (
        weight_sums.mean(-1, keepdims=True) + ALL_AGES_PRIOR_WEIGHT
    )
    series_ratio = (ratio_sums + SERIES_PRIOR_WEIGHT * all_ages_ratio) / (weight_sums + SERIES_PRIOR_WEIGHT)
    return (series_ratio[..., None] / MEAN_ABSOLUTE_NORMAL_ERROR) ** ERROR_RATIO_EXPONENT
