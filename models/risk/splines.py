"""Restricted cubic splines, which are cubic between their knots and linear beyond the outer ones."""

import numpy as np

# The quantiles at which Harrell's Regression Modeling Strategies puts the knots, by the number of knots.
KNOT_QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}
MIN_EVENTS_FOR_FOUR_KNOTS = 100


def choose_knots(values: np.ndarray, event_count: int) -> np.ndarray:
    """Return the distinct knots for `values`: up to four, or up to three if the regression has few events."""
    quantiles = KNOT_QUANTILES[4 if event_count >= MIN_EVENTS_FOR_FOUR_KNOTS else 3]
    return np.unique(np.quantile(values, quantiles, method="inverted_cdf"))


def build_spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return `values` and one nonlinear column for each knot after the second. There is no intercept column."""
    if len(knots) < 3:
        return values[:, None]
    cubes = (values[:, None] - knots).clip(0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([values, (slopes[:, :-1] - slopes[:, -1:]) / (knots[-1] - knots[0])])
