"""The paper's network against a plain PyTorch loop, from the same weights and with the same batches."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.harness import Comparison, Timing, measure_time
from models.devices import choose_device
from models.risk.paper_network import MlpHyperparameters, MlpTrainer

FEATURE_COUNT = 14
MAX_LOG_ODDS_DIFFERENCE = 0.01


def generate_histories(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return simulated years since each code, and an outcome that depends on the first code."""
    rng = np.random.default_rng(0)
    shape = (row_count, FEATURE_COUNT)
    x = ((rng.random(shape) < 0.2) * rng.integers(1, 11, shape)).astype(np.float32)
    return x, rng.random(row_count) < 1 / (1 + np.exp(2 - 0.3 * x[:, 0]))


class PlainTrainer:
    """`nn.Sequential` and SGD with PyTorch's defaults, which start from the weights of an untrained `trainer`."""

    def __init__(self, trainer: MlpTrainer, x: np.ndarray, y: np.ndarray, device: torch.device) -> None:
        layers: list[nn.Module] = []
        for index, (weights, bias) in enumerate(zip(trainer.model.weights, trainer.model.biases, strict=True)):
            linear = nn.Linear(*weights.shape)
            linear.load_state_dict({"weight": weights.T, "bias": bias})
            layers += [linear, nn.ReLU()]
            if index == 0:
                layers.append(nn.Dropout(trainer.model.dropout))
        self.model = nn.Sequential(*layers[:-1]).to(device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.1)
        self.x = torch.tensor(x, device=device)
        self.y = torch.tensor(y, device=device).long()
        self.loss_history: list[float] = []

    def run_epoch(self) -> None:
        order = np.random.default_rng([0, len(self.loss_history)]).permutation(len(self.x))
        for rows in torch.tensor(order, device=self.x.device).split(100):
            self.optimizer.zero_grad()
            loss = nn.functional.cross_entropy(self.model(self.x[rows]), self.y[rows])
            loss.backward()
            self.optimizer.step()
        self.loss_history.append(loss.item())


def compute_log_odds_difference(device: torch.device, width: int = MlpHyperparameters.width) -> float:
    """Compare 15 steps on `device` with the plain loop on a CPU, without dropout, whose draws differ by device."""
    x, y = generate_histories(1450)
    trainer = MlpTrainer(x, y, MlpHyperparameters(width=width, dropout=0.0), 0, device)
    reference = PlainTrainer(trainer, x, y, torch.device("cpu"))
    trainer.run_epoch()
    reference.run_epoch()
    expected = reference.model(reference.x[:500]).diff().detach().numpy()[:, 0]
    return float(np.abs(trainer.export_scorer()(x[:500]) - expected).max())


def _time_epochs(trainer: MlpTrainer | PlainTrainer, epoch_count: int) -> Timing:
    def run_epochs() -> None:
        for _ in range(epoch_count):
            trainer.run_epoch()

    trainer.run_epoch()  # an untimed warm-up
    return measure_time(run_epochs)


def benchmark_paper_network(temporary_directory: Path) -> Iterator[Comparison]:
    device = choose_device()
    row_count, epoch_count = (12_000, 10) if device.type == "cuda" else (3_000, 3)
    x, y = generate_histories(row_count)
    trainer = MlpTrainer(x, y, MlpHyperparameters(), 0, device)
    reference = PlainTrainer(trainer, x, y, device)
    timing, reference_timing = (_time_epochs(each, epoch_count) for each in (trainer, reference))
    difference = compute_log_odds_difference(device)
    yield Comparison(
        f"The paper's DNN on {device.type}, {epoch_count * row_count // 100:,} steps",
        "A plain PyTorch loop",
        timing,
        reference_timing,
        4 if device.type == "cuda" else 1.3,
        difference < MAX_LOG_ODDS_DIFFERENCE,
        f"log odds after 15 steps differ from the plain CPU loop's by {difference:.0e}",
    )


BENCHMARKS = [benchmark_paper_network]
