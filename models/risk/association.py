"""Odds ratios by conditional logistic regression, with intervals that allow for people who are in several sets.

The variance of the total score is the information plus the covariance of every two sets that share a person. With no
such sets, it is therefore the usual one. Clustering the rows' score residuals by person, as `cluster(person)` does in
R's clogit, would omit the covariance within each set, and give m / (m + 1) of the variance with m controls per case.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from models.risk.matched_sets import MatchedSets
from models.risk.newton import Z_95
from models.risk.regression import fit_conditional_logistic_regression

MAX_STANDARD_ERROR = 10  # of a scaled column's coefficient; it is far larger if the data do not bound it
MIN_RESIDUAL_NORM = 1e-7  # of a column of norm 1 that is not a linear combination of other columns


@dataclass(frozen=True)
class OddsRatios:
    """One value per exposure column. It is NaN where the data do not determine or bound the odds ratio."""

    odds_ratio: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray
    parameter_count: int


def estimate_associations(exposure: np.ndarray, covariates: np.ndarray, sets: MatchedSets) -> OddsRatios:
    """Fit one model to the columns of `exposure` and `covariates`, and return the odds ratios of the former."""
    x = sets.subtract_case_values(np.column_stack([covariates, exposure]).astype(float))
    column_mask = _select_independent_columns(x)
    coefficients, standard_errors = np.full((2, x.shape[1]), np.nan)
    if column_mask.any():
        # The median of the nonzero differences is 1 for an indicator, and makes other columns independent of units.
        scales = np.array([np.median(np.abs(column[column != 0])) for column in x.T[column_mask]])
        scaled_coefficients, scaled_errors = _fit_with_overlaps(x[:, column_mask] / scales, sets)
        coefficients[column_mask] = scaled_coefficients / scales
        standard_errors[column_mask] = scaled_errors / scales
    coefficients, standard_errors = coefficients[covariates.shape[1] :], standard_errors[covariates.shape[1] :]
    with np.errstate(over="ignore"):
        odds_ratio, lower, upper = np.exp(coefficients + np.outer([0, -Z_95, Z_95], standard_errors))
    p_value = 2 * ndtr(-np.abs(coefficients / standard_errors))
    return OddsRatios(odds_ratio, lower, upper, p_value, int(column_mask.sum()))


def _fit_with_overlaps(x: np.ndarray, sets: MatchedSets) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and their standard errors. `x` has each row's difference from its set's case."""
    fit = fit_conditional_logistic_regression(x, sets.is_case, sets.set_indices)
    odds = np.exp(x @ fit.coefficients)
    set_scores = -sets.sum_by_set(x * odds[:, None]) / sets.sum_by_set(odds)[:, None]
    influences = set_scores @ fit.covariance
    overlap_variances = np.vecdot(influences, sets.build_overlap_matrix() @ influences - influences, axis=0)
    # Sharing a control adds variance, and under risk-set sampling the sum has mean 0. A negative sum is thus noise.
    standard_errors = np.sqrt(fit.standard_errors**2 + overlap_variances.clip(0))
    return fit.coefficients, np.where(standard_errors < MAX_STANDARD_ERROR, standard_errors, np.nan)


def _select_independent_columns(x: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `x` that are not linear combinations of earlier columns."""
    basis = np.zeros((min(x.shape), 0))
    mask = np.zeros(x.shape[1], bool)
    for index, column in enumerate(np.linalg.qr(x, mode="r").T):  # R has the columns' inner products, in fewer rows
        residual = column - basis @ (basis.T @ column)
        if (norm := np.linalg.norm(residual)) > MIN_RESIDUAL_NORM * np.linalg.norm(column):
            basis = np.column_stack([basis, residual / norm])
            mask[index] = True
    return mask
