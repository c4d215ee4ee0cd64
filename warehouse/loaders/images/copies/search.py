"""Grouping copies, in stages that each pass fewer pairs to a more exact comparison.

1. Summaries that flips and rotations do not change select a fixed number of neighbours for each image.
2. The magnitudes of the log-polar spectra rank those neighbours, and give each pair's stretches.
3. The phases give the best pairs' alignment.
4. The aligned pixels decide.

Memory is linear in the number of images. Only the first stage, a product of matrices, takes quadratic time.
"""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from warehouse.loaders.images.copies import log_polar
from warehouse.loaders.images.copies.log_polar import CENTRE, MAX_RING_SHIFT, RING_COUNT, STRETCHES, THUMBNAIL_SIDE
from warehouse.loaders.images.copies.registration import compute_detail_correlation

MIN_IMAGE_SIDE = 24  # a smaller image has too little detail to identify it
RADII = np.hypot(*np.indices((THUMBNAIL_SIDE, THUMBNAIL_SIDE)) - CENTRE) / CENTRE
DISCS = [np.flatnonzero(radius >= RADII) for radius in (0.06, 0.25, 1)]
QUANTILES = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
CHANNEL_WEIGHTS = np.array([[1], [3], [3]])  # chroma varies less than luma between the parts of one image
MAGNITUDE_SCALE = 100
# A signature is stored in raw.images as the bytes of one such record.
SIGNATURE_TYPE = np.dtype(
    [
        ("colours", "u1", (len(DISCS), 3, len(QUANTILES))),
        ("magnitudes", "i1", (len(STRETCHES), RING_COUNT, len(log_polar.HARMONICS))),
        ("thumbnail", "u1", (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),
    ]
)
COLOUR_NEIGHBOUR_COUNT = 64
MAGNITUDE_NEIGHBOUR_COUNT = 4
SEARCH_BLOCK_ELEMENTS = 2**22
MAX_MISMATCH_COUNT = 4  # the comparisons of an image end after this many that find no copy
MIN_SPECTRUM_CORRELATION = 0.55
# Different patients' nodules reach about 0.6, and copies exceed 0.9 unless compression has removed their detail.
MIN_DETAIL_CORRELATION = 0.8


def compute_signature(image: np.ndarray) -> bytes | None:
    """Return the signature of a uint8 `image` of shape (height, width, channels), or None if it is too small."""
    if min(image.shape[:2]) < MIN_IMAGE_SIDE:
        return None
    resized = Image.fromarray(image.squeeze()).resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    channels = np.asarray(resized.convert("YCbCr")).transpose(2, 0, 1)
    colours = [
        np.sort(channels.reshape(3, -1)[:, disc], kind="stable")[:, (QUANTILES * len(disc)).astype(int)]
        for disc in DISCS
    ]
    magnitudes = np.sqrt(np.abs([log_polar.compute_spectrum(channels[0], index) for index in range(len(STRETCHES))]))
    magnitudes -= magnitudes.mean(axis=2, keepdims=True)
    magnitudes -= magnitudes.mean(axis=1, keepdims=True)
    quantized = np.rint(magnitudes * MAGNITUDE_SCALE).clip(-127, 127)
    return np.array((colours, quantized, channels[0]), SIGNATURE_TYPE).tobytes()


def find_copy_groups(
    signatures: np.ndarray, first_new_index: int = 0, advance_progress: Callable[[int], object] | None = None
) -> list[set[int]]:
    """Partition the indices of `signatures` into sets of copies.

    The signatures before `first_new_index` are not compared with each other.
    """
    groups = DisjointSet(range(len(signatures)))
    compared_pairs = set()
    for index, neighbours in _find_neighbours(signatures, first_new_index):
        candidates = np.array([other for other in neighbours if not groups.connected(index, other)], int)
        mismatch_count = 0
        for other, stretch_indices in _rank_neighbours(signatures["magnitudes"], index, candidates):
            if groups.connected(index, other):
                continue
            if (other, index) not in compared_pairs and _is_copy(
                signatures["thumbnail"][[index, other]], stretch_indices
            ):
                groups.merge(index, other)
                continue
            compared_pairs.add((index, other))
            mismatch_count += 1
            if mismatch_count == MAX_MISMATCH_COUNT:
                break
        if advance_progress:
            advance_progress(1)
    return groups.subsets()


def _is_copy(thumbnails: np.ndarray, stretch_indices: tuple[int, int]) -> bool:
    correlation, matrix = log_polar.estimate_alignment(thumbnails, stretch_indices)
    if correlation < MIN_SPECTRUM_CORRELATION:
        return False
    return compute_detail_correlation(thumbnails, matrix) >= MIN_DETAIL_CORRELATION


def _find_neighbours(signatures: np.ndarray, first_new_index: int) -> Iterator[tuple[int, list[int]]]:
    """Yield each new index with the indices that are nearest in colours, or in magnitudes at the same zoom."""
    colours = (signatures["colours"] * CHANNEL_WEIGHTS).reshape(len(signatures), -1)
    magnitudes = signatures["magnitudes"][:, log_polar.UNSTRETCHED_INDEX, ::2].reshape(len(signatures), -1)
    searches = (
        _find_nearest_rows(colours, first_new_index, COLOUR_NEIGHBOUR_COUNT),
        _find_nearest_rows(magnitudes, first_new_index, MAGNITUDE_NEIGHBOUR_COUNT),
    )
    for index, nearest_rows in enumerate(zip(*searches, strict=True), first_new_index):
        yield index, np.union1d(*nearest_rows).tolist()


def _find_nearest_rows(features: np.ndarray, first_index: int, count: int) -> Iterator[np.ndarray]:
    """Yield, for each row from `first_index`, its own index and those of the `count` nearest rows."""
    features = (features - features.mean(axis=0)).astype(np.float32)
    half_norms = (features**2).sum(axis=1) / 2
    block_size = SEARCH_BLOCK_ELEMENTS // len(features) + 1
    count = min(count, len(features) - 1)
    for start in range(first_index, len(features), block_size):
        distances = half_norms - features[start : start + block_size] @ features.T
        yield from distances.argpartition(count, axis=1)[:, : count + 1]


def _rank_neighbours(
    magnitudes: np.ndarray, index: int, neighbours: np.ndarray
) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yield `neighbours` from the most similar, each with the stretch indices at which the pair is most similar."""
    if not len(neighbours):
        return
    own = magnitudes[index].astype(np.float32)
    others = magnitudes[neighbours].astype(np.float32)
    padded = np.pad(own, ((0, 0), (MAX_RING_SHIFT, MAX_RING_SHIFT), (0, 0)))
    shifted = np.stack([padded[:, start : start + RING_COUNT] for start in range(2 * MAX_RING_SHIFT + 1)])
    shifted = _normalize_rows(shifted.reshape(-1, own[0].size))
    scores = _normalize_rows(others.reshape(-1, own[0].size)) @ shifted.T
    scores = (
        scores.reshape(len(neighbours), len(STRETCHES), -1, len(STRETCHES)).max(axis=2).reshape(len(neighbours), -1)
    )
    for position in np.argsort(-scores.max(axis=1), kind="stable"):
        other_stretch, own_stretch = divmod(int(scores[position].argmax()), len(STRETCHES))
        yield int(neighbours[position]), (own_stretch, other_stretch)


def _normalize_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1)[:, None]
