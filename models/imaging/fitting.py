"""Training the classifying networks and the segmenter, and extracting their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from models.imaging.backbones import create_backbone
from models.imaging.classifier import compute_network_features, compute_outlines
from models.imaging.examples import LabelledImages, SourceImage
from models.imaging.network import Network
from models.imaging.patient_folds import create_holdout_masks
from models.imaging.preprocessing import preprocess_images
from models.imaging.progress import ProgressCallback, ignore_progress, prefix_stages
from models.imaging.recipes import Recipe
from models.imaging.segmenter import Segmenter
from models.imaging.training import EpochMetrics, LabelledTensors, train_network

CALIBRATION_FOLD_COUNT = 3
# The calibration folds train their own networks if a class has fewer validation images than the first value, unless
# one network's training has more samples than the second.
MIN_VALIDATION_CLASS_SIZE = 8
MAX_RETRAINING_SAMPLES = 4500


@dataclass(frozen=True)
class CalibrationFold:
    """Some of the training images, and the features of all of them by networks that never saw those, if any."""

    holdout_mask: np.ndarray
    features: Tensor | None


@dataclass(frozen=True)
class TrainedNetworks:
    networks: list[Network]
    learning_curves: list[list[EpochMetrics]]
    training_features: Tensor
    validation_features: Tensor
    calibration_folds: list[CalibrationFold]


@dataclass(frozen=True)
class TrainedSegmenter:
    segmenter: Segmenter
    learning_curve: list[EpochMetrics]  # its accuracy is the Dice coefficient
    training_features: Tensor
    validation_features: Tensor
    training_outlines: list[np.ndarray]
    validation_outlines: list[np.ndarray]


@dataclass(frozen=True)
class FittingTask:
    """The data and the settings that every step shares. `training` must contain every class."""

    training: LabelledImages
    validation: LabelledImages
    seed: int
    device: torch.device
    on_progress: ProgressCallback = ignore_progress

    @property
    def class_count(self) -> int:
        return int(self.training.labels.max()) + 1

    @property
    def prevalences(self) -> np.ndarray:
        class_sizes = np.bincount(np.append(self.training.labels, self.validation.labels))
        return class_sizes / class_sizes.sum()


def fit_networks(task: FittingTask, recipe: Recipe) -> TrainedNetworks:
    """Train one network per crop size, and prepare the folds on which the SVM is calibrated."""
    networks, curves = _train_networks(task, recipe)
    training = task.training
    min_class_size = np.bincount(task.validation.labels, minlength=task.class_count).min()
    needs_retraining = (
        min_class_size < MIN_VALIDATION_CLASS_SIZE and recipe.epochs * len(training.labels) <= MAX_RETRAINING_SAMPLES
    )
    folds: list[CalibrationFold] = []
    for holdout_mask in create_holdout_masks(training.labels, training.patient_ids, CALIBRATION_FOLD_COUNT, task.seed):
        if not holdout_mask.any() or len(np.unique(training.labels[~holdout_mask])) < task.class_count:
            continue
        features = None
        if needs_retraining:
            on_progress = prefix_stages(task.on_progress, f"Calibration fold {len(folds) + 1}")
            fold_task = replace(task, training=training.select_rows(~holdout_mask), on_progress=on_progress)
            features = compute_network_features(_train_networks(fold_task, recipe)[0], training.images, on_progress)
        folds.append(CalibrationFold(holdout_mask, features))
    return TrainedNetworks(
        networks=networks,
        learning_curves=curves,
        training_features=compute_network_features(networks, training.images, task.on_progress),
        validation_features=compute_network_features(networks, task.validation.images, task.on_progress),
        calibration_folds=folds,
    )


def _train_networks(task: FittingTask, recipe: Recipe) -> tuple[list[Network], list[list[EpochMetrics]]]:
    torch.manual_seed(task.seed)
    rng = np.random.default_rng(task.seed)
    networks = [
        Network(*create_backbone(recipe), recipe, size, task.class_count).to(task.device) for size in recipe.crop_sizes
    ]
    training, validation = (
        LabelledTensors(
            _convert_to_tensor(examples.images, recipe, task), torch.tensor(examples.labels).to(task.device)
        )
        for examples in (task.training, task.validation)
    )
    stage = "Training the network on {}-pixel views"
    return networks, [
        train_network(network, training, validation, rng, stage.format(network.crop_size), task.on_progress)
        for network in networks
    ]


def fit_segmenter(task: FittingTask, recipe: Recipe) -> TrainedSegmenter:
    """Train the ViT-UNet on the training images that have a mask, and outline all images of `task`."""

    def convert_masked_examples(examples: LabelledImages) -> LabelledTensors:
        images = list(compress(examples.images, (mask is not None for mask in examples.masks)))
        masks = [
            SourceImage(mask[..., None] * np.uint8(255), image.spacing_mm)
            for image, mask in zip(examples.images, examples.masks, strict=True)
            if mask is not None
        ]
        return LabelledTensors(_convert_to_tensor(images, recipe, task), _convert_to_tensor(masks, recipe, task))

    torch.manual_seed(task.seed)
    segmenter = Segmenter(*create_backbone(recipe), recipe).to(task.device)
    training, validation = map(convert_masked_examples, (task.training, task.validation))
    rng = np.random.default_rng(task.seed)
    curve = train_network(segmenter, training, validation, rng, "Training the ViT-UNet", task.on_progress)
    training_features, training_outlines = compute_outlines(segmenter, task.training.images, task.on_progress)
    validation_features, validation_outlines = compute_outlines(segmenter, task.validation.images, task.on_progress)
    return TrainedSegmenter(
        segmenter, curve, training_features, validation_features, training_outlines, validation_outlines
    )


def _convert_to_tensor(images: Sequence[SourceImage], recipe: Recipe, task: FittingTask) -> Tensor:
    return torch.from_numpy(preprocess_images(images, recipe)).to(task.device)
