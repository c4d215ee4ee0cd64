"""A Gaussian process over a panel's yearly log changes, with age, period and birth-cohort components.

The covariance is a weighted sum of fixed kernels. Their variances are estimated from the panel itself, so the same
model follows a smooth estimate closely and averages over a registry's noise. Every kernel is stationary in time, so it
is stored as a table of (band, band, lag in years).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

MAX_HISTORY_YEARS = 18  # older changes did not improve backtests
# Stopping before convergence regularizes the fit, so that no variance component shrinks to zero.
VARIANCE_UPDATE_COUNT = 4
MIN_VARIANCE = 1e-12
RELATIVE_JITTER = 1e-9  # keeps the covariance positive definite
SECOND_DIFFERENCE_VARIANCE_RATIO = 6  # of white noise: 1 + 4 + 1

# Length scales of the kernels
WIDE_AGE_SCALE_BANDS = 20
NARROW_AGE_SCALE_BANDS = 2.5
LONG_PERIOD_SCALE_YEARS = 10
SHORT_PERIOD_SCALE_YEARS = 2.5
LONG_COHORT_SCALE_YEARS = 10
SHORT_COHORT_SCALE_YEARS = 3
COHORT_DECAY_SCALE_BANDS = 10


@dataclass(frozen=True)
class FittedProcess:
    gain: np.ndarray  # maps the changes of the last years to future log changes: band x year ahead, band x year
    standard_deviation: np.ndarray  # band, year ahead
    noise_share: np.ndarray  # band, year ahead: the proportion of the variance that is independent between series

    def forecast_logs(self, logs: np.ndarray) -> np.ndarray:
        """Return the future of `logs`, which is (sex, band, year), as (sex, band, year ahead)."""
        sex_count, band_count, _ = logs.shape
        changes = np.diff(logs)[..., -(self.gain.shape[1] // band_count) :]
        return logs[..., -1:] + (changes.reshape(sex_count, -1) @ self.gain.T).reshape(sex_count, band_count, -1)


@dataclass(frozen=True)
class _Kernels:
    """Covariances at unit variance. An index maps each pair of (band, year) cells to its entry in a flat table."""

    past: np.ndarray  # component, (band x band x lag), for the lags between past years
    past_index: np.ndarray
    cross: np.ndarray  # component, (band x band x lag), for the lags from a past year to a future year
    cross_index: np.ndarray  # band, year ahead, band, past year
    future_variances: np.ndarray  # component, year ahead: of the sum of the changes up to that year
    noise: np.ndarray  # lag: of one band's noise. A change includes the errors of two years.


def fit_process(logs: np.ndarray, age_starts: tuple[float, ...], horizon: int) -> FittedProcess:
    """Fit one panel's `logs`, which is (sex, band, year). The sexes share their variances but not their trends.

    `age_starts` are the lower bounds of the bands.
    """
    changes = np.diff(logs)[..., -MAX_HISTORY_YEARS:]
    sex_count, band_count, year_count = changes.shape
    kernels = _build_kernels(age_starts, year_count, horizon)
    observations = changes.reshape(sex_count, -1).T
    bands = np.arange(band_count)
    component_count = len(kernels.past)
    typical_variance = float(np.median(changes.var(-1)))
    variances = np.full(component_count, typical_variance / component_count + MIN_VARIANCE)
    noise_variances = np.mean(np.diff(changes) ** 2, axis=(0, 2)) / SECOND_DIFFERENCE_VARIANCE_RATIO + MIN_VARIANCE

    def factorize_covariance() -> np.ndarray:
        table = (variances @ kernels.past).reshape(band_count, band_count, -1)
        table[bands, bands] += (noise_variances + RELATIVE_JITTER * variances.sum())[:, None] * kernels.noise
        return lapack.dpotrf(table.take(kernels.past_index).T, lower=True, overwrite_a=True)[0]

    def compute_traces(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of `matrix` times each component, and times each band's noise."""
        table = np.bincount(kernels.past_index.ravel(), matrix.ravel())
        return kernels.past @ table, table.reshape(band_count, band_count, -1)[bands, bands] @ kernels.noise

    for _ in range(VARIANCE_UPDATE_COUNT):
        # Fixed-point update: the likelihood is stationary where each component's observed and expected traces agree.
        factor = factorize_covariance()
        coefficients, _ = lapack.dpotrs(factor, observations, lower=True)
        observed, observed_noise = compute_traces(coefficients @ coefficients.T / sex_count)
        # The kernels are symmetric, so one triangle of the precision, with half its diagonal, gives half of a trace.
        triangle = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
        np.fill_diagonal(triangle, triangle.diagonal() / 2)
        half_expected, half_expected_noise = compute_traces(triangle)
        variances = variances * observed / (2 * half_expected) + MIN_VARIANCE
        noise_variances = noise_variances * observed_noise / (2 * half_expected_noise) + MIN_VARIANCE

    cross_blocks = (variances @ kernels.cross).take(kernels.cross_index).cumsum(1)
    cross_blocks[bands, :, bands, -1] -= noise_variances[:, None] / 2  # the last year's error does not persist
    cross_covariance = cross_blocks.reshape(band_count * horizon, -1)
    gain = lapack.dpotrs(factorize_covariance(), cross_covariance.T, lower=True)[0].T
    explained_variance = (gain * cross_covariance).sum(1).reshape(band_count, horizon)
    prior_variance = variances @ kernels.future_variances + noise_variances[:, None]
    variance = np.maximum(prior_variance - explained_variance, MIN_VARIANCE)
    return FittedProcess(gain, np.sqrt(variance), np.minimum(noise_variances[:, None] / 2 / variance, 1))


