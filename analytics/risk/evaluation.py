"""Evaluating a model's scores by subgroup, along a calibration curve, and against the cohort's other models."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import polars as pl

from analytics.risk.subgroups import MIN_SUBGROUP_CASES, list_subgroups
from models.metrics import Estimate, bootstrap_differences, bootstrap_metrics, build_score_metrics
from models.risk.smooth_calibration import estimate_calibration_slope, fit_calibration_curve
from warehouse.errors import DatabaseBusyError
from warehouse.results.evaluation import CROSS_VALIDATION_SPLIT, ModelDifference, ScoreCalibrationPoint, SubgroupMetric
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

METRIC_NAMES = ("auroc", "auprc", "brier", "observed_over_expected", "calibration_slope")
MEMBER_COLUMNS = ("set_id", "person_id", "is_case")


def record_subgroups_and_calibration(run: RunWriter, model_name: str, split: str, rows: pl.DataFrame) -> None:
    """Write `subgroup_metrics` and `score_calibration` for `rows`, which are whole sets and have a column `score`."""
    keys = {"model": pl.lit(model_name), "split": pl.lit(split)}
    metrics = pl.DataFrame(_list_subgroup_metrics(rows, run.seed), schema_overrides={"reason": pl.String})
    run.write(SubgroupMetric, metrics.with_columns(**keys))
    if curve := fit_calibration_curve(*_get_arrays(rows)):
        run.write(ScoreCalibrationPoint, pl.DataFrame(asdict(curve)).with_columns(**keys))


def compute_evaluation_metrics(rows: pl.DataFrame, seed: int) -> list[Estimate]:
    """Return the metrics of `METRIC_NAMES`, with intervals that take a matched set as the unit."""
    is_case, scores, set_ids = _get_arrays(rows)
    compute_score_metrics = build_score_metrics(is_case, scores)

    def compute_metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        return compute_score_metrics(weights) | {"observed_over_expected": (weights @ is_case) / (weights @ scores)}

    return [*bootstrap_metrics(compute_metrics, set_ids, seed), estimate_calibration_slope(is_case, scores, set_ids)]


def record_differences(study: StudyDirectory, run: RunWriter, model_name: str, split: str, rows: pl.DataFrame) -> None:
    """Write `model_differences` against the newest run of each other model that scored exactly the same members."""
    is_cross_validated = split == CROSS_VALIDATION_SPLIT
    source = "cross_validated_scores" if is_cross_validated else "(from risk_scores where split = 'test')"
    query = f"select model, run_id, set_id, person_id, is_case, score from {source} where cohort = ? and model <> ?"
    try:
        other_scores = study.query_dataframe(query, [run.metadata["cohort"], model_name]).sort("model", *MEMBER_COLUMNS)
    except DatabaseBusyError:  # a lock must not cost the finished training
        run.add_warnings("The model was not compared with the others, because another program held the warehouse.")
        return
    rows = rows.sort(MEMBER_COLUMNS)
    is_case, scores, set_ids = _get_arrays(rows)
    for (other_name, other_run_id), other_rows in other_scores.group_by("model", "run_id", maintain_order=True):
        if not other_rows.select(MEMBER_COLUMNS).equals(rows.select(MEMBER_COLUMNS)):
            continue
        first, second = (build_score_metrics(is_case, each) for each in (scores, other_rows["score"].to_numpy()))
        differences = pl.DataFrame(map(asdict, bootstrap_differences(first, second, set_ids, run.seed)))
        negated = differences.with_columns(value=-pl.col("value"), lower=-pl.col("upper"), upper=-pl.col("lower"))
        this, other = (model_name, run.run_id), (other_name, other_run_id)
        for frame, values in ((differences, (*this, *other)), (negated, (*other, *this))):
            keys = dict(zip(("model", "model_run_id", "reference_model", "reference_run_id"), values, strict=True))
            run.write(ModelDifference, [row | keys | {"split": split} for row in frame.to_dicts()])


def _list_subgroup_metrics(rows: pl.DataFrame, seed: int) -> Iterator[dict]:
    for position, subgroup in enumerate(list_subgroups(rows), 1):
        members = rows.filter(subgroup.mask)
        case_count = int(members["is_case"].sum())
        if case_count < MIN_SUBGROUP_CASES:
            estimates = [Estimate(name, np.nan, np.nan, np.nan) for name in METRIC_NAMES]
            reason = f"The subgroup has fewer than {MIN_SUBGROUP_CASES} cases."
        else:
            estimates = compute_evaluation_metrics(members, seed)
            reason = "The scores are constant, or separate the cases from the controls."
        for estimate in estimates:
            yield asdict(estimate) | {
                "dimension": subgroup.dimension,
                "subgroup": subgroup.name,
                "position": position,
                "cases": case_count,
                "controls": members.height - case_count,
                "reason": reason if np.isnan(estimate.value) else None,
            }


def _get_arrays(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows["is_case"].to_numpy(), rows["score"].to_numpy(), rows["set_id"].rle_id().to_numpy()
