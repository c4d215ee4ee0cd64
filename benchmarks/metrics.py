"""A whole training command with Epimart's weighted bootstrap, and with scikit-learn's metrics in its place."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import models.metrics
from analytics import Study
from analytics.cli import main
from benchmarks.harness import Comparison, ensure_simulated_claims, measure_time, run_program
from models.metrics import Estimate, bootstrap_metrics

PERSON_COUNT = 50_000
MIN_SPEEDUP = 1.5


def compute_metrics_with_scikit_learn(
    labels: np.ndarray, scores: np.ndarray, threshold: float, groups: np.ndarray, seed: int
) -> list[Estimate]:
    from sklearn import config_context, metrics

    predicted = scores >= threshold

    def compute_resample(weights: np.ndarray) -> dict[str, float]:
        confusion = metrics.confusion_matrix(labels, predicted, sample_weight=weights)
        specificity, sensitivity = confusion.diagonal() / confusion.sum(axis=1)
        return {
            "auroc": metrics.roc_auc_score(labels, scores, sample_weight=weights),
            "auprc": metrics.average_precision_score(labels, scores, sample_weight=weights),
            "accuracy": confusion.trace() / confusion.sum(),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "brier": metrics.brier_score_loss(labels, scores, sample_weight=weights),
        }

    def compute_batch(weights: np.ndarray) -> dict[str, np.ndarray]:
        resamples = [compute_resample(row) for row in weights]
        return {name: np.array([resample[name] for resample in resamples]) for name in resamples[0]}

    with config_context(assume_finite=True, skip_parameter_validation=True):
        return bootstrap_metrics(compute_batch, groups, seed)


def compare_bootstrap(directory: Path) -> Iterator[Comparison]:
    study = Study.init(directory / "study")
    study.load_claims(ensure_simulated_claims(PERSON_COUNT))
    study.build()
    study.select()
    arguments = ("train", "risk-logistic", "--study", study.root)
    query = "select value, lower, upper from metrics order by split, metric"
    ours = measure_time(lambda: run_program("analytics", *arguments))
    our_metrics = study.sql(query).to_numpy()
    theirs = measure_time(lambda: run_program("python", "-m", "benchmarks.metrics", *arguments))
    difference = np.abs(study.sql(query).to_numpy() - our_metrics).max()
    yield Comparison(
        "`analytics train risk-logistic`",
        "The same command with scikit-learn's metrics",
        ours,
        theirs,
        MIN_SPEEDUP,
        difference < 1e-9,
        f"metrics and intervals within {difference:.0e}",
    )


BENCHMARKS = [compare_bootstrap]

if __name__ == "__main__":
    models.metrics.compute_binary_metrics = compute_metrics_with_scikit_learn
    sys.exit(main())
