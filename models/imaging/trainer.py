"""Fitting whole classifiers, with a cache of the parts that different recipes share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from models.imaging.classifier import Classifier, SvmHead
from models.imaging.examples import SourceImage
from models.imaging.fitting import FittingTask, TrainedNetworks, TrainedSegmenter, fit_networks, fit_segmenter
from models.imaging.head_fitting import concatenate_features, fit_head
from models.imaging.predictions import Predictions
from models.imaging.recipes import Recipe, build_segmenter_recipe
from models.swarm import SwarmResult


class ClassifierTrainer:
    def __init__(self, task: FittingTask) -> None:
        self.task = task
        self._network_cache: dict[Recipe, TrainedNetworks] = {}
        self._segmenter_cache: dict[Recipe, TrainedSegmenter] = {}
        self._head_cache: dict[Recipe, tuple[SvmHead, SwarmResult | None]] = {}

    def get_or_train_networks(self, recipe: Recipe) -> TrainedNetworks:
        cache_key = replace(recipe, particle_count=0, generation_count=0, segmenter_epochs=0)
        if cache_key not in self._network_cache:
            self._network_cache[cache_key] = fit_networks(self.task, recipe)
        return self._network_cache[cache_key]

    def get_or_train_segmenter(self, recipe: Recipe) -> TrainedSegmenter | None:
        if not recipe.segmenter_epochs:
            return None
        segmenter_recipe = build_segmenter_recipe(recipe, self.task.training.images)
        if segmenter_recipe not in self._segmenter_cache:
            self._segmenter_cache[segmenter_recipe] = fit_segmenter(self.task, segmenter_recipe)
        return self._segmenter_cache[segmenter_recipe]

    def get_or_fit_head(self, recipe: Recipe) -> tuple[SvmHead, SwarmResult | None]:
        if recipe not in self._head_cache:
            segmenter = self.get_or_train_segmenter(recipe)
            self._head_cache[recipe] = fit_head(self.task, recipe, self.get_or_train_networks(recipe), segmenter)
        return self._head_cache[recipe]

    def get_or_fit_classifier(self, recipe: Recipe) -> Classifier:
        head, _ = self.get_or_fit_head(recipe)
        trained_segmenter = self.get_or_train_segmenter(recipe)
        segmenter = trained_segmenter.segmenter if trained_segmenter else None
        return Classifier(recipe, self.get_or_train_networks(recipe).networks, segmenter, head)

    def predict_own_images(self, recipe: Recipe) -> tuple[Predictions, Predictions]:
        """Return the predictions for the training images and the validation images, from their cached features."""
        head, _ = self.get_or_fit_head(recipe)
        training, validation = concatenate_features(
            self.get_or_train_networks(recipe), self.get_or_train_segmenter(recipe)
        )
        return head.predict_classes(training), head.predict_classes(validation)

    def predict_all_images(
        self, recipe: Recipe, images: Sequence[SourceImage], training_mask: np.ndarray, validation_mask: np.ndarray
    ) -> tuple[Predictions, list[np.ndarray] | None]:
        """Like `Classifier.predict_images`, but reuse the features of the task's images, which the masks select."""
        classifier = self.get_or_fit_classifier(recipe)
        segmenter = self.get_or_train_segmenter(recipe)
        probabilities = [predictions.probabilities for predictions in self.predict_own_images(recipe)]
        outlines = [*segmenter.training_outlines, *segmenter.validation_outlines] if segmenter else []
        other_mask = ~training_mask & ~validation_mask
        if other_mask.any():
            other_images = list(compress(images, other_mask))
            other_predictions, other_outlines = classifier.predict_images(other_images, self.task.on_progress)
            probabilities.append(other_predictions.probabilities)
            outlines += other_outlines or []
        order = np.concatenate(
            [np.flatnonzero(mask) for mask in (training_mask, validation_mask, other_mask)]
        ).argsort()
        thresholds = classifier.head.thresholds.numpy()
        predictions = Predictions.from_probabilities(np.concatenate(probabilities)[order], thresholds)
        return predictions, [outlines[index] for index in order] if segmenter else None
