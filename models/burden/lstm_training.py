"""Batched training of attention LSTMs, each with its own data, hidden size, dropout, learning rate and batch size.

Every network takes its own next mini-batch at every step. Initial weights, dropout and the order of examples depend
only on the seed, so a network's result does not depend on the other networks in its batch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, pad
from torch.nn.utils.rnn import pad_sequence
from torch.optim.adam import adam

from models.burden.attention_lstm import MAX_HIDDEN_SIZE, WeightLayout, run_networks
from models.devices import use_single_thread, wrap_in_cuda_graph

MAX_BATCH_SIZE = 64
SIZE_BUCKET_WIDTH = 4  # on a CPU, tasks train together if their numbers of examples are in the same bucket


@dataclass(frozen=True)
class LstmHyperparameters:
    """The defaults are the centre of the paper's search space. The first four fields are stored as column names."""

    hidden: int = 40
    dropout: float = 0.2
    learning_rate: float = 1e-3
    batch_size: int = 40
    has_attention: bool = True


@dataclass(frozen=True, eq=False)
class LstmDataset:
    inputs: np.ndarray  # example, year, feature
    targets: np.ndarray  # example, output
    queries: np.ndarray  # the inputs to predict from after training
    query_targets: np.ndarray | None = None  # if given, the loss on the queries is recorded after each epoch


@dataclass(frozen=True)
class LstmTrainingTask:
    hyperparameters: LstmHyperparameters
    dataset: LstmDataset
    epoch_count: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.dataset.inputs) / self.hyperparameters.batch_size)

    @property
    def step_count(self) -> int:
        return self.epoch_count * self.steps_per_epoch


@dataclass(frozen=True)
class TrainingResult:
    predictions: np.ndarray  # query, output
    attention: np.ndarray  # query, year
    losses: np.ndarray  # mean squared error on `query_targets` after each epoch; empty without them


def train_networks(tasks: Sequence[LstmTrainingTask], seed: int, device: torch.device) -> list[TrainingResult]:
    """Train each task with Adam on squared error. All tasks have the same number of `query_targets`, or none."""
    if device.type == "cuda":
        return _train_batch(tasks, seed, device)
    # Padding costs little on a GPU. On a CPU it costs as much as real rows, so tasks are grouped by size.
    indices_by_bucket = defaultdict[int, list[int]](list)
    for index, task in enumerate(tasks):
        indices_by_bucket[min(len(task.dataset.inputs), MAX_BATCH_SIZE) // SIZE_BUCKET_WIDTH].append(index)
    groups = [indices_by_bucket[bucket] for bucket in sorted(indices_by_bucket, reverse=True)]
    # The operations are too small for intra-op parallelism, so each thread trains whole groups.
    with (
        use_single_thread() as thread_count,
        ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,)) as pool,
    ):
        group_results = pool.map(lambda group: _train_batch([tasks[index] for index in group], seed, device), groups)
        results = dict(zip(chain(*groups), chain(*group_results), strict=True))
    return [results[index] for index in range(len(tasks))]


@lru_cache(maxsize=256)
def sample_batch_indices(example_count: int, batch_size: int, epoch_count: int, seed: int) -> np.ndarray:
    """Return the example indices of each step's mini-batch. Each epoch's last mini-batch is padded with -1."""
    rng = np.random.default_rng(seed)
    indices = np.array([rng.permutation(example_count) for _ in range(epoch_count)])
    return np.pad(indices, ((0, 0), (0, -example_count % batch_size)), constant_values=-1).reshape(-1, batch_size)


@lru_cache(maxsize=2)
def sample_dropout_noise(step_count: int, seed: int) -> Tensor:
    """Return uniform noise as (step, row, unit). A unit is dropped where its noise is below the dropout rate."""
    shape = (step_count, MAX_BATCH_SIZE, MAX_HIDDEN_SIZE)
    return torch.from_numpy(np.random.default_rng(seed).random(shape, np.float32))


