import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from models.imaging.evaluation import build_overall_metrics, estimate_class_metrics
from models.imaging.predictions import Predictions, choose_negative_class, pool_by_patient


def test_metrics_match_scikit_learn_under_unequal_thresholds():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    probabilities = softmax(rng.normal(size=(200, 3)) + np.eye(3)[labels], axis=1)
    predictions = Predictions.from_probabilities(probabilities, np.array([0.6, 0.3, 0.1]))
    answers = predictions.class_indices
    assert (answers != probabilities.argmax(axis=1)).any()
    overall = build_overall_metrics(labels, answers, probabilities)(np.ones((1, 200)))
    expected = [
        metrics.accuracy_score(labels, answers),
        *metrics.precision_recall_fscore_support(labels, answers, average="macro")[:3],
        metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
    ]
    assert np.concatenate(list(overall.values())) == pytest.approx(expected)

    actual = {each.metric: each.value for each in estimate_class_metrics(labels, predictions, 2, np.arange(200), 0)}
    (npv, ppv), (specificity, sensitivity), *_ = metrics.precision_recall_fscore_support(
        labels == 2, answers == 2, average=None
    )
    assert actual == pytest.approx(
        {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": ppv,
            "npv": npv,
            "auroc": metrics.roc_auc_score(labels == 2, probabilities[:, 2]),
            "brier": metrics.brier_score_loss(labels == 2, probabilities[:, 2]),
            "mean_probability": probabilities[:, 2].mean(),
            "prevalence": np.mean(labels == 2),
        }
    )


def test_perfect_sensitivity_has_exact_interval_over_patients():
    labels = np.repeat([0, 1], [20, 12])
    predictions = Predictions.from_probabilities(np.eye(2)[labels], np.array([0.5, 0.5]))
    sensitivity = estimate_class_metrics(labels, predictions, 1, np.arange(32) // 2, 0)[0]
    assert (sensitivity.lower, sensitivity.upper) == pytest.approx(binomtest(6, 6).proportion_ci())


def test_patient_with_any_finding_is_positive_and_has_highest_probability():
    labels, patient_ids = np.array([1, 1, 0, 1, -1]), np.array([0, 0, 0, 1, 2])
    predictions = Predictions.from_probabilities(np.array([[p, 1 - p] for p in (0.1, 0.2, 0.9, 0.3, 0.6)]), np.ones(2))
    patient_rows = [np.flatnonzero(patient_ids == patient_id) for patient_id in range(3)]
    negative_class = choose_negative_class(["cancer", "Normal"], labels[:4], patient_ids[:4])
    pooled, patient_labels = pool_by_patient(predictions, labels, patient_rows, negative_class)
    assert pooled.probabilities[:, 0].tolist() == [0.9, 0.3, 0.6] and patient_labels.tolist() == [0, 1, -1]
    assert choose_negative_class(["cancer", "Normal"], labels[2:4], patient_ids[2:4]) is None
    assert pool_by_patient(predictions, labels, patient_rows, None)[0].probabilities[0, 0] == pytest.approx(0.4)
