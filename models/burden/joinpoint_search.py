"""The exact grid search of joinpoint regression, by dynamic programming over all series at once.

A partial fit ends at a knot. Its weighted residual sum of squares is a quadratic function of the fitted value there,
and a further segment maps one quadratic to another. A partial fit is pruned only if, at every fitted value, another
one that ends at the same knot is better, or a lower bound on the remaining segments rules it out. The result therefore
equals that of trying every placement, whose number grows as the length to the power of the number of joins.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_JOIN_SPACING = 3  # two observations lie between joins
MIN_END_SPACING = 2  # and two lie beyond each outer join
MAX_BATCH_SEGMENTS = 200_000  # series times pairs of knots; bounds the memory
ROUNDING_TOLERANCE = 1e-13  # relative to the residual sum of squares of one line


@dataclass(frozen=True)
class Quadratics:
    """Functions `minimum + curvature * (value - vertex) ** 2` of the fitted value at a knot."""

    minimum: np.ndarray
    curvature: np.ndarray
    vertex: np.ndarray

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.minimum[index], self.curvature[index], self.vertex[index])

    def add_segment(self, moments: np.ndarray) -> Self:
        """Add a segment with `moments`, and minimize over the fitted value at its start."""
        start_start, start_end, end_end, start_value, end_value, value_value = moments
        start_curvature = self.curvature + start_start
        start_slope = self.curvature * self.vertex + start_value
        curvature = end_end - start_end**2 / start_curvature
        vertex = (end_value - start_end * start_slope / start_curvature) / curvature
        cost_at_zero: np.ndarray = self.curvature * self.vertex**2
        constant = value_value - start_slope**2 / start_curvature + cost_at_zero + self.minimum
        return type(self)(constant - curvature * vertex**2, curvature, vertex)


def count_possible_joins(year_count: int) -> int:
    return max(0, (year_count - 1 - 2 * MIN_END_SPACING) // MIN_JOIN_SPACING + 1)


def find_best_joins(years: np.ndarray, residuals: np.ndarray, weights: np.ndarray, max_joins: int) -> list[np.ndarray]:
    """Return, for 0 to `max_joins` joins, the year indices that minimize each series' weighted sum of squares.

    `residuals` has a row per series, from which a line has been subtracted. That limits the rounding errors.
    """
    batch_size = max(1, MAX_BATCH_SEGMENTS // len(years) ** 2)
    batches = [
        JoinSearch(years, residuals[start : start + batch_size], weights[start : start + batch_size], max_joins).run()
        for start in range(0, len(residuals), batch_size)
    ]
    return [np.concatenate(joins) for joins in zip(*batches, strict=True)]


class JoinSearch:
    """The search for one batch of series. Segment arrays have the axes (series, start knot, end knot)."""

    def __init__(self, years: np.ndarray, residuals: np.ndarray, weights: np.ndarray, max_joins: int) -> None:
        self.series_count, self.year_count = residuals.shape
        self.max_joins = max_joins
        self.first_fits = Quadratics(np.zeros(self.series_count), weights[:, 0], residuals[:, 0])
        self.tolerances = ROUNDING_TOLERANCE * (weights * residuals**2).sum(1)
        self.moments = _compute_segment_moments(years, residuals, weights)
        start, end = np.ogrid[: self.year_count, : self.year_count]
        is_outer = (start == 0) | (end == self.year_count - 1)
        is_allowed = end - start >= np.where(is_outer, MIN_END_SPACING, MIN_JOIN_SPACING)
        unconstrained_start = Quadratics(*np.zeros(3))
        self.line_costs = np.full(self.moments.shape[1:], np.inf)  # of a line that need not meet its neighbours
        self.line_costs[:, is_allowed] = unconstrained_start.add_segment(self.moments[:, :, is_allowed]).minimum
        # By number of further joins, a lower bound on the cost of the observations after each knot.
        self.remaining_costs = [self.line_costs[:, :, -1]]
        for _ in range(max_joins - 1):
            later_costs: np.ndarray = self.remaining_costs[-1][:, None, :]
            total_costs: np.ndarray = self.line_costs + later_costs
            self.remaining_costs.append(total_costs.min(2))
        self.best_costs = np.full((max_joins + 1, self.series_count), np.inf)
        self.best_joins = [np.zeros((self.series_count, count), int) for count in range(max_joins + 1)]

    def run(self) -> list[np.ndarray]:
        self._extend_fits(is_exact=False)  # a greedy pass, whose costs are upper bounds for the exact one
        self._extend_fits(is_exact=True)
        return self.best_joins

    def _extend_fits(self, is_exact: bool) -> None:
        series: np.ndarray = np.arange(self.series_count)
        knots: np.ndarray = np.zeros((self.series_count, 1), int)
        ends: np.ndarray = np.zeros(self.series_count, int)
        fits = self.first_fits
        for join_count in range(1, self.max_joins + 1):
            limits = self._compute_cost_limits(join_count)
            line_costs: np.ndarray = self.line_costs[series, ends]
            lower_bounds: np.ndarray = fits.minimum[:, None] + line_costs
            is_viable: np.ndarray = lower_bounds < limits[series]
            parents, next_ends = is_viable.nonzero()
            series, starts, ends = series[parents], ends[parents], next_ends
            fits = fits[parents].add_segment(self.moments[:, series, starts, ends])
            groups: np.ndarray = series * self.year_count + ends
            if is_exact:
                retained = _prune_dominated(fits, groups, limits[series, ends])
            else:
                retained = _find_group_minima(fits.minimum, groups)
            series, fits, parents, ends = series[retained], fits[retained], parents[retained], ends[retained]
            knot_columns: list[np.ndarray] = [knots[parents], ends]
            knots = np.column_stack(knot_columns)
            costs = fits.add_segment(self.moments[:, series, ends, -1]).minimum
            self._record_best_fits(join_count, series, costs, knots)

    def _record_best_fits(self, join_count: int, series: np.ndarray, costs: np.ndarray, knots: np.ndarray) -> None:
        """Keep each series' complete fit with the lowest of `costs`, if it improves on the best so far."""
        best_costs: np.ndarray = self.best_costs[join_count]
        indices = _find_group_minima(costs, series)
        previous_costs: np.ndarray = best_costs[series]
        is_better: np.ndarray = costs < previous_costs
        is_kept: np.ndarray = is_better[indices]
        indices = indices[is_kept]
        improved_series: np.ndarray = series[indices]
        best_costs[improved_series] = costs[indices]
        self.best_joins[join_count][improved_series] = knots[indices, 1:]

    def _compute_cost_limits(self, join_count: int) -> np.ndarray:
        """Return, by series and knot, the cost below which a partial fit could still improve on a complete one."""
        limits = np.full((self.series_count, self.year_count), -np.inf)
        for best_costs, remaining_costs in zip(self.best_costs[join_count:], self.remaining_costs, strict=False):
            with np.errstate(invalid="ignore"):  # infinity minus infinity is NaN, which fmax ignores
                limits = np.fmax(limits, (best_costs - self.tolerances)[:, None] - remaining_costs)
        return limits


