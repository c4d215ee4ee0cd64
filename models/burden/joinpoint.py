"""Joinpoint regression: a continuous piecewise linear fit to log values, by weighted least squares.

The grid, the weights, the weighted BIC and the parametric intervals are those of NCI's Joinpoint program (Kim et al.,
2000 and 2023). Every function handles many series at once, with the series on the first axis.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from models.burden.joinpoint_search import count_possible_joins, find_best_joins

MIN_YEARS = 3
DEFAULT_MAX_JOINS = 7
DEFAULT_YEARS_PER_JOIN = 5
MIN_RESIDUAL_VARIANCE = 1e-14  # exact fits tie, so that the one with the fewest joins is selected
UPPER_QUANTILE = 0.975


@dataclass(frozen=True)
class Trend:
    years: np.ndarray  # the first year, each join, and the last year
    fitted_values: np.ndarray  # at those years
    apc: np.ndarray  # for each segment: estimate, lower, upper
    aapc: np.ndarray  # estimate, lower, upper


def get_max_joins(year_count: int, requested_joins: int | None) -> int:
    """Return the largest number of joins that is searched in a series of `year_count` observations."""
    if requested_joins is None:
        return min(DEFAULT_MAX_JOINS, (year_count - 2) // DEFAULT_YEARS_PER_JOIN)
    # The intervals need one residual degree of freedom, and each join takes three.
    return min(requested_joins, count_possible_joins(year_count - 1))


def fit_trends(
    years: np.ndarray, values: np.ndarray, max_joins: int | None = None, standard_errors: np.ndarray | None = None
) -> list[Trend]:
    """Fit a trend to each row of `values`. Every row is positive and observed in `years`.

    `standard_errors` are those of `values`, and positive. Without them, all years have the same weight.
    """
    logs = np.log(values)
    weights = np.ones_like(logs) if standard_errors is None else (values / standard_errors) ** 2
    weights /= weights.mean(1, keepdims=True)
    max_joins = get_max_joins(len(years), max_joins)
    joins_by_count = find_best_joins(years, _subtract_line(years, logs, weights), weights, max_joins)
    criteria = [_compute_weighted_bic(years, logs, weights, joins) for joins in joins_by_count]
    join_counts = np.argmin(criteria, axis=0)
    trends: dict[int, Trend] = {}
    for join_count in np.unique(join_counts):
        rows = np.flatnonzero(join_counts == join_count)
        estimates = _estimate_trends(years, logs[rows], weights[rows], joins_by_count[join_count][rows])
        trends.update(zip(rows.tolist(), estimates, strict=True))
    return [trends[row] for row in range(len(values))]


def _subtract_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means: np.ndarray = np.vecdot(weights, values) / weights.sum(-1)
    return values - means[..., None]


def _sum_squares(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.vecdot(weights, values**2)


def _subtract_line(years: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the residuals of weighted regressions of `values` on `years`, along the last axis."""
    years, values = _subtract_mean(years, weights), _subtract_mean(values, weights)
    products: np.ndarray = np.vecdot(weights * years, values)
    slopes: np.ndarray = products / _sum_squares(years, weights)
    return values - years * slopes[..., None]


def _add_ends(joins: np.ndarray, first_index: int, last_index: int) -> np.ndarray:
    return np.pad(joins, ((0, 0), (1, 1)), constant_values=(first_index, last_index))


