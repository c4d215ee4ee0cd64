"""The calibration of every default model."""

import numpy as np

from models.risk.regression import fit_logistic_regression

CALIBRATION_RIDGE = 25.0
MIN_SLOPE_CHANGE = -0.9  # keeps the calibration slope positive


def fit_calibration(log_odds: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of Platt scaling.

    They are shrunk towards the identity, so that a small validation set cannot reverse a ranking.
    """
    if not len(y):
        return 1.0, 0.0
    mean_log_odds = log_odds.mean()
    design_matrix = np.column_stack([log_odds - mean_log_odds, np.ones(len(y))])
    fit = fit_logistic_regression(design_matrix, y, offset=log_odds, ridge=CALIBRATION_RIDGE)
    slope_change = max(fit.coefficients[0], MIN_SLOPE_CHANGE)
    return float(1 + slope_change), float(fit.coefficients[1] - slope_change * mean_log_odds)