@dataclass
class _TrainingState:
    """Every tensor that a step reads or writes. All but the last two have the network as their first dimension.

    A step's rows are its mini-batch, followed by the validation rows: the queries that have `query_targets`.
    """

    weights: Tensor
    first_moments: Tensor
    second_moments: Tensor
    gradients: Tensor
    updates: Tensor
    has_attention: Tensor
    inputs: Tensor  # network, year, example, feature; the validation rows follow the examples
    targets: Tensor
    example_indices: Tensor  # network, step, row
    loss_weights: Tensor  # network, step, row: zero for padding and validation rows
    dropout_rates: Tensor  # network, row: zero for validation rows
    learning_rates: Tensor  # network, step: zero after the network's last epoch
    squared_errors: Tensor  # network, step, row: before that step's update
    dropout_noise: Tensor
    step_counter: Tensor  # incremented by Adam

    def run_step(self, layout: WeightLayout) -> None:
        step = self.step_counter.long()
        example_indices = self.example_indices.index_select(1, step)
        inputs = self.inputs.take_along_dim(example_indices[..., None], 2)
        targets = self.targets.take_along_dim(example_indices.mT, 1)
        dropout_mask = (self.dropout_noise.index_select(0, step) >= self.dropout_rates) / (1 - self.dropout_rates)
        parameters = [parameter.requires_grad_() for parameter in layout.split_weights(self.weights)]
        predictions, _ = run_networks(parameters, inputs, self.has_attention, dropout_mask)
        squared_errors = mse_loss(predictions, targets, reduction="none").mean(-1)[:, None]
        self.squared_errors.index_copy_(1, step, squared_errors.detach())
        loss = (squared_errors * self.loss_weights.index_select(1, step)).sum()
        gradients = torch.autograd.grad(loss, parameters)
        torch.cat([gradient.flatten(1) for gradient in gradients], dim=1, out=self.gradients)
        # PyTorch's Adam takes one learning rate for a whole tensor. With lr=1 and weight_decay=1 it overwrites
        # `updates` with the unscaled update, which is then multiplied by each network's learning rate.
        adam(
            [self.updates], [self.gradients], [self.first_moments], [self.second_moments], [], [self.step_counter],
            lr=1.0, weight_decay=1.0, decoupled_weight_decay=True,
            beta1=0.9, beta2=0.999, eps=1e-8, fused=True, amsgrad=False, maximize=False,
        )  # fmt: skip
        self.weights.addcmul_(self.updates, self.learning_rates.index_select(1, step))


def _train_batch(tasks: Sequence[LstmTrainingTask], seed: int, device: torch.device) -> list[TrainingResult]:
    first_dataset = tasks[0].dataset
    is_cuda = device.type == "cuda"
    validation_count = 0 if first_dataset.query_targets is None else len(first_dataset.query_targets)
    hidden_size = MAX_HIDDEN_SIZE if is_cuda else max(task.hyperparameters.hidden for task in tasks)
    layout = WeightLayout(first_dataset.inputs.shape[2], hidden_size, first_dataset.targets.shape[1])
    state = _build_state(tasks, layout, validation_count, seed, device)
    state, run_step = _get_or_capture_graph(state, layout) if is_cuda else (state, partial(state.run_step, layout))
    for _ in range(state.learning_rates.shape[1]):
        run_step()
    queries = _format_inputs(_stack_arrays([task.dataset.queries for task in tasks], device))
    outputs = run_networks(layout.split_weights(state.weights), queries, state.has_attention)
    predictions, attention = (output.cpu().numpy() for output in outputs)
    step_losses = state.squared_errors[..., -validation_count:].mean(-1).cpu().numpy()
    results = []
    for index, task in enumerate(tasks):
        query_count = len(task.dataset.queries)
        epoch_losses = step_losses[index, task.steps_per_epoch : task.step_count + 1 : task.steps_per_epoch]
        results.append(
            TrainingResult(
                predictions=predictions[index, :query_count],
                attention=attention[index].T[:query_count],
                losses=epoch_losses if validation_count else np.empty(0),
            )
        )
    return results


