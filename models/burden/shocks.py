"""Separation of shocks, such as the pandemic's dip in diagnoses, from the trend of a panel.

A shock is a yearly change, common to a panel's series, that is far outside the panel's earlier changes. It is
transient while the panel is returning to its trend, and what then remains of it is a level shift. Neither is
extrapolated. The filter is causal: its output for a year depends on no later year.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from models.burden.log_scale import LogScale

PANDEMIC_YEARS = range(2020, 2023)
MIN_EARLIER_CHANGES = 8
TREND_WINDOW_YEARS = 7
SCALE_WINDOW_YEARS = 15
MAX_PERSISTENCE = 0.9
NOISE_FLOOR = 0.01  # of a series' yearly log change; bounds the weight of a smooth series
MIN_NOISE_WITH_ZEROS = 1.0  # a run of zeros looks smooth, and is not
SERIES_SIZE_EXPONENT = 0.5  # a series is weighted by this power of its size, since small values are rounded coarsely
MAX_TRANSIENT_YEARS = 4
MAX_RECOVERY_RATIO = 0.85  # a deviation is recovering if it is at most this fraction of the previous year's
# A change is a shock if it exceeds both a number of standard deviations and a minimum log change.
THRESHOLD_STANDARD_DEVIATIONS = 3.5
MIN_SHOCK = 0.07
# The lower thresholds of a pandemic year, and of the year after a shock
EXPECTED_SHOCK_STANDARD_DEVIATIONS = 2
MIN_EXPECTED_SHOCK = 0.015
NOMINAL_SHOCK = 0.15  # a smaller shock is compared with a series' noise as if it had this size
SERIES_NOISE_MULTIPLE = 3  # a series' own deviation is removed where the shock exceeds this multiple of its noise


@dataclass(frozen=True)
class Shocks:
    """Log deviations from the trend, as (panel, sex, band, year)."""

    transient: np.ndarray
    level_shift: np.ndarray  # cumulative


def find_shocks(scale: LogScale, pandemic_indices: Collection[int] = ()) -> Shocks:
    """Find the shocks in `scale.logs`.

    The years at `pandemic_indices`, and the year of recovery after them, never set the trend: a deviation that is not
    transient is a level shift. In the former the threshold is lower, and a shock stays transient even if it grows.
    """
    logs = scale.logs
    transient, level_shift = np.zeros((2, *logs.shape))
    duration = np.zeros((len(logs), 1, 1), int)
    previous_deviation = np.zeros(duration.shape)
    has_zeros = (scale.offset[..., 0] > 0) | ~scale.is_observed.any(-1)
    for year in range(MIN_EARLIER_CHANGES + 1, logs.shape[-1]):
        history = (logs - transient - level_shift)[..., :year]
        changes = np.diff(history)[..., -SCALE_WINDOW_YEARS:]
        noise = np.sqrt(_estimate_noise_variance(changes))
        noise = np.where(has_zeros, np.maximum(noise, MIN_NOISE_WITH_ZEROS), noise)
        weights = np.exp(SERIES_SIZE_EXPONENT * history[..., -TREND_WINDOW_YEARS:].mean(-1))
        weights /= (noise + NOISE_FLOOR) ** 2
        weights /= weights.sum((1, 2), keepdims=True)
        common_changes = (weights[..., None] * changes).sum((1, 2), keepdims=True)
        persistence = _estimate_persistence(common_changes)
        standard_deviation = common_changes.std(-1, ddof=1) * np.sqrt(1 - persistence**2)
        is_pandemic = year in pandemic_indices
        threshold = np.where(
            is_pandemic | (duration > 0),
            np.maximum(EXPECTED_SHOCK_STANDARD_DEVIATIONS * standard_deviation, MIN_EXPECTED_SHOCK),
            np.maximum(THRESHOLD_STANDARD_DEVIATIONS * standard_deviation, MIN_SHOCK),
        )

        change = logs[..., year] - level_shift[..., year - 1] - history[..., -1]
        deviation = (weights * change).sum((1, 2), keepdims=True) - _predict_change(common_changes, persistence)
        series_deviation = change - _predict_change(changes, persistence)
        relative_noise: np.ndarray = SERIES_NOISE_MULTIPLE * noise / np.maximum(np.abs(deviation), NOMINAL_SHOCK)
        series_weight: np.ndarray = 1 / (1 + relative_noise**2)
        series_shock = deviation + series_weight * (series_deviation - deviation)

        # The extrapolated trend grows less certain during a shock, so the threshold rises from its third year.
        is_transient = np.abs(deviation) > threshold * np.maximum((duration + 1) / 2, 1)
        is_transient &= (duration == 0) | (deviation * previous_deviation > 0)
        if not is_pandemic:
            is_recovering = np.abs(deviation) <= MAX_RECOVERY_RATIO * np.abs(previous_deviation)
            is_transient &= (duration == 0) | (is_recovering & (duration < MAX_TRANSIENT_YEARS))
        if is_pandemic or year - 1 in pandemic_indices:
            lasting_shock = series_shock
        else:
            # Only what remains of the last year's shock is a shift. Any further change belongs to the trend.
            remaining_share = np.divide(deviation, previous_deviation, np.zeros(duration.shape), where=duration > 0)
            lasting_shock = remaining_share.clip(0, 1) * transient[..., year - 1]
        transient[..., year] = is_transient * series_shock
        level_shift[..., year] = level_shift[..., year - 1] + ~is_transient * lasting_shock
        duration = (duration + 1) * is_transient
        previous_deviation = deviation
    return Shocks(transient, level_shift)


def _estimate_noise_variance(changes: np.ndarray) -> np.ndarray:
    return np.square(np.diff(changes)).mean(-1) / 2


def _estimate_persistence(changes: np.ndarray) -> np.ndarray:
    """Return the lag-1 autocorrelation of `changes`, limited to the range from 0 to MAX_PERSISTENCE."""
    autocorrelation: np.ndarray = 1 - _estimate_noise_variance(changes) / (changes.var(-1) + 1e-12)
    return autocorrelation.clip(0, MAX_PERSISTENCE)


def _predict_change(changes: np.ndarray, persistence: np.ndarray) -> np.ndarray:
    """Return the mean of the last TREND_WINDOW_YEARS yearly changes, moved towards the last one by `persistence`."""
    trend = changes[..., -TREND_WINDOW_YEARS:].mean(-1)
    return trend + persistence * (changes[..., -1] - trend)
