"""The paper's experiments: loss comparison, ablation, network comparison and grid search."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from models.errors import DataError
from models.imaging.classifier import compute_network_features
from models.imaging.examples import SourceImage
from models.imaging.head_fitting import choose_thresholds
from models.imaging.predictions import Predictions
from models.imaging.recipes import LOSS_NAMES, SCRATCH_BACKBONE, Recipe
from models.imaging.trainer import ClassifierTrainer

EXPERIMENT_NAMES = ("losses", "ablation", "networks")
GRID_DEPTHS = (4, 6, 8)
GRID_HEAD_COUNTS = (4, 8, 12)
GRID_EMBEDDING_DIMS = (64, 128, 256)
GRID_PARTICLE_COUNTS = (10, 20, 30)
GRID_GENERATION_COUNTS = (50, 100, 150)
MEMORY_PROFILE_BATCH_SIZE = 32


@dataclass(frozen=True)
class Variant:
    """One pipeline of an experiment. If `uses_svm` is false, the networks' linear heads classify."""

    name: str
    recipe: Recipe
    uses_svm: bool = True


@dataclass(frozen=True)
class InferenceCosts:
    """The field names are stored as metric names."""

    parameters: int
    milliseconds_per_image: float
    peak_memory_mb: float


@dataclass(frozen=True)
class GridPoint:
    recipe: Recipe
    validation_accuracy: float


def list_variants(experiment: str, recipe: Recipe) -> list[Variant]:
    """Return the variants of `recipe` that `experiment` compares."""
    without_attention = replace(recipe, attention=False, segmenter_epochs=0)
    with_attention = replace(recipe, attention=True, segmenter_epochs=0)
    complete_variants = [Variant("ViT + attention + swarm + SVM", with_attention)]
    if recipe.segmenter_epochs:
        complete_variants.append(Variant("ViT-UNet + attention + swarm + SVM", replace(recipe, attention=True)))
    if experiment == "losses":
        return [Variant(name, replace(recipe, loss=name)) for name in LOSS_NAMES]
    if experiment == "ablation":
        return [
            Variant("ViT", without_attention, uses_svm=False),
            Variant("ViT + attention", with_attention, uses_svm=False),
            Variant("ViT + attention + SVM", replace(with_attention, generation_count=0)),
            Variant("ViT + swarm + SVM", without_attention),
            *complete_variants,
        ]
    if experiment == "networks":
        return [
            Variant("ResNet-18", replace(without_attention, convolutional=True), uses_svm=False),
            Variant("ViT", without_attention, uses_svm=False),
            *complete_variants,
        ]
    raise DataError(
        f"There is no experiment {experiment!r}; pass --experiment with one of: {', '.join(EXPERIMENT_NAMES)}."
    )


def evaluate_variant(
    trainer: ClassifierTrainer, variant: Variant, images: Sequence[SourceImage]
) -> tuple[Predictions, InferenceCosts]:
    """Return the predictions for `images`, and the cost of preprocessing and classifying them."""
    device = trainer.task.device
    networks = trainer.get_or_train_networks(variant.recipe).networks
    classifier = trainer.get_or_fit_classifier(variant.recipe) if variant.uses_svm else None
    thresholds = choose_thresholds(trainer.task.prevalences, variant.recipe)

    @torch.no_grad()
    def predict_classes(batch: Sequence[SourceImage]) -> Predictions:
        if classifier:
            return classifier.predict_images(batch)[0]
        chunks = compute_network_features(networks, batch).to(device).chunk(len(networks), dim=1)
        logits = torch.stack([network.linear_head(chunk) for network, chunk in zip(networks, chunks, strict=True)])
        return Predictions.from_probabilities(logits.mean(dim=0).softmax(dim=1).cpu().numpy(), thresholds)

    # The memory profile is also the warm-up for the timing.
    peak_bytes = _measure_peak_bytes(lambda: predict_classes(images[:MEMORY_PROFILE_BATCH_SIZE]), device)
    start_time = time.perf_counter()
    predictions = predict_classes(images)
    elapsed_seconds = time.perf_counter() - start_time
    modules = [*networks, classifier.segmenter] if classifier and classifier.segmenter else networks
    parameters = [parameter for module in modules for parameter in module.parameters()]
    return predictions, InferenceCosts(
        parameters=sum(parameter.numel() for parameter in parameters),
        milliseconds_per_image=1000 * elapsed_seconds / len(images),
        peak_memory_mb=(peak_bytes + sum(parameter.nbytes for parameter in parameters)) / 1e6,
    )


def search_grid(trainer: ClassifierTrainer, recipe: Recipe) -> list[GridPoint]:
    """Evaluate every architecture of the paper's grid, and then every swarm size on the best architecture.

    The first point returned is the best swarm.
    """
    if recipe.backbone != SCRATCH_BACKBONE:
        raise DataError("The grid search needs a ViT trained from scratch; pass --recipe paper with --grid-search.")

    def evaluate_recipe(candidate: Recipe) -> GridPoint:
        _, predictions = trainer.predict_own_images(candidate)
        return GridPoint(candidate, float(np.mean(predictions.class_indices == trainer.task.validation.labels)))

    architecture_points = [evaluate_recipe(candidate) for candidate in _generate_architectures(recipe)]
    best_recipe = max(architecture_points, key=lambda point: point.validation_accuracy).recipe
    swarm_points = [
        evaluate_recipe(replace(best_recipe, particle_count=particles, generation_count=generations))
        for particles, generations in product(GRID_PARTICLE_COUNTS, GRID_GENERATION_COUNTS)
    ]
    return sorted(swarm_points, key=lambda point: -point.validation_accuracy) + architecture_points


def _generate_architectures(recipe: Recipe) -> Iterator[Recipe]:
    for depth, head_count, embedding_dim in product(GRID_DEPTHS, GRID_HEAD_COUNTS, GRID_EMBEDDING_DIMS):
        if embedding_dim % head_count == 0:  # 12 heads divide none of the paper's embedding dimensions
            yield replace(recipe, depth=depth, head_count=head_count, embedding_dim=embedding_dim, generation_count=0)


def _measure_peak_bytes(function: Callable[[], object], device: torch.device) -> int:
    """Return the peak tensor memory on `device` during `function`, less what was allocated before the call."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        baseline_bytes = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - baseline_bytes
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # otherwise the profiler logs to standard error
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True, acc_events=True) as profiler:
        function()
    events = sorted(profiler.events() or [], key=lambda event: event.time_range.start)
    return int(np.cumsum([0, *(event.self_cpu_memory_usage for event in events)]).max())
