"""How often the false discovery rule selects each feature in subsamples of the matched sets.

A refit for each subsample and each dropped feature would take minutes. Each subsample's log-likelihood is instead
approximated by a quadratic around the selected model, in which dropping a feature is an update of rank one.
"""

import numpy as np
from scipy.special import expit

from models.risk.false_discovery import Discoveries, compute_critical_value
from models.risk.regression import fit_logistic_regression

SUBSAMPLE_COUNT = 100
SUBSAMPLE_FRACTION = 2 / 3  # drawn without replacement: a bootstrap's repeated sets would inflate every statistic
RIDGE = 0.1  # keeps the fit finite under separation


def draw_subsamples(set_ids: np.ndarray, seed: int) -> np.ndarray:
    """Return one mask of rows for each subsample."""
    unique_ids, set_indices = np.unique(set_ids, return_inverse=True)
    set_mask = np.arange(len(unique_ids)) < SUBSAMPLE_FRACTION * len(unique_ids)
    return np.random.default_rng(seed).permuted(np.tile(set_mask, (SUBSAMPLE_COUNT, 1)), axis=1)[:, set_indices]


def estimate_stability(
    x: np.ndarray,
    is_case: np.ndarray,
    set_ids: np.ndarray,
    forced_mask: np.ndarray,
    discoveries: Discoveries,
    test_count: int,
    seed: int,
) -> np.ndarray:
    """Return the share of subsamples that select each column of `x`, or NaN for a forced column."""
    x = np.column_stack([x, np.ones(len(x))])
    selected_mask = np.r_[discoveries.selected_mask, True]
    fit = fit_logistic_regression(x[:, selected_mask], is_case, ridge=RIDGE)
    center = np.zeros(x.shape[1])
    center[selected_mask] = fit.coefficients
    probabilities = expit(x @ center)
    weighted_x = x * (probabilities * (1 - probabilities))[:, None]
    information = x.T @ weighted_x + RIDGE * np.eye(len(center))
    covariance = np.linalg.inv(information)

    row_masks = draw_subsamples(set_ids, seed).astype(float)
    ridge = row_masks.mean() * RIDGE
    gradients = row_masks @ (x * (is_case - probabilities)[:, None]) - ridge * center
    # A subsample's information has the correlations of all rows, and its own diagonal. Each coefficient is scaled so
    # that its covariance is that of all rows.
    scales = np.sqrt((row_masks @ (x * weighted_x) + ridge) / information.diagonal())
    coefficients = scales * center + (gradients / scales) @ covariance

    # The likelihood-ratio statistic is far above Wald's for a feature that few controls or few cases have.
    wald_statistics = np.ones(len(center))
    wald_statistics[selected_mask] = (fit.coefficients / fit.standard_errors) ** 2
    columns = np.flatnonzero(~forced_mask)
    statistic_ratios: np.ndarray = discoveries.statistics[columns] / wald_statistics[columns]
    corrections = np.nan_to_num(statistic_ratios, nan=1)
    critical_values = [compute_critical_value(count, test_count) for count in range(len(columns) + 1)]
    covariance = covariance[np.ix_(columns, columns)]
    masks = [_eliminate(row, covariance, corrections, critical_values) for row in coefficients[:, columns]]
    stability = np.full(len(forced_mask), np.nan)
    stability[columns] = np.mean(masks, axis=0)
    return stability


def _eliminate(
    coefficients: np.ndarray, covariance: np.ndarray, corrections: np.ndarray, critical_values: list[float]
) -> np.ndarray:
    """Return the mask of the columns that remain. `critical_values` is indexed by their number."""
    mask = np.ones(len(coefficients), bool)
    variances = covariance.diagonal()
    # The covariance given the dropped columns is `covariance - updates.T @ updates`.
    updates = np.zeros(covariance.shape)
    for step in range(len(mask)):
        statistics = np.divide(corrections * coefficients**2, variances, out=np.full(len(mask), np.inf), where=mask)
        column = statistics.argmin()
        if statistics[column] >= critical_values[len(mask) - step]:
            break
        deviation = np.sqrt(variances[column])
        updates[step] = (covariance[column] - updates[:step, column] @ updates[:step]) / deviation
        coefficients = coefficients - updates[step] * coefficients[column] / deviation
        variances = variances - updates[step] ** 2
        mask[column] = False
    return mask
