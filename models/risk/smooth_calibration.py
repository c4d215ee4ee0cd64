"""Calibration without bins: logistic regressions of the outcome on the predicted log odds.

Intervals are Wald intervals from a sandwich variance, in which the rows of one group are one cluster.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from models.metrics import Estimate
from models.risk.newton import Z_95
from models.risk.regression import fit_logistic_regression
from models.risk.splines import build_spline_basis, choose_knots

CURVE_POINT_COUNT = 50
CURVE_QUANTILES = (0.01, 0.99)  # beyond these, too few rows support the curve
MIN_PROBABILITY = 1e-6
MIN_LOG_ODDS_RANGE = 1e-6
MIN_CLASS_SIZE = 10
MAX_STANDARD_ERROR = 100  # of the fitted log odds; it is far larger if the predictions separate the classes


@dataclass(frozen=True)
class CalibrationCurve:
    """The observed probability and its pointwise 95% interval, at evenly spaced predicted probabilities."""

    predicted: np.ndarray
    observed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def fit_calibration_curve(
    labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray, weights: np.ndarray | float = 1.0
) -> CalibrationCurve | None:
    """Regress the boolean `labels` on a restricted cubic spline of the log odds of `probabilities`.

    `weights` are for sampling or censoring. Return None if the data do not determine a curve.
    """
    log_odds = _compute_log_odds(probabilities)
    knots = choose_knots(log_odds, _count_smaller_class(labels))
    if (fit := _fit_clustered_regression(build_spline_basis(log_odds, knots), labels, groups, weights)) is None:
        return None
    coefficients, covariance = fit
    low, high = np.quantile(probabilities, CURVE_QUANTILES)
    predicted = np.linspace(low, high, CURVE_POINT_COUNT)
    x = _add_intercept(build_spline_basis(_compute_log_odds(predicted), knots))
    variances: np.ndarray = np.vecdot(x @ covariance, x)
    half_widths = Z_95 * np.sqrt(abs(variances))
    fitted = x @ coefficients
    return CalibrationCurve(predicted, expit(fitted), expit(fitted - half_widths), expit(fitted + half_widths))


def estimate_calibration_slope(
    labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray, weights: np.ndarray | float = 1.0
) -> Estimate:
    """Return the slope of the observed on the predicted log odds, which is under 1 if predictions are too extreme."""
    if (fit := _fit_clustered_regression(_compute_log_odds(probabilities)[:, None], labels, groups, weights)) is None:
        return Estimate("calibration_slope", np.nan, np.nan, np.nan)
    coefficients, covariance = fit
    slope, half_width = float(coefficients[1]), Z_95 * float(np.sqrt(covariance[1, 1]))
    return Estimate("calibration_slope", slope, slope - half_width, slope + half_width)


def _fit_clustered_regression(
    basis: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the coefficients, of which the first is the intercept, and their covariance, or None if unbounded."""
    if _count_smaller_class(labels) < MIN_CLASS_SIZE or np.ptp(basis[:, 0]) < MIN_LOG_ODDS_RANGE:
        return None
    x = _add_intercept(basis)
    fit = fit_logistic_regression(x, labels, weights=weights)
    fitted_variances = np.vecdot(x @ fit.covariance, x)
    if not np.sqrt(np.abs(fitted_variances)).max() < MAX_STANDARD_ERROR:
        return None
    residuals = weights * (labels - expit(x @ fit.coefficients))
    _, group_indices = np.unique(groups, return_inverse=True)
    influences = np.column_stack([np.bincount(group_indices, residuals * column) for column in x.T]) @ fit.covariance
    return fit.coefficients, influences.T @ influences


def _compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.astype(float).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def _count_smaller_class(labels: np.ndarray) -> int:
    return int(min(np.count_nonzero(labels), len(labels) - np.count_nonzero(labels)))


def _add_intercept(basis: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(basis)), basis])
