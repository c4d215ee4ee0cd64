"""Conversion of panels with zeros, gaps and missing series to complete arrays of logs, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

OTHER_SEX_DISTANCE_BANDS = 100  # exceeds any number of bands, so a series of the same sex is always nearer
MAX_LOG = 100  # prevents overflow in exp
MOVING_AVERAGE_DECAY_PER_YEAR = 0.85


@dataclass(frozen=True)
class LogScale:
    logs: np.ndarray  # panel, sex, band, year
    is_observed: np.ndarray  # false in gaps, and throughout a series that is missing or all zeros
    offset: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        """Take the logs of `values`, which is NaN where there is no estimate. Gaps are interpolated linearly.

        A series that contains a zero is offset by half its minimum positive value. A series that is missing or all
        zeros copies its nearest neighbour's logs, so that pooled models do not treat it as a constant series.
        """
        min_positive = np.where(values > 0, values, np.inf).min(-1, keepdims=True)
        has_positive = np.isfinite(min_positive)
        offset = np.where(has_positive & (values == 0).any(-1, keepdims=True), min_positive / 2, 0.0)
        is_observed = has_positive & ~np.isnan(values)
        logs = interpolate_gaps(np.log(np.where(is_observed, values + offset, np.nan)))
        for panel, sex, band, _ in np.argwhere(~has_positive):
            sexes, bands, _ = np.nonzero(has_positive[panel])
            if len(bands):
                nearest = np.argmin(np.abs(bands - band) + OTHER_SEX_DISTANCE_BANDS * (sexes != sex))
                logs[panel, sex, band] = logs[panel, sexes[nearest], bands[nearest]]
        return cls(logs, is_observed, offset)

    def select_panels(self, mask: np.ndarray) -> LogScale:
        return LogScale(self.logs[mask], self.is_observed[mask], self.offset[mask])

    def restore_values(self, logs: np.ndarray) -> np.ndarray:
        """Convert `logs` to the original scale, clipped at zero. A series without observations is all zeros."""
        return np.maximum(np.exp(logs.clip(max=MAX_LOG)) - self.offset, 0) * self.is_observed.any(-1, keepdims=True)


def interpolate_gaps(series: np.ndarray) -> np.ndarray:
    """Interpolate NaNs linearly along the last axis, with constant ends. An all-NaN series becomes zeros."""
    years = np.arange(series.shape[-1])
    is_observed = ~np.isnan(series)
    previous_years = np.maximum.accumulate(np.where(is_observed, years, 0), axis=-1)
    next_years = np.minimum.accumulate(np.where(is_observed, years, years[-1])[..., ::-1], axis=-1)[..., ::-1]
    previous, following = (np.take_along_axis(series, index, -1) for index in (previous_years, next_years))
    fractions = (years - previous_years) / np.maximum(next_years - previous_years, 1)
    interpolated = previous + fractions * (following - previous)
    return np.nan_to_num(np.where(np.isnan(interpolated), np.fmax(previous, following), interpolated))


def compute_moving_average(values: np.ndarray) -> np.ndarray:
    """Return the exponentially weighted mean of each year and the years before it."""
    years = np.arange(values.shape[-1])
    weights = np.tril(MOVING_AVERAGE_DECAY_PER_YEAR ** np.abs(years[:, None] - years))
    return values @ (weights / weights.sum(1, keepdims=True)).T
