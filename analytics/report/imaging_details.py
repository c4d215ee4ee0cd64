"""The imaging section's results by class and by patient, its outline metrics, paired differences and counts."""

from functools import partial

import numpy as np
import polars as pl

from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Number, Table
from analytics.report.context import ReportContext
from analytics.report.risk_figures import draw_roc_curves, draw_smooth_calibration
from analytics.run_history import RunRecord

SPLIT_TITLES = {
    "test": "test patients",
    "cross-validation": "cross-validation",
    "external": "patients new to the model",
}
CLASS_METRIC_TITLES = {
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}
OUTLINE_METRIC_TITLES = {
    "dice": "Dice",
    "iou": "IoU",
    "hd95_mm": "Hausdorff 95, mm",
    "hd95_pixels": "Hausdorff 95, pixels",
}
COUNTED_SPLITS = ("train", "validation", "test", "shared", "external")
MAX_CURVE_COUNT = 6


def build_class_blocks(context: ReportContext, run: RunRecord, split: str, is_image_matrix_exact: bool) -> list[Block]:
    """Build the table of each class's metrics, and the ROC and calibration curves of the patients' answers."""
    policy = context.policy
    cells = context.read_results("image_patient_confusion", run, split=split).sort("label", "predicted")
    if cells.is_empty():
        return []
    classes = cells["label"].unique(maintain_order=True).to_list()
    matrix = cells["patients"].to_numpy().reshape(len(classes), -1)
    if policy.has_small_count(matrix.sum(axis=1)):
        return []
    is_exact = {"image": is_image_matrix_exact, "patient": is_image_matrix_exact and not policy.has_small_count(matrix)}
    metrics = context.read_results("image_class_metrics", run, split=split)
    rows: list[list[Cell]] = []
    for level in is_exact:
        for name in classes:
            numbers = _index_numbers(metrics.filter(level=level, label=name))
            values = [numbers[key] if is_exact[level] or key == "auroc" else HIDDEN for key in CLASS_METRIC_TITLES]
            rows.append([level.capitalize(), name, *values])
    caption = "Each class against the rest. PPV and NPV are the predictive values at this sample's prevalence."
    if not is_exact["patient"]:
        caption += " Measures that would tell a small count of patients are hidden."
    columns = ["Per", "Class", *CLASS_METRIC_TITLES.values()]
    table = Table(f"By class, {SPLIT_TITLES[split]}", columns, rows, caption, label_column_count=2, is_wide=True)
    return [table, *_build_curve_figures(context, run, split, classes, matrix, is_exact["patient"])]


def _build_curve_figures(
    context: ReportContext, run: RunRecord, split: str, classes: list[str], matrix: np.ndarray, is_exact: bool
) -> list[Block]:
    """Draw the curves per patient, which suppression can thin exactly. With two classes, one mirrors the other."""
    policy = context.policy
    roc_points = context.read_results("image_roc", run, split=split, level="patient").sort("threshold", descending=True)
    calibration_points = context.read_results("image_calibration", run, split=split, level="patient").sort("predicted")
    roc_curves, calibration_curves = {}, {}
    for index in [1] if len(classes) == 2 else range(min(len(classes), MAX_CURVE_COUNT)):
        name = classes[index]
        totals = np.array([matrix[index].sum(), matrix.sum() - matrix[index].sum()])
        rates = roc_points.filter(label=name).select("sensitivity", 1 - pl.col("specificity")).to_numpy()
        if len(rates):
            operating_point = matrix[::-1, 1] if is_exact and len(classes) == 2 and policy.limit else None
            roc_curves[name] = policy.select_roc_points(np.rint(rates * totals).astype(int), operating_point) / totals
        if (curve := calibration_points.filter(label=name)).height:
            calibration_curves[name] = curve.select("predicted", "observed", "lower", "upper")
    figures: list[Block] = []
    if roc_curves:
        caption = "One answer per patient."
        if policy.limit:
            caption += f" Points are more than {policy.limit} patients apart, and the curve lies in the shaded boxes."
        draw_content = partial(draw_roc_curves, curves=roc_curves, is_thinned=policy.limit > 0)
        schema = ["sensitivity", "false_positive_rate"]
        data = _stack_curves({name: pl.DataFrame(curve, schema, orient="row") for name, curve in roc_curves.items()})
        figures.append(Figure(f"ROC by patient, {SPLIT_TITLES[split]}", draw_content, caption, data=data))
    if calibration_curves:
        figures.append(
            Figure(
                f"Calibration by patient, {SPLIT_TITLES[split]}",
                partial(draw_smooth_calibration, curves=calibration_curves, x_label="Predicted", y_label="Observed"),
                "A spline with its 95% band. A calibrated model lies on the diagonal.",
                data=_stack_curves(calibration_curves),
            )
        )
    return figures


def build_outline_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    """Build the table of the ViT-UNet beside Otsu's mask, for each split that has enough outlined patients."""
    differences = context.read_results("image_differences", run, comparator="otsu")
    blocks: list[Block] = []
    for (split,), split_rows in differences.group_by("split", maintain_order=True):
        if context.policy.has_small_count(split_rows["patients"][0]):
            continue
        numbers = _index_numbers(context.read_results("metrics", run, split=split))
        rows: list[list[Cell]] = [
            [OUTLINE_METRIC_TITLES[name], numbers[name], numbers[f"otsu_{name}"], difference]
            for name, difference in _index_numbers(split_rows).items()
        ]
        caption = "Mean agreement with the data set's masks, over images whose mask is not empty, with 95% intervals."
        columns = ["Measure", "ViT-UNet", "Otsu's mask", "Difference"]
        blocks.append(Table(f"Outline agreement, {SPLIT_TITLES[split]}", columns, rows, caption, is_wide=True))
    return blocks


def build_difference_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    """A difference in accuracy is a count of images, which is often small, so suppression hides it."""
    differences = context.read_results("image_differences", run).filter(pl.col("comparator") != "otsu")
    rows: list[list[Cell]] = []
    for (comparator,), comparator_rows in differences.group_by("comparator", maintain_order=True):
        if context.policy.has_small_count(comparator_rows["patients"][0]):
            continue
        other_run = context.runs_by_id.get(comparator)
        name = f"the model of {context.format_run(other_run)}" if other_run else comparator
        numbers = _index_numbers(comparator_rows)
        rows.append([name, numbers["auroc"], HIDDEN if context.policy.limit else numbers["accuracy"]])
    caption = "This model minus the comparator, on the images that both held out, with paired 95% intervals."
    return [Table("Paired differences", ["Minus", "AUROC", "Accuracy"], rows, caption, is_wide=True)] if rows else []


def build_count_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    counts = context.read_results("image_counts", run)
    rows: list[list[Cell]] = [
        [split.capitalize(), label, *([HIDDEN] * 2 if context.policy.has_small_count(patients) else [images, patients])]
        for split in COUNTED_SPLITS
        for label, images, patients in counts.filter(split=split).select("label", "images", "patients").rows()
    ]
    caption = "A patient with images of two classes counts in both."
    columns = ["Split", "Class", "Images", "Patients"]
    return [Table("Images and patients", columns, rows, caption, label_column_count=2)] if rows else []


def _index_numbers(metric_rows: pl.DataFrame) -> dict[str, Number]:
    return {row["metric"]: Number.from_row(row, digits=3) for row in metric_rows.to_dicts()}


def _stack_curves(curves: dict[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(curve.select(pl.lit(name).alias("class"), pl.all()) for name, curve in curves.items())
