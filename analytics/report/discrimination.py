"""Blocks that compare risk models on the same matched sets: ROC curves, and a table of metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from analytics.report import risk_figures
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Note, Number, Table
from analytics.report.context import ReportContext
from analytics.report.suppression import SuppressionPolicy
from analytics.run_history import RunRecord
from warehouse.results.evaluation import CROSS_VALIDATION_SPLIT

MAX_NARROW_TABLE_MODELS = 3
SCORE_METRIC_TITLES = {"auroc": "AUROC", "auprc": "AUPRC", "brier": "Brier score"}
THRESHOLD_METRIC_TITLES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "accuracy": "Accuracy"}


@dataclass(frozen=True)
class Evaluation:
    """The publishable results of one run's model on one split."""

    run: RunRecord
    name: str  # the model, and its recipe unless that is the default
    split: str  # test, cross_validation, or all for an imported model, which saw none of the cohort
    run_number: int
    case_count: int | None  # None if it is hidden
    auroc: Number
    cells: list[Cell]  # in the order of SCORE_METRIC_TITLES and, unless cross-validated, THRESHOLD_METRIC_TITLES
    curve: np.ndarray

    @property
    def auroc_title(self) -> str:
        return f"{'Cross-validated ' if self.split == CROSS_VALIDATION_SPLIT else ''}AUROC of {self.name}"


def evaluate_model(
    context: ReportContext, run: RunRecord, published_case_counts: list[np.ndarray]
) -> Iterator[Evaluation | Note]:
    """Yield the results on the test split and by cross-validation, as far as `run` has them.

    `published_case_counts` has the cases in the test split, outside it and in all, of each cohort and run so far. This
    run's are added, or are hidden if they differ from one of those by a small count.
    """
    recipe = " with the paper recipe" if run.metadata.get("recipe") == "paper" else ""
    name = run.model + recipe
    first_split = "all" if run.metadata.get("imported") else "test"
    metrics_by_split = {
        first_split: context.read_results("metrics", run, split=first_split),
        CROSS_VALIDATION_SPLIT: context.read_results("cross_validated_metrics", run),
    }
    if not any(rows.height for rows in metrics_by_split.values()):
        reason = (
            "the cohort has no cases" if first_split == "all" else "the test split is empty, and --folds was not set"
        )
        yield Note(f"{name} has no results: {reason}.")
        return
    test_sizes, other_sizes = context.query_dataframe("evaluation_size.sql", run_id=run.run_id).to_numpy().reshape(2, 2)
    class_sizes = {"test": test_sizes, CROSS_VALIDATION_SPLIT: other_sizes, "all": test_sizes + other_sizes}
    case_counts = np.array([sizes[0] for sizes in class_sizes.values()])
    is_count_hidden = context.policy.has_small_difference(case_counts, [0, *published_case_counts])
    if not is_count_hidden:
        published_case_counts.append(case_counts)
    for split, rows in metrics_by_split.items():
        if rows.is_empty():
            continue
        case_count, control_count = class_sizes[split].tolist()
        if context.policy.has_small_count(case_count, control_count):
            yield Note(f"The results of {name} are hidden: a split has {context.policy.limit} cases or fewer.")
            continue
        metrics = {row["metric"]: row for row in rows.to_dicts()}
        roc_points = context.read_results("roc_curves", run, split=split).sort("threshold", descending=True)
        cells, curve = summarize_discrimination(metrics, roc_points, case_count, control_count, context.policy)
        yield Evaluation(
            run=run,
            name=name,
            split=split,
            run_number=context.run_numbers[run.run_id],
            case_count=None if is_count_hidden else case_count,
            auroc=Number.from_row(metrics["auroc"], digits=3),
            cells=cells,
            curve=curve.round(2) if is_count_hidden else curve,  # exact rates would give their denominators
        )


def build_discrimination_blocks(evaluations: Sequence[Evaluation], policy: SuppressionPolicy) -> list[Block]:
    """Compare `evaluations`, whose runs must have the same inputs. All or none of them are cross-validated."""
    caption = "On matched sets that no model learned from. The legend gives each area under the curve (AUROC)."
    if policy.limit:
        caption += f" Points are more than {policy.limit} people apart. Between them, a curve lies in the shaded boxes."
    curves = {f"{evaluation.name}, {evaluation.auroc.value:.2f}": evaluation.curve for evaluation in evaluations}
    draw_content = partial(risk_figures.draw_roc_curves, curves=curves, is_thinned=policy.limit > 0)
    points = [(evaluation.name, *rates) for evaluation in evaluations for rates in evaluation.curve.round(3).tolist()]
    data = pl.DataFrame(points, ["model", "sensitivity", "false_positive_rate"], orient="row")
    figure = Figure("ROC curves", draw_content, caption, height_inches=4, data=data)

    if evaluations[0].split == CROSS_VALIDATION_SPLIT:
        title, metric_titles = "Performance by cross-validation", SCORE_METRIC_TITLES
        caption = "Each set is scored by a model that was fitted without its fold."
    else:
        title, metric_titles = "Performance on the test split", SCORE_METRIC_TITLES | THRESHOLD_METRIC_TITLES
        caption = "The threshold was chosen on the validation split."
    caption += " The 95% intervals resample matched sets."
    if any(evaluation.run.metadata.get("imported") for evaluation in evaluations):
        caption += " An imported model is scored on the whole cohort, at its own threshold."
    label_column = ["Measure", "Cases", *metric_titles.values(), "Run"]
    model_columns = [
        [evaluation.name, evaluation.case_count or HIDDEN, *evaluation.cells, evaluation.run_number]
        for evaluation in evaluations
    ]
    header, *rows = zip(label_column, *model_columns, strict=True)
    return [figure, Table(title, header, rows, caption, is_wide=len(evaluations) > MAX_NARROW_TABLE_MODELS)]


def summarize_discrimination(
    metrics: dict[str, dict[str, Any]],
    roc_points: pl.DataFrame,
    case_count: int,
    control_count: int,
    policy: SuppressionPolicy,
) -> tuple[list[Cell], np.ndarray]:
    """Return a model's table cells, and its publishable ROC points as (true, false) positive rates."""
    class_sizes = np.array([case_count, control_count])

    def count_positives(sensitivity: ArrayLike, specificity: ArrayLike) -> np.ndarray:
        positive_rates: np.ndarray = np.column_stack([sensitivity, 1 - np.asarray(specificity)])
        return np.rint(positive_rates * class_sizes).astype(int)

    cells: list[Cell] = [Number.from_row(metrics[name], digits=3) for name in SCORE_METRIC_TITLES]
    published_point = None
    if "sensitivity" in metrics:
        (operating_point,) = count_positives(metrics["sensitivity"]["value"], metrics["specificity"]["value"])
        is_suppressed = policy.has_small_count(operating_point, class_sizes - operating_point)
        cells += [HIDDEN if is_suppressed else Number.from_row(metrics[name]) for name in THRESHOLD_METRIC_TITLES]
        published_point = None if is_suppressed else operating_point
    positives = count_positives(roc_points["sensitivity"], roc_points["specificity"])
    return cells, policy.select_roc_points(positives, published_point) / class_sizes
