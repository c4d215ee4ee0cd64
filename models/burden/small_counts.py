"""Forecasts of series with few cases, for which a normal error on the log scale is a poor model."""

import numpy as np
from scipy import special

from models.burden.intervals import TAIL_PROBABILITY, Forecast

WINDOW_YEARS = 10
MIN_SPARSE_ZERO_SHARE = 0.3
MIN_POSITIVE_YEARS = 5  # a series needs this many years above zero for a trend
MAX_SMALL_COUNT = 100  # above it, Poisson noise is part of the error on the log scale
JEFFREYS_PRIOR_SHAPE = 0.5
MAX_UPPER_RATIO = 10  # of an upper bound to the greater of the forecast and the highest past value


def adjust_small_counts(forecast: Forecast, history: np.ndarray, case_value: np.ndarray) -> Forecast:
    """Replace the forecasts of sparse series, and widen the intervals of small counts to their Poisson noise.

    A sparse series is often zero, including recently. Its forecast is its mean over WINDOW_YEARS, from zero up to its
    maximum in those years or its Poisson-gamma quantile. `case_value` is NaN where cases were not counted.
    """
    is_known = ~np.isnan(history[..., -WINDOW_YEARS:])
    recent = np.nan_to_num(history[..., -WINDOW_YEARS:])
    year_count = np.maximum(is_known.sum(-1, keepdims=True), 1)
    is_zero = is_known & (recent == 0)
    is_sparse = is_zero.sum(-1, keepdims=True) >= MIN_SPARSE_ZERO_SHARE * year_count
    is_sparse &= is_zero[..., -MIN_POSITIVE_YEARS:].any(-1, keepdims=True)
    past_maximum = np.nan_to_num(history).max(-1, keepdims=True)
    case_value = np.where(past_maximum > 0, case_value, np.nan)

    recent_sum = recent.sum(-1, keepdims=True)
    shape = np.where(is_sparse, recent_sum / case_value + JEFFREYS_PRIOR_SHAPE, np.nan)
    sparse_upper = case_value * np.ceil(special.nbdtrik(1 - TAIL_PROBABILITY, shape, year_count / (year_count + 1)))
    value = np.where(is_sparse, recent_sum / year_count, forecast.value)
    lower = np.where(is_sparse, 0, forecast.lower)
    upper = np.where(is_sparse, np.fmax(sparse_upper, recent.max(-1, keepdims=True)), forecast.upper)

    small_count = np.where(value / case_value <= MAX_SMALL_COUNT, value / case_value, np.nan)
    lower = np.fmin(lower, case_value * _compute_poisson_quantile(TAIL_PROBABILITY, small_count))
    upper = np.fmax(upper, case_value * _compute_poisson_quantile(1 - TAIL_PROBABILITY, small_count))
    return Forecast(value, lower, np.minimum(upper, MAX_UPPER_RATIO * np.maximum(value, past_maximum)))


def _compute_poisson_quantile(probability: float, means: np.ndarray) -> np.ndarray:
    """Look up each mean, which is NaN or at most MAX_SMALL_COUNT, among the means at which the quantile steps up."""
    step_means = special.pdtri(np.arange(2 * MAX_SMALL_COUNT), probability)
    return np.where(np.isnan(means), np.nan, np.searchsorted(step_means, means))
