"""Small recipes, and simulated scans to fit them to."""

from dataclasses import replace

import numpy as np
import torch

from analytics.simulate.images import simulate_scan
from models.imaging.examples import LabelledImages, SourceImage
from models.imaging.fitting import FittingTask
from models.imaging.recipes import build_recipe
from models.imaging.trainer import ClassifierTrainer

CPU = torch.device("cpu")
SMALL_RECIPE = replace(
    build_recipe("default", "whole", [], backbone="scratch", epochs=10, image_size=56, crop_sizes=(56,)),
    generation_count=0,
    svm_c_values=(1,),
    svm_gamma_values=(0.1,),
    segmenter_epochs=5,
)
TINY_RECIPE = replace(
    SMALL_RECIPE,
    epochs=1,
    depth=1,
    patch_grid_size=4,
    embedding_dim=16,
    view_count=1,
    particle_count=2,
    generation_count=2,
    segmenter_epochs=0,
)


def simulate_examples(count, seed, period=2):
    """Return scans of which the last of every `period` has a lesion."""
    rng = np.random.default_rng(seed)
    labels = (np.arange(1, count + 1) % period == 0).astype(int)
    scans = [simulate_scan(rng, rng.uniform(0.15, 0.85, 2) if label else None) for label in labels]
    images = [SourceImage(pixels[..., None]) for pixels, _ in scans]
    return LabelledImages(images, labels, np.arange(count), [mask for _, mask in scans])


def create_task(image_count, device=CPU):
    return FittingTask(simulate_examples(image_count, 1), simulate_examples(max(image_count // 4, 16), 2), 0, device)


def fit_classifier(recipe, image_count=128, device=CPU):
    return ClassifierTrainer(create_task(image_count, device)).get_or_fit_classifier(recipe)


def predict_probabilities(classifier, images):
    return classifier.predict_images(images)[0].probabilities
