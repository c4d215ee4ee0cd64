"""Gradient-boosted trees. XGBoost is imported only to fit them."""

import numpy as np
from scipy import sparse

from models.risk.linear_model import CrossFit, TrainingData, rank_terms
from models.risk.risk_model import TreeScorer
from models.risk.terms import BASIC_TRANSFORMS

MAX_BOOSTING_ROUNDS = 3000  # the paper's number
ROUNDS_WITHOUT_VALIDATION = 100
EARLY_STOPPING_ROUNDS = 50
MAX_DETAILED_FEATURES = 30  # the trees see the timing and the dose of the features that the regression ranks highest
DEFAULT_PARAMETERS = {
    "objective": "binary:logistic",
    "eta": 0.08,
    "max_depth": 3,
    "subsample": 0.7,
    "min_child_weight": 5,  # a row weighs at most 0.25, so a leaf has at least 20 rows
    "lambda": 20,
    "max_bin": 32,
    "nthread": 1,  # threads wait for each other at every node, and stall when the cores are busy
}


def fit_paper_trees(x: np.ndarray, y: np.ndarray, seed: int) -> TreeScorer:
    """The paper specifies only the number of rounds."""
    import xgboost

    parameters = {"objective": "binary:logistic", "seed": seed}
    return TreeScorer(xgboost.train(parameters, xgboost.DMatrix(x, y), MAX_BOOSTING_ROUNDS))


def fit_default_trees(
    data: TrainingData, regression: CrossFit, validation_terms: sparse.csr_array, validation_y: np.ndarray
) -> TreeScorer:
    """Fit shallow trees to every feature, and stop early on the validation rows if there are any."""
    import xgboost

    layout = data.layout
    detailed_features = layout.feature_indices[rank_terms(data, regression)[:MAX_DETAILED_FEATURES]]
    detail_mask = np.isin(layout.transforms, ("log_years", "log_count", "log_recency"))
    detail_mask &= np.isin(layout.feature_indices, detailed_features)
    terms = data.terms.copy()
    terms.data *= (np.isin(layout.transforms, BASIC_TRANSFORMS) | detail_mask)[terms.indices]
    terms.eliminate_zeros()
    training_data = xgboost.DMatrix(terms, data.is_case)
    parameters = DEFAULT_PARAMETERS | {"seed": data.seed}
    if not len(validation_y):
        return TreeScorer(xgboost.train(parameters, training_data, ROUNDS_WITHOUT_VALIDATION))
    booster = xgboost.train(
        parameters,
        training_data,
        MAX_BOOSTING_ROUNDS,
        evals=[(xgboost.DMatrix(validation_terms, validation_y), "validation")],
        early_stopping_rounds=EARLY_STOPPING_ROUNDS,
        verbose_eval=False,
    )
    return TreeScorer(booster[: booster.best_iteration + 1])
