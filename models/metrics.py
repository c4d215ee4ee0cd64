"""Classification metrics, with intervals that resample whole groups (matched sets, or patients).

A metric function takes `weights` of shape (resamples, rows) and gives a value for each resample, so a
bootstrap sorts the scores once and never copies the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MetricFunction = Callable[[np.ndarray], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Undefined values are NaN."""

    metric: str
    value: float
    lower: float
    upper: float


def bootstrap_metrics(
    compute_metrics: MetricFunction, groups: np.ndarray, seed: int, resamples: int = 1000
) -> list[Estimate]:
    """Evaluate `compute_metrics` on the original rows, with a percentile interval over resampled `groups`."""
    _, group_index = np.unique(groups, return_inverse=True)
    group_count = group_index.max() + 1
    rng = np.random.default_rng(seed)
    batch_size = max(1, 500_000 // len(group_index))
    draws = []
    with np.errstate(invalid="ignore", divide="ignore"):
        observed = compute_metrics(np.ones((1, len(group_index))))
        for start in range(0, resamples, batch_size):
            sampled_groups = rng.integers(group_count, size=(min(batch_size, resamples - start), group_count))
            multiplicities = np.stack([np.bincount(row, minlength=group_count) for row in sampled_groups])
            draws.append(compute_metrics(multiplicities.astype(float).take(group_index, axis=1)))
    estimates = []
    for name, value in observed.items():
        values = np.concatenate([draw[name] for draw in draws])
        values = values[np.isfinite(values)]
        lower, upper = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
        estimates.append(Estimate(name, float(value[0]), float(lower), float(upper)))
    return estimates


def bootstrap_differences(
    compute_first: MetricFunction, compute_second: MetricFunction, groups: np.ndarray, seed: int
) -> list[Estimate]:
    """Return each metric of the first model minus that of the second. Both are scored on the same resamples."""

    def compute_differences(weights: np.ndarray) -> dict[str, np.ndarray]:
        second_metrics = compute_second(weights)
        return {name: values - second_metrics[name] for name, values in compute_first(weights).items()}

    return bootstrap_metrics(compute_differences, groups, seed)


def build_mean_metrics(**row_values: np.ndarray) -> MetricFunction:
    """Return the metric function of the mean of each array, such as `build_mean_metrics(dice=dice_by_image)`."""
    return lambda weights: {name: weights @ values / weights.sum(axis=1) for name, values in row_values.items()}


def build_score_metrics(labels: np.ndarray, score: np.ndarray) -> MetricFunction:
    """Return the metric function of the AUROC, the AUPRC and the Brier score, which need no threshold."""
    ranking = Ranking(labels, score)
    compute_brier = build_mean_metrics(brier=(score - labels) ** 2)
    return lambda weights: ranking.compute_areas(weights) | compute_brier(weights)


class Ranking:
    """Rows from the highest score to the lowest, with ties taken together."""

    def __init__(self, labels: np.ndarray, score: np.ndarray) -> None:
        self.order = np.argsort(-score, kind="stable")
        self.labels = labels[self.order].astype(float)
        self.ends = np.append(np.flatnonzero(np.diff(score[self.order])), len(score) - 1)
        self.thresholds = score[self.order][self.ends]

    def count_positives(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of true and of false positives at each threshold."""
        ranked = weights.take(self.order, axis=1)
        true_counts = np.cumsum(ranked * self.labels, axis=1).take(self.ends, axis=1)
        return true_counts, np.cumsum(ranked, axis=1).take(self.ends, axis=1) - true_counts

    def compute_areas(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The area under the ROC curve, and average precision."""
        true_counts, false_counts = self.count_positives(weights)
        new_positives = np.diff(true_counts, axis=1, prepend=0)
        higher_ranked_negatives = false_counts - np.diff(false_counts, axis=1, prepend=0) / 2
        precision = true_counts / np.maximum(true_counts + false_counts, 1e-300)
        return {
            "auroc": 1 - np.vecdot(new_positives, higher_ranked_negatives) / (true_counts[:, -1] * false_counts[:, -1]),
            "auprc": np.vecdot(new_positives, precision) / true_counts[:, -1],
        }


def compute_roc_curve(labels: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds, and the sensitivity and specificity of calling each threshold and above positive."""
    ranking = Ranking(labels, score)
    (true_counts,), (false_counts,) = ranking.count_positives(np.ones((1, len(score))))
    return ranking.thresholds, true_counts / true_counts[-1], 1 - false_counts / false_counts[-1]


def compute_youden_threshold(labels: np.ndarray, score: np.ndarray) -> float:
    """The threshold with the highest sum of sensitivity and specificity."""
    thresholds, sensitivity, specificity = compute_roc_curve(labels, score)
    return float(thresholds[np.argmax(sensitivity + specificity)])


def compute_binary_metrics(
    labels: np.ndarray, score: np.ndarray, threshold: float, groups: np.ndarray, seed: int
) -> list[Estimate]:
    """AUROC, AUPRC, accuracy, sensitivity, specificity and Brier score."""
    labels, predicted = labels.astype(bool), score >= threshold
    ranking = Ranking(labels, score)
    row_statistics = np.column_stack([labels, ~labels, predicted & labels, ~predicted & ~labels, (score - labels) ** 2])

    def compute_metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        cases, controls, true_positives, true_negatives, squared_error = (weights @ row_statistics).T
        return ranking.compute_areas(weights) | {
            "accuracy": (true_positives + true_negatives) / (cases + controls),
            "sensitivity": true_positives / cases,
            "specificity": true_negatives / controls,
            "brier": squared_error / (cases + controls),
        }

    return bootstrap_metrics(compute_metrics, groups, seed)
