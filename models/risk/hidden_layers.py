"""The deep part of the default network: small ReLU networks that fit what an offset misses, one for each fold.

The gradients and Adam are written in NumPy, because importing PyTorch takes longer than this training does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from models.risk.risk_model import Layer

MIN_WIDTH = 8
MAX_WIDTH = 24
EARLY_STOPPING_EPOCHS = 8
MIN_LOSS_IMPROVEMENT = 1e-4
STEPS_PER_EPOCH = 40
MIN_BATCH_SIZE = 128
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.5
MOMENT_DECAYS = (0.9, 0.999)
ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class HiddenLayerFit:
    layers: list[Layer]  # of one network whose output is the mean of the members' outputs
    out_of_fold_outputs: np.ndarray
    loss_history: list[tuple[float, float]]  # the training loss and the held-out loss after each epoch


def fit_hidden_layers(
    x: np.ndarray,
    y: np.ndarray,
    offset: np.ndarray,
    folds: np.ndarray,
    *,
    seed: int,
    epochs: int,
    on_epoch: Callable[[], object] | None = None,
) -> HiddenLayerFit:
    """Train one member without each fold, and keep all from the epoch with the least held-out loss."""
    rng = np.random.default_rng(seed)
    x, targets, offset = (array.astype(np.float32) for array in (x, y, offset))
    training_mask = folds != np.arange(folds.max() + 1)[:, None]
    width = int(np.clip(np.sqrt(y.sum()) / 2, MIN_WIDTH, MAX_WIDTH))
    layers = initialize_layers(rng, len(training_mask), [x.shape[1], width, width // 2, 1])
    trainer = Trainer(layers)
    best_layers, best_outputs = _merge_members(layers), np.zeros(len(y))
    best_loss = np.inf
    last_improved_epoch = 0
    loss_history = []
    batch_count = min(STEPS_PER_EPOCH, max(1, len(y) // MIN_BATCH_SIZE))
    for epoch in range(epochs):
        for rows in np.array_split(rng.permutation(len(y)), batch_count):
            trainer.run_step(x[rows], targets[rows], offset[rows], training_mask[:, rows])
        outputs = _compute_activations(layers, x)[-1][..., 0]
        losses = np.logaddexp(0, outputs + offset) - targets * (outputs + offset)
        held_out_loss = float(losses[~training_mask].mean())
        loss_history.append((float(losses[training_mask].mean()), held_out_loss))
        if held_out_loss < best_loss - MIN_LOSS_IMPROVEMENT:
            last_improved_epoch = epoch
        if held_out_loss < best_loss:
            best_loss = held_out_loss
            best_layers, best_outputs = _merge_members(layers), outputs[folds, np.arange(len(y))]
        if on_epoch:
            on_epoch()
        if epoch - last_improved_epoch >= EARLY_STOPPING_EPOCHS:
            break
    return HiddenLayerFit(best_layers, best_outputs.astype(float), loss_history)


def initialize_layers(rng: np.random.Generator, member_count: int, sizes: list[int]) -> list[Layer]:
    """Draw the three layers of each member. The first axis of each array is the member."""
    # Few inputs are non-zero at once, so the first layer is not scaled by their number. The last starts at zero.
    scales = [0.5, (2 / sizes[1]) ** 0.5, 0.0]
    return [
        (
            rng.standard_normal((member_count, *shape), np.float32) * scale,
            np.zeros((member_count, 1, shape[1]), np.float32),
        )
        for shape, scale in zip(pairwise(sizes), scales, strict=True)
    ]


def _compute_gradients(
    layers: list[Layer], x: np.ndarray, y: np.ndarray, offset: np.ndarray, training_mask: np.ndarray
) -> list[np.ndarray]:
    """Return the gradient of each weight and bias, for the mean cross-entropy with each member's masked rows as 0."""
    *inputs, outputs = _compute_activations(layers, x)
    errors = ((expit(outputs[..., 0] + offset) - y) * training_mask / len(y))[..., None]
    gradients: list[np.ndarray] = []
    for index in reversed(range(len(layers))):
        gradients = [inputs[index].mT @ errors, errors.sum(axis=1, keepdims=True), *gradients]
        if index:
            errors = errors @ layers[index][0].mT * (inputs[index] > 0)
    return gradients


class Trainer:
    """Adam with decoupled weight decay, which updates the arrays of `layers` in place."""

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self.parameters = [array for layer in layers for array in layer]
        self.moments = [np.zeros((2, *parameter.shape), parameter.dtype) for parameter in self.parameters]
        self.step_count = 0

    def run_step(self, x: np.ndarray, y: np.ndarray, offset: np.ndarray, training_mask: np.ndarray) -> None:
        gradients = _compute_gradients(self.layers, x, y, offset, training_mask)
        self.step_count += 1
        mean_decay, square_decay = MOMENT_DECAYS
        for parameter, gradient, (mean, square) in zip(self.parameters, gradients, self.moments, strict=True):
            mean += (1 - mean_decay) * (gradient - mean)
            square += (1 - square_decay) * (gradient**2 - square)
            scale = np.sqrt(square / (1 - square_decay**self.step_count)) + ADAM_EPSILON
            parameter *= 1 - LEARNING_RATE * WEIGHT_DECAY
            parameter -= LEARNING_RATE / (1 - mean_decay**self.step_count) * mean / scale


def _compute_activations(layers: list[Layer], x: np.ndarray) -> list[np.ndarray]:
    """Return `x`, and the output of each layer."""
    activations = [x]
    for index, (weights, bias) in enumerate(layers, 1):
        output = activations[-1] @ weights + bias
        activations.append(np.maximum(output, 0) if index < len(layers) else output)
    return activations


def _merge_members(layers: list[Layer]) -> list[Layer]:
    """Return the layers of one block-diagonal network whose output is the mean of the members' outputs."""
    (input_weights, input_bias), (hidden_weights, hidden_bias), (output_weights, output_bias) = layers
    return [
        (np.hstack(list(input_weights)), input_bias.flatten()),
        (block_diag(*hidden_weights), hidden_bias.flatten()),
        (np.vstack(list(output_weights)) / len(output_weights), output_bias.mean(axis=0).ravel()),
    ]