def _build_state(
    tasks: Sequence[LstmTrainingTask], layout: WeightLayout, validation_count: int, seed: int, device: torch.device
) -> _TrainingState:
    row_count = max(min(task.hyperparameters.batch_size, len(task.dataset.inputs)) for task in tasks)
    step_count = max(task.step_count for task in tasks)
    if validation_count:
        step_count += 1  # measures the loss after the last epoch
    example_indices = np.full((len(tasks), step_count, row_count + validation_count), -1)
    learning_rates = np.zeros((len(tasks), step_count), np.float32)
    dropout_rates = np.zeros((len(tasks), row_count + validation_count, 1), np.float32)
    for index, task in enumerate(tasks):
        hyperparameters = task.hyperparameters
        batches = sample_batch_indices(len(task.dataset.inputs), hyperparameters.batch_size, task.epoch_count, seed)
        batches = batches[:, :row_count]
        example_indices[index, : task.step_count, : batches.shape[1]] = batches
        learning_rates[index, : task.step_count] = hyperparameters.learning_rate
        dropout_rates[index, :row_count] = hyperparameters.dropout
    is_training_row = example_indices >= 0
    loss_weights = is_training_row / np.maximum(is_training_row.sum(-1, keepdims=True), 1)
    inputs = _stack_arrays([task.dataset.inputs for task in tasks], device)
    targets = _stack_arrays([task.dataset.targets for task in tasks], device)
    if validation_count:
        example_indices[..., row_count:] = inputs.shape[1] + np.arange(validation_count)
        inputs = torch.cat([inputs, _stack_arrays([task.dataset.queries for task in tasks], device)], dim=1)
        query_targets = _stack_arrays([np.asarray(task.dataset.query_targets) for task in tasks], device)
        targets = torch.cat([targets, query_targets], dim=1)
    hidden_sizes = torch.tensor([task.hyperparameters.hidden for task in tasks], device=device)
    weights = layout.initialize_weights(hidden_sizes, seed)
    dropout_noise = sample_dropout_noise(step_count, seed)[:, :row_count, : layout.hidden_size]
    return _TrainingState(
        weights=weights,
        first_moments=torch.zeros_like(weights),
        second_moments=torch.zeros_like(weights),
        gradients=torch.zeros_like(weights),
        updates=torch.zeros_like(weights),
        has_attention=torch.tensor([task.hyperparameters.has_attention for task in tasks], device=device),
        inputs=_format_inputs(inputs),
        targets=targets,
        example_indices=torch.tensor(np.maximum(example_indices, 0), device=device),
        loss_weights=torch.tensor(loss_weights, dtype=torch.float32, device=device),
        dropout_rates=torch.tensor(dropout_rates, device=device),
        learning_rates=torch.tensor(learning_rates, device=device),
        squared_errors=torch.zeros(example_indices.shape, device=device),
        dropout_noise=pad(dropout_noise, (0, 0, 0, validation_count)).to(device),
        step_counter=torch.zeros(1, device=device),
    )


def _stack_arrays(arrays: list[np.ndarray], device: torch.device) -> Tensor:
    """Stack `arrays`, zero-padded to the longest."""
    return pad_sequence([torch.from_numpy(array.astype(np.float32)) for array in arrays], batch_first=True).to(device)


def _format_inputs(inputs: Tensor) -> Tensor:
    """Transpose (network, example, year, feature) for `run_networks`, and append the constant feature."""
    return pad(inputs.transpose(1, 2), (0, 1), value=1.0).contiguous()


_graph_cache: dict[object, tuple[_TrainingState, Callable[[], None]]] = {}


def _get_or_capture_graph(state: _TrainingState, layout: WeightLayout) -> tuple[_TrainingState, Callable[[], None]]:
    """Copy `state` into the tensors of a CUDA graph, and return those tensors and the function that runs one step.

    The generations of a search have the same shapes, so they share one graph.
    """
    cache_key = (layout, *(tensor.shape for tensor in vars(state).values()))
    if cache_key not in _graph_cache:
        _graph_cache.clear()
        _graph_cache[cache_key] = state, wrap_in_cuda_graph(partial(state.run_step, layout), state.weights.device)
    graph_state, run_step = _graph_cache[cache_key]
    for name, tensor in vars(state).items():
        getattr(graph_state, name).copy_(tensor)
    return graph_state, run_step
