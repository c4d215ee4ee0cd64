"""A one-vs-rest support vector machine with calibrated probabilities.

scikit-learn fits it on a precomputed kernel matrix, which uses BLAS where libsvm's own kernels do not. The solution
is held as tensors, so that it is saved without pickle and Grad-CAM can differentiate the reported probability.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from sklearn import config_context
from sklearn.svm import SVC
from torch import Tensor

from models.imaging.calibration import fit_platt_scaling
from models.imaging.recipes import Recipe


@dataclass(frozen=True)
class SvmHyperparameters:
    """Both kernels average over the features instead of summing, so that one value suits any number of features.

    The field names are stored in the model file and in the run's settings.
    """

    kernel: str
    c: float
    gamma: float
    is_balanced: bool = False  # whether each class has the same total weight


@dataclass(frozen=True)
class SvmDataset:
    """Standardised features of shape (images, features), and class indices."""

    training_features: np.ndarray
    training_labels: np.ndarray
    validation_features: np.ndarray
    validation_labels: np.ndarray

    def select_columns(self, mask: np.ndarray) -> SvmDataset:
        return replace(
            self,
            training_features=self.training_features.compress(mask, axis=1),
            validation_features=self.validation_features.compress(mask, axis=1),
        )


class SvmSolution(NamedTuple):
    dual_coefficients: np.ndarray  # (training images, classes)
    intercepts: np.ndarray
    validation_scores: np.ndarray  # (validation images, classes), uncalibrated


@dataclass(frozen=True)
class CalibratedSvm:
    """A fitted SVM whose coefficients and intercepts include the Platt scaling."""

    hyperparameters: SvmHyperparameters
    support_vectors: Tensor  # (support vectors, features)
    dual_coefficients: Tensor  # (support vectors, classes)
    intercepts: Tensor

    def compute_kernel(self, features: Tensor) -> Tensor:
        """Return the differentiable kernel between `features` and the support vectors."""
        features, support_vectors = features.double(), self.support_vectors.double()
        feature_count = features.shape[1]
        if self.hyperparameters.kernel == "linear":
            return features @ support_vectors.T / feature_count
        return torch.exp(-self.hyperparameters.gamma / feature_count * torch.cdist(features, support_vectors).square())

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.compute_kernel(features) @ self.dual_coefficients + self.intercepts


def solve_svm(dataset: SvmDataset, hyperparameters: SvmHyperparameters) -> SvmSolution:
    """Fit one SVM per class to the training images, and score the validation images.

    Two classes need one SVM, and the scores of class 0 are then zero.
    """
    labels = dataset.training_labels
    class_count = int(labels.max()) + 1
    dual_coefficients = np.zeros((len(labels), class_count))
    intercepts = np.zeros(class_count)
    training_kernel = _compute_kernel_matrix(dataset.training_features, dataset.training_features, hyperparameters)
    validation_kernel = _compute_kernel_matrix(dataset.validation_features, dataset.training_features, hyperparameters)
    class_weight = "balanced" if hyperparameters.is_balanced else None
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for label in range(class_count) if class_count > 2 else [1]:
            svc = SVC(C=hyperparameters.c, kernel="precomputed", class_weight=class_weight, random_state=0)
            svc.fit(training_kernel, labels == label)
            dual_coefficients[svc.support_, label] = svc.dual_coef_[0]
            intercepts[label] = svc.intercept_[0]
    return SvmSolution(dual_coefficients, intercepts, validation_kernel @ dual_coefficients + intercepts)


def _compute_kernel_matrix(left: np.ndarray, right: np.ndarray, hyperparameters: SvmHyperparameters) -> np.ndarray:
    """Compute in place and in the features' precision. scikit-learn's kernels would convert float32 to float64."""
    kernel = left @ right.T
    if hyperparameters.kernel == "linear":
        return (kernel / left.shape[1]).astype(float)
    kernel -= np.vecdot(left, left)[:, None] / 2
    kernel -= np.vecdot(right, right) / 2
    kernel *= 2 * hyperparameters.gamma / left.shape[1]
    return np.exp(kernel, out=kernel).astype(float)


def compute_validation_cost(dataset: SvmDataset, hyperparameters: SvmHyperparameters, metric: str) -> float:
    """Return the validation error rate if `metric` is "error", and otherwise the calibrated log-loss."""
    scores = solve_svm(dataset, hyperparameters).validation_scores
    if metric == "error":
        return float(np.mean(dataset.validation_labels != scores.argmax(axis=1)))
    return fit_platt_scaling(scores, dataset.validation_labels).log_loss


def tune_hyperparameters(dataset: SvmDataset, recipe: Recipe) -> SvmHyperparameters:
    """Return the kernel, C and gamma with the lowest validation cost. Ties go to the smallest C and gamma."""
    candidates = [
        SvmHyperparameters(kernel, c, gamma, is_balanced=recipe.thresholds == "balanced")
        for kernel, c, gamma in product(recipe.svm_kernels, recipe.svm_c_values, recipe.svm_gamma_values)
        if kernel == "rbf" or gamma == recipe.svm_gamma_values[0]  # the linear kernel ignores gamma
    ]
    return min(candidates, key=lambda candidate: compute_validation_cost(dataset, candidate, recipe.validation_metric))


def build_calibrated_svm(
    dataset: SvmDataset, hyperparameters: SvmHyperparameters, solution: SvmSolution, slope: float, offsets: np.ndarray
) -> CalibratedSvm:
    """Return the SVM whose logits are `slope` times the scores of `solution`, plus `offsets`."""
    is_support_vector = solution.dual_coefficients.any(axis=1)
    return CalibratedSvm(
        hyperparameters=hyperparameters,
        support_vectors=torch.tensor(dataset.training_features[is_support_vector]),
        dual_coefficients=torch.tensor(slope * solution.dual_coefficients[is_support_vector]),
        intercepts=torch.tensor(slope * solution.intercepts + offsets),
    )
