import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.calibration import _sigmoid_calibration
from sklearn.datasets import make_classification
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from models.imaging import calibration
from models.imaging.calibration import fit_platt_scaling
from models.imaging.feature_selection import select_features
from models.imaging.progress import ignore_progress
from models.imaging.recipes import Recipe
from models.imaging.svm import SvmDataset, SvmHyperparameters, build_calibrated_svm, compute_validation_cost, solve_svm
from models.imaging.svm_compression import replace_support_vectors


def fit_calibrated_svm(dataset, hyperparameters):
    solution = solve_svm(dataset, hyperparameters)
    slope, offsets, _ = fit_platt_scaling(solution.validation_scores, dataset.validation_labels)
    offsets += np.log(np.bincount(dataset.validation_labels))
    return build_calibrated_svm(dataset, hyperparameters, solution, slope, offsets)


def split_dataset(features, labels):
    return SvmDataset(features[:150], labels[:150], features[150:], labels[150:])


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_scores_match_scikit_learn_with_built_in_kernels(class_count, kernel):
    features, labels = make_classification(250, 16, n_informative=6, n_classes=class_count, random_state=class_count)
    scores = solve_svm(split_dataset(features, labels), SvmHyperparameters(kernel, 3.0, 0.3)).validation_scores
    reference = SVC(C=3.0, gamma=0.3 / 16) if kernel == "rbf" else SVC(C=3.0 / 16, kernel="linear")
    expected = OneVsRestClassifier(reference).fit(features[:150], labels[:150]).decision_function(features[150:])
    np.testing.assert_allclose(scores if class_count > 2 else scores[:, 1], expected, atol=0.02)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_binary_calibration_without_prior_matches_scikit_learn(monkeypatch, kernel):
    monkeypatch.setattr(calibration, "OFFSET_PRIOR_STD", np.inf)
    features, labels = make_classification(400, 8, flip_y=0.2, random_state=0)
    dataset = split_dataset(features, labels)
    hyperparameters = SvmHyperparameters(kernel, 1.0, 1.0)
    scores = solve_svm(dataset, hyperparameters).validation_scores[:, 1]
    slope, offset = _sigmoid_calibration(scores, labels[150:])
    logits = fit_calibrated_svm(dataset, hyperparameters).compute_logits(torch.tensor(features[150:]))
    np.testing.assert_allclose(logits.softmax(dim=1)[:, 1], 1 / (1 + np.exp(slope * scores + offset)), atol=1e-3)


def test_calibration_recovers_known_probabilities_of_three_classes():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 3))
    expected = softmax(2 * scores + [1, 0, -1], axis=1)
    labels = rng.multinomial(1, expected).argmax(axis=1)
    slope, offsets, _ = fit_platt_scaling(scores, labels)
    actual = softmax(slope * scores + offsets + np.log(np.bincount(labels)), axis=1)
    np.testing.assert_allclose(actual, expected, atol=0.04)


@pytest.mark.parametrize("positive_count", [200, 2000])
def test_calibration_does_not_follow_prevalence_of_its_sample(positive_count):
    """The scores of the classes are N(-1, 1) and N(1, 1), so the log-likelihood ratio is twice the score."""
    labels = np.repeat([0, 1], [2000, positive_count])
    scores = np.random.default_rng(0).normal(2 * labels - 1)[:, None] * [0, 1]
    slope, offsets, _ = fit_platt_scaling(scores, labels)
    assert (slope, offsets[1] - offsets[0]) == pytest.approx((2, 0), abs=0.2)


def test_calibration_discounts_rows_that_networks_saw():
    labels, seen_mask = np.arange(9000) % 2, np.arange(9000) >= 3000
    separations = np.where(seen_mask, 1.8, 1)
    scores = np.random.default_rng(0).normal((2 * labels - 1) * separations)[:, None] * [0, 1]
    assert fit_platt_scaling(scores, labels, seen_mask).slope == pytest.approx(2, abs=0.2)
    assert fit_platt_scaling(scores, labels).slope > 2.4


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_replaced_support_vectors_keep_probabilities_and_match_no_training_row(kernel):
    features, labels = make_classification(250, 200, n_informative=5, n_redundant=190, random_state=0)
    features /= features.std(axis=0)
    svm = fit_calibrated_svm(split_dataset(features, labels), SvmHyperparameters(kernel, 1.0, 0.3))
    replaced = replace_support_vectors(svm)
    actual, expected = (each.compute_logits(torch.tensor(features[150:])).softmax(dim=1) for each in (replaced, svm))
    np.testing.assert_allclose(actual, expected, atol=0.01)
    assert torch.cdist(replaced.support_vectors.double(), torch.tensor(features)).min() > 1


def test_offset_prior_reduces_error_on_small_validation_sets(monkeypatch):
    def compute_squared_error(seed):
        rng = np.random.default_rng(seed)
        scores = rng.normal(size=(100, 2)) * [0, 1]
        expected = softmax(2 * scores + [0, 0.1], axis=1)
        slope, offsets, _ = fit_platt_scaling(scores, rng.multinomial(1, expected).argmax(axis=1))
        return np.mean((softmax(slope * scores + offsets, axis=1) - expected) ** 2)

    error_with_prior = np.mean([compute_squared_error(seed) for seed in range(30)])
    monkeypatch.setattr(calibration, "OFFSET_PRIOR_STD", np.inf)
    assert error_with_prior < np.mean([compute_squared_error(seed) for seed in range(30)])


def test_class_absent_from_validation_set_can_be_predicted():
    slope, offsets, _ = fit_platt_scaling(np.array([[0, -1.0], [0, -1.2], [0, -0.9]]), np.zeros(3, int))
    assert np.argmax(slope * np.array([0, 1.0]) + offsets) == 1


def test_swarm_selects_informative_features():
    features = np.random.default_rng(0).normal(size=(300, 20))
    dataset = split_dataset(features, (features[:, :2].sum(axis=1) > 0).astype(int))
    hyperparameters = SvmHyperparameters("rbf", 1.0, 1.0)
    recipe = Recipe(particle_count=8, generation_count=15, validation_metric="log-loss")
    mask, result = select_features(dataset, hyperparameters, recipe, 0, ignore_progress)
    assert mask[:2].all() and mask.sum() <= 12
    assert result.cost < compute_validation_cost(dataset, hyperparameters, "log-loss")