def _compute_hinges(years: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the years since each of the indices `knots`, or 0 before it, on a new last axis."""
    offsets: np.ndarray = years - years[knots, None]
    return np.maximum(offsets, 0)


def _fit_spline(
    years: np.ndarray, logs: np.ndarray, weights: np.ndarray, joins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fitted logs in every year, and the slope of each segment."""
    hinges = _compute_hinges(years, _add_ends(joins, 0, -1)[:, :-1])
    design = _subtract_mean(hinges, weights[:, None])
    weighted_design = design * weights[:, None]
    centred_logs = _subtract_mean(logs, weights)
    gram_matrices: np.ndarray = weighted_design @ design.mT
    moments: np.ndarray = weighted_design @ centred_logs[..., None]
    slope_changes: np.ndarray = np.linalg.solve(gram_matrices, moments)[..., 0]
    centred_fit: np.ndarray = np.vecmat(slope_changes, design)
    return logs - centred_logs + centred_fit, slope_changes.cumsum(1)


def _compute_weighted_bic(years: np.ndarray, logs: np.ndarray, weights: np.ndarray, joins: np.ndarray) -> np.ndarray:
    """Return the BIC in which a join costs 2 parameters, plus the largest partial R-squared of any join."""
    year_count, join_count = len(years), joins.shape[1]
    fitted_logs, _ = _fit_spline(years, logs, weights, joins)
    mean_squares: np.ndarray = _sum_squares(logs - fitted_logs, weights) / year_count
    log_variances: np.ndarray = np.log(mean_squares.clip(MIN_RESIDUAL_VARIANCE))

    # A join's partial R-squared is that of its hinge, given one line through the two segments that meet there.
    bounds, indices = _add_ends(joins, -1, year_count - 1)[..., None], np.arange(year_count)
    is_in_pair: np.ndarray = (indices > bounds[:, :-2]) & (indices <= bounds[:, 2:])
    pair_weights: np.ndarray = weights[:, None] * is_in_pair
    residuals = _subtract_line(years, logs[:, None], pair_weights)
    hinges = _subtract_line(years, _compute_hinges(years, joins), pair_weights)
    products: np.ndarray = np.vecdot(pair_weights * hinges, residuals)
    explained_sums: np.ndarray = products**2 / _sum_squares(hinges, pair_weights)
    r_squared: np.ndarray = explained_sums / _sum_squares(residuals, pair_weights).clip(MIN_RESIDUAL_VARIANCE)
    parameters_per_join: np.ndarray = 2 + r_squared.max(1, initial=0)
    parameter_count: np.ndarray = 2 + parameters_per_join * join_count
    penalty = math.log(year_count) / year_count
    return log_variances + parameter_count * penalty


def _estimate_trends(years: np.ndarray, logs: np.ndarray, weights: np.ndarray, joins: np.ndarray) -> list[Trend]:
    year_count, join_count = len(years), joins.shape[1]
    knots = _add_ends(joins, 0, year_count - 1)
    fitted_logs, slopes = _fit_spline(years, logs, weights, joins)
    knot_years: np.ndarray = years[knots]
    segment_shares: np.ndarray = np.diff(knot_years) / np.ptp(years)

    # Standard errors come from a separate line for each segment, without the years of the joins, which
    # allows for the joins having been estimated.
    bounds, indices = _add_ends(joins, -1, year_count)[..., None], np.arange(year_count)
    is_in_segment: np.ndarray = (indices > bounds[:, :-1]) & (indices < bounds[:, 1:])
    segment_weights: np.ndarray = weights[:, None] * is_in_segment
    residual_sums = _sum_squares(_subtract_line(years, logs[:, None], segment_weights), segment_weights)
    degrees_of_freedom = year_count - join_count - 2 * (join_count + 1)
    variances = residual_sums.sum(1, keepdims=True) / degrees_of_freedom
    year_sums = _sum_squares(_subtract_mean(years, segment_weights), segment_weights)
    standard_errors: np.ndarray = np.sqrt(variances / year_sums)
    t_quantile = stdtrit(degrees_of_freedom, UPPER_QUANTILE)
    aapc_quantile = ndtri(UPPER_QUANTILE) if join_count else t_quantile
    aapc_margins = aapc_quantile * np.linalg.norm(segment_shares * standard_errors, axis=1)
    fitted_values: np.ndarray = np.exp(np.take_along_axis(fitted_logs, knots, axis=1))
    apcs = _compute_percent_change(slopes, t_quantile * standard_errors)
    aapcs = _compute_percent_change(np.vecdot(segment_shares, slopes), aapc_margins)
    return [Trend(*fields) for fields in zip(knot_years, fitted_values, apcs, aapcs, strict=True)]


def _compute_percent_change(slope: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Convert a slope of logs to an annual percentage change: estimate, lower, upper."""
    bounds: list[np.ndarray] = [slope, slope - margin, slope + margin]
    slopes: np.ndarray = np.stack(bounds, axis=-1)
    return 100 * np.expm1(slopes)
