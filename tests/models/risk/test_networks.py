"""The default regression and network, on predictors that are generated in memory."""

from copy import deepcopy

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.risk import PyTorchTrainer
from models.risk import hidden_layers
from models.risk.calibration import fit_calibration
from models.risk.features import MIN_PERSON_COUNT
from models.risk.linear_model import build_prior_groups, fit_linear_model
from models.risk.network import fit_network
from models.risk.pruning import prune_model
from models.risk.regression import fit_logistic_regression
from models.risk.shrinkage import fit_shrunken_regressions
from tests.models.risk.risk_data import build_training_data, generate_predictors, predict_log_odds

CODE_COUNT = 40
TRAINING_COUNT = 5000
TEST_COUNT = 10_000
# Each maps the years since each code's first event, its count of events and one measurement to the log odds.
NONLINEAR_EFFECTS = {
    "pair": lambda years, counts, values: 1.8 * ((years[:, 0] > 0) ^ (years[:, 1] > 0)),
    "timing": lambda years, counts, values: 2 * np.isin(years[:, :3], (1, 2, 3)).sum(axis=1),
    "dose": lambda years, counts, values: 1.5 * (counts[:, :3] >= 10).sum(axis=1),
    "curve": lambda years, counts, values: 1.2 * np.abs(values),
    "triple": lambda years, counts, values: 2.5 * ((years[:, :3] > 0).sum(axis=1) == 1),
}


def fit_models(compute_log_odds, code_count=CODE_COUNT, prevalence=0.3, blocks=None):
    """Return the pruned regression and network, and the test AUROC of each and of the true model."""
    rng = np.random.default_rng(0)
    predictors = generate_predictors(rng, TRAINING_COUNT + TEST_COUNT, code_count, prevalence)
    counts = predictors.events.event_counts.toarray()
    log_odds = compute_log_odds(predictors.years_before, counts, predictors.numeric_values[:, 0])
    y = rng.random(len(predictors)) < expit(log_odds - log_odds.mean() - 1.5)
    metadata, data = build_training_data(predictors[:TRAINING_COUNT], y[:TRAINING_COUNT], blocks)
    regression = fit_linear_model(data)
    models = [prune_model(metadata, fit.scorer, data) for fit in (regression, fit_network(data, regression))]
    scores = [*(predict_log_odds(model, predictors[TRAINING_COUNT:]) for model in models), log_odds[TRAINING_COUNT:]]
    return models, [roc_auc_score(y[TRAINING_COUNT:], each) for each in scores]


@pytest.mark.parametrize("name", NONLINEAR_EFFECTS)
def test_network_learns_effect_that_regression_misses(name):
    _, (regression_auroc, network_auroc, true_auroc) = fit_models(NONLINEAR_EFFECTS[name])
    assert regression_auroc < true_auroc - 0.04
    assert network_auroc > true_auroc - 0.015


@pytest.mark.parametrize(("effect_count", "effect_size", "max_shortfall"), [(4, 0.9, 0.005), (150, 0.15, 0.04)])
def test_network_equals_regression_under_sparse_and_dense_linear_effects(effect_count, effect_size, max_shortfall):
    effects = np.random.default_rng(1).normal(effect_size, effect_size, effect_count)
    (regression, _), aurocs = fit_models(lambda years, *_: (years[:, :effect_count] > 0) @ effects, 200, 0.1)
    regression_auroc, network_auroc, true_auroc = aurocs
    assert regression_auroc > true_auroc - max_shortfall
    assert network_auroc > regression_auroc - 0.001
    assert effect_count / 2 < len(regression.metadata.features) < 10 * effect_count


def test_related_codes_share_their_effect():
    def compute_log_odds(years, *_):
        return (years[:, :80] > 0) @ np.repeat([0.7, -0.7], 40)

    blocks = sparse.csr_array(np.repeat(np.eye(10), 20, axis=0))
    _, (alone_auroc, *_) = fit_models(compute_log_odds, 200, 0.01)
    _, (shared_auroc, _, true_auroc) = fit_models(compute_log_odds, 200, 0.01, blocks)
    assert shared_auroc > true_auroc - 0.005 and alone_auroc < true_auroc - 0.01


def test_models_have_no_effect_without_signal():
    models, _ = fit_models(lambda years, *_: np.zeros(len(years)), 200, 0.1)
    for model in models:
        assert all(abs(term.coefficient) < 0.1 for term in model.list_terms() if term.feature)
        assert len(model.metadata.features) < 20


def test_product_that_few_people_have_is_not_in_model():
    """Ten people, in 20 sets each, have both codes and are always the case."""
    rng = np.random.default_rng(0)
    predictors = generate_predictors(rng, 3000, 2, 0.3)
    has_both = predictors.years_before.all(axis=1)
    rows = np.r_[np.flatnonzero(~has_both), np.flatnonzero(has_both)[: MIN_PERSON_COUNT - 1].repeat(20)]
    y = has_both[rows] | (rng.random(len(rows)) < 0.2)
    for person_ids, expected in ((rows, False), (np.arange(len(rows)), True)):
        _, data = build_training_data(predictors[rows], y, person_ids=person_ids)
        scorer = fit_network(data, fit_linear_model(data), epochs=1).scorer
        assert ([0, 1] in scorer.product_columns.tolist()) == expected


def test_forced_columns_match_ridge_regression_in_each_row_subset():
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 6)) < 0.2).astype(float)
    y = rng.random(2000) < expit(x @ np.linspace(-1, 1, 6) - 1)
    row_masks = rng.random((2000, 2)) < 0.6
    groups = build_prior_groups(np.full(6, "code"), 0.9)
    groups.is_forced[:] = True
    fit = fit_shrunken_regressions(sparse.csr_array(x), y, row_masks, groups)
    for index, mask in enumerate(row_masks.T):
        expected = fit_logistic_regression(np.c_[x, np.ones(2000)][mask], y[mask], ridge=np.r_[np.ones(6), 0])
        assert [*fit.coefficients[:, index], fit.intercepts[index]] == pytest.approx(expected.coefficients, abs=1e-4)


def test_gradients_and_adam_match_pytorch():
    rng = np.random.default_rng(0)
    x, offset = rng.standard_normal((50, 4), np.float32), rng.standard_normal(50, np.float32)
    y, training_mask = (rng.random(50) < 0.3).astype(np.float32), rng.random((3, 50)) < 0.8
    layers = hidden_layers.initialize_layers(rng, 3, [4, 6, 3, 1])
    expected_layers = deepcopy(layers)
    for trainer in (hidden_layers.Trainer(layers), PyTorchTrainer(expected_layers)):
        for _ in range(10):
            trainer.run_step(x, y, offset, training_mask)
    assert layers[-1][0].any()  # it starts at 0
    for actual, expected in zip(sum(layers, ()), sum(expected_layers, ()), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_calibration_corrects_overconfidence_and_preserves_ranking():
    rng = np.random.default_rng(4)
    true_log_odds = rng.normal(-1, 1, 20_000)
    y = rng.random(20_000) < expit(true_log_odds)
    assert fit_calibration(2 * true_log_odds + 1, y) == pytest.approx((0.5, -0.5), abs=0.06)
    slope, _ = fit_calibration(-true_log_odds, y)
    assert slope > 0
