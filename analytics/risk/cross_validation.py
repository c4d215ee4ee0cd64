"""`analytics train ... --folds`: a model's performance without a test split."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from analytics.progress import track_progress
from analytics.risk.evaluation import (
    compute_evaluation_metrics,
    record_differences,
    record_subgroups_and_calibration,
)
from analytics.risk.members import Members
from analytics.risk.scoring import compute_scores, record_roc_curve
from analytics.risk.subgroups import MIN_SUBGROUP_CASES
from models.risk.matched_sets import MatchedSets
from models.risk.risk_model import RiskModel
from warehouse.errors import UserError
from warehouse.results.evaluation import CROSS_VALIDATION_SPLIT, CrossValidatedMetric, CrossValidatedScore
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

type RefitFunction = Callable[[np.ndarray], RiskModel]  # repeats the whole fit on the cohort's rows in a mask


@dataclass(frozen=True)
class CrossValidation:
    metrics: pl.DataFrame
    note: str


def record_cross_validation(
    study: StudyDirectory, run: RunWriter, model_name: str, cohort: Members, refit_model: RefitFunction, fold_count: int
) -> CrossValidation:
    """Score each fold with a model fitted to the others, and evaluate the pooled scores. The test split is unused."""
    rows = compute_out_of_fold_scores(cohort, refit_model, fold_count, run.seed).with_columns(model=pl.lit(model_name))
    metrics = pl.DataFrame(map(asdict, compute_evaluation_metrics(rows, run.seed))).fill_nan(None)
    run.write(CrossValidatedScore, rows)
    run.write(CrossValidatedMetric, metrics.with_columns(model=pl.lit(model_name), folds=fold_count))
    record_roc_curve(run, model_name, CROSS_VALIDATION_SPLIT, rows)
    record_subgroups_and_calibration(run, model_name, CROSS_VALIDATION_SPLIT, rows)
    record_differences(study, run, model_name, CROSS_VALIDATION_SPLIT, rows)

    _, auroc, lower, upper = metrics.filter(metric="auroc").row(0)
    note = f"The AUROC by {fold_count}-fold cross-validation is {auroc:.3f} ({lower:.3f} to {upper:.3f})."
    if rows.height < cohort.rows.height:
        note += " It leaves out the test split; set `test_fraction: 0` to use every set."
    return CrossValidation(metrics, note)


def compute_out_of_fold_scores(cohort: Members, refit_model: RefitFunction, fold_count: int, seed: int) -> pl.DataFrame:
    """Return the rows outside the test split, with the columns `fold` and `score`."""
    development_mask = ~cohort.get_split_mask("test")
    members = cohort.filter_rows(development_mask)
    if members.is_case.sum() < MIN_SUBGROUP_CASES:
        raise UserError(
            f"--folds needs {MIN_SUBGROUP_CASES} cases outside the test split, and the cohort has "
            f"{members.is_case.sum()}. Load more claims, or set `test_fraction: 0`."
        )
    sets = MatchedSets(members.is_case, members.set_ids, members.rows["person_id"].rank("dense").to_numpy())
    folds = np.zeros(cohort.rows.height, int)  # 0 for the test split
    folds[development_mask] = sets.assign_disjoint_folds(fold_count, seed) + 1
    scores = np.empty(cohort.rows.height)
    with track_progress("Cross-validating", fold_count) as advance_progress:
        for fold in range(1, fold_count + 1):
            model = refit_model(development_mask & (folds != fold))
            scores[folds == fold] = compute_scores(model, cohort.filter_rows(folds == fold))
            advance_progress()
    return cohort.rows.with_columns(fold=folds, score=scores).filter(development_mask)
