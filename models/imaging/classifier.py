"""A trained classifier: from decoded images to class probabilities, answers and outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.imaging.examples import SourceImage
from models.imaging.network import Network, extract_features
from models.imaging.outlines import extract_outline
from models.imaging.predictions import Predictions
from models.imaging.preprocessing import preprocess_images, restore_source_frame
from models.imaging.progress import ProgressCallback, ignore_progress
from models.imaging.recipes import Recipe
from models.imaging.segmenter import Segmenter, segment_images
from models.imaging.svm import CalibratedSvm

SVM_BATCH_SIZE = 4096


@dataclass(frozen=True)
class SvmHead:
    """Standardises the features, applies the feature mask, and scores the result with the SVM."""

    feature_mean: Tensor
    feature_std: Tensor  # divided by the feature's weight in the kernel
    feature_mask: Tensor
    svm: CalibratedSvm
    thresholds: Tensor  # see `Predictions`
    outline_svm: CalibratedSvm | None = None  # of the segmenter's features, which are the last columns

    @property
    def outline_feature_count(self) -> int:
        return self.outline_svm.support_vectors.shape[1] if self.outline_svm else 0

    def compute_logits(self, features: Tensor) -> Tensor:
        features = (features - self.feature_mean) / self.feature_std
        logits = self.svm.compute_logits(features[:, self.feature_mask])
        if self.outline_svm is None:
            return logits
        return logits + self.outline_svm.compute_logits(features[:, -self.outline_feature_count :])

    def predict_classes(self, features: Tensor) -> Predictions:
        batches = features.split(SVM_BATCH_SIZE)
        probabilities = torch.cat([self.compute_logits(batch).softmax(dim=1) for batch in batches]).numpy()
        return Predictions.from_probabilities(probabilities, self.thresholds.numpy())


@dataclass(frozen=True)
class Classifier:
    """The head's features are those of each network, followed by the segmenter's if there is one."""

    recipe: Recipe
    networks: list[Network]
    segmenter: Segmenter | None
    head: SvmHead

    def predict_images(
        self, images: Sequence[SourceImage], on_progress: ProgressCallback = ignore_progress
    ) -> tuple[Predictions, list[np.ndarray] | None]:
        """Return the predictions, and each image's boolean outline if there is a segmenter."""
        features = compute_network_features(self.networks, images, on_progress)
        if self.segmenter is None:
            return self.head.predict_classes(features), None
        outline_features, outlines = compute_outlines(self.segmenter, images, on_progress)
        return self.head.predict_classes(torch.cat([features, outline_features], dim=1)), outlines


def compute_network_features(
    networks: list[Network], images: Sequence[SourceImage], on_progress: ProgressCallback = ignore_progress
) -> Tensor:
    """Preprocess `images`, and return the concatenated features of all `networks`, on the CPU."""
    pixels = torch.from_numpy(preprocess_images(images, networks[0].recipe))
    return torch.cat([extract_features(network, pixels, on_progress) for network in networks], dim=1).cpu()


def compute_outlines(
    segmenter: Segmenter, images: Sequence[SourceImage], on_progress: ProgressCallback = ignore_progress
) -> tuple[Tensor, list[np.ndarray]]:
    """Return the segmenter's features, and the outline of each image in its own pixels."""
    recipe = segmenter.recipe
    segmentation = segment_images(segmenter, torch.from_numpy(preprocess_images(images, recipe)), on_progress)
    outlines = [
        extract_outline(restore_source_frame(probabilities[0], image, recipe), recipe.framing == "lesion")
        for probabilities, image in zip(segmentation.probabilities.numpy(), images, strict=True)
    ]
    return segmentation.features, outlines
