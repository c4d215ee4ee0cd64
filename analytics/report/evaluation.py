"""Blocks that go beyond a model's overall metrics: calibration curves, subgroups and paired differences."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from analytics.report import risk_figures
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Number, Table
from analytics.report.context import ReportContext
from analytics.report.discrimination import SCORE_METRIC_TITLES, Evaluation

SUBGROUP_METRIC_TITLES = {
    "auroc": "AUROC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "observed_over_expected": "Observed over expected",
}
DIMENSIONS = pl.Enum(["all", "sex", "age", "period"])


def build_calibration_blocks(context: ReportContext, evaluations: Sequence[Evaluation]) -> list[Block]:
    points = _read_rows(context, "score_calibration", evaluations)
    if points.is_empty():
        return []
    points = points.select("name", "predicted", "observed", "lower", "upper").sort("name", "predicted")
    curves = {each.name: curve for each in evaluations if (curve := points.filter(name=each.name)).height}
    draw_content = partial(
        risk_figures.draw_smooth_calibration, curves=curves, x_label="Score", y_label="Share who are cases"
    )
    caption = (
        "A spline of the share of cases on the score, with its 95% interval. A score is the probability of being the "
        "case in a sample matched like this one, and not a risk."
    )
    return [Figure("Smooth calibration of the scores", draw_content, caption, height_inches=4, data=points)]


def build_subgroup_blocks(context: ReportContext, evaluations: Sequence[Evaluation], show_counts: bool) -> list[Block]:
    """Draw and tabulate `subgroup_metrics`. Case counts need `show_counts`, since other tables can be subtracted."""
    metrics = _read_rows(context, "subgroup_metrics", evaluations)
    if metrics.is_empty():
        return []
    metrics = metrics.sort(pl.col("dimension").cast(DIMENSIONS), "position", maintain_order=True)
    small_dimensions = {
        row[0] for row in metrics["dimension", "cases"].rows() if context.policy.has_small_count(row[1])
    }
    rows: list[list[Cell]] = []
    for (subgroup, name), group_rows in metrics.group_by("subgroup", "name", maintain_order=True):
        by_metric = {row["metric"]: row for row in group_rows.to_dicts()}
        auroc = by_metric["auroc"]
        count_cells = [HIDDEN if auroc["dimension"] in small_dimensions else auroc["cases"]] if show_counts else []
        cells: list[Cell] = [
            "not estimable"
            if row["value"] is None
            else Number.from_row(row, digits=3 if metric in SCORE_METRIC_TITLES else 2)
            for metric in SUBGROUP_METRIC_TITLES
            for row in [by_metric[metric]]
        ]
        rows.append([subgroup, name, *count_cells, *cells])
    caption = "A matched set is in the subgroup of its case. Decades of age and years are joined to have enough cases."
    columns = ["Subgroup", "Model", *(["Cases"] if show_counts else []), *SUBGROUP_METRIC_TITLES.values()]
    table = Table(
        "Performance by sex, age and period",
        columns,
        rows,
        caption,
        label_column_count=2,
        is_wide=True,
        is_collapsed=True,
    )
    points = (
        metrics.filter(metric="auroc").select("value", "lower", "upper", label="subgroup", series="name").drop_nulls()
    )
    if points.is_empty():
        return [table]
    draw_content = partial(risk_figures.draw_subgroup_aurocs, points=points)
    height = max(3, 1.2 + (0.2 + 0.06 * len(evaluations)) * points["label"].n_unique())
    return [Figure("AUROC by sex, age and period", draw_content, caption, height_inches=height, data=points), table]


def build_difference_blocks(context: ReportContext, evaluations: Sequence[Evaluation], split: str) -> list[Block]:
    names = {evaluation.run.run_id: evaluation.name for evaluation in evaluations}
    differences = context.query_dataframe("model_differences.sql", split=split, run_ids=list(names))
    rows: list[list[Cell]] = []
    for (run_id, reference_id), pair_rows in differences.group_by(
        "model_run_id", "reference_run_id", maintain_order=True
    ):
        by_metric = {row["metric"]: Number.from_row(row, digits=3) for row in pair_rows.to_dicts()}
        rows.append([f"{names[run_id]} minus {names[reference_id]}", *map(by_metric.get, SCORE_METRIC_TITLES)])
    caption = "Both models are scored on the same resamples of the same matched sets. A lower Brier score is better."
    columns = ["Models", *SCORE_METRIC_TITLES.values()]
    return [Table("Paired differences between models", columns, rows, caption)] if rows else []


def _read_rows(context: ReportContext, table: str, evaluations: Sequence[Evaluation]) -> pl.DataFrame:
    return pl.concat(
        context.read_results(table, each.run, split=each.split).with_columns(name=pl.lit(each.name))
        for each in evaluations
    )
