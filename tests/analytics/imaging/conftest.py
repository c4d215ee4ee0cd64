import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from PIL import Image

from analytics import Study
from analytics.simulate.images import simulate_images
from models.imaging import recipes

GIVEN_SPLITS = ["train"] * 13 + ["test"] * 7 + ["val"] * 4  # the seventh patient is in train and in test


@pytest.fixture(scope="module", autouse=True)
def small_default_recipe():
    sizes = {"image_size": 56, "crop_sizes": (56,), "view_count": 1, "generation_count": 2, "particle_count": 2}
    recipe = replace(recipes.WHOLE_RECIPE, **sizes, svm_c_values=(1,), svm_gamma_values=(0.1,))
    with (
        patch.dict(recipes.DEFAULT_RECIPES, whole=recipe),
        patch.dict(recipes.TRAINING_SAMPLE_BUDGETS, whole=0),
        patch.multiple(recipes, SEGMENTER_RECIPE=replace(recipes.SEGMENTER_RECIPE, view_count=1)),
        patch("models.imaging.fitting.MAX_RETRAINING_SAMPLES", 0),
        patch("models.imaging.svm_compression.CENTRE_COUNT", 256),
    ):
        yield


def write_outlined_image(directory):
    """Write a manifest of one image whose Otsu mask is 20 x 30 pixels, and whose outline is 20 x 20 pixels.

    The two masks have 20 x 10 pixels in common.
    """
    directory.mkdir()
    for name, columns in (("image.png", slice(10, 40)), ("outline.png", slice(30, 50))):
        pixels = np.zeros((64, 64), np.uint8)
        pixels[10:30, columns] = 255
        Image.fromarray(pixels).save(directory / name)
    (directory / "manifest.csv").write_text("path,mask\nimage.png,outline.png\n")
    return directory / "manifest.csv"


def load_datasets(study, directory):
    """`clinic` has other images of 10 patients of `sim`, and 10 new patients. The rest are variations of `clinic`."""
    study.load_images(simulate_images(directory / "sim", 70, has_masks=True), "sim")
    clinic = pl.read_csv(simulate_images(directory / "clinic", 20, seed=1, has_masks=True))
    patient_ids = pl.col("patient_id").str.replace(r"SIM-1-(000\d|0010)", "SIM-0-$1")
    clinic.with_columns(patient_ids).write_csv(directory / "clinic" / "manifest.csv")
    study.load_images(directory / "clinic" / "manifest.csv", "clinic")
    other = pl.read_csv(simulate_images(directory / "other", 12, seed=2))
    manifests = {
        "unlabelled": other.select("path"),
        "benign": other.filter(label="benign").select("path", "label"),
        "renamed": other.select("path", pl.col("label").replace("malignant", "cancer")),
        "given": other.select("path", "patient_id", "label", split=pl.Series(GIVEN_SPLITS)),
    }
    for name, manifest in manifests.items():
        manifest.write_csv(directory / "other" / f"{name}.csv")
        study.load_images(directory / "other" / f"{name}.csv", name)
    study.load_images(write_outlined_image(directory / "outlined"), "outlined")


@pytest.fixture(scope="module")
def trained_study(small_default_recipe, create_empty_study, copy_cached_directory):
    """A study with a model of `sim`. Tests must not change it."""

    def create_study(directory):
        study = Study(shutil.copytree(create_empty_study().root, directory))
        load_datasets(study, directory / "images")
        study.build()
        shutil.rmtree(directory / "images")
        study.train_image_vit("sim", backbone="scratch", epochs=6, explain=4)

    return Study(copy_cached_directory("image-study", create_study))


@pytest.fixture
def study(trained_study, tmp_path):
    return Study(shutil.copytree(trained_study.root, tmp_path / "moved"))
