import numpy as np
import pytest
from sklearn import metrics as reference

from models.metrics import (
    bootstrap_differences,
    build_mean_metrics,
    build_score_metrics,
    compute_binary_metrics,
    compute_youden_threshold,
)


@pytest.mark.parametrize("seed", range(4))
def test_binary_metrics_match_scikit_learn_with_tied_scores(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(300) < 0.2
    score = np.round(np.clip(rng.normal(0.3 + 0.2 * labels, 0.2), 0, 1), 1)
    actual = {
        estimate.metric: estimate.value for estimate in compute_binary_metrics(labels, score, 0.4, np.arange(300), seed)
    }
    assert actual == pytest.approx(
        {
            "auroc": reference.roc_auc_score(labels, score),
            "auprc": reference.average_precision_score(labels, score),
            "accuracy": reference.accuracy_score(labels, score >= 0.4),
            "sensitivity": reference.recall_score(labels, score >= 0.4),
            "specificity": reference.recall_score(~labels, score < 0.4),
            "brier": reference.brier_score_loss(labels, score),
        }
    )


def test_duplicates_within_groups_do_not_narrow_interval():
    rng = np.random.default_rng(1)
    labels = rng.random(100) < 0.5
    score, groups = rng.random(100) * 0.8 + 0.2 * labels, np.arange(100)
    original = compute_binary_metrics(labels, score, 0.5, groups, 0)[0]
    copied = compute_binary_metrics(labels.repeat(5), score.repeat(5), 0.5, groups.repeat(5), 0)[0]
    assert (copied.lower, copied.upper) == pytest.approx((original.lower, original.upper))
    assert original.lower < original.value < original.upper


def test_youden_threshold_separates_separable_scores():
    assert compute_youden_threshold(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.6, 0.9])) == 0.6


def test_paired_auroc_difference_matches_delong():
    rng = np.random.default_rng(2)
    labels = np.arange(600) < 150
    first = rng.normal(labels)
    second = first + rng.normal(0, 0.5, 600)
    metric_functions = [build_score_metrics(labels, score) for score in (first, second)]
    actual = bootstrap_differences(*metric_functions, np.arange(600), 0)[0]
    concordance = (first[labels, None] > first[~labels]) * 1.0 - (second[labels, None] > second[~labels])
    standard_error = np.sqrt(concordance.mean(axis=1).var(ddof=1) / 150 + concordance.mean(axis=0).var(ddof=1) / 450)
    assert actual.value == pytest.approx(concordance.mean())
    assert actual.upper - actual.lower == pytest.approx(2 * 1.96 * standard_error, rel=0.1)


def test_constant_paired_difference_has_no_uncertainty():
    values = np.random.default_rng(3).random(50)
    metric_functions = build_mean_metrics(dice=values + 0.1), build_mean_metrics(dice=values)
    (actual,) = bootstrap_differences(*metric_functions, np.arange(50) // 2, 0)
    assert (actual.value, actual.lower, actual.upper) == pytest.approx((0.1, 0.1, 0.1))
