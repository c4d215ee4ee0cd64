"""The steps of `analytics predict images`: apply a saved classifier, and score it on patients that are new to it."""

from dataclasses import replace

import numpy as np
import polars as pl

from analytics.imaging.caveats import describe_missing_patient_ids, describe_unlike_images
from analytics.imaging.comparisons import compare_with_other_models
from analytics.imaging.image_sets import ImageSet, read_images
from analytics.imaging.options import IMPORT_RUN_NAME, ImagePredictionOptions
from analytics.imaging.outline_scoring import score_all_masks, score_outlines
from analytics.imaging.saved_models import get_model_path
from analytics.imaging.scored_images import ScoredImages
from analytics.imaging.scoring import build_metrics_table, score_split, write_predictions
from analytics.imaging.stage_progress import track_stages
from analytics.imaging.windows import convert_to_window
from analytics.run_history import RunRecord
from analytics.summary import Summary, format_count
from models.devices import choose_device
from models.imaging.classifier import Classifier
from models.imaging.predictions import find_named_negative_class
from models.imaging.serialization import ModelMetadata, load_classifier
from warehouse.errors import UserError
from warehouse.results.imaging import ImageInference
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

TRAINING_IMAGES_QUERY = """select dataset, digest, group_id, label, split, copy_group from results.image_predictions
left join (select distinct digest, copy_group from marts.images) using (digest) where run_id = ?"""


def load_model_and_images(
    study: StudyDirectory, options: ImagePredictionOptions, model_run: RunRecord
) -> tuple[Classifier, ModelMetadata, ImageSet]:
    """Return the model, and the images of `options.dataset` in its window, with its splits and its class names."""
    image_set = read_images(study, [options.dataset])
    classifier, metadata = load_classifier(get_model_path(study, model_run), choose_device(options.device))
    if options.masks and not classifier.segmenter:
        raise UserError(
            f"The model of {model_run.scope} predicts no outlines. Train on a data set whose manifest has a mask "
            "column, or leave out --masks."
        )
    rows = _assign_splits(image_set, study.query_dataframe(TRAINING_IMAGES_QUERY, [model_run.run_id]))
    spellings = {name.lower(): name for name in metadata.classes}
    label = pl.col("label").str.to_lowercase().replace_strict(spellings, default=pl.col("label"))
    image_set = replace(image_set, rows=rows.with_columns(label=label))
    return classifier, metadata, convert_to_window(image_set, metadata.window)


def apply_classifier(
    run: RunWriter, classifier: Classifier, metadata: ModelMetadata, image_set: ImageSet
) -> ScoredImages:
    run.add_warnings(*describe_unlike_images(image_set, classifier.recipe, metadata.profile))
    with track_stages() as on_progress:
        predictions, outlines = classifier.predict_images(image_set.images, on_progress)
    return ScoredImages.from_predictions(image_set, metadata.classes, predictions, outlines)


def score_predictions(
    study: StudyDirectory, run: RunWriter, scored: ScoredImages, metadata: ModelMetadata, model_run: RunRecord
) -> Summary:
    """Write the predictions, and the metrics on the patients that are new to the model."""
    rows = scored.rows
    negative_class = metadata.negative_class
    if metadata.profile is None:  # format 1 stored no negative class
        negative_class = find_named_negative_class(scored.classes)
    write_predictions(run, scored, negative_class, model_run.run_id)

    is_shared = rows["is_shared"].to_numpy()
    unknown_labels = sorted(set(rows["label"].drop_nulls()) - set(scored.classes))
    external = scored.select_rows(np.zeros_like(is_shared) if unknown_labels else (scored.labels >= 0) & ~is_shared)
    metrics = score_split(run, "external", external, negative_class)
    compare_with_other_models(study, run, "external", external, model_run.run_id)
    otsu_metrics = score_all_masks(run, scored)
    metrics += score_outlines(run, "external", scored.select_rows(~is_shared)) if scored.outlines else otsu_metrics
    shared_patient_count = rows["group_id"].filter(is_shared).n_unique()
    inference_row = {
        "trained_on": model_run.scope,
        "dataset": rows["dataset"][0],
        "images": len(rows),
        "shared_patients": shared_patient_count,
        "shared_images": is_shared.sum(),
        "scored_images": len(external.rows),
    }
    run.write(ImageInference, [inference_row])

    if len(external.rows):
        run.add_warnings(*describe_missing_patient_ids(rows))
        if model_run.model == IMPORT_RUN_NAME:
            run.add_warnings("An imported model names no patients, so any that it was trained on are in these metrics.")
    if shared_patient_count:
        run.add_warnings(
            f"The metrics exclude {format_count(is_shared.sum(), 'image')} of "
            f"{format_count(shared_patient_count, 'patient')} also present in {model_run.scope}."
        )
    if unknown_labels:
        run.add_warnings(
            f"The predictions are not scored, because of the labels {', '.join(unknown_labels)}: the model's classes "
            f"are {', '.join(scored.classes)}. Load the images again with --replace and --map-label LABEL=CLASS."
        )
    origin = "imported model" if model_run.model == IMPORT_RUN_NAME else "model trained on"
    headline = (
        f"Predicted {format_count(len(rows), 'image')} of {rows['dataset'][0]} with the {origin} {model_run.scope}."
    )
    return Summary(headline, build_metrics_table(metrics), run.warnings, run.run_id)


def _assign_splits(image_set: ImageSet, training_images: pl.DataFrame) -> pl.DataFrame:
    """Replace the split in marts.images by each image's role for the model, which the present seed cannot change.

    The new column `is_shared` marks all images of a patient whose id, image or copy the training run has labelled.
    """
    seen_images = training_images.drop_nulls("label")
    is_seen = pl.any_horizontal(
        pl.col(key).is_in(seen_images[key].implode()) for key in ("group_id", "digest", "copy_group")
    )
    other_split = pl.when("is_shared").then(pl.lit("shared")).otherwise(pl.lit("external"))
    return (
        image_set.rows.drop("split")
        .with_columns(is_shared=is_seen.any().over("group_id"))
        .join(
            training_images.select("dataset", "digest", "split"), ["dataset", "digest"], "left", maintain_order="left"
        )
        .with_columns(split=pl.coalesce("split", other_split))
    )
