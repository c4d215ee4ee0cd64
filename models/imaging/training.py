"""The training loop of one network."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from models.devices import use_deterministic_kernels, wrap_in_cuda_graph
from models.errors import DataError
from models.imaging.network import BackboneModule
from models.imaging.progress import ProgressCallback
from models.imaging.recipes import SCRATCH_BACKBONE, Recipe
from models.imaging.views import blur_randomly, sample_random_transforms

NEW_LAYER_RATE_MULTIPLIER = 10  # for the learning rate of the layers added to a pretrained backbone
WARMUP_FRACTION = 0.1
STEP_DECAY_FACTOR = 0.1
STEP_DECAY_FRACTIONS = (0.5, 0.8)  # the paper's epochs 50 and 80 of 100


@dataclass(frozen=True)
class LabelledTensors:
    """Preprocessed uint8 images and their class indices or masks, on the network's device."""

    images: Tensor
    targets: Tensor


@dataclass(frozen=True)
class EpochMetrics:
    """The field names are stored as column names."""

    epoch: int
    train_loss: float
    validation_loss: float
    validation_accuracy: float


def train_network(
    network: BackboneModule,
    training: LabelledTensors,
    validation: LabelledTensors,
    rng: np.random.Generator,
    stage: str,
    on_progress: ProgressCallback,
) -> list[EpochMetrics]:
    """Train `network` in place and return its learning curve. Early stopping restores the best epoch's weights."""
    recipe = network.recipe
    device = network.device
    image_count = len(training.targets)
    batch_size = min(recipe.batch_size, image_count)
    steps_per_epoch = math.ceil(image_count / batch_size)
    total_steps = recipe.epochs * steps_per_epoch
    optimizer = _create_optimizer(network)
    scheduler = LambdaLR(optimizer, lambda step: compute_learning_rate_factor(recipe, (step + 0.5) / total_steps))

    # A CUDA graph reads and writes the same tensors at every replay.
    batch_indices = torch.zeros(batch_size, dtype=torch.long, device=device)
    batch_transforms = torch.zeros(batch_size, 2, 3, device=device)
    loss_sum = torch.zeros((), device=device)

    def train_batch() -> None:
        optimizer.zero_grad()
        images = training.images[batch_indices]
        if recipe.blur_fraction:
            images = blur_randomly(images, recipe.blur_fraction)
        loss = network.compute_training_loss(images, training.targets[batch_indices], batch_transforms)
        loss.backward()
        optimizer.step()
        loss_sum.add_(loss.detach())

    run_step = wrap_in_cuda_graph(train_batch, device)
    curve: list[EpochMetrics] = []
    for epoch in range(recipe.epochs):
        network.train()
        loss_sum.zero_()
        indices = torch.tensor(np.resize(rng.permutation(image_count), (steps_per_epoch, batch_size)), device=device)
        transforms = sample_random_transforms(indices.numel(), recipe, network.crop_size, rng).to(device)
        for step, step_transforms in enumerate(transforms.split(batch_size)):
            batch_indices.copy_(indices[step])
            batch_transforms.copy_(step_transforms)
            with use_deterministic_kernels(device):
                run_step()
            scheduler.step()
            on_progress(stage, epoch * steps_per_epoch + step + 1, total_steps)
        validation_metrics = network.evaluate(validation.images, validation.targets)
        latest = EpochMetrics(epoch + 1, loss_sum.item() / steps_per_epoch, *validation_metrics)
        curve.append(latest)
        if not math.isfinite(latest.train_loss):
            raise DataError(f"Training diverged in epoch {latest.epoch}; try another --seed or --backbone.")
        if recipe.early_stopping_patience is not None:
            best = min(curve, key=lambda metrics: metrics.validation_loss)
            if best is latest:
                best_weights = copy.deepcopy(network.state_dict())
            elif latest.epoch - best.epoch >= recipe.early_stopping_patience:
                break
    if recipe.early_stopping_patience is not None:
        network.load_state_dict(best_weights)
    optimizer.zero_grad()
    return curve


def compute_learning_rate_factor(recipe: Recipe, completed_fraction: float) -> float:
    """Return the learning rate as a fraction of its peak, after `completed_fraction` of the training steps."""
    if recipe.schedule == "steps":
        return STEP_DECAY_FACTOR ** sum(completed_fraction >= fraction for fraction in STEP_DECAY_FRACTIONS)
    return min(completed_fraction / WARMUP_FRACTION, (1 + math.cos(math.pi * completed_fraction)) / 2)


def _create_optimizer(network: BackboneModule) -> torch.optim.Optimizer:
    recipe = network.recipe
    uses_adamw = recipe.schedule == "cosine"
    grouped_parameters: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        is_new_layer = recipe.backbone != SCRATCH_BACKBONE and not name.startswith("backbone")
        has_decay = not uses_adamw or (name.endswith("weight") and parameter.dim() > 1)
        peak_rate = recipe.learning_rate * (NEW_LAYER_RATE_MULTIPLIER if is_new_layer else 1)
        grouped_parameters.setdefault((peak_rate, recipe.weight_decay if has_decay else 0.0), []).append(parameter)
    groups = [
        {
            "params": parameters,
            "initial_lr": peak_rate,
            "lr": torch.tensor(peak_rate, device=network.device),  # a CUDA graph would capture a float as a constant
            "weight_decay": weight_decay,
        }
        for (peak_rate, weight_decay), parameters in grouped_parameters.items()
    ]
    optimizer_class = torch.optim.AdamW if uses_adamw else torch.optim.Adam
    return optimizer_class(groups, fused=True, capturable=network.device.type == "cuda")
