"""Removal of the training images' features from an SVM, so that a model file has no row about one patient."""

from dataclasses import replace

import torch

from models.imaging.svm import CalibratedSvm

CENTRE_COUNT = 1024
CENTRE_NOISE_STD = 0.1  # in standardised features; without noise, the centres' span would identify the support vectors
RIDGE_PENALTY = 1e-10


def replace_support_vectors(svm: CalibratedSvm) -> CalibratedSvm:
    """Return an SVM with nearly the same logits, none of whose vectors is the features of an image.

    A linear SVM becomes one weight vector per class, which is exact. An RBF SVM is refitted by least squares on random
    centres, drawn from the normal distribution that has the mean and the covariance of its support vectors.
    """
    vectors = svm.support_vectors.double()
    if svm.hyperparameters.kernel == "linear":
        identity = torch.eye(len(svm.intercepts), dtype=torch.float64)
        return replace(svm, support_vectors=svm.dual_coefficients.T @ vectors, dual_coefficients=identity)
    generator = torch.Generator().manual_seed(0)
    mixing, noise = (torch.randn(CENTRE_COUNT, size, generator=generator).double() for size in vectors.shape)
    mean = vectors.mean(dim=0)
    centres = (mean + mixing @ (vectors - mean) / len(vectors) ** 0.5 + CENTRE_NOISE_STD * noise).float()
    points = torch.cat([vectors, centres])
    compressed = replace(svm, support_vectors=centres)
    kernel = compressed.compute_kernel(points)
    normal_matrix = kernel.T @ kernel + RIDGE_PENALTY * len(points) * torch.eye(CENTRE_COUNT)
    coefficients = torch.linalg.solve(normal_matrix, kernel.T @ (svm.compute_logits(points) - svm.intercepts))
    return replace(compressed, dual_coefficients=coefficients)
