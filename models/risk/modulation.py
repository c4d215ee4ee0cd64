"""A scale for every code's effect, which depends on the timing and the number of the code's records.

It is one function for all codes, so that it can be learned from codes that are too weak alone.
"""

import numpy as np
from scipy import sparse

from models.risk.linear_model import CrossFit, TrainingData
from models.risk.regression import fit_logistic_regression
from models.risk.terms import EVENT_TRANSFORMS

PRIOR_DEVIATION = 0.3
MIN_GAIN = 4  # in log-likelihood, for each transform in the scale


def fit_modulation(data: TrainingData, terms: sparse.csc_array, regression: CrossFit) -> sparse.csc_array:
    """Return the matrix that maps the terms to themselves, with each code's presence multiplied by the scale."""
    layout = data.layout
    identity = sparse.eye_array(terms.shape[1], format="csc")
    present_columns = layout.find_columns("present")
    # The level of a covariate has the same date for everyone.
    recency = terms[:, layout.find_columns("log_recency")]
    is_dated = ~np.isclose(recency.sum(axis=0), terms[:, present_columns].sum(axis=0) * recency.max(axis=0).toarray())
    dated_columns = present_columns[is_dated]
    record_count = max(terms[:, dated_columns].sum(), 1)
    modulations = []
    for transform in EVENT_TRANSFORMS:
        columns = layout.find_columns(transform)[is_dated]
        mean = terms[:, columns].sum() / record_count
        modulations.append((identity[:, columns] - mean * identity[:, dated_columns]) @ identity[dated_columns])
    effects = [data.select_out_of_fold(terms @ (each @ regression.fold_coefficients)) for each in modulations]
    weights = _select_forward(np.column_stack(effects), data.is_case, regression.out_of_fold_log_odds)
    return sum((weight * modulations[index] for index, weight in weights.items()), identity)


def _select_forward(x: np.ndarray, y: np.ndarray, log_odds: np.ndarray) -> dict[int, float]:
    """Add columns of `x` to `log_odds` while each gains `MIN_GAIN`, and return their coefficients by column."""
    # These two recalibrate the log odds, so that no column is chosen for doing that.
    calibration_columns = np.column_stack([np.ones(len(x)), log_odds - log_odds.mean()])

    def fit_columns(columns: list[int]) -> tuple[float, dict[int, float]]:
        design_matrix = np.hstack([x[:, columns], calibration_columns])
        fit = fit_logistic_regression(design_matrix, y, offset=log_odds, ridge=PRIOR_DEVIATION**-2)
        return fit.log_likelihood - MIN_GAIN * len(columns), dict(zip(columns, fit.coefficients[:-2], strict=True))

    best_fit = fit_columns([])
    while True:
        _, weights = best_fit
        larger_fits = [fit_columns([*weights, column]) for column in range(x.shape[1]) if column not in weights]
        if (next_fit := max([best_fit, *larger_fits], key=lambda fit: fit[0])) is best_fit:
            return weights
        best_fit = next_fit
