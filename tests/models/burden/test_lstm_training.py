import numpy as np
import pytest
import torch

from benchmarks.plain_lstm import train_sequentially
from models.burden import attention_lstm, psoa_lstm
from models.burden.lstm_training import LstmDataset, LstmHyperparameters, LstmTrainingTask, train_networks
from models.errors import DataError

CPU = torch.device("cpu")


def generate_tasks():
    """Hidden size, dropout and learning rate all vary, and some networks take several mini-batches per epoch."""
    rng = np.random.default_rng(0)
    candidates = [
        LstmHyperparameters(16, 0.0, 1e-2, 16),
        LstmHyperparameters(37, 0.3, 3e-3, 23, has_attention=False),
        LstmHyperparameters(64, 0.1, 1e-3, 64),
    ]
    datasets = [
        LstmDataset(*(rng.normal(size=shape) for shape in [(row_count, 10, 6), (row_count, 8), (2, 10, 6), (2, 8)]))
        for row_count in (1, 3, 40)
    ]
    return [
        LstmTrainingTask(candidate, dataset, 4 + index)
        for index, candidate in enumerate(candidates)
        for dataset in datasets
    ]


def assert_results_close(actual_results, expected_results):
    for actual, expected in zip(actual_results, expected_results, strict=True):
        for name, value in vars(actual).items():
            np.testing.assert_allclose(value, getattr(expected, name), rtol=1e-3, atol=2e-4)


def test_batched_training_matches_sequential_torch_lstm():
    tasks = generate_tasks()
    assert_results_close(train_networks(tasks, 1, CPU), train_sequentially(tasks, 1, CPU))


@pytest.fixture
def cpu_fused_cell():
    """Register CPU implementations of the CUDA kernels, from PyTorch's own unfused cell and its gradient."""

    def run_forward(input_gates, hidden_gates, cell, *_):
        gates = input_gates + hidden_gates
        weights = torch.eye(gates.shape[1]), torch.zeros(gates.shape[1], cell.shape[1])
        return *torch.lstm_cell(gates, (cell, cell), *weights), gates

    def run_backward(state_gradient, cell_gradient, old_cell, new_cell, gates, has_bias):
        return torch.ops.aten._thnn_differentiable_lstm_cell_backward(
            state_gradient, cell_gradient, gates, torch.zeros_like(gates), None, None, old_cell, new_cell
        )[1:4]

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_thnn_fused_lstm_cell", run_forward, "CPU")
        library.impl("_thnn_fused_lstm_cell_backward_impl", run_backward, "CPU")
        yield


def test_training_with_fused_cells_matches_unfused_training(cpu_fused_cell, monkeypatch):
    tasks = generate_tasks()[1::3]
    expected_results = train_networks(tasks, 1, CPU)
    monkeypatch.setattr(attention_lstm, "run_cells", attention_lstm.run_fused_cells)
    assert_results_close(train_networks(tasks, 1, CPU), expected_results)


def test_training_restores_thread_count(request):
    original_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(original_count))
    torch.set_num_threads(2)  # the test process may have 1, which is also the count during training
    train_networks(generate_tasks()[:1], 1, CPU)
    assert torch.get_num_threads() == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.filterwarnings("error:.*no current CUDA context")
def test_gpu_matches_cpu_with_new_and_cached_graph():
    tasks = generate_tasks()
    for seed in (1, 2):
        assert_results_close(train_networks(tasks, seed, torch.device("cuda")), train_networks(tasks, seed, CPU))


@pytest.mark.parametrize(
    ("year_count", "expected_origins"), [(31, [16, 21, 26]), (30, [15, 20, 25]), (28, [15, 19, 23]), (22, [15, 16, 17])]
)
def test_fold_origins_match_paper_and_are_closer_for_short_series(year_count, expected_origins):
    assert psoa_lstm.list_fold_origins(year_count, 5) == expected_origins


def test_short_series_error_gives_required_year_count():
    with pytest.raises(DataError, match="needs 22 years"):
        psoa_lstm.list_fold_origins(21, 5)


def test_fold_training_data_is_independent_of_validation_years():
    history = np.random.default_rng(0).uniform(1, 2, (3, 30))
    perturbed_history = history.copy()
    perturbed_history[:, 25:] *= 10
    fold = psoa_lstm.build_folds(history, 5)[-1]
    perturbed_fold = psoa_lstm.build_folds(perturbed_history, 5)[-1]
    for name in ("inputs", "targets", "queries"):
        np.testing.assert_array_equal(getattr(fold, name), getattr(perturbed_fold, name))
    assert (perturbed_fold.query_targets > fold.query_targets).all()


def test_early_stopping_triggers_after_five_epochs_without_improvement():
    assert psoa_lstm.find_stopping_epoch(np.array([5, 3, 4, 4, 4, 4, 2, 9])) == 7
    assert psoa_lstm.find_stopping_epoch(np.array([5, 3, 4, 4, 4, 4, 4, 1])) == 2


def test_tuned_network_forecasts_periodic_series():
    series = 5 + np.sin(np.arange(45) * 2 * np.pi / 7 + np.arange(3)[:, None])
    tuning = psoa_lstm.tune_hyperparameters(series[:, :40], 5, seed=0, device=CPU, max_generations=1)
    [(forecast, attention)] = psoa_lstm.forecast_histories([series[:, :40]], 5, tuning, seed=0, device=CPU)
    assert np.abs(forecast - series[:, 40:]).mean() < 0.2
    assert attention.sum() == pytest.approx(1)
