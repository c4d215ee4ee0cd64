"""The batched training of a swarm's LSTMs, against `nn.LSTM` with one network at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import Comparison, measure_time
from benchmarks.plain_lstm import train_sequentially
from models.burden import psoa_lstm
from models.burden.lstm_training import LstmTrainingTask, TrainingResult, train_networks
from models.devices import choose_device

GENERATION_COUNT = 5
HORIZON_YEARS = 5
PAPER_PANEL_SHAPE = (24, 32)  # series, year
MAX_RELATIVE_DIFFERENCE = 0.01


def train_in_processes(
    pool: Executor, tasks: Sequence[LstmTrainingTask], seed: int, device: torch.device
) -> list[TrainingResult]:
    results = pool.map(partial(train_sequentially, seed=seed, device=device), [[task] for task in tasks])
    return [result for (result,) in results]


def benchmark_lstm_swarm(temporary_directory: Path) -> Iterator[Comparison]:
    """Time five generations of the paper's search on a simulated panel of the paper's size.

    One untimed generation comes first on each side, which loads the kernels and starts the peer's processes.
    """
    rng = np.random.default_rng(0)
    base_logs = rng.uniform(2, 6, (PAPER_PANEL_SHAPE[0], 1))
    history = np.exp(base_logs + rng.normal(0.01, 0.02, PAPER_PANEL_SHAPE).cumsum(1))
    folds = psoa_lstm.build_folds(history, HORIZON_YEARS)
    device = choose_device()
    is_cuda = device.type == "cuda"
    shape = (GENERATION_COUNT + 1, psoa_lstm.PARTICLE_COUNT, len(psoa_lstm.LOWER_BOUNDS))
    positions = rng.uniform(psoa_lstm.LOWER_BOUNDS, psoa_lstm.UPPER_BOUNDS, shape)
    *generations, warmup = [[psoa_lstm.decode_position(position) for position in swarm] for swarm in positions]

    def compute_losses(trainer: psoa_lstm.Trainer, swarms: list) -> np.ndarray:
        return np.array([psoa_lstm.compute_validation_losses(swarm, folds, 0, device, trainer) for swarm in swarms])

    timings = []
    with ProcessPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,)) as pool:
        peer: psoa_lstm.Trainer = train_sequentially if is_cuda else partial(train_in_processes, pool)
        for trainer in (train_networks, peer):
            compute_losses(trainer, [warmup])
            timings.append(measure_time(partial(compute_losses, trainer, generations)))
    timing, peer_timing = timings
    difference = np.abs(timing.answer / peer_timing.answer - 1).max()
    yield Comparison(
        f"The paper's swarm of LSTMs ({device.type})",
        "nn.LSTM and fused Adam, one network at a time" + ("" if is_cuda else " on each core"),
        timing,
        peer_timing,
        100 if is_cuda else 5,
        difference < MAX_RELATIVE_DIFFERENCE,
        f"{timing.answer.size} validation losses within {difference:.1e}",
    )


BENCHMARKS = [benchmark_lstm_swarm]
