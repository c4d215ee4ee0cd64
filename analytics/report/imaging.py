"""The imaging section: a subsection per training or prediction run, and a table that compares them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from analytics.imaging.options import IMPORT_RUN_NAME, MODEL_NAME
from analytics.report import imaging_figures
from analytics.report.blocks import (
    HIDDEN,
    Block,
    Cell,
    Figure,
    KeyResult,
    Note,
    Number,
    Section,
    Table,
    choose_key_result,
)
from analytics.report.context import ReportContext, format_marks
from analytics.report.imaging_details import (
    SPLIT_TITLES,
    build_class_blocks,
    build_count_blocks,
    build_difference_blocks,
    build_outline_blocks,
)
from analytics.run_history import RunRecord

MAX_OVERLAYS_PER_DATASET = 12
MAX_NARROW_MATRIX_CLASSES = 5
METRIC_TITLES = {"auroc": "AUROC", "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
COMPARED_METRICS = ("auroc", "accuracy")
EXPERIMENT_TITLES = {"ablation": "Ablation", "losses": "Losses", "networks": "Networks", "datasets": "Each data set"}
OVERLAY_FIGURES = {  # the title and the caption for each column of PNG images
    "outlines": (
        "Outlines",
        "Orange is the predicted outline, and blue is that of the data set's mask, if any.",
    ),
    "overlay": ("Grad-CAM", "Bright colour marks what raised the predicted class most."),
}
TEST_IMAGES_PER_PATIENT_SQL = """select count(*) as image_count from results.image_predictions
where run_id = $run_id and split = 'test' and label is not null group by group_id"""


@dataclass(frozen=True)
class SplitResults:
    """The confusion matrix and metrics of one split, after suppression."""

    matrix: Figure | Note
    metrics: dict[str, Cell]
    is_exact: bool = False


def build_imaging_section(context: ReportContext, include_patient_images: bool) -> Section | None:
    runs = sorted(context.list_runs("image_predictions"), key=lambda run: run.model != MODEL_NAME)
    if not runs:
        return None
    subsections = []
    key_results = []
    comparison_rows: list[list[Cell]] = []
    for run in runs:
        matrices = context.query_dataframe("image_confusion.sql", run_id=run.run_id).partition_by("split")
        splits = {cells["split"][0]: _build_split_results(context, run, cells) for cells in matrices}
        test_auroc = splits["test"].metrics.get("auroc") if "test" in splits else None
        blocks = _build_run_blocks(context, run, splits)
        for split, results in splits.items():
            blocks += build_class_blocks(context, run, split, results.is_exact)
        blocks += build_outline_blocks(context, run)
        blocks += build_difference_blocks(context, run)
        blocks += build_count_blocks(context, run)
        if isinstance(test_auroc, Number):
            blocks += _build_experiment_blocks(context, run, splits["test"].is_exact)
        blocks += _build_overlay_blocks(context, run, include_patient_images)
        model_name = _format_model_name(context, run)
        dataset = run.scope if run.model == MODEL_NAME else run.metadata["dataset"]
        heading = f"The model of {model_name}"
        if run.model != MODEL_NAME:
            heading = f"Predicted: {dataset}, by the model of {model_name}"
        subsections.append(subsection := context.create_subsection(heading, blocks, run))
        if isinstance(test_auroc, Number):
            description = f"AUROC on the test patients of {dataset}"
            key_results.append(KeyResult(replace(test_auroc, digits=2), description, subsection))
        comparison_rows += [
            [
                model_name,
                f"{dataset}, {SPLIT_TITLES[split]}",
                format_marks(run),
                *map(results.metrics.get, COMPARED_METRICS),
            ]
            for split, results in splits.items()
        ]
    if len(runs) > 1 and len(comparison_rows) > 1:
        table = Table(
            "Image models compared",
            ["Model", "Scored on", "Marks", *(METRIC_TITLES[name] for name in COMPARED_METRICS)],
            comparison_rows,
            "Rows are on the same images only if they name the same data set and patients, and none is out of date.",
            label_column_count=3,
            is_wide=True,
        )
        subsections.insert(0, context.create_subsection("Comparison", [table], *runs))
    return Section("imaging", "Diagnosis from images", subsections, choose_key_result(key_results))


def _format_model_name(context: ReportContext, run: RunRecord) -> str:
    """Name the model that `run` trained or applied."""
    for training_run in (run, *context.list_ancestors(run)):
        if training_run.model == MODEL_NAME:
            recipe = training_run.metadata["recipe"]
            return f"{context.format_run(training_run)}, trained on {training_run.scope} with the {recipe} recipe"
        if training_run.model == IMPORT_RUN_NAME:
            return f"{context.format_run(training_run)}, imported as {training_run.scope}"
    return f"a deleted run, trained on {run.metadata['trained_on']}"


def _build_run_blocks(context: ReportContext, run: RunRecord, splits: dict[str, SplitResults]) -> list[Block]:
    blocks: list[Block] = [results.matrix for results in splits.values()]
    curves = context.read_results("image_curves", run).sort("network", "epoch")
    if curves.height:
        caption = "Training images are augmented, so their loss can lie above that of the validation images."
        draw_content = partial(imaging_figures.draw_loss_curves, curves=curves)
        blocks.append(Figure("Loss curves", draw_content, caption))
    if splits:
        rows = [
            [SPLIT_TITLES[split].capitalize(), *map(results.metrics.get, METRIC_TITLES)]
            for split, results in splits.items()
        ]
        caption = "Means over the classes. The 95% intervals resample patients."
        if not all(results.is_exact for results in splits.values()):
            caption += " Measures that would tell a small cell of the matrix are hidden."
        columns = ["Scored on", *METRIC_TITLES.values()]
        blocks.append(Table("Performance", columns, rows, caption, is_wide=True))
    else:
        blocks.append(Note("No image was scored: that needs new patients, and no label that the model lacks."))
    return blocks


def _build_split_results(context: ReportContext, run: RunRecord, cells: pl.DataFrame) -> SplitResults:
    policy = context.policy
    split = cells["split"][0]
    classes = cells["label"].unique(maintain_order=True).to_list()
    image_counts = cells["images"].to_numpy().reshape(len(classes), -1)
    patient_counts = cells["patients"].to_numpy().reshape(len(classes), -1)
    hidden_metrics: dict[str, Cell] = dict.fromkeys(METRIC_TITLES, HIDDEN)
    if policy.has_small_count(patient_counts.sum()):
        note = Note(f"The results on {SPLIT_TITLES[split]} rest on {policy.limit} people or fewer.")
        return SplitResults(note, hidden_metrics)
    ranges = policy.compute_cell_ranges(image_counts, patient_counts)
    metric_rows = context.read_results("metrics", run, split=split)
    metrics: dict[str, Cell] = {row["metric"]: Number.from_row(row, digits=3) for row in metric_rows.to_dicts()}
    caption = "Numbers of images."
    if not ranges.is_exact:
        caption += f" All are ranges, because some cell holds {policy.limit} patients or fewer."
        auroc = HIDDEN if policy.has_small_count(patient_counts.sum(axis=1)) else metrics["auroc"]
        accuracy = metrics["accuracy"]
        if policy.is_accuracy_disclosive(image_counts, ranges):
            max_error_count, min_accuracy = policy.compute_accuracy_bound(image_counts, patient_counts, ranges)
            accuracy = HIDDEN
            if min_accuracy > 1 / len(classes):  # a bound that guessing would meet says nothing
                accuracy = f"{math.floor(100 * min_accuracy) / 100:.2f} or more"
                caption += f" At most {max_error_count:,} images were misclassified."
        metrics = hidden_metrics | {"auroc": auroc, "accuracy": accuracy}
    figure = Figure(
        f"Confusion matrix, {SPLIT_TITLES[split]}",
        partial(imaging_figures.draw_confusion_matrix, classes=classes, ranges=ranges),
        caption,
        is_wide=len(classes) > MAX_NARROW_MATRIX_CLASSES,
        height_inches=1.5 + 0.4 * max(len(classes), 4.75),
    )
    return SplitResults(figure, metrics, ranges.is_exact)


def _build_experiment_blocks(context: ReportContext, run: RunRecord, is_matrix_exact: bool) -> list[Block]:
    """Build a figure and a table per experiment.

    A variant has no stored confusion matrix, so suppression tests its counts of correct and incorrect predictions.
    """
    policy = context.policy
    experiments = context.read_results("image_experiments", run).sort("experiment", "position")
    image_counts = context.query_dataframe(TEST_IMAGES_PER_PATIENT_SQL, run_id=run.run_id)["image_count"].to_numpy()
    blocks: list[Block] = []
    for (experiment,), experiment_rows in experiments.group_by("experiment", maintain_order=True):
        rows: list[list[Cell]] = []
        aurocs = {}
        for (variant,), variant_rows in experiment_rows.group_by("variant", maintain_order=True):
            metrics = {row["metric"]: Number.from_row(row, digits=3) for row in variant_rows.to_dicts()}
            correct_count = round((metrics["accuracy"].value or 0) * image_counts.sum())
            error_count = image_counts.sum() - correct_count
            min_patient_counts = [math.ceil(count / image_counts.max()) for count in (correct_count, error_count)]
            is_suppressed = policy.limit > 0 and (
                not is_matrix_exact or experiment == "datasets" or policy.has_small_count(min_patient_counts)
            )
            aurocs[variant] = metrics["auroc"]
            rows.append([variant, metrics["auroc"], HIDDEN if is_suppressed else metrics["accuracy"]])
        title = EXPERIMENT_TITLES.get(experiment, experiment)
        caption = "On the test patients, with 95% intervals."
        draw_content = partial(imaging_figures.draw_variant_aurocs, aurocs=aurocs)
        blocks += [
            Figure(title, draw_content, caption, height_inches=max(2.2, 0.9 + 0.42 * len(rows))),
            Table(f"{title} in numbers", ["Variant", "AUROC", "Accuracy"], rows, caption),
        ]
    return blocks


def _build_overlay_blocks(context: ReportContext, run: RunRecord, include_patient_images: bool) -> list[Block]:
    blocks: list[Block] = []
    all_overlays = context.query_dataframe("image_overlays.sql", run_id=run.run_id)
    for (dataset,), dataset_overlays in all_overlays.group_by("dataset", maintain_order=True):
        overlays = dataset_overlays if include_patient_images else dataset_overlays.filter("simulated")
        if overlays.is_empty():
            blocks.append(Note(f"Patients' images from {dataset} are left out. --patient-images includes them."))
            continue
        overlays = overlays.gather_every(math.ceil(overlays.height / MAX_OVERLAYS_PER_DATASET))
        blocks += [
            Figure(
                f"{title}, {dataset}",
                partial(imaging_figures.draw_overlays, overlays=overlays, column=column),
                f"{caption} The images were not picked by hand.",
                is_wide=True,
                height_inches=0.3 + 2 * math.ceil(overlays.height / imaging_figures.GRID_COLUMN_COUNT),
            )
            for column, (title, caption) in OVERLAY_FIGURES.items()
            if not overlays[column].has_nulls()
        ]
    return blocks
