"""Comparing the fine detail of two thumbnails, after refining their alignment by Gauss-Newton steps."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from warehouse.loaders.images.copies.log_polar import CENTRE

GRID_SIDE = 56
GRID = np.stack([*np.meshgrid(*[np.linspace(-1, 1, GRID_SIDE)] * 2, indexing="ij"), np.ones((GRID_SIDE, GRID_SIDE))])
# The standard deviations of these Gaussian filters are in grid points.
ALIGNMENT_SIGMAS = (2.0, 1.2, 0.7, 0.7)  # one Gauss-Newton step for each
DETAIL_SIGMA = 0.7
BACKGROUND_SIGMA_RATIO = 2
CONTRAST_SIGMA = 2.5
MIN_CONTRAST = 0.5  # in grey levels; weaker detail does not survive compression


def compute_detail_correlation(thumbnails: np.ndarray, matrix: np.ndarray) -> float:
    """Return the correlation of two thumbnails' detail. `matrix` roughly maps offsets in the first to the second.

    Contrast is equalized first. Otherwise one strong edge, such as the chest wall, makes different patients alike.
    """
    first, second = thumbnails
    if abs(np.linalg.det(matrix)) > 1:  # the grid covers the thumbnail that shows less
        first, second, matrix = second, first, np.linalg.inv(matrix)
    reference = _sample_grid(first, np.eye(2, 3) * CENTRE)[0]
    transform = np.pad(matrix, ((0, 0), (0, 1))) * CENTRE
    for sigma in ALIGNMENT_SIGMAS:
        values, inside = _sample_grid(second, transform)
        target, moving = _filter_detail(np.stack([reference, values]), sigma)
        gradients = np.stack(np.gradient((target + moving) / 2, 2 / (GRID_SIDE - 1))) * inside
        jacobian = (gradients[:, None] * GRID).reshape(6, -1)
        step = np.linalg.solve(jacobian @ jacobian.T + np.eye(6), jacobian @ (target - moving).ravel())
        transform += transform[:, :2] @ step.reshape(2, 3)
    values, inside = _sample_grid(second, transform)
    target, moving = _filter_detail(np.stack([reference, values]), DETAIL_SIGMA)[:, inside]
    return target @ moving / max(np.linalg.norm(target) * np.linalg.norm(moving), 1)


def _sample_grid(thumbnail: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values at the transformed grid points, and a mask of the points that lie inside the thumbnail."""
    offsets = np.tensordot(transform, GRID, 1)
    values = map_coordinates(thumbnail, CENTRE + offsets, np.float32, order=1, mode="nearest")
    return values, np.abs(offsets).max(axis=0) <= CENTRE


def _filter_detail(images: np.ndarray, sigma: float) -> np.ndarray:
    """Band-pass filter `images`, and divide them by their local contrast."""
    detail = _blur(images, sigma) - _blur(images, sigma * BACKGROUND_SIGMA_RATIO)
    return detail / np.sqrt(_blur(detail**2, CONTRAST_SIGMA) + MIN_CONTRAST**2)


def _blur(images: np.ndarray, sigma: float) -> np.ndarray:
    matrix = _build_blur_matrix(sigma)
    return matrix @ images @ matrix.T


@cache
def _build_blur_matrix(sigma: float) -> np.ndarray:
    return gaussian_filter1d(np.eye(GRID_SIDE, dtype=np.float32), sigma, axis=0)
