"""The mean of several forecasts on the log scale, weighted at each lead time by the panel's backtest errors."""

import numpy as np

from models.burden.intervals import compute_errors, compute_known_weights
from models.burden.log_scale import LogScale
from models.burden.pooled_regression import DIRECT_HORIZON_YEARS

# These settings were chosen on backtests; see docs/forecasts-methods.md.
LONG_RANGE_DAMPING = 0.8
ERROR_DECAY_PER_YEAR = 0.8
ERROR_EXPONENT = 2  # low, because backtests at long lead times are few and start from short histories
BAND_SIZE_EXPONENT = 0.5  # an error is weighted by this power of its series' size, so that sparse bands matter little
EPSILON = 1e-9


def compute_stacking_weights(
    scale: LogScale, origins: list[int], forecasts: list[np.ndarray], prior_weights: list[float | np.ndarray]
) -> np.ndarray:
    """Return the weights of `forecasts`, as (forecast, origin, panel, year ahead).

    Each forecast is (origin, panel, sex, band, year ahead). Its prior weight is divided by a power of its errors up to
    that lead time. Only the errors known at an origin count.
    """
    lead_times = np.arange(1, forecasts[0].shape[-1] + 1)
    sizes = scale.restore_values(scale.logs)[..., : origins[0]].mean(-1, keepdims=True)
    band_weights = (sizes / (sizes.max((1, 2), keepdims=True) + np.finfo(float).tiny)) ** BAND_SIZE_EXPONENT
    errors = [np.nansum(compute_errors(scale, origins, forecast) * band_weights, (2, 3)) for forecast in forecasts]
    known_weights = (
        compute_known_weights(origins, len(lead_times), ERROR_DECAY_PER_YEAR) / ERROR_DECAY_PER_YEAR**lead_times
    )
    known_errors = np.einsum("cel,fepl->fcpl", known_weights, errors).cumsum(-1) + EPSILON
    weights = np.array([np.broadcast_to(prior, known_errors.shape[1:]) for prior in prior_weights])
    weights *= (known_errors.min(0) / known_errors) ** ERROR_EXPONENT
    return weights / weights.sum(0)


def damp_trend(log_forecast: np.ndarray) -> np.ndarray:
    """Multiply each yearly change after DIRECT_HORIZON_YEARS by one more factor of LONG_RANGE_DAMPING."""
    exponents = np.maximum(np.arange(1, log_forecast.shape[-1] + 1) - DIRECT_HORIZON_YEARS, 0)
    return np.cumsum(np.diff(log_forecast, prepend=0) * LONG_RANGE_DAMPING**exponents, axis=-1)
