import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from models.imaging.losses import compute_structure_loss
from models.imaging.outlines import compare_outlines, extract_outline, measure_long_axis


def create_rectangle(rows, columns):
    mask = np.zeros((30, 40), bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def list_boundary_pixels(mask):
    padded = np.pad(mask, 1)
    return np.argwhere(mask & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]))


@pytest.mark.parametrize(
    ("predicted_columns", "reference_columns", "expected"),
    [
        ((0, 15), (5, 20), (2 / 3, 1 / 2, 5)),
        ((0, 5), (0, 20), (2 / 5, 1 / 4, 15)),
        ((0, 10), (10, 20), (0, 0, 10)),
        ((0, 0), (10, 20), (0, 0, 50)),
        ((0, 0), (0, 0), (1, 1, 0)),
    ],
)
def test_agreement_matches_known_values(predicted_columns, reference_columns, expected):
    predicted, reference = (create_rectangle((5, 15), columns) for columns in (predicted_columns, reference_columns))
    assert compare_outlines(predicted, reference) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_hausdorff_distance_matches_all_pairs_reference(seed):
    first, second = gaussian_filter(np.random.default_rng(seed).normal(size=(2, 30, 40)), (0, 3, 3)) > 0.03
    distances = cdist(list_boundary_pixels(first), list_boundary_pixels(second))
    expected = max(np.percentile(distances.min(axis=axis), 95) for axis in (0, 1))
    assert compare_outlines(first, second).hd95_pixels == pytest.approx(expected)


def test_centred_lesion_keeps_central_region_and_long_axis_measures_largest():
    central, distant = create_rectangle((13, 17), (18, 23)), create_rectangle((0, 1), (0, 30))
    probabilities = 0.9 * (central | distant)
    np.testing.assert_array_equal(extract_outline(probabilities, is_centred_lesion=True), central)
    assert measure_long_axis(extract_outline(probabilities, is_centred_lesion=False)) == 30
    assert measure_long_axis(central) == np.hypot(3, 4) + 1


def test_structure_loss_matches_pixel_loop():
    mask = create_rectangle((2, 12), (20, 33))
    logits = np.random.default_rng(0).normal(size=mask.shape)
    probabilities = 1 / (1 + np.exp(-logits))
    weights = np.empty(mask.shape)
    for (row, column), value in np.ndenumerate(mask):
        weights[row, column] = 1 + 5 * abs(
            mask[max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5].mean() - value
        )
    cross_entropy = np.average(-np.log(np.where(mask, probabilities, 1 - probabilities)), weights=weights)
    intersection = np.sum(weights * probabilities * mask)
    union = np.sum(weights * (probabilities + mask)) - intersection
    actual = compute_structure_loss(torch.tensor(logits)[None, None], torch.tensor(mask).double()[None, None])
    assert actual.item() == pytest.approx(cross_entropy + 1 - (intersection + 1) / (union + 1))


def test_structure_loss_weighs_boundary_error_more_than_distant_error():
    mask = torch.tensor(create_rectangle((5, 15), (5, 15))).float()[None, None]

    def compute_loss_with_error(column):
        logits = 20 * mask - 10
        logits[0, 0, 10, column] = 10
        return compute_structure_loss(logits, mask).item()

    assert compute_loss_with_error(15) > 2 * compute_loss_with_error(35)
