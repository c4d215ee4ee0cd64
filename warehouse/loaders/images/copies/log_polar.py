"""The log-polar spectrum of a thumbnail: angular Fourier coefficients on rings about its centre.

A zoom shifts the rings, a rotation changes the phases, and a flip conjugates them. A stretch along the rows or the
columns has no such rule, so there is one spectrum for each of STRETCHES, on ellipses that undo it.
"""

from functools import cache

import numpy as np
from scipy import fft, sparse
from scipy.ndimage import gaussian_filter1d

THUMBNAIL_SIDE = 96
CENTRE = (THUMBNAIL_SIDE - 1) / 2
# Logarithms of the aspect ratio. Augmentation that rotates, crops and resizes to a square stretches by up to 1.7.
STRETCHES = np.linspace(-0.45, 0.45, 7)
UNSTRETCHED_INDEX = len(STRETCHES) // 2
RING_COUNT = 25
RING_STEP = 0.075  # in the logarithm of the radius
MAX_RING_SHIFT = 10  # a zoom of 2.1
CIRCLES_PER_RING = 2
ANGLE_COUNT = 128
HARMONICS = np.arange(2, 18)
SMOOTHING_RINGS = 0.7
BACKGROUND_RINGS = 3
MIN_RING_AMPLITUDE = 0.5  # in grey levels; a flatter ring is not amplified to the amplitude of the others
ROTATIONS = np.linspace(0, 2 * np.pi, 128, endpoint=False)
RING_SHIFTS = np.arange(-MAX_RING_SHIFT, MAX_RING_SHIFT + 1)


def compute_spectrum(thumbnail: np.ndarray, stretch_index: int) -> np.ndarray:
    """Return complex coefficients of shape (rings, harmonics), from the outermost ring, scaled to equal amplitudes."""
    circles = (_build_sampling_matrix(stretch_index) @ thumbnail.ravel().astype(np.float32)).reshape(-1, ANGLE_COUNT)
    spectrum = fft.rfft(_build_ring_filter() @ circles, norm="forward")[:, HARMONICS]
    spectrum *= np.sqrt(HARMONICS)  # fine detail is weaker than coarse detail, and identifies an image better
    amplitudes = np.linalg.norm(spectrum, axis=1, keepdims=True) / len(HARMONICS) ** 0.5
    return spectrum / np.maximum(amplitudes, MIN_RING_AMPLITUDE)


def estimate_alignment(thumbnails: np.ndarray, stretch_indices: tuple[int, int]) -> tuple[float, np.ndarray]:
    """Search all zooms, rotations and flips of two thumbnails. Return the highest correlation of their spectra.

    Also return the 2 x 2 matrix that maps a (row, column) offset from the centre of the first to one in the second.
    """
    first, second = map(compute_spectrum, thumbnails, stretch_indices, strict=True)
    indices = np.arange(RING_COUNT) + RING_SHIFTS[:, None]
    overlaps = (indices >= 0) & (indices < RING_COUNT)
    shifted = second[indices % RING_COUNT] * overlaps[..., None]
    norms = np.sqrt(overlaps @ (np.abs(first) ** 2).sum(axis=1) * (np.abs(shifted) ** 2).sum(axis=(1, 2)))
    cross_spectra = np.einsum("frk,srk->fsk", np.stack([first.conj(), first]), shifted)
    correlations = (cross_spectra @ _build_rotation_matrix()).real / np.maximum(norms, 1)[:, None]
    is_flipped, shift_index, rotation_index = np.unravel_index(correlations.argmax(), correlations.shape)
    cosine, sine = np.cos(ROTATIONS[rotation_index]), np.sin(ROTATIONS[rotation_index])
    rotation = np.array([[cosine, sine], [-sine, cosine]]) * [-1 if is_flipped else 1, 1]
    first_axes, second_axes = map(_get_ellipse_axes, stretch_indices)
    zoom = np.exp(-RING_STEP * RING_SHIFTS[shift_index])
    return correlations.max(), zoom * second_axes[:, None] * rotation / first_axes


def _get_ellipse_axes(stretch_index: int) -> np.ndarray:
    """Return the (row, column) semi-axes of the largest ellipse with this stretch, as fractions of the radius."""
    return np.minimum(np.exp(STRETCHES[stretch_index] * np.array([1, -1])), 1)


@cache
def _build_sampling_matrix(stretch_index: int) -> sparse.csr_array:
    """Return the matrix that interpolates a flattened thumbnail bilinearly on concentric ellipses."""
    radii = (CENTRE - 1) * np.exp(-RING_STEP / CIRCLES_PER_RING * np.arange(RING_COUNT * CIRCLES_PER_RING))
    points = np.outer(radii, np.exp(2j * np.pi * np.arange(ANGLE_COUNT) / ANGLE_COUNT)).ravel()
    rows, columns = CENTRE + _get_ellipse_axes(stretch_index)[:, None] * [points.imag, points.real]
    pixel_rows = np.floor(rows) + np.array([[0], [0], [1], [1]])
    pixel_columns = np.floor(columns) + np.array([[0], [1], [0], [1]])
    weights = (1 - np.abs(rows - pixel_rows)) * (1 - np.abs(columns - pixel_columns))
    indices = np.tile(np.arange(len(points)), 4), (pixel_rows * THUMBNAIL_SIDE + pixel_columns).astype(int).ravel()
    return sparse.csr_array((weights.ravel(), indices), shape=(len(points), THUMBNAIL_SIDE**2), dtype=np.float32)


@cache
def _build_ring_filter() -> np.ndarray:
    """Return the matrix that band-pass filters the sampled circles along the radius, and keeps one for each ring."""
    identity = np.eye(RING_COUNT * CIRCLES_PER_RING, dtype=np.float32)
    smoothing, background = (
        gaussian_filter1d(identity, sigma * CIRCLES_PER_RING, axis=0) for sigma in (SMOOTHING_RINGS, BACKGROUND_RINGS)
    )
    return (smoothing - background)[::CIRCLES_PER_RING]


@cache
def _build_rotation_matrix() -> np.ndarray:
    return np.exp(1j * np.outer(HARMONICS, ROTATIONS)).astype(np.complex64)
