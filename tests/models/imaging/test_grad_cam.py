import copy
import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import center_of_mass

from models.imaging.examples import LabelledImages, SourceImage
from models.imaging.fitting import FittingTask
from models.imaging.grad_cam import compute_grad_cam
from models.imaging.recipes import build_recipe
from models.imaging.trainer import ClassifierTrainer
from tests.models.imaging.simulated_examples import CPU, simulate_examples

LESION_EXAMPLES = simulate_examples(12, 3, period=1)


@pytest.fixture(scope="module")
def heat_maps(classifier):
    return [compute_grad_cam(classifier, image, 1) for image in LESION_EXAMPLES.images]


def compute_mean_correlation(first_maps, second_maps):
    """The correlation with a map that is zero everywhere counts as 0."""
    pairs = zip(first_maps, second_maps, strict=True)
    return np.mean([np.corrcoef(first.ravel(), second.ravel())[0, 1] if second.any() else 0 for first, second in pairs])


def test_heat_map_peaks_on_lesion(heat_maps):
    peaks = [np.unravel_index(heat_map.argmax(), heat_map.shape) for heat_map in heat_maps]
    distances = np.linalg.norm(np.subtract(peaks, [center_of_mass(mask) for mask in LESION_EXAMPLES.masks]), axis=1)
    assert np.mean(distances < 6) >= 0.9


def test_heat_maps_of_two_classes_differ(classifier, heat_maps):
    other_maps = [compute_grad_cam(classifier, image, 0) for image in LESION_EXAMPLES.images]
    assert compute_mean_correlation(heat_maps, other_maps) < 0.1


def test_heat_maps_differ_from_those_of_random_weights(classifier, heat_maps):
    torch.manual_seed(0)
    randomised = copy.deepcopy(classifier)
    random_maps = []
    for image in LESION_EXAMPLES.images:  # each gets new weights, so that the result is not that of one draw
        for module in torch.nn.ModuleList([*randomised.networks, randomised.segmenter]).modules():
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d):
                module.reset_parameters()
        random_maps.append(compute_grad_cam(randomised, image, 1))
    assert compute_mean_correlation(heat_maps, random_maps) < 0.4


def test_heat_of_carcinoma_falls_on_carcinoma_half_of_tile(shared_data):
    directory = shared_data / "images" / "lc25000_lung"
    with (directory / "manifest.csv").open() as file:
        rows = list({row["patient_id"]: row for row in csv.DictReader(file)}.values())[::4]
    classes, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    assert classes.tolist() == ["lung_aca", "lung_n", "lung_scc"]
    images = [SourceImage(np.asarray(Image.open(directory / row["path"]))) for row in rows]
    examples = LabelledImages(images, labels, np.arange(len(rows)), [None] * len(rows))
    parts = np.arange(len(rows)) % 6
    task = FittingTask(examples.select_rows(parts > 1), examples.select_rows(parts == 1), 0, CPU)
    recipe = build_recipe("default", "tissue", images, backbone="scratch", epochs=4, generation_count=0)
    tissue_classifier = ClassifierTrainer(task).get_or_fit_classifier(replace(recipe, svm_c_values=(1,)))

    normal_images = examples.select_rows((parts == 0) & (labels == 1)).images
    heat_shares = []
    for class_index in (0, 2):
        carcinoma_images = examples.select_rows((parts == 0) & (labels == class_index)).images
        for quarter_turns, (carcinoma, normal) in enumerate(zip(carcinoma_images[:4], normal_images, strict=False)):
            height, width, _ = normal.pixels.shape
            is_carcinoma = np.rot90(np.indices((height, width))[1] < width // 2, quarter_turns)
            tile = SourceImage(np.where(is_carcinoma[..., None], carcinoma.pixels, normal.pixels))
            heat_map = compute_grad_cam(tissue_classifier, tile, class_index)
            heat_shares.append(heat_map[is_carcinoma].sum() / heat_map.sum())
    assert len(heat_shares) == 8 and np.mean(heat_shares) > 0.75
