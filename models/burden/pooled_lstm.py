"""The paper's attention LSTM and swarm, applied to log changes and pooled over every series."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from models.burden.lstm_training import LstmDataset, LstmHyperparameters, LstmTrainingTask, train_networks
from models.burden.pooled_regression import DIRECT_HORIZON_YEARS
from models.burden.psoa_lstm import WINDOW_YEARS, decode_position
from models.swarm import minimize_cost

MAX_EXAMPLES = 1024
EPOCH_COUNT = 8
PARTICLE_COUNT = 5
GENERATION_COUNT = 3
# The part of the paper's search space that converges within EPOCH_COUNT epochs
LOWER_BOUNDS = np.array([16, 0.0, -2.7, 48])
UPPER_BOUNDS = np.array([32, 0.4, -2, 64])
MIN_CHANGE_SCALE = 0.01
MAX_SCALED_TARGET = 3  # so that a few outliers do not dominate the squared error
LEAD_TIMES = np.arange(1, DIRECT_HORIZON_YEARS + 1)


def forecast_logs(
    logs: np.ndarray, origin_groups: list[list[int]], *, seed: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return the next five logs from each origin, and the last origin's attention to its last ten changes.

    Each group of origins shares the network trained at the first of them. The swarm uses only the years up to the
    first origin, so that no backtest is scored on years used for tuning.
    """
    windows, scales = _build_windows(logs)
    datasets = [_build_dataset(logs, windows, scales, group, seed) for group in origin_groups]
    hyperparameters = _tune_hyperparameters(datasets[0], seed, device)
    results = train_networks([LstmTrainingTask(hyperparameters, data, EPOCH_COUNT) for data in datasets], seed, device)
    predictions = np.concatenate([result.predictions for result in results])
    last_years = np.concatenate(origin_groups) - 1
    last_logs, last_scales = logs[..., last_years, None], scales[..., last_years - WINDOW_YEARS, :]
    predictions = np.moveaxis(predictions.reshape(len(last_years), *logs.shape[:3], -1), 0, 3)
    forecasts = np.moveaxis(last_logs + predictions * last_scales * LEAD_TIMES, 3, 0)
    return forecasts, results[-1].attention.reshape(-1, *logs.shape[:3], WINDOW_YEARS)[-1]


def _build_windows(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return windows of the changes of a series, its panel and the band below it, and the scale of each window.

    A scale is the series' mean absolute change in the window. The fourth axis of both is the window's last year.
    """
    changes = np.diff(logs)
    panel_changes = np.broadcast_to(np.median(changes, axis=2, keepdims=True), changes.shape)
    younger_changes = np.pad(changes - panel_changes, ((0, 0), (0, 0), (1, 0), (0, 0)))[:, :, :-1]
    features = np.stack([changes, panel_changes, younger_changes], axis=-1)
    windows = sliding_window_view(features, WINDOW_YEARS, axis=3).swapaxes(-1, -2)
    return windows, np.abs(windows[..., 0]).mean(-1, keepdims=True) + MIN_CHANGE_SCALE


def _build_dataset(
    logs: np.ndarray, windows: np.ndarray, scales: np.ndarray, origins: list[int], seed: int
) -> LstmDataset:
    """Sample scaled examples from the years up to the first origin. The queries are ordered by origin."""
    target_logs = sliding_window_view(logs[..., WINDOW_YEARS : origins[0]], DIRECT_HORIZON_YEARS + 1, axis=3)
    shape = target_logs.shape[:4]
    index = np.unravel_index(np.random.default_rng(seed).permutation(np.prod(shape))[:MAX_EXAMPLES], shape)
    targets = (target_logs[index][:, 1:] - target_logs[index][:, :1]) / LEAD_TIMES / scales[index]
    query_index = np.s_[:, :, :, np.array(origins) - 1 - WINDOW_YEARS]
    scaled_queries: np.ndarray = windows[query_index] / scales[query_index][..., None]
    queries = np.moveaxis(scaled_queries, 3, 0)
    return LstmDataset(
        windows[index] / scales[index][..., None],
        targets.clip(-MAX_SCALED_TARGET, MAX_SCALED_TARGET),
        queries.reshape(-1, *windows.shape[-2:]),
    )


def _tune_hyperparameters(dataset: LstmDataset, seed: int, device: torch.device) -> LstmHyperparameters:
    """Minimize the mean absolute error on a third of the examples."""
    validation_count = len(dataset.inputs) // 3
    validation_inputs, training_inputs = np.split(dataset.inputs, [validation_count])
    validation_targets, training_targets = np.split(dataset.targets, [validation_count])
    fold = LstmDataset(training_inputs, training_targets, validation_inputs)

    def compute_costs(positions: np.ndarray) -> np.ndarray:
        tasks = [LstmTrainingTask(decode_position(position), fold, EPOCH_COUNT) for position in positions]
        results = train_networks(tasks, seed, device)
        return np.array([np.abs(result.predictions - validation_targets).mean() for result in results])

    search = minimize_cost(
        compute_costs, LOWER_BOUNDS, UPPER_BOUNDS, seed=seed, particles=PARTICLE_COUNT, generations=GENERATION_COUNT
    )
    return decode_position(search.position)
