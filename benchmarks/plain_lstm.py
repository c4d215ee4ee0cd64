"""A reference attention LSTM: `nn.LSTM` and fused `torch.optim.Adam`, trained one network at a time.

The benchmark and the tests compare the batched trainer with it. It uses the batched trainer's initial weights and
random numbers, so the two agree up to rounding error.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from models.burden.attention_lstm import GATE_COUNT, WeightLayout
from models.burden.lstm_training import LstmTrainingTask, TrainingResult, sample_batch_indices, sample_dropout_noise


class AttentionLstm(nn.Module):
    def __init__(self, layout: WeightLayout, has_attention: bool, seed: int) -> None:
        super().__init__()
        self.has_attention = has_attention
        self.lstm = nn.LSTM(layout.feature_count, layout.hidden_size, batch_first=True)
        self.energy = nn.Linear(layout.hidden_size, layout.hidden_size)
        self.score = nn.Linear(layout.hidden_size, 1, bias=False)
        self.output = nn.Linear(layout.hidden_size, layout.output_count)
        parameters = layout.split_weights(layout.initialize_weights(torch.tensor([layout.hidden_size]), seed))
        input_weights, recurrent_weights, energy_weights, energy_bias, score_vector, output_weights, output_bias = (
            parameter[0].flatten(1) for parameter in parameters
        )
        self.load_state_dict(
            {
                "lstm.weight_ih_l0": input_weights[:-1].T,
                "lstm.bias_ih_l0": input_weights[-1],
                "lstm.weight_hh_l0": recurrent_weights.T,
                "lstm.bias_hh_l0": torch.zeros(GATE_COUNT * layout.hidden_size),
                "energy.weight": energy_weights.T,
                "energy.bias": energy_bias[0],
                "score.weight": score_vector,
                "output.weight": output_weights.T,
                "output.bias": output_bias[0],
            }
        )
        self.lstm.get_parameter("bias_hh_l0").requires_grad_(False)  # the paper's gates have one bias

    def forward(self, inputs: Tensor, dropout_mask: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        states, _ = self.lstm(inputs)
        if self.has_attention:
            attention = self.score(self.energy(states).tanh()).softmax(1)
        else:
            attention = torch.zeros_like(states[..., :1])
            attention[:, -1] = 1
        return self.output((attention * states).sum(1) * dropout_mask), attention[..., 0]


def train_sequentially(tasks: Sequence[LstmTrainingTask], seed: int, device: torch.device) -> list[TrainingResult]:
    dropout_noise = sample_dropout_noise(max(task.step_count for task in tasks), seed).to(device)
    return [_train_network(task, dropout_noise, seed, device) for task in tasks]


def _train_network(task: LstmTrainingTask, dropout_noise: Tensor, seed: int, device: torch.device) -> TrainingResult:
    hyperparameters = task.hyperparameters
    inputs, targets, queries, query_targets = (
        torch.tensor(np.array([] if array is None else array), dtype=torch.float32, device=device)
        for array in (task.dataset.inputs, task.dataset.targets, task.dataset.queries, task.dataset.query_targets)
    )
    layout = WeightLayout(inputs.shape[2], hyperparameters.hidden, targets.shape[1])
    network = AttentionLstm(layout, hyperparameters.has_attention, seed).to(device)
    optimizer = torch.optim.Adam(network.parameters(), hyperparameters.learning_rate, fused=True)
    losses = []
    batches = sample_batch_indices(len(inputs), hyperparameters.batch_size, task.epoch_count, seed)
    batch_rows = torch.tensor(batches[batches >= 0], device=device).split((batches >= 0).sum(1).tolist())
    noise = dropout_noise[:, : len(batch_rows[0]), : hyperparameters.hidden]
    dropout_masks = (noise >= hyperparameters.dropout) / (1 - hyperparameters.dropout)
    for step, rows in enumerate(batch_rows):
        dropout_mask = dropout_masks[step, : len(rows)]
        optimizer.zero_grad()
        nn.functional.mse_loss(network(inputs[rows], dropout_mask)[0], targets[rows]).backward()
        optimizer.step()
        if len(query_targets) and (step + 1) % task.steps_per_epoch == 0:
            with torch.no_grad():
                losses.append(nn.functional.mse_loss(network(queries)[0], query_targets).item())
    with torch.no_grad():
        predictions, attention = network(queries)
    return TrainingResult(predictions.cpu().numpy(), attention.cpu().numpy(), np.array(losses))
