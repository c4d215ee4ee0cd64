"""Paired differences between a model and a comparator that are scored on the same images."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl

from analytics.imaging.scored_images import PATIENT_KEY, ScoredImages, encode_labels
from models.imaging.evaluation import build_overall_metrics
from models.metrics import MetricFunction, bootstrap_differences
from warehouse.results.imaging import ImageDifference
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

MAX_COMPARED_MODELS = 5


def write_differences(
    run: RunWriter, split: str, comparator: str, rows: pl.DataFrame, first: MetricFunction, second: MetricFunction
) -> None:
    """Write each metric of `first` minus that of `second`. Both are functions of weights for `rows`."""
    patient_count = rows.select(PATIENT_KEY.n_unique()).item()
    key = {"split": split, "comparator": comparator, "images": len(rows), "patients": patient_count}
    estimates = bootstrap_differences(first, second, rows["group_id"].to_numpy(), run.seed)
    run.write(ImageDifference, [key | asdict(estimate) for estimate in estimates])


def compare_predictions(
    run: RunWriter, split: str, comparator: str, scored: ScoredImages, answers: np.ndarray, probabilities: np.ndarray
) -> None:
    """Compare `scored` with a comparator's class indices and probabilities for the same images."""
    first = build_overall_metrics(scored.labels, scored.predictions.class_indices, scored.predictions.probabilities)
    second = build_overall_metrics(scored.labels, answers, probabilities)
    write_differences(run, split, comparator, scored.rows, first, second)


def compare_with_other_models(
    study: StudyDirectory, run: RunWriter, split: str, scored: ScoredImages, model_run_id: str
) -> None:
    """Compare `scored` with the stored predictions of other models that have the same classes."""
    run.write(ImageDifference, [])
    if scored.rows.is_empty():
        return
    digests = scored.rows["digest"]
    parameters = {"model_run_id": model_run_id, "digests": digests.to_list(), "model_count": MAX_COMPARED_MODELS}
    with study.connect() as connection:
        stored = connection.sql(Path(__file__).with_name("earlier_predictions.sql").read_text(), params=parameters).pl()
    classes = [name.lower() for name in scored.classes]
    for other in stored.partition_by("model_run_id"):
        other_classes = other["classes"][0].to_list()
        if sorted(other_classes) != sorted(classes):
            continue
        common = scored.select_rows(digests.is_in(other["digest"].implode()).to_numpy())
        rows = common.rows.select("digest").join(other, "digest", maintain_order="left")
        probabilities = np.array(rows["probabilities"].to_list())[:, [other_classes.index(name) for name in classes]]
        answers = encode_labels(rows, classes, "predicted")
        compare_predictions(run, split, other["model_run_id"][0], common, answers, probabilities)
