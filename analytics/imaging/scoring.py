"""Result rows from predictions: answers, counts, metrics with intervals and curves, for images and for patients."""

from dataclasses import asdict

import numpy as np
import polars as pl

from analytics.imaging.options import MODEL_NAME
from analytics.imaging.scored_images import PATIENT_KEY, ScoredImages, add_predictions, encode_labels
from models.imaging.evaluation import build_overall_metrics, estimate_class_metrics
from models.imaging.predictions import Predictions, pool_by_patient
from models.metrics import bootstrap_metrics, compute_roc_curve
from models.risk.smooth_calibration import fit_calibration_curve
from warehouse.results.imaging import (
    ImageCalibrationPoint,
    ImageClassMetric,
    ImageConfusion,
    ImageCount,
    ImagePatientConfusion,
    ImagePatientPrediction,
    ImagePrediction,
    ImageRocPoint,
)
from warehouse.results.tables import Metric
from warehouse.run_writer import RunWriter

HELD_OUT_SPLITS = ("test", "cross-validation", "external")


def write_predictions(run: RunWriter, scored: ScoredImages, negative_class: int | None, model_run_id: str) -> None:
    """Write the answer for each image and for each patient, and the counts by split and class."""
    run.write(ImagePrediction, scored.rows.with_columns(model_run_id=pl.lit(model_run_id)))
    run.write(ImagePatientPrediction, _pool_patients(scored, negative_class, "dataset", "split")[0])
    labelled_rows = scored.rows.drop_nulls("label").unique("digest", keep="first")
    counts = labelled_rows.group_by("split", "label").agg(images=pl.len(), patients=PATIENT_KEY.n_unique())
    run.write(ImageCount, counts.sort("split", "label"))


def estimate_metrics(labels: np.ndarray, predictions: Predictions, group_ids: np.ndarray, seed: int) -> list[dict]:
    """Return accuracy, precision, recall, F1 and AUROC, with intervals that resample `group_ids`."""
    if not len(labels):
        return []
    compute_metrics = build_overall_metrics(labels, predictions.class_indices, predictions.probabilities)
    return [asdict(estimate) for estimate in bootstrap_metrics(compute_metrics, group_ids, seed)]


def score_split(run: RunWriter, split: str, scored: ScoredImages, negative_class: int | None) -> list[dict]:
    """Write the results of labelled images, and return the rows of `metrics`."""
    estimates = estimate_metrics(scored.labels, scored.predictions, scored.group_ids, run.seed)
    metrics = [{"model": MODEL_NAME, "split": split} | estimate for estimate in estimates]
    run.write(Metric, metrics)
    run.write(ImageConfusion, _count_confusion(split, scored.rows, scored.classes, "images"))
    for table in (ImagePatientConfusion, ImageClassMetric, ImageRocPoint, ImageCalibrationPoint):
        run.write(table, [])  # this hides an older run's rows even if there are no new ones
    if metrics and split in HELD_OUT_SPLITS:
        patient_rows, patient_predictions = _pool_patients(scored, negative_class)
        run.write(ImagePatientConfusion, _count_confusion(split, patient_rows, scored.classes, "patients"))
        _score_classes(run, {"split": split, "level": "image"}, scored.rows, scored.predictions, scored.classes)
        _score_classes(run, {"split": split, "level": "patient"}, patient_rows, patient_predictions, scored.classes)
    return metrics


def build_metrics_table(metrics: list[dict]) -> pl.DataFrame | None:
    """Return the table of a `Summary`, or None if there are no metrics."""
    return pl.DataFrame(metrics).drop("model").fill_nan(None) if metrics else None


def _pool_patients(scored: ScoredImages, negative_class: int | None, *keys: str) -> tuple[pl.DataFrame, Predictions]:
    """Return one row and one prediction per patient and value of the columns `keys`."""
    patients = (
        scored.rows.with_row_index()
        .group_by(*keys, patient_key=PATIENT_KEY, maintain_order=True)
        .agg("index", pl.col("patient_id", "group_id").first(), images=pl.len())
    )
    patient_rows = [indices.to_numpy() for indices in patients["index"]]
    predictions, labels = pool_by_patient(scored.predictions, scored.labels, patient_rows, negative_class)
    label_names = pl.Series([scored.classes[label] if label >= 0 else None for label in labels], dtype=pl.String)
    return add_predictions(patients.with_columns(label=label_names), predictions, scored.classes), predictions


def _count_confusion(split: str, rows: pl.DataFrame, classes: list[str], count_column: str) -> list[dict]:
    if rows.is_empty():
        return []
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (encode_labels(rows, classes), encode_labels(rows, classes, "predicted")), 1)
    return [
        {"split": split, "label": classes[label_index], "predicted": classes[predicted_index], count_column: int(count)}
        for (label_index, predicted_index), count in np.ndenumerate(counts)
    ]


def _score_classes(run: RunWriter, key: dict, rows: pl.DataFrame, predictions: Predictions, classes: list[str]) -> None:
    """Write each class's metrics and curves. `key` has the values of the columns `split` and `level`."""
    labels, group_ids = encode_labels(rows, classes), rows["group_id"].to_numpy()
    metrics = [key | {"label": None} | row for row in estimate_metrics(labels, predictions, group_ids, run.seed)]
    for class_index, name in enumerate(classes):
        class_key = key | {"label": name}
        estimates = estimate_class_metrics(labels, predictions, class_index, group_ids, run.seed)
        metrics += [class_key | asdict(estimate) for estimate in estimates]
        actual, probabilities = labels == class_index, predictions.probabilities[:, class_index]
        if actual.any() and not actual.all():
            roc_curve = compute_roc_curve(actual, probabilities)
            columns = dict(zip(("threshold", "sensitivity", "specificity"), roc_curve, strict=True))
            run.write(ImageRocPoint, pl.DataFrame(class_key | columns))
            if curve := fit_calibration_curve(actual, probabilities, group_ids):
                run.write(ImageCalibrationPoint, pl.DataFrame(class_key | asdict(curve)))
    run.write(ImageClassMetric, metrics)
