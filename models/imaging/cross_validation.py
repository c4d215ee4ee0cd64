"""Cross-validation of the whole pipeline, grouped by patient and stratified by class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.errors import DataError
from models.imaging.examples import LabelledImages
from models.imaging.fitting import FittingTask
from models.imaging.patient_folds import create_holdout_masks
from models.imaging.predictions import Predictions
from models.imaging.progress import prefix_stages
from models.imaging.recipes import Recipe
from models.imaging.trainer import ClassifierTrainer

# One inner fold is the validation set. With 5 outer folds, 70% of the patients then train, as for the saved model.
INNER_FOLD_COUNT = 8
MIN_PATIENTS_PER_CLASS = 4


class Fold(NamedTuple):
    """Boolean masks over the images."""

    training_mask: np.ndarray
    validation_mask: np.ndarray
    test_mask: np.ndarray


def create_patient_folds(labels: np.ndarray, patient_ids: np.ndarray, fold_count: int, seed: int) -> list[Fold]:
    """Return folds that are stratified by class, and never split a patient's images."""
    min_patient_count = min(len(np.unique(patient_ids[labels == label])) for label in np.unique(labels))
    if fold_count < 2:
        raise DataError(f"--folds must be 2 or more, and is {fold_count}.")
    if min_patient_count < (required_count := max(fold_count, MIN_PATIENTS_PER_CLASS)):
        raise DataError(
            f"--folds {fold_count} needs {required_count} patients in every class, and the rarest class has "
            f"{min_patient_count}. Use fewer folds, or load more patients."
        )
    folds = []
    for test_mask in create_holdout_masks(labels, patient_ids, fold_count, seed):
        inner_masks = create_holdout_masks(labels[~test_mask], patient_ids[~test_mask], INNER_FOLD_COUNT, seed)
        validation_mask = np.zeros_like(test_mask)
        validation_mask[~test_mask] = inner_masks[0]
        folds.append(Fold(~test_mask & ~validation_mask, validation_mask, test_mask))
    return folds


class FoldResults(NamedTuple):
    """For each image, the fold that held it out, from 1, and that fold's prediction and outline."""

    fold_numbers: np.ndarray
    predictions: Predictions
    outlines: list[np.ndarray] | None


def cross_validate(examples: LabelledImages, folds: list[Fold], recipe: Recipe, task: FittingTask) -> FoldResults:
    """Fit `recipe` once per fold, with the seed and the device of `task`."""
    fold_numbers = np.zeros(len(examples.labels), int)
    predictions = Predictions(*np.zeros((2, len(fold_numbers), examples.labels.max() + 1)))
    outlines_by_row: dict[int, np.ndarray] = {}
    for fold_number, fold in enumerate(folds, 1):
        training, validation, test = map(examples.select_rows, fold)
        on_progress = prefix_stages(task.on_progress, f"Fold {fold_number} of {len(folds)}")
        trainer = ClassifierTrainer(replace(task, training=training, validation=validation, on_progress=on_progress))
        fold_predictions, outlines = trainer.get_or_fit_classifier(recipe).predict_images(test.images, on_progress)
        fold_numbers[fold.test_mask] = fold_number
        predictions.probabilities[fold.test_mask] = fold_predictions.probabilities
        predictions.thresholds[fold.test_mask] = fold_predictions.thresholds
        if outlines:
            outlines_by_row |= zip(np.flatnonzero(fold.test_mask).tolist(), outlines, strict=True)
    return FoldResults(fold_numbers, predictions, [outlines_by_row[row] for row in sorted(outlines_by_row)] or None)
