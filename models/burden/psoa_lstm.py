"""PSOA-LSTM as its paper describes it: one attention LSTM for a panel, tuned by particle swarm optimisation.

A history is an array of (series, year).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from models.burden.intervals import Forecast, add_intervals, list_origins
from models.burden.log_scale import LogScale, interpolate_gaps
from models.burden.lstm_training import (
    LstmDataset,
    LstmHyperparameters,
    LstmTrainingTask,
    TrainingResult,
    train_networks,
)
from models.errors import DataError
from models.swarm import minimize_cost

WINDOW_YEARS = 10
FOLD_COUNT = 3
PARTICLE_COUNT = 10
MAX_GENERATIONS = 50
SEARCH_EPOCH_COUNT = 50  # the paper gives none for its search, and says that training converges in 40 to 60
MAX_EPOCHS = 100
EARLY_STOPPING_ROUNDS = 5  # generations of the swarm, or epochs of training, without improvement
# Hidden units, dropout, log10 of the learning rate, batch size
LOWER_BOUNDS = np.array([16, 0.0, -4, 16])
UPPER_BOUNDS = np.array([64, 0.4, -2, 64])
# A forecast of zero has no log, so forecasts are clipped at this fraction of the series' minimum.
MIN_FORECAST_FRACTION = 0.01
PRIOR_YEARLY_STANDARD_DEVIATION = 0.1  # of logs; the intervals rescale it by the backtest errors

type Trainer = Callable[[Sequence[LstmTrainingTask], int, torch.device], list[TrainingResult]]


@dataclass(frozen=True)
class TuningResult:
    hyperparameters: LstmHyperparameters
    epoch_count: int
    best_costs: tuple[float, ...] = ()  # the swarm's best validation loss after each generation


def decode_position(position: np.ndarray, has_attention: bool = True) -> LstmHyperparameters:
    hidden_size, dropout, log_learning_rate, batch_size = position.tolist()
    return LstmHyperparameters(round(hidden_size), dropout, 10**log_learning_rate, round(batch_size), has_attention)


def count_required_years(horizon: int) -> int:
    """Count the years for one training window and three consecutive origins, each followed by `horizon` years."""
    return WINDOW_YEARS + 2 * horizon + FOLD_COUNT - 1


def list_fold_origins(year_count: int, horizon: int) -> list[int]:
    """Return each fold's number of training years: `horizon` apart as in the paper, or closer for a short series."""
    required_years = count_required_years(horizon)
    if year_count < required_years:
        raise DataError(
            f"--recipe paper needs {required_years} years to tune a forecast with --horizon {horizon}, and the series "
            f"has {year_count}. Use the default recipe or a shorter --horizon."
        )
    last_origin = year_count - horizon
    stride = min(horizon, (last_origin - WINDOW_YEARS - horizon) // (FOLD_COUNT - 1))
    return [last_origin - stride * fold for fold in reversed(range(FOLD_COUNT))]


def compute_scaling(history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' mean and standard deviation. The latter is 1 for a constant series."""
    standard_deviation = history.std(-1, keepdims=True)
    return history.mean(-1, keepdims=True), np.where(standard_deviation > 0, standard_deviation, 1.0)


def build_dataset(history: np.ndarray, horizon: int, future: np.ndarray | None = None) -> LstmDataset:
    """Pair each window of all series with the next `horizon` years. Only `history` determines the scaling."""
    mean, standard_deviation = compute_scaling(history)
    scaled = (history - mean) / standard_deviation
    windows = sliding_window_view(scaled, WINDOW_YEARS + horizon, axis=1).transpose(1, 0, 2)
    return LstmDataset(
        inputs=windows[..., :WINDOW_YEARS].transpose(0, 2, 1),
        targets=windows[..., WINDOW_YEARS:].reshape(len(windows), -1),
        queries=scaled.T[None, -WINDOW_YEARS:],
        query_targets=None if future is None else ((future - mean) / standard_deviation).reshape(1, -1),
    )


def build_folds(history: np.ndarray, horizon: int) -> list[LstmDataset]:
    return [
        build_dataset(history[:, :origin], horizon, history[:, origin : origin + horizon])
        for origin in list_fold_origins(history.shape[1], horizon)
    ]


def compute_validation_losses(
    candidates: Sequence[LstmHyperparameters],
    folds: list[LstmDataset],
    seed: int,
    device: torch.device,
    trainer: Trainer = train_networks,
) -> np.ndarray:
    """Return each candidate's mean squared error over `folds`. All networks train in one call of `trainer`."""
    datasets = [replace(fold, query_targets=None) for fold in folds]  # no loss per epoch is needed
    tasks = [
        LstmTrainingTask(candidate, dataset, SEARCH_EPOCH_COUNT) for candidate in candidates for dataset in datasets
    ]
    predictions = np.reshape([result.predictions for result in trainer(tasks, seed, device)], (len(candidates), -1))
    return np.mean((predictions - np.ravel([np.asarray(fold.query_targets) for fold in folds])) ** 2, axis=1)


def find_stopping_epoch(losses: np.ndarray) -> int:
    """Return the best epoch, counted from 1, before the first EARLY_STOPPING_ROUNDS epochs without improvement."""
    best_epoch = 0
    for epoch, loss in enumerate(losses):
        if loss < losses[best_epoch]:
            best_epoch = epoch
        elif epoch - best_epoch == EARLY_STOPPING_ROUNDS:
            break
    return best_epoch + 1


def tune_hyperparameters(
    history: np.ndarray,
    horizon: int,
    *,
    seed: int,
    device: torch.device,
    has_attention: bool = True,
    max_generations: int = MAX_GENERATIONS,
) -> TuningResult:
    """Search the hyperparameters with the swarm, then select the number of epochs by early stopping on the folds.

    `max_generations=0` skips the search and uses the centre of the search space.
    """
    folds = build_folds(history, horizon)

    def compute_costs(positions: np.ndarray) -> np.ndarray:
        candidates = [decode_position(position, has_attention) for position in positions]
        return compute_validation_losses(candidates, folds, seed, device)

    hyperparameters = LstmHyperparameters(has_attention=has_attention)
    best_costs: list[float] = []
    if max_generations:
        search = minimize_cost(
            compute_costs,
            LOWER_BOUNDS,
            UPPER_BOUNDS,
            seed=seed,
            particles=PARTICLE_COUNT,
            generations=max_generations,
            patience=EARLY_STOPPING_ROUNDS,
        )
        hyperparameters = decode_position(search.position, has_attention)
        best_costs = search.best_costs
    results = train_networks([LstmTrainingTask(hyperparameters, fold, MAX_EPOCHS) for fold in folds], seed, device)
    epoch_count = find_stopping_epoch(np.mean([result.losses for result in results], axis=0))
    return TuningResult(hyperparameters, epoch_count, tuple(best_costs))


def forecast_histories(
    histories: Sequence[np.ndarray], horizon: int, tuning: TuningResult, *, seed: int, device: torch.device
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Train a network on each history, and return its forecast and the attention weights of the last window."""
    tasks = [
        LstmTrainingTask(tuning.hyperparameters, build_dataset(history, horizon), tuning.epoch_count)
        for history in histories
    ]
    results = train_networks(tasks, seed, device)
    return [
        (np.maximum(mean + standard_deviation * result.predictions.reshape(-1, horizon), 0), result.attention[0])
        for (mean, standard_deviation), result in zip(map(compute_scaling, histories), results, strict=True)
    ]


def forecast_with_backtests(
    values: np.ndarray, horizon: int, tuning: TuningResult, *, seed: int, device: torch.device
) -> tuple[dict[int, Forecast], np.ndarray]:
    """Return the forecasts of one panel (1, sex, band, year) by origin, and the attention weights at the last origin.

    The paper has no intervals. These come from retraining with the tuned hyperparameters at each earlier origin.
    """
    scale = LogScale.from_values(values)
    history = extract_history(values)
    origins = [origin for origin in list_origins(values.shape[-1], horizon) if origin >= WINDOW_YEARS + horizon]
    results = forecast_histories([history[:, :origin] for origin in origins], horizon, tuning, seed=seed, device=device)
    log_forecasts = []
    for origin, (forecast, _) in zip(origins, results, strict=True):
        minimum: np.ndarray = MIN_FORECAST_FRACTION * np.exp(scale.logs[..., :origin].min(-1, keepdims=True))
        shifted_forecast: np.ndarray = scatter_to_panel(forecast, values) + scale.offset
        log_forecasts.append(np.log(shifted_forecast.clip(min=minimum)))
    standard_deviations = np.broadcast_to(
        PRIOR_YEARLY_STANDARD_DEVIATION * np.sqrt(np.arange(1, horizon + 1)), np.shape(log_forecasts)
    )
    _, last_attention = results[-1]
    return add_intervals(scale, origins, np.array(log_forecasts), standard_deviations), last_attention


def extract_history(values: np.ndarray) -> np.ndarray:
    """Return the series of the panel `values` that have any estimate, with gaps interpolated."""
    return interpolate_gaps(values[~np.isnan(values).all(-1)])


def scatter_to_panel(forecast: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Arrange a `forecast` of `extract_history(values)` in the shape of the panel, with zeros for missing series."""
    panel = np.zeros((*values.shape[:-1], forecast.shape[-1]))
    panel[~np.isnan(values).all(-1)] = forecast
    return panel
