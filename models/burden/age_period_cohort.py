"""The estimable functions and Wald tests of the age-period-cohort model (Rosenberg, Check and Anderson, 2014).

    log rate = intercept + age trend * age + net drift * cohort + age, period and cohort deviations

Age, period and cohort are measured from their central groups. The deviations of each have no level and no linear
trend over the cells of the table, which makes the parameters identifiable. Every function and test is a contrast: a
matrix with a row per estimate and a column per parameter.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.linalg import null_space, orth
from scipy.special import chdtrc
from statsmodels.regression.linear_model import WLS

ZERO_COUNT_REPLACEMENT = 0.1  # as in NCI's tool; the log of a rate must be finite
NORMAL_QUANTILE = 1.96  # rounded as in NCI's tool
RATE_DENOMINATOR = 100_000
RANK_TOLERANCE = 1e-9

type Axis = Literal["age", "period", "cohort"]
type Scale = Literal["log", "ratio", "rate", "percent"]


@dataclass(frozen=True)
class EstimableFunction:
    axis: Axis | None
    scale: Scale
    contrast: np.ndarray


@dataclass(frozen=True)
class Design:
    matrix: np.ndarray  # a row per cell, with the period varying fastest
    functions: dict[str, EstimableFunction]
    hypotheses: dict[str, np.ndarray]  # contrasts of full row rank, which are zero under the hypothesis


@dataclass(frozen=True)
class WaldTest:
    test: str
    chi_square: float
    df: int
    p: float


@dataclass(frozen=True)
class AgePeriodCohortFit:
    estimates: dict[str, np.ndarray]  # by quantity, with the columns midpoint, value, lower and upper
    tests: list[WaldTest]
    dispersion: float


def fit_age_period_cohort(
    counts: np.ndarray, person_years: np.ndarray, ages: np.ndarray, periods: np.ndarray
) -> AgePeriodCohortFit:
    """Fit a table of at least 3 ages by 3 periods. `ages` and `periods` are midpoints with the same spacing.

    The log rates are weighted by their counts, which are their inverse Poisson variances. The covariance is scaled by
    the residual variance if that exceeds 1.
    """
    design = _build_design(len(ages), len(periods), float(ages[1] - ages[0]))
    counts = np.where(counts == 0, ZERO_COUNT_REPLACEMENT, counts)
    regression = WLS(np.log(counts / person_years).ravel(), design.matrix, counts.ravel(), hasconst=True).fit()
    dispersion = max(1.0, float(regression.scale))
    covariance = dispersion * regression.normalized_cov_params

    cohorts = np.concatenate([periods[0] - ages[:0:-1], periods - ages[0]])
    midpoints = {None: np.array([np.nan]), "age": ages, "period": periods, "cohort": cohorts}
    estimates = {}
    for quantity, function in design.functions.items():
        values = function.contrast @ regression.params
        margins = NORMAL_QUANTILE * np.sqrt(np.vecdot(function.contrast @ covariance, function.contrast))
        intervals = _convert_logs(np.column_stack([values, values - margins, values + margins]), function.scale)
        estimates[quantity] = np.column_stack([midpoints[function.axis], intervals])
    tests = []
    for name, contrast in design.hypotheses.items():
        values = contrast @ regression.params
        chi_square = float(values @ np.linalg.solve(contrast @ covariance @ contrast.T, values))
        tests.append(WaldTest(name, chi_square, len(contrast), float(chdtrc(len(contrast), chi_square))))
    return AgePeriodCohortFit(estimates, tests, dispersion)


def _convert_logs(logs: np.ndarray, scale: Scale) -> np.ndarray:
    match scale:
        case "log":
            return logs
        case "ratio":
            return np.exp(logs)
        case "rate":
            return RATE_DENOMINATOR * np.exp(logs)
        case "percent":
            return 100 * np.expm1(logs)


@cache
def _build_design(age_count: int, period_count: int, width_years: float) -> Design:
    age_indices, period_indices = np.indices((age_count, period_count)).reshape(2, -1)
    cohort_indices = period_indices - age_indices + age_count - 1
    reference_age, reference_period = (age_count - 1) // 2, (period_count - 1) // 2
    reference_cohort = reference_period - reference_age + age_count - 1
    age_offsets = width_years * (np.arange(age_count) - reference_age)[:, None]
    period_offsets = width_years * (np.arange(period_count) - reference_period)[:, None]
    cohort_offsets = width_years * (np.arange(age_count + period_count - 1) - reference_cohort)[:, None]

    bases = [_build_deviation_basis(indices) for indices in (age_indices, period_indices, cohort_indices)]
    block_sizes = [1, 1, 1, *(basis.shape[1] for basis in bases)]
    intercept, age_trend, drift, *blocks = np.split(np.eye(sum(block_sizes)), np.cumsum(block_sizes)[:-1])
    age_deviations, period_deviations, cohort_deviations = map(np.matmul, bases, blocks, strict=True)

    age_effects = intercept + age_offsets * age_trend + age_deviations
    period_effects = period_offsets * drift + period_deviations
    cohort_effects = cohort_offsets * drift + cohort_deviations
    longitudinal_rates = age_effects + cohort_deviations[reference_cohort]
    cross_sectional_rates = age_effects - age_offsets * drift + period_deviations[reference_period]
    period_ratios = period_effects - period_effects[reference_period]
    cohort_ratios = cohort_effects - cohort_effects[reference_cohort]
    # A local drift is the least-squares slope of the cohort effects over the cohorts that are observed at that age.
    slope_weights = np.linalg.pinv(np.vander(period_offsets.ravel(), 2))[0]
    local_drifts = slope_weights @ cohort_effects[cohort_indices.reshape(age_count, period_count)]

    functions = {
        "net_drift": EstimableFunction(None, "percent", drift),
        "local_drift": EstimableFunction("age", "percent", local_drifts),
        "longitudinal_age_rate": EstimableFunction("age", "rate", longitudinal_rates),
        "cross_sectional_age_rate": EstimableFunction("age", "rate", cross_sectional_rates),
        "longitudinal_to_cross_sectional_ratio": EstimableFunction(
            "age", "ratio", longitudinal_rates - cross_sectional_rates
        ),
        "period_rate_ratio": EstimableFunction("period", "ratio", period_ratios),
        "cohort_rate_ratio": EstimableFunction("cohort", "ratio", cohort_ratios),
        "fitted_temporal_trend": EstimableFunction("period", "rate", age_effects[reference_age] + period_effects),
        "fitted_cohort_pattern": EstimableFunction("cohort", "rate", age_effects[reference_age] + cohort_effects),
        "age_deviation": EstimableFunction("age", "log", age_deviations),
        "period_deviation": EstimableFunction("period", "log", period_deviations),
        "cohort_deviation": EstimableFunction("cohort", "log", cohort_deviations),
    }
    hypotheses = {
        "NetDrift = 0": drift,
        "All Age Deviations = 0": age_deviations,
        "All Period Deviations = 0": period_deviations,
        "All Cohort Deviations = 0": cohort_deviations,
        "All Period RR = 1": period_ratios,
        "All Cohort RR = 1": cohort_ratios,
        "All Local Drifts = Net Drift": local_drifts - drift,
    }
    return Design(
        matrix=age_effects[age_indices] + period_deviations[period_indices] + cohort_effects[cohort_indices],
        functions=functions,
        hypotheses={name: orth(contrast.T, RANK_TOLERANCE).T for name, contrast in hypotheses.items()},
    )


def _build_deviation_basis(group_indices: np.ndarray) -> np.ndarray:
    """Return a basis of the group effects whose sum and linear trend are zero over the cells in `group_indices`."""
    cell_counts = np.bincount(group_indices)
    return null_space(np.array([cell_counts, cell_counts * np.arange(len(cell_counts))]))
