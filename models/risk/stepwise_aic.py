"""Stepwise selection by AIC in both directions from the full model, equivalent to R's MASS::stepAIC."""

import numpy as np

from models.risk.submodels import Submodel

AIC_PENALTY = 2  # per coefficient
MIN_AIC_IMPROVEMENT = 1e-7


def select_by_aic(x: np.ndarray, y: np.ndarray, forced_mask: np.ndarray, is_exact: bool = True) -> np.ndarray:
    """Return the mask of selected columns. An intercept is added, and columns in `forced_mask` are never dropped.

    stepAIC refits the model for every candidate step. Here Wald and score statistics rank the candidates from
    the current fit, and only those that could be the best are refitted, so the steps are the same. Unless
    `is_exact` is true, each step is the first in that ranking that lowers the AIC, which saves most of the refits.
    """
    # A bound on the relative error of the approximation, which is larger for a rare code.
    exposed_counts: np.ndarray = np.count_nonzero(x, axis=0).clip(1)
    relative_errors = 0.05 + (3 / np.sqrt(exposed_counts)).clip(max=1)
    model = Submodel.from_all_columns(x, y)
    while True:
        estimated_changes = (np.where(model.included_mask, 1, -1) * (model.compute_test_statistics() - AIC_PENALTY))[
            :-1
        ]
        best_model = model
        best_change = -MIN_AIC_IMPROVEMENT
        for column in np.argsort(estimated_changes):
            error_bound = relative_errors[column] * (abs(best_change + AIC_PENALTY) + 0.2)
            if not forced_mask[column] and estimated_changes[column] <= best_change + error_bound:
                candidate = model.toggle_column(column)
                penalty_change = AIC_PENALTY if candidate.included_mask[column] else -AIC_PENALTY
                aic_change = 2 * (model.log_likelihood - candidate.log_likelihood) + penalty_change
                if aic_change < best_change:
                    best_model = candidate
                    best_change = aic_change
                    if not is_exact:
                        break
        if best_model is model:
            return model.included_mask[:-1]
        model = best_model
