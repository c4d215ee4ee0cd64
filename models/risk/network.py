"""The default network, which is wide and deep: the regression, a cross layer, and hidden layers.

Each part is added to those before it with the weight, from 0 to 1, that its out-of-fold predictions earn. A part that
does not improve them is left out, so the network does not fall behind the regression.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.risk.cross_layer import fit_cross_layer
from models.risk.hidden_layers import fit_hidden_layers
from models.risk.linear_model import CrossFit, TrainingData, rank_terms
from models.risk.regression import fit_logistic_regression
from models.risk.risk_model import TermScorer
from models.risk.terms import COVARIATE_TRANSFORMS

MAX_EPOCHS = 200
MAX_HIDDEN_INPUT_FEATURES = 16
HIDDEN_INPUT_TRANSFORMS = ("present", "log_years", "log_count", "log_recency", "z_score", "missing")
MIN_WEIGHT_Z_SCORE = 2  # a part is used if its weight is this many standard errors above 0
CALIBRATION_RIDGE = 1


@dataclass(frozen=True)
class NetworkFit:
    scorer: TermScorer
    cross_weight: float
    hidden_weight: float
    loss_history: list[tuple[float, float]]  # of the hidden layers: the training and held-out loss after each epoch


def fit_network(
    data: TrainingData, regression: CrossFit, epochs: int = MAX_EPOCHS, on_epoch: Callable[[], object] | None = None
) -> NetworkFit:
    cross_layer = fit_cross_layer(data, regression)
    log_odds = regression.out_of_fold_log_odds
    cross_change = cross_layer.out_of_fold_log_odds - log_odds
    cross_weight = _fit_weight(log_odds, cross_change, data.is_case)
    log_odds = log_odds + cross_weight * cross_change

    layout = data.layout
    strongest_features = layout.feature_indices[rank_terms(data, regression)[:MAX_HIDDEN_INPUT_FEATURES]]
    is_input = np.isin(layout.transforms, HIDDEN_INPUT_TRANSFORMS) & np.isin(layout.feature_indices, strongest_features)
    columns = np.flatnonzero(is_input)
    columns = np.r_[
        columns[data.find_supported_columns(data.terms[:, columns])], layout.find_columns(*COVARIATE_TRANSFORMS)
    ]
    x = data.terms[:, columns].toarray()
    hidden = fit_hidden_layers(x, data.is_case, log_odds, data.folds, seed=data.seed, epochs=epochs, on_epoch=on_epoch)
    hidden_weight = _fit_weight(log_odds, hidden.out_of_fold_outputs, data.is_case)

    regression_coefficients = np.r_[regression.fold_coefficients[:, -1], regression.scorer.coefficients[-1]]
    product_count = len(cross_layer.scorer.product_columns) if cross_weight else 0
    *inner_layers, (output_weights, output_bias) = hidden.layers
    scorer = TermScorer(
        (1 - cross_weight) * regression_coefficients + cross_weight * cross_layer.scorer.coefficients,
        cross_layer.scorer.product_columns[:product_count],
        cross_weight * cross_layer.scorer.product_coefficients[:product_count],
        columns if hidden_weight else columns[:0],
        [*inner_layers, (hidden_weight * output_weights, hidden_weight * output_bias)] if hidden_weight else [],
    )
    return NetworkFit(
        scorer if cross_weight or hidden_weight else regression.scorer, cross_weight, hidden_weight, hidden.loss_history
    )


def _fit_weight(log_odds: np.ndarray, change: np.ndarray, y: np.ndarray) -> float:
    """Return the multiple of `change` to add to `log_odds`. A change that only recalibrates them earns no weight."""
    x = np.column_stack([change, log_odds - log_odds.mean(), np.ones(len(y))])
    fit = fit_logistic_regression(x, y, offset=log_odds, ridge=np.array([0, CALIBRATION_RIDGE, CALIBRATION_RIDGE]))
    weight = float(fit.coefficients[0])
    return min(weight, 1.0) if weight > MIN_WEIGHT_Z_SCORE * fit.standard_errors[0] else 0.0
