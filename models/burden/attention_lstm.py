"""The forward pass of many small attention LSTMs as one batch.

Each row of the weight tensor holds one whole network. Narrow networks are zero-padded to the widest. A padded unit
has zero output and zero gradient, so it stays zero and does not change the network's results.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

MAX_HIDDEN_SIZE = 64
GATE_COUNT = 4  # input, forget, candidate, output


@dataclass(frozen=True)
class WeightLayout:
    """The shapes and the order of a network's parameters within its row of weights."""

    feature_count: int
    hidden_size: int
    output_count: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [
            (self.feature_count + 1, GATE_COUNT, self.hidden_size),  # input weights; the last row is the bias
            (self.hidden_size, GATE_COUNT, self.hidden_size),  # recurrent weights
            (self.hidden_size, self.hidden_size),  # attention weights: the paper's W_a
            (1, self.hidden_size),  # attention bias: b_a
            (1, self.hidden_size),  # score vector: v
            (self.hidden_size, self.output_count),  # output weights: W_y
            (1, self.output_count),  # output bias: b_y
        ]

    def split_weights(self, weights: Tensor) -> list[Tensor]:
        """Return a view of `weights` for each of `shapes`, with the network as the first dimension."""
        blocks = weights.split([math.prod(shape) for shape in self.shapes], dim=1)
        return [block.unflatten(1, shape) for block, shape in zip(blocks, self.shapes, strict=True)]

    def initialize_weights(self, hidden_sizes: Tensor, seed: int) -> Tensor:
        """Return PyTorch's default uniform weights for networks of `hidden_sizes`, sliced from one seeded sample."""
        generator = torch.Generator().manual_seed(seed)
        device = hidden_sizes.device
        max_shapes = WeightLayout(self.feature_count, MAX_HIDDEN_SIZE, self.output_count).shapes
        unit_mask = (torch.arange(self.hidden_size, device=device) < hidden_sizes[:, None]).float()
        row_mask = unit_mask[:, :, None]
        column_mask = unit_mask[:, None, :]
        gate_mask = column_mask[:, None]
        masks = [
            gate_mask,
            row_mask[..., None] * gate_mask,
            row_mask * column_mask,
            column_mask,
            column_mask,
            row_mask,
            row_mask[:, :1],
        ]
        blocks = [
            torch.empty(max_shape).uniform_(-1, 1, generator=generator)[tuple(map(slice, shape))].to(device) * mask
            for max_shape, shape, mask in zip(max_shapes, self.shapes, masks, strict=True)
        ]
        return torch.cat([block.flatten(1) for block in blocks], dim=1) * hidden_sizes[:, None].rsqrt()


def run_networks(
    parameters: list[Tensor], inputs: Tensor, has_attention: Tensor, dropout_mask: Tensor | float = 1.0
) -> tuple[Tensor, Tensor]:
    """Return the predictions (network, row, output) and the attention weights (network, year, row).

    `inputs` is (network, year, row, feature), and its last feature is 1 for the bias. Where `has_attention` is false,
    a network uses its last hidden state. `dropout_mask` is already scaled, and multiplies the context vector.
    """
    input_weights, recurrent_weights, energy_weights, energy_bias, score_vector, output_weights, output_bias = (
        parameters
    )
    network_count, year_count, row_count, _ = inputs.shape
    projections = torch.bmm(inputs.flatten(1, 2), input_weights.flatten(2)).unflatten(1, (year_count, row_count))
    run_lstm_layer = run_fused_cells if inputs.is_cuda else run_cells
    states = run_lstm_layer(projections, recurrent_weights.flatten(2))
    energy = torch.baddbmm(energy_bias, states.flatten(1, 2), energy_weights).tanh()
    attention = (energy * score_vector).sum(-1).view(network_count, year_count, row_count).softmax(1)
    is_last_year = torch.arange(year_count, device=inputs.device)[:, None] == year_count - 1
    attention = torch.where(has_attention[:, None, None], attention, is_last_year)
    context = (attention[..., None] * states).sum(1)
    return torch.baddbmm(output_bias, context * dropout_mask, output_weights), attention


def run_cells(projections: Tensor, recurrent_weights: Tensor) -> Tensor:
    """Return the hidden states (network, year, row, unit). `nn.LSTM` cannot take a batch of weights.

    `projections` is the product of the inputs and their weights, as (network, year, row, gate and unit).
    """
    states: list[Tensor] = []
    cell = None  # the initial hidden state and cell are zero, so the first year skips their terms
    for projection in projections.unbind(1):
        gates = torch.baddbmm(projection, states[-1], recurrent_weights) if states else projection
        input_gate, forget_gate, candidate, output_gate = gates.chunk(GATE_COUNT, dim=-1)
        update = input_gate.sigmoid() * candidate.tanh()
        cell = update if cell is None else torch.addcmul(update, forget_gate.sigmoid(), cell)
        states.append(output_gate.sigmoid() * cell.tanh())
    return torch.stack(states, dim=1)


def run_fused_cells(projections: Tensor, recurrent_weights: Tensor) -> Tensor:
    """Compute `run_cells` with the CUDA kernel of `nn.LSTMCell`. On a GPU, a step's time is that of its launches."""
    network_count, _, row_count, _ = projections.shape
    states: list[Tensor] = []
    cell = projections.new_zeros(network_count * row_count, recurrent_weights.shape[1])
    for projection in projections.transpose(0, 1).flatten(1, 2).unbind():
        recurrence = torch.bmm(states[-1], recurrent_weights).flatten(0, 1) if states else torch.zeros_like(projection)
        state, cell, _ = torch.ops.aten._thnn_fused_lstm_cell(projection, recurrence, cell)
        states.append(state.unflatten(0, (network_count, row_count)))
    return torch.stack(states, dim=1)
