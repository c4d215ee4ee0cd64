"""Bayesian models of the log level of each band over the whole history, which anchor a long-range forecast.

A model is a sum of Gaussian effects with fixed priors. An observation is weighted by its noise, which is at least
Poisson's where cases were counted, so bands with few cases follow the trend of their neighbours.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from models.burden.gaussian_process import SECOND_DIFFERENCE_VARIANCE_RATIO
from models.burden.intervals import MIN_HISTORY_YEARS
from models.burden.log_scale import LogScale, compute_moving_average

MAX_YEARS_BEFORE_FIRST_ORIGIN = 20
MAX_JOINT_BANDS = 30  # with more bands, each sex is fitted alone, which takes a quarter of the memory
MISSING_VARIANCE = 1e6
CONTINUITY_CORRECTION_CASES = 0.5

# The priors, as standard deviations of logs or of their yearly changes. They are rounded maximum-likelihood estimates
# from cancer incidence; see docs/forecasts-methods.md.
AGE_LEVEL = 1.0
COMMON_DRIFT = 0.015
COMMON_SLOPE = 0.016
AGE_SLOPE = 0.006
COMMON_RANDOM_WALK = 0.01
AGE_RANDOM_WALK = 0.0065
YEAR_NOISE = 0.007
OVERDISPERSION = 0.01
PERIOD_SLOPE_MEMORY_YEARS = 8
COHORT_SLOPE_MEMORY_YEARS = 15
AGE_CORRELATION_SCALE_YEARS = 20
SEX_CORRELATION = 0.8


@dataclass(frozen=True)
class LevelPrior:
    """The standard deviations in which the models differ."""

    age_drift: float = 0
    cohort_slope: float = 0
    cohort_random_walk: float = 0


AGE_PERIOD_COHORT = LevelPrior(cohort_slope=0.012, cohort_random_walk=0.0075)
AGE_PERIOD = LevelPrior(age_drift=0.01)


def forecast_logs(
    scale: LogScale,
    age_starts: tuple[float, ...],
    origins: list[int],
    horizon: int,
    prior: LevelPrior,
    case_values: np.ndarray,
) -> np.ndarray:
    """Return the posterior means as (origin, panel, sex, band, year ahead).

    `case_values` is the value of one case, or NaN where cases were not counted. The cells are ordered by year, so the
    leading rows of one Cholesky factor hold the fit at each origin.
    """
    first_year = max(origins[0] - MAX_YEARS_BEFORE_FIRST_ORIGIN, 0)
    logs = scale.logs[..., first_year:]
    panel_count, sex_count, band_count, year_count = logs.shape
    initial_levels = logs[..., :MIN_HISTORY_YEARS].mean(-1, keepdims=True)
    joint_sex_count = sex_count if band_count <= MAX_JOINT_BANDS else 1
    series_count = joint_sex_count * band_count
    observations, noise_variances = (
        array.reshape(-1, series_count, year_count).swapaxes(1, 2).reshape(-1, year_count * series_count)
        for array in (logs - initial_levels, _estimate_noise_variances(scale, case_values)[..., first_year:])
    )
    covariance = _build_covariance(np.array(age_starts), joint_sex_count, year_count, horizon, prior)
    cell_count = covariance.shape[1]
    known_cell_counts = series_count * (np.array(origins) - first_year)
    is_known = np.arange(cell_count)[:, None] < known_cell_counts  # cell, origin

    coefficients = np.empty((len(origins), len(observations), cell_count))
    for index, (observed, variances) in enumerate(zip(observations, noise_variances, strict=True)):
        matrix = covariance[:cell_count].copy()
        np.fill_diagonal(matrix, matrix.diagonal() + variances)
        factor, _ = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
        innovations, _ = lapack.dtrtrs(factor, observed, lower=True)
        coefficients[:, index] = lapack.dtrtrs(factor, innovations[:, None] * is_known, lower=True, trans=1)[0].T
    means = [
        origin_coefficients @ covariance[start : start + horizon * series_count].T
        for origin_coefficients, start in zip(coefficients, known_cell_counts, strict=True)
    ]
    means_by_year = np.reshape(means, (len(origins), -1, horizon, series_count)).swapaxes(2, 3)
    return initial_levels + means_by_year.reshape(len(origins), panel_count, sex_count, band_count, horizon)


def _estimate_noise_variances(scale: LogScale, case_values: np.ndarray) -> np.ndarray:
    """Return the variance of each log, from the years up to it or up to MIN_HISTORY_YEARS."""
    squared_differences = np.diff(scale.logs, 2) ** 2
    years = np.maximum(np.arange(scale.logs.shape[-1]), MIN_HISTORY_YEARS - 1)
    roughness = compute_moving_average(squared_differences)[..., years - 2] / SECOND_DIFFERENCE_VARIANCE_RATIO
    # A run of zeros looks smooth. Where cases were not counted, the least positive value stands for one case.
    is_counted = ~np.isnan(case_values)
    case_values = np.where(is_counted, case_values, np.where(scale.offset > 0, 2 * scale.offset, np.nan))
    expected_counts = compute_moving_average(scale.restore_values(scale.logs))[..., years] / case_values
    variances = np.fmax(roughness * ~is_counted, 1 / (expected_counts + CONTINUITY_CORRECTION_CASES))
    return np.where(scale.is_observed, variances + OVERDISPERSION**2, MISSING_VARIANCE)


def _build_covariance(
    age_starts: np.ndarray, sex_count: int, year_count: int, horizon: int, prior: LevelPrior
) -> np.ndarray:
    """Return the prior covariance of every (year, sex, band) cell with the cells of the first `year_count` years."""
    years = np.arange(year_count + horizon, dtype=float)
    year, past_year = years[:, None], years[:year_count]
    drift = year * past_year
    slope = _evaluate_slope_kernel(year, past_year, PERIOD_SLOPE_MEMORY_YEARS)
    random_walk = np.minimum(year, past_year)
    kernels = np.stack([drift, slope, random_walk, year == past_year], axis=-1)
    common = kernels @ np.square([COMMON_DRIFT, COMMON_SLOPE, COMMON_RANDOM_WALK, YEAR_NOISE])
    by_age = kernels @ np.square([prior.age_drift, AGE_SLOPE, AGE_RANDOM_WALK, 0])
    age_distance = np.abs(np.subtract.outer(age_starts, age_starts))
    cohorts, cohort_index = np.unique(np.subtract.outer(years, age_starts - age_starts.max()), return_inverse=True)
    by_cohort = prior.cohort_slope**2 * _evaluate_slope_kernel(cohorts[:, None], cohorts, COHORT_SLOPE_MEMORY_YEARS)
    by_cohort += prior.cohort_random_walk**2 * np.minimum.outer(cohorts, cohorts)

    trend = by_cohort[cohort_index[..., None, None], cohort_index[:year_count]]  # year, band, past year, band
    trend += common[:, None, :, None]
    trend += by_age[:, None, :, None] * np.exp(-age_distance / AGE_CORRELATION_SCALE_YEARS)[:, None]
    sex_correlation = np.where(np.eye(sex_count), 1, SEX_CORRELATION)
    series_count = sex_count * len(age_starts)
    covariance = np.einsum("yapb,st->ysaptb", trend, sex_correlation).reshape(len(years), series_count, year_count, -1)
    covariance += AGE_LEVEL**2 * np.eye(series_count)[:, None]
    return covariance.reshape(-1, year_count * series_count)


def _evaluate_slope_kernel(time: np.ndarray, other_time: np.ndarray, memory_years: float) -> np.ndarray:
    """Return the covariance of a level whose slope has unit variance and decays to zero: a damped trend.

    The level is the integral from time 0 of an Ornstein-Uhlenbeck process.
    """

    def compute_semivariance(duration: np.ndarray) -> np.ndarray:
        decay: np.ndarray = np.expm1(-duration / memory_years)
        return memory_years * (duration + memory_years * decay)

    return compute_semivariance(time) + compute_semivariance(other_time) - compute_semivariance(abs(time - other_time))