@lru_cache(maxsize=8)
def _build_kernels(age_starts: tuple[float, ...], year_count: int, horizon: int) -> _Kernels:
    band_count = len(age_starts)

    def build_table(lags: np.ndarray) -> np.ndarray:
        return _evaluate_components(np.array(age_starts), lags).reshape(-1, band_count**2 * len(lags))

    def build_index(row_years: np.ndarray) -> np.ndarray:
        lags = np.subtract.outer(row_years, np.arange(year_count))
        band_pairs = np.arange(band_count**2).reshape(band_count, 1, band_count, 1)
        return band_pairs * (np.ptp(lags) + 1) + (lags - lags.min())[:, None]

    past_lags = np.arange(1 - year_count, year_count)
    lead_times = np.arange(horizon)
    future_covariances = _evaluate_components(np.zeros(1), lead_times)[:, 0, 0]
    return _Kernels(
        past=build_table(past_lags),
        past_index=build_index(np.arange(year_count)).reshape(band_count * year_count, -1),
        cross=build_table(np.arange(1, year_count + horizon)),
        cross_index=build_index(year_count + lead_times),
        future_variances=(2 * future_covariances.cumsum(1) - future_covariances[:, :1]).cumsum(1),
        noise=_evaluate_noise_kernel(past_lags),
    )


def _evaluate_components(age_starts: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return the kernels as (component, band, band, lag)."""
    bands = np.arange(len(age_starts))
    band_distance = np.abs(np.subtract.outer(bands, bands))[..., None]
    age_difference: np.ndarray = np.subtract.outer(age_starts, age_starts)
    birth_difference: np.ndarray = lags - age_difference[..., None]
    birth_distance = np.abs(birth_difference)
    age_kernels = [
        _evaluate_matern_kernel(band_distance / WIDE_AGE_SCALE_BANDS),
        _evaluate_matern_kernel(band_distance / NARROW_AGE_SCALE_BANDS),
        band_distance == 0,
    ]
    year_kernels = [
        np.ones(len(lags)),  # constant drift
        _evaluate_matern_kernel(np.abs(lags) / LONG_PERIOD_SCALE_YEARS),
        _evaluate_matern_kernel(np.abs(lags) / SHORT_PERIOD_SCALE_YEARS),
        lags == 0,  # permanent shocks
        _evaluate_noise_kernel(lags),  # one-year shocks
    ]
    birth_kernels = [
        np.exp(-birth_distance / LONG_COHORT_SCALE_YEARS),
        _evaluate_matern_kernel(birth_distance / SHORT_COHORT_SCALE_YEARS),
        birth_distance == 0,
    ]
    # The last product is one band's noise, which has a separate variance for each band.
    period_kernels = [age_kernel * year_kernel for age_kernel in age_kernels for year_kernel in year_kernels][:-1]
    cohort_decay = np.exp(-band_distance / COHORT_DECAY_SCALE_BANDS)
    return np.array(period_kernels + [kernel * cohort_decay for kernel in birth_kernels], float)


def _evaluate_matern_kernel(distance: np.ndarray) -> np.ndarray:
    """Return the Matérn kernel of order 3/2 at `distance`, which is in length scales."""
    return (1 + np.sqrt(3) * distance) * np.exp(-np.sqrt(3) * distance)


def _evaluate_noise_kernel(lags: np.ndarray) -> np.ndarray:
    return (lags == 0) - (np.abs(lags) == 1) / 2
