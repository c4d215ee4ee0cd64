"""Platt scaling for any number of classes, which separates the evidence of an image from the classes' prevalence."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

OFFSET_PRIOR_STD = 0.5
LOG_OPTIMISM_PRIOR_STD = 0.5
MIN_SLOPE = 0.01  # a positive slope never reverses the ranking of the scores


class PlattScaling(NamedTuple):
    """The calibrated probabilities are softmax(slope * scores + offsets + log(prevalences))."""

    slope: float
    offsets: np.ndarray
    log_loss: float  # at the optimum, including the priors' penalties


def fit_platt_scaling(scores: np.ndarray, labels: np.ndarray, seen_mask: np.ndarray | None = None) -> PlattScaling:
    """Fit one slope, and one offset per class, to held-out `scores` of shape (images, classes).

    The result does not depend on the prevalences in `labels`. Platt's smoothed targets prevent probabilities of 0 and
    1 on a small or perfectly separated set. The offsets have a normal prior at zero, the SVM's own boundary.

    The rows in `seen_mask` were held out from the SVM but not from the networks, so their classes are further apart
    than those of new images. Their logits get an extra factor, the optimism, which is fitted and then discarded.
    """
    class_count = scores.shape[1]
    class_sizes = np.bincount(labels, minlength=class_count)
    log_prevalences = np.log(np.maximum(class_sizes, 1))
    row_class_sizes = class_sizes[labels, None]
    targets = (row_class_sizes * np.eye(class_count)[labels] + 1) / (row_class_sizes + class_count)
    is_seen = np.zeros((len(labels), 1)) if seen_mask is None else seen_mask[:, None]

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, log_optimism, offsets = parameters[0], parameters[1], parameters[2:]
        optimism = np.exp(log_optimism * is_seen)
        evidence = optimism * (slope * scores + offsets)
        log_probabilities = log_softmax(evidence + log_prevalences, axis=1)
        residuals = np.exp(log_probabilities) - targets
        precisions = np.array([0, LOG_OPTIMISM_PRIOR_STD**-2] + [OFFSET_PRIOR_STD**-2] * class_count)
        loss = precisions @ parameters**2 / 2 - np.sum(targets * log_probabilities)
        weighted = residuals * optimism
        gradient = [np.sum(weighted * scores), np.sum(residuals * evidence * is_seen), *weighted.sum(axis=0)]
        return loss / len(labels), (gradient + precisions * parameters) / len(labels)

    # If a class is absent, the offsets stay at zero so that the class can still be predicted.
    offset_bounds = (None, None) if class_sizes.all() else (0, 0)
    result = minimize(
        compute_loss_and_gradient,
        np.append(1.0, np.zeros(class_count + 1)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(MIN_SLOPE, None), (0, None)] + [offset_bounds] * class_count,
    )
    return PlattScaling(float(result.x[0]), result.x[2:], float(result.fun))
