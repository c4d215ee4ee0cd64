"""The metrics of a classifier: for each class against the rest, and their means over the classes."""

from dataclasses import replace

import numpy as np

from models.imaging.predictions import Predictions
from models.metrics import Estimate, MetricFunction, Ranking, bootstrap_metrics, build_mean_metrics

PROPORTION_METRICS = ("sensitivity", "specificity", "ppv", "npv")
TAIL_PROBABILITY = 0.025


def build_overall_metrics(labels: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> MetricFunction:
    """Return the metric function of accuracy, and of precision, recall, F1 and AUROC as means over present classes."""
    classes = np.unique(labels)
    actual, predicted = labels[:, None] == classes, answers[:, None] == classes
    rankings = [Ranking(labels == label, probabilities[:, label]) for label in classes]

    def compute_metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        correct_counts = weights @ (actual & predicted)
        actual_counts = weights @ actual
        predicted_counts = weights @ predicted
        return {
            "accuracy": correct_counts.sum(axis=1) / weights.sum(axis=1),
            "precision": (correct_counts / np.maximum(predicted_counts, 1)).mean(axis=1),
            "recall": (correct_counts / actual_counts).mean(axis=1),
            "f1": (2 * correct_counts / (actual_counts + predicted_counts)).mean(axis=1),
            "auroc": np.stack([ranking.compute_areas(weights)["auroc"] for ranking in rankings]).mean(axis=0),
        }

    return compute_metrics


def estimate_class_metrics(
    labels: np.ndarray, predictions: Predictions, class_index: int, patient_ids: np.ndarray, seed: int
) -> list[Estimate]:
    """Return the metrics of one class against the rest, with intervals that resample patients.

    Every resample of a proportion of 0 or 1 is the same, so its interval is Clopper and Pearson's, over patients.
    """
    actual, predicted = labels == class_index, predictions.class_indices == class_index
    probabilities = predictions.probabilities[:, class_index]
    denominators = dict(zip(PROPORTION_METRICS, (actual, ~actual, predicted, ~predicted), strict=True))
    ranking = Ranking(actual, probabilities)
    compute_means = build_mean_metrics(
        brier=(probabilities - actual) ** 2, mean_probability=probabilities, prevalence=actual
    )

    def compute_metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        proportions = {
            name: weights @ (rows & (actual == predicted)) / (weights @ rows) for name, rows in denominators.items()
        }
        return proportions | {"auroc": ranking.compute_areas(weights)["auroc"]} | compute_means(weights)

    def widen_boundary_interval(estimate: Estimate) -> Estimate:
        if estimate.metric not in denominators or estimate.value not in (0, 1):
            return estimate
        bound = TAIL_PROBABILITY ** (1 / len(set(patient_ids[denominators[estimate.metric]])))
        return replace(estimate, lower=bound) if estimate.value else replace(estimate, upper=1 - bound)

    return [widen_boundary_interval(estimate) for estimate in bootstrap_metrics(compute_metrics, patient_ids, seed)]