def _compute_segment_moments(years: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sums of products of a segment's two linear basis functions and its values.

    A segment holds the observations after its start knot, up to and including its end knot.
    """
    start_years: np.ndarray = years[:, None]
    offsets: np.ndarray = years - start_years
    is_after_start: np.ndarray = offsets > 0
    lengths: np.ndarray = np.where(is_after_start, offsets, 1)
    weights, values = weights[:, None, :] * is_after_start, values[:, None, :]

    def accumulate(terms: np.ndarray) -> np.ndarray:
        return (weights * terms).cumsum(2)

    end_total: np.ndarray = accumulate(offsets) / lengths
    end_end: np.ndarray = accumulate(offsets**2) / lengths**2
    end_value: np.ndarray = accumulate(values * offsets) / lengths
    start_end: np.ndarray = end_total - end_end
    start_total: np.ndarray = weights.cumsum(2) - end_total
    start_start: np.ndarray = start_total - start_end
    start_value: np.ndarray = accumulate(values) - end_value
    moments: list[np.ndarray] = [start_start, start_end, end_end, start_value, end_value, accumulate(values**2)]
    return np.stack(moments)


def _find_group_minima(costs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the index of the first lowest cost in each group, in ascending order of group."""
    minima = np.full(groups.max(initial=0) + 1, np.inf)
    np.minimum.at(minima, groups, costs)
    is_minimum: np.ndarray = costs == minima[groups]
    indices: np.ndarray = np.flatnonzero(is_minimum)
    index_groups: np.ndarray = groups[indices]
    _, first_positions = np.unique(index_groups, return_index=True)
    return indices[first_positions]


def _prune_dominated(fits: Quadratics, groups: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return the indices of a subset of `fits` with the lower envelope of each group, where that is below `limits`.

    Each fit has an interval of values in which it may be lowest. An iteration retains the best remaining fit of each
    group, shrinks the intervals of the others, and removes those that become empty.
    """
    slacks: np.ndarray = limits - fits.minimum
    indices: np.ndarray = np.flatnonzero(slacks > 0)
    candidate = fits[indices]
    squared_radii: np.ndarray = slacks[indices] / candidate.curvature
    radii: np.ndarray = np.sqrt(squared_radii)
    lower: np.ndarray = candidate.vertex - radii
    upper: np.ndarray = candidate.vertex + radii
    retained: list[np.ndarray] = [indices[:0]]
    best_by_group: np.ndarray = np.zeros(groups.max(initial=0) + 1, int)
    while len(indices):
        candidate, candidate_groups = fits[indices], groups[indices]
        best_positions = _find_group_minima(candidate.minimum, candidate_groups)
        best_groups: np.ndarray = candidate_groups[best_positions]
        best_indices: np.ndarray = indices[best_positions]
        retained.append(best_indices)
        best_by_group[best_groups] = best_indices
        best = fits[best_by_group[candidate_groups]]
        # candidate - best = quadratic * offset**2 - 2 * linear * offset + constant, at an offset from best.vertex.
        shift: np.ndarray = candidate.vertex - best.vertex
        quadratic, linear = candidate.curvature - best.curvature, candidate.curvature * shift
        constant: np.ndarray = candidate.minimum - best.minimum + linear * shift
        discriminant: np.ndarray = linear**2 - quadratic * constant
        with np.errstate(divide="ignore", invalid="ignore"):
            signed_root: np.ndarray = np.copysign(np.sqrt(discriminant), linear)
            stable_term: np.ndarray = linear + signed_root
            root_offsets: list[np.ndarray] = [stable_term / quadratic, constant / stable_term]
        sorted_offsets: np.ndarray = np.sort(root_offsets, axis=0)
        left, right = best.vertex + sorted_offsets
        is_convex = quadratic >= 0  # the candidate is lower between the roots if so, and otherwise outside them
        concave_lower: np.ndarray = np.where(lower >= left, right, lower)
        concave_upper: np.ndarray = np.where(upper <= right, left, upper)
        new_lower: np.ndarray = np.where(is_convex, left, concave_lower)
        new_upper: np.ndarray = np.where(is_convex, right, concave_upper)
        lower, upper = np.maximum(lower, new_lower), np.minimum(upper, new_upper)
        is_viable = (discriminant > 0) & (lower < upper)
        indices, lower, upper = indices[is_viable], lower[is_viable], upper[is_viable]
    return np.concatenate(retained)
