"""Scoring the cohort with a risk model, and recording the scores, metrics and ROC curves."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl
from scipy.special import expit

from analytics.risk.evaluation import record_differences, record_subgroups_and_calibration
from analytics.risk.members import Members
from models.metrics import compute_binary_metrics, compute_roc_curve
from models.risk.model_files import save_model
from models.risk.risk_model import RiskModel
from warehouse.results.evaluation import (
    CrossValidatedMetric,
    CrossValidatedScore,
    ScoreCalibrationPoint,
    SubgroupMetric,
)
from warehouse.results.risk import RiskScore, RocPoint
from warehouse.results.tables import Metric
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

# Each value of the column `split` in the results, and the splits of the cohort that it covers.
SPLIT_GROUPS = {"train": ["train"], "validation": ["validation"], "test": ["test"]}
MAX_ROC_POINTS = 500


def compute_scores(model: RiskModel, cohort: Members) -> np.ndarray:
    return expit(model.predict_log_odds(cohort.build_model_predictors(model.metadata)))


def compute_metrics(scores: np.ndarray, threshold: float, cohort: Members, mask: np.ndarray, seed: int) -> list[dict]:
    """Return the metrics of the rows in `mask`, with intervals that resample matched sets."""
    if not mask.any():
        return []
    estimates = compute_binary_metrics(cohort.is_case[mask], scores[mask], threshold, cohort.set_ids[mask], seed)
    return [asdict(estimate) for estimate in estimates]


def record_model(
    run: RunWriter,
    model_name: str,
    model: RiskModel,
    cohort: Members,
    split_groups: Mapping[str, Sequence[str]] = SPLIT_GROUPS,
    *,
    study: StudyDirectory | None = None,
) -> pl.DataFrame | None:
    """Save the model, write its scores and their evaluation, and return the metrics of the last split group.

    That group is also evaluated by subgroup. The model is compared with the cohort's other models in `study`.
    """
    save_model(model, run.model_directory)
    scores = compute_scores(model, cohort)
    rows = cohort.rows.with_columns(model=pl.lit(model_name), score=scores)
    run.write(RiskScore, rows)
    for table in (SubgroupMetric, ScoreCalibrationPoint, CrossValidatedMetric, CrossValidatedScore):
        run.write(table, [])  # the views then drop an earlier run's rows, even if this run has none
    for group_name, splits in split_groups.items():
        mask = cohort.get_split_mask(*splits)
        metrics = compute_metrics(scores, model.metadata.threshold, cohort, mask, run.seed)
        run.write(Metric, [{"model": model_name, "split": group_name} | metric for metric in metrics])
        if metrics:
            record_roc_curve(run, model_name, group_name, rows.filter(mask))
    if study and (test_mask := cohort.get_split_mask("test")).any():
        record_differences(study, run, model_name, "test", rows.filter(test_mask))
    if not metrics:
        return None
    record_subgroups_and_calibration(run, model_name, group_name, rows.filter(mask))
    return pl.DataFrame(metrics)


def record_roc_curve(run: RunWriter, model_name: str, split: str, rows: pl.DataFrame) -> None:
    """Write up to `MAX_ROC_POINTS` points of the ROC curve of `rows`, which have the columns `is_case` and `score`."""
    origin = [np.nextafter(1, 2), 0, 1]  # a threshold above every score, at which no row is predicted positive
    curve = np.column_stack(compute_roc_curve(rows["is_case"].to_numpy(), rows["score"].to_numpy()))
    curve = np.vstack([origin, curve])
    indices = np.unique(np.linspace(0, len(curve) - 1, MAX_ROC_POINTS).round().astype(int))
    points = pl.DataFrame(curve[indices], ["threshold", "sensitivity", "specificity"], orient="row")
    run.write(RocPoint, points.with_columns(model=pl.lit(model_name), split=pl.lit(split)))
