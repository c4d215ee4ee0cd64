"""Fitting the SVM to the networks' features: tuning, feature selection, calibration and thresholds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.imaging.calibration import fit_platt_scaling
from models.imaging.classifier import SvmHead
from models.imaging.feature_selection import select_features
from models.imaging.fitting import FittingTask, TrainedNetworks, TrainedSegmenter
from models.imaging.lesion_features import MEASUREMENT_COUNT
from models.imaging.recipes import Recipe
from models.imaging.svm import (
    SvmDataset,
    SvmHyperparameters,
    SvmSolution,
    build_calibrated_svm,
    solve_svm,
    tune_hyperparameters,
)
from models.imaging.svm_compression import replace_support_vectors
from models.swarm import SwarmResult

MAX_SVM_IMAGES = 3000  # the kernel matrix is quadratic in this; the networks train on every image
MIN_FEATURE_STD = 1e-6
# Chosen by cross-validation on LIDC-IDRI's training and validation patients, where nearby values do as well.
OUTLINE_SVM = SvmHyperparameters("rbf", c=10.0, gamma=0.05)


class _Holdout(NamedTuple):
    """Each SVM's scores of images that it was not fitted to. If `is_seen`, the networks were trained on them."""

    solutions: list[SvmSolution]
    labels: np.ndarray
    is_seen: bool


def concatenate_features(trained: TrainedNetworks, segmenter: TrainedSegmenter | None) -> tuple[Tensor, Tensor]:
    """Return the SVM's features of the training images and of the validation images."""
    if segmenter is None:
        return trained.training_features, trained.validation_features
    return (
        torch.cat([trained.training_features, segmenter.training_features], dim=1),
        torch.cat([trained.validation_features, segmenter.validation_features], dim=1),
    )


def choose_thresholds(prevalences: np.ndarray, recipe: Recipe) -> np.ndarray:
    """For calibrated probabilities, thresholds at the prevalences maximise the mean of the classes' recall."""
    return prevalences if recipe.thresholds == "balanced" else np.full_like(prevalences, 1 / len(prevalences))


def fit_head(
    task: FittingTask, recipe: Recipe, trained: TrainedNetworks, segmenter: TrainedSegmenter | None
) -> tuple[SvmHead, SwarmResult | None]:
    """Tune the SVM, select its features and calibrate it. The swarm is skipped if `recipe.generation_count` is 0.

    The segmenter's features get an SVM of their own. The networks have seen the training labels, so one SVM for all
    features would overrate theirs.
    """
    labels = task.training.labels
    features, validation_features = concatenate_features(trained, segmenter)
    is_outline_feature = np.arange(features.shape[1]) >= trained.training_features.shape[1]
    mean, std = _fit_standardisation(features, is_outline_feature)
    dataset = _build_dataset(
        (features - mean) / std, labels, (validation_features - mean) / std, task.validation.labels
    )
    network_dataset = dataset.select_columns(~is_outline_feature)
    hyperparameters = tune_hyperparameters(network_dataset, recipe)
    feature_mask, swarm_result = ~is_outline_feature, None
    if recipe.generation_count:
        selected, swarm_result = select_features(network_dataset, hyperparameters, recipe, task.seed, task.on_progress)
        feature_mask[~is_outline_feature] = selected
    members = [(feature_mask, hyperparameters)]
    if segmenter:
        members.append((is_outline_feature, replace(OUTLINE_SVM, is_balanced=hyperparameters.is_balanced)))

    def solve_members(values: SvmDataset) -> list[SvmSolution]:
        return [
            solve_svm(values.select_columns(mask), member_hyperparameters) for mask, member_hyperparameters in members
        ]

    solutions = solve_members(dataset)
    holdouts = [_Holdout(solutions, dataset.validation_labels, is_seen=False)]
    for fold in trained.calibration_folds:
        fold_networks = trained if fold.features is None else replace(trained, training_features=fold.features)
        values, holdout = concatenate_features(fold_networks, segmenter)[0], fold.holdout_mask
        fold_mean, fold_std = _fit_standardisation(values[~holdout], is_outline_feature)
        values = (values - fold_mean) / fold_std
        fold_dataset = _build_dataset(values[~holdout], labels[~holdout], values[holdout], labels[holdout])
        holdouts.append(_Holdout(solve_members(fold_dataset), labels[holdout], is_seen=fold.features is None))
    slopes, offsets = _calibrate_members(holdouts)
    offsets = (offsets + np.log(task.prevalences)) / len(members)
    svms = [
        replace_support_vectors(build_calibrated_svm(dataset.select_columns(mask), settings, solution, slope, offsets))
        for (mask, settings), solution, slope in zip(members, solutions, slopes, strict=True)
    ]
    thresholds = torch.tensor(choose_thresholds(task.prevalences, recipe))
    outline_svm = svms[1] if segmenter else None
    return SvmHead(mean, std, torch.from_numpy(feature_mask), svms[0], thresholds, outline_svm), swarm_result


def _calibrate_members(holdouts: list[_Holdout]) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope of each SVM's scores, and the classes' offsets, in the logits.

    The slopes are proportional to those of each SVM calibrated alone, so that an uninformative one has no weight.
    """
    scores = np.concatenate([[solution.validation_scores for solution in each.solutions] for each in holdouts], axis=1)
    labels = np.concatenate([each.labels for each in holdouts])
    seen_mask = np.concatenate([np.full(len(each.labels), each.is_seen) for each in holdouts])
    weights = np.array(
        [fit_platt_scaling(scores[0], labels, seen_mask).slope]
        + [fit_platt_scaling(outline_scores, labels).slope for outline_scores in scores[1:]]
    )
    weights /= weights.sum()
    slope, offsets, _ = fit_platt_scaling(np.tensordot(weights, scores, axes=1), labels, seen_mask)
    return slope * weights, offsets


def _fit_standardisation(features: Tensor, is_outline_feature: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return each feature's mean, and its standard deviation divided by its weight.

    The outline's measurements, which are the last columns, weigh about as much together as its pooled tokens.
    """
    std = features.std(dim=0).clamp(min=MIN_FEATURE_STD)
    if is_outline_feature.any():
        std[-MEASUREMENT_COUNT:] /= float(is_outline_feature.sum() / MEASUREMENT_COUNT) ** 0.5
    return features.mean(dim=0), std


def _build_dataset(
    training_features: Tensor, training_labels: np.ndarray, holdout_features: Tensor, holdout_labels: np.ndarray
) -> SvmDataset:
    """Keep up to `MAX_SVM_IMAGES` random training rows, drawn round-robin by class so that a rare class loses none."""
    shuffled_indices = np.random.default_rng(0).permutation(len(training_labels))
    rank_in_class = np.empty(len(training_labels))
    for label in np.unique(training_labels):
        class_indices = shuffled_indices[training_labels[shuffled_indices] == label]
        rank_in_class[class_indices] = np.arange(len(class_indices))
    rows = np.sort(np.argsort(rank_in_class, kind="stable")[:MAX_SVM_IMAGES])
    return SvmDataset(training_features.numpy()[rows], training_labels[rows], holdout_features.numpy(), holdout_labels)
