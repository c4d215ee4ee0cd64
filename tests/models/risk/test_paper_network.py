import gc
import weakref

import numpy as np
import pytest
import torch

from benchmarks.paper_network import compute_log_odds_difference, generate_histories
from models.risk.paper_network import MlpHyperparameters, MlpTrainer, fit_paper_network

CPU = torch.device("cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def test_paper_network_with_padded_batches_matches_a_plain_training_loop():
    x, y = generate_histories(250)
    trainer = MlpTrainer(x, y, MlpHyperparameters(hidden_layer_count=3, width=16), 5, CPU)
    parameters = [parameter.detach().clone().requires_grad_() for parameter in trainer.model.parameters()]
    optimizer = torch.optim.SGD(parameters, lr=0.1, momentum=0.1)
    trainer.run_epoch()

    rng = np.random.default_rng([5, 0])
    order = torch.from_numpy(rng.permutation(250))
    torch.manual_seed(int(rng.integers(2**31)))
    for rows in order.split(100):
        hidden = torch.tensor(x)[rows]
        for layer in range(4):
            hidden = hidden @ parameters[layer] + parameters[4 + layer]
            hidden = hidden.relu() if layer < 3 else hidden
            hidden = hidden * torch.dropout(torch.ones(16, 100), 0.5, True).T[: len(rows)] if layer == 0 else hidden
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(hidden, torch.tensor(y).long()[rows]).backward()
        optimizer.step()
    torch.testing.assert_close(list(trainer.model.parameters()), parameters)


@pytest.mark.parametrize("device", DEVICES)
def test_paper_network_matches_sequential_model_on_cpu(device):
    assert compute_log_odds_difference(torch.device(device), width=32) < (1e-5 if device == "cpu" else 2e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_resumed_training_matches_uninterrupted_training(tmp_path, device):
    x, y = generate_histories(1000)

    def train_network(epochs, checkpoint_name):
        trainer = MlpTrainer(x, y, MlpHyperparameters(hidden_layer_count=2, width=16), 0, torch.device(device))
        trainer.load_checkpoint(tmp_path / checkpoint_name, epochs)
        return len(trainer.loss_history), fit_paper_network(trainer, epochs, tmp_path / checkpoint_name)(x)

    train_network(2, "interrupted")
    skipped_epochs, actual = train_network(5, "interrupted")
    _, expected = train_network(5, "uninterrupted")
    assert skipped_epochs == 2
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_cuda_graph_wrapper_is_freed_without_garbage_collection(device):
    """A graph that the garbage collector frees during another capture aborts that capture."""
    x = np.ones((500, 2))
    gc.disable()
    try:
        trainer = MlpTrainer(x, np.arange(500) % 2, MlpHyperparameters(1, width=4), 0, torch.device(device))
        trainer.run_epoch()
        step_reference = weakref.ref(trainer.run_step)
        del trainer
        assert step_reference() is None
    finally:
        gc.enable()
