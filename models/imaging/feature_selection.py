"""Selection of the SVM's features by particle swarm optimisation."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from models.imaging.progress import ProgressCallback
from models.imaging.recipes import Recipe
from models.imaging.svm import SvmDataset, SvmHyperparameters, compute_validation_cost
from models.swarm import SwarmResult, minimize_cost

SIZE_PENALTY = 0.01  # multiplies the fraction of features selected, so that ties go to the smaller subset
SELECTION_THRESHOLD = 0.5  # a particle selects the features whose coordinate exceeds this
START_COORDINATE = 0.6  # the first particle selects every feature, so a subset wins only if it has a lower cost


def select_features(
    dataset: SvmDataset,
    hyperparameters: SvmHyperparameters,
    recipe: Recipe,
    seed: int,
    on_progress: ProgressCallback,
) -> tuple[np.ndarray, SwarmResult]:
    """Return the feature mask with the lowest validation cost, and the swarm's result."""
    feature_count = dataset.training_features.shape[1]
    generations = count(1)

    def compute_subset_cost(position: np.ndarray) -> float:
        mask = position > SELECTION_THRESHOLD
        if not mask.any():
            return np.inf
        cost = compute_validation_cost(dataset.select_columns(mask), hyperparameters, recipe.validation_metric)
        return cost + SIZE_PENALTY * mask.mean()

    # libsvm is single-threaded and releases the GIL, so particles run in parallel, with one BLAS thread each.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):
        result = minimize_cost(
            lambda positions: np.array(list(pool.map(compute_subset_cost, positions))),
            np.zeros(feature_count),
            np.ones(feature_count),
            seed=seed,
            particles=recipe.particle_count,
            generations=recipe.generation_count,
            start=np.full(feature_count, START_COORDINATE),
            on_generation=lambda: on_progress("Selecting features", next(generations), recipe.generation_count),
        )
    return result.position > SELECTION_THRESHOLD, result
