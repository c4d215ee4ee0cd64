"""The cross-validated logistic LASSO, equivalent to R's cv.glmnet."""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from models.risk.regression import fit_logistic_regression

PENALTY_COUNT = 100
MIN_DEVIANCE_GAIN = 1e-5  # as in glmnet, the path ends once a step explains less than this fraction of the deviance
MIN_PROBABILITY = 1e-5  # cv.glmnet clips predictions to this before it computes the deviance
UNPENALIZED_COLUMN_SCALE = 1000


@dataclass(frozen=True)
class LassoPath:
    penalties: np.ndarray
    coefficients: np.ndarray  # one row per penalty
    deviance: np.ndarray  # cross-validated, per row of data
    best_index: int


def assign_folds(set_ids: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return a fold index for each row. All rows of a matched set are in the same fold."""
    unique_ids, set_indices = np.unique(set_ids, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(unique_ids)) % fold_count)[set_indices]


def is_glmnet_installed() -> bool:
    """Look for the `glmnet` module of glmstar without importing it, which takes seconds."""
    return find_spec("glmnet") is not None


def cross_validate_lasso(
    x: np.ndarray, y: np.ndarray, folds: np.ndarray, unpenalized_mask: np.ndarray, penalty_count: int = PENALTY_COUNT
) -> LassoPath:
    """Fit the path on standardized columns, and choose the penalty with the minimum deviance (lambda.min)."""
    solve_path = _solve_with_glmnet if is_glmnet_installed() else _solve_with_scikit_learn
    penalty_grid = _compute_penalty_grid(x, y, unpenalized_mask, penalty_count)
    sparse_x = sparse.csr_array(x)  # glmnet is three times faster on sparse codes

    def fit_path(row_mask: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """Return one row per penalty: the coefficients, followed by the intercept."""
        columns = sparse_x[row_mask].tocsc()
        varying_mask = (columns.max(axis=0) - columns.min(axis=0)).toarray() > 0
        path = np.zeros((len(penalties), x.shape[1] + 1))
        path[:, -1] = logit(y[row_mask].mean())
        if (varying_mask & ~unpenalized_mask).any():
            solutions = solve_path(columns[:, varying_mask], y[row_mask], penalties, unpenalized_mask[varying_mask])
            # glmnet stops once the fit is saturated, so its last solution serves for the remaining penalties.
            path[:, np.r_[varying_mask, True]] = solutions[np.minimum(np.arange(len(path)), len(solutions) - 1)]
        return path

    def compute_deviance(row_mask: np.ndarray, path: np.ndarray) -> np.ndarray:
        margins = (sparse_x[row_mask] @ path[:, :-1].T + path[:, -1]) * np.where(y[row_mask, None], 1, -1)
        return -2 * np.log(expit(margins).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)).sum(axis=0) / len(y)

    all_rows = np.ones(len(y), bool)
    full_path = fit_path(all_rows, penalty_grid)
    training_deviance = compute_deviance(all_rows, full_path)
    deviance_gains = -np.diff(training_deviance) / training_deviance[0]
    step_count = np.flatnonzero(deviance_gains >= MIN_DEVIANCE_GAIN).max(initial=2) + 3
    penalties = penalty_grid[:step_count]
    held_out_deviance = np.sum(
        [compute_deviance(folds == fold, fit_path(folds != fold, penalties)) for fold in np.unique(folds)], axis=0
    )
    return LassoPath(penalties, full_path[:step_count, :-1], held_out_deviance, int(held_out_deviance.argmin()))


def _compute_penalty_grid(x: np.ndarray, y: np.ndarray, unpenalized_mask: np.ndarray, penalty_count: int) -> np.ndarray:
    """Return glmnet's grid: from the minimum penalty that excludes every feature, down to a small fraction of it."""
    null_design = np.column_stack([np.ones(len(y)), x[:, unpenalized_mask]])
    residuals = y - expit(null_design @ fit_logistic_regression(null_design, y).coefficients)
    gradients = np.abs(residuals @ x) / np.maximum(x.std(axis=0), 1e-12) / len(y)
    max_penalty = max(gradients[~unpenalized_mask].max(), 1e-9)
    min_ratio = 1e-4 if len(y) > x.shape[1] else 1e-2
    return np.geomspace(max_penalty, max_penalty * min_ratio, penalty_count)


def _solve_with_glmnet(
    x: sparse.csc_array, y: np.ndarray, penalties: np.ndarray, unpenalized_mask: np.ndarray
) -> np.ndarray:
    """Return the coefficients and the intercept for each penalty, up to the one at which glmnet stops."""
    from glmnet import LogNet

    # glmnet rescales the penalty factors to average 1, so the penalties are scaled inversely.
    penalty_factors = (~unpenalized_mask).astype(float)
    model = LogNet(lambda_values=penalties * penalty_factors.mean(), penalty_factor=penalty_factors)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*solutions for larger", UserWarning)  # the caller extends a short path
        model.fit(x, y.astype(float))
    return np.column_stack([model.coefs_, model.intercepts_])


def _solve_with_scikit_learn(
    x: sparse.csc_array, y: np.ndarray, penalties: np.ndarray, unpenalized_mask: np.ndarray
) -> np.ndarray:
    """Return the coefficients and the intercept for each penalty, on platforms that have no glmstar wheel.

    scikit-learn has no per-column penalty, so the columns in `unpenalized_mask` are multiplied by
    `UNPENALIZED_COLUMN_SCALE`, which divides their L1 penalty by the same factor.
    """
    from sklearn.linear_model import LogisticRegression

    dense_x = x.toarray()
    means = dense_x.mean(axis=0)
    scales = dense_x.std(axis=0) / np.where(unpenalized_mask, UNPENALIZED_COLUMN_SCALE, 1)
    standardized_x = (dense_x - means) / scales
    model = LogisticRegression(l1_ratio=1, solver="newton-cd-gram", tol=1e-6, warm_start=True)
    solutions = np.empty((len(penalties), x.shape[1] + 1))
    for index, penalty in enumerate(penalties):
        model.set_params(alpha=len(y) * penalty).fit(standardized_x, y)
        coefficients = model.coef_[0] / scales
        solutions[index] = np.r_[coefficients, model.intercept_[0] - coefficients @ means]
    return solutions
