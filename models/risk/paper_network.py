"""The paper's network: hidden layers of 2,000 ReLU units, dropout after the first, softmax, and SGD."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from models.devices import wrap_in_cuda_graph
from models.errors import DataError
from models.risk.risk_model import NetworkScorer

DEFAULT_EPOCHS = 1000
CHECKPOINT_INTERVAL_SECONDS = 10
LOSS_HISTORY_KEY = "curve"  # in a checkpoint file


@dataclass(frozen=True)
class MlpHyperparameters:
    hidden_layer_count: int = 7
    width: int = 2000
    dropout: float = 0.5
    learning_rate: float = 0.1
    momentum: float = 0.1
    batch_size: int = 100


class Mlp(nn.Module):
    """A multilayer perceptron with two outputs. Each weight matrix has the shape (inputs, outputs)."""

    def __init__(self, input_count: int, hyperparameters: MlpHyperparameters, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def draw_parameter(*shape: int, fan_in: int) -> torch.Tensor:
            """Draw initial values from the same distribution as `nn.Linear`."""
            return (torch.rand(shape, generator=generator) * 2 - 1) / fan_in**0.5

        shapes = list(pairwise([input_count, *[hyperparameters.width] * hyperparameters.hidden_layer_count, 2]))
        self.weights = nn.ParameterList(draw_parameter(fan_in, fan_out, fan_in=fan_in) for fan_in, fan_out in shapes)
        self.biases = nn.ParameterList(draw_parameter(fan_out, fan_in=fan_in) for fan_in, fan_out in shapes)
        self.dropout = hyperparameters.dropout

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = x.T  # one column per person makes the matrix products faster on a CPU
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer > 0:
                hidden = hidden.relu()
            if layer == 1:
                hidden = torch.dropout(hidden, self.dropout, self.training)
            hidden = torch.addmm(bias[:, None], weights.T, hidden)
        return hidden.T


@dataclass(frozen=True)
class _EpochTensors:
    """The data and counters that a step reads and writes. A CUDA graph requires that they are updated in place."""

    x: torch.Tensor
    y: torch.Tensor
    batch_rows: torch.Tensor  # row indices, of shape (steps, batch size)
    loss_weights: torch.Tensor  # of the same shape, and 0 for the rows that pad the last batch
    batch_index: torch.Tensor
    total_loss: torch.Tensor


def _train_batch(model: Mlp, optimizer: torch.optim.SGD, tensors: _EpochTensors) -> None:
    rows = tensors.batch_rows[tensors.batch_index][0]
    losses = nn.functional.cross_entropy(model(tensors.x[rows]), tensors.y[rows], reduction="none")
    loss = (losses * tensors.loss_weights[tensors.batch_index][0]).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    tensors.total_loss.add_(loss.detach())
    tensors.batch_index.add_(1)


class MlpTrainer:
    """The model, its optimizer and the training data, all on one device."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, hyperparameters: MlpHyperparameters, seed: int, device: torch.device
    ) -> None:
        self.seed = seed
        self.device = device
        self.loss_history: list[float] = []
        self.model = Mlp(x.shape[1], hyperparameters, seed).to(device)
        self.optimizer = torch.optim.SGD(
            self.model.parameters(), lr=hyperparameters.learning_rate, momentum=hyperparameters.momentum, fused=True
        )
        # SGD would create these at its first step, which is too late to load a checkpoint into them.
        for parameter in self.model.parameters():
            self.optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        # A CUDA graph requires batches of one shape, so the last batch is padded.
        batch_shape = (math.ceil(len(y) / hyperparameters.batch_size), hyperparameters.batch_size)
        data_mask = (torch.arange(math.prod(batch_shape), device=device) < len(y)).view(batch_shape)
        self._tensors = _EpochTensors(
            x=torch.tensor(x, dtype=torch.float32, device=device),
            y=torch.tensor(y.astype(np.int64), device=device),
            batch_rows=torch.zeros(batch_shape, dtype=torch.long, device=device),
            loss_weights=data_mask / data_mask.sum(dim=1, keepdim=True),
            batch_index=torch.zeros(1, dtype=torch.long, device=device),
            total_loss=torch.zeros((), device=device),
        )
        # The step must not refer to `self`. A reference cycle would leave the graph to the garbage collector,
        # and freeing a graph during another capture aborts that capture.
        self.run_step = wrap_in_cuda_graph(partial(_train_batch, self.model, self.optimizer, self._tensors), device)

    def run_epoch(self) -> None:
        """Train one epoch. Row order and dropout depend only on the seed and the epoch, so a resumed run matches."""
        tensors = self._tensors
        rng = np.random.default_rng([self.seed, len(self.loss_history)])
        row_count = len(tensors.x)
        step_count = len(tensors.batch_rows)
        tensors.batch_rows.view(-1)[:row_count] = torch.from_numpy(rng.permutation(row_count)).to(self.device)
        tensors.batch_index.zero_()
        tensors.total_loss.zero_()
        is_cuda = self.device.type == "cuda"
        previous_precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high" if is_cuda else previous_precision)  # "high" enables TF32
        try:
            with torch.random.fork_rng([self.device] if is_cuda else []):
                torch.manual_seed(int(rng.integers(2**31)))
                for _ in range(step_count):
                    self.run_step()
        finally:
            torch.set_float32_matmul_precision(previous_precision)
        self.loss_history.append(tensors.total_loss.item() / step_count)
        if not np.isfinite(self.loss_history[-1]):
            raise DataError("The paper's network diverged on this data. Try another --seed, or the default recipe.")

    def save_checkpoint(self, path: Path) -> None:
        loss_history = torch.tensor(self.loss_history, dtype=torch.float64)
        temporary_path = path.with_suffix(".part")
        save_file(self._get_state() | {LOSS_HISTORY_KEY: loss_history}, temporary_path)
        temporary_path.replace(path)

    def load_checkpoint(self, path: Path, max_epochs: int) -> bool:
        """Resume from `path` if it exists. Return False, and load nothing, if it has more than `max_epochs` epochs."""
        if path.exists():
            checkpoint = load_file(path)
            if len(checkpoint[LOSS_HISTORY_KEY]) > max_epochs:
                return False
            self.loss_history = checkpoint[LOSS_HISTORY_KEY].tolist()
            for key, tensor in self._get_state().items():
                tensor.copy_(checkpoint[key])
        return True

    def export_scorer(self) -> NetworkScorer:
        """Convert the model to one output: a softmax of two logits is the logistic function of their difference."""
        layers = [
            (weights.numpy(force=True), bias.numpy(force=True))
            for weights, bias in zip(self.model.weights, self.model.biases, strict=True)
        ]
        layers[-1] = np.diff(layers[-1][0]), np.diff(layers[-1][1])
        return NetworkScorer(np.zeros(self._tensors.x.shape[1] + 1), layers)

    def _get_state(self) -> dict[str, torch.Tensor]:
        """Return the weights, the biases and their momentum buffers, keyed by index as in a checkpoint file."""
        parameters = list(self.model.parameters())
        momentum_buffers = [self.optimizer.state[parameter]["momentum_buffer"] for parameter in parameters]
        return {str(index): tensor.detach() for index, tensor in enumerate([*parameters, *momentum_buffers])}


def fit_paper_network(
    trainer: MlpTrainer, epochs: int, checkpoint_path: Path, on_epoch: Callable[[], object] | None = None
) -> NetworkScorer:
    """Train until `trainer` has run `epochs` epochs in total, saving to `checkpoint_path` periodically."""
    last_save_time = -np.inf
    while len(trainer.loss_history) < epochs:
        trainer.run_epoch()
        if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS or len(trainer.loss_history) == epochs:
            trainer.save_checkpoint(checkpoint_path)
            last_save_time = time.monotonic()
        if on_epoch:
            on_epoch()
    return trainer.export_scorer()
