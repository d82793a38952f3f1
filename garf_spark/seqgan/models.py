"""The generator and the discriminator of section 3.1 of the paper.

A batch is `columns` [length, orders] and `tokens` [length, orders, rows]: several rows in each column order.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from garf_spark.seqgan.config import GATE_COUNT_BY_CELL, TrainingConfig
from garf_spark.seqgan.network import (
    CLASSIFIER_WEIGHT,
    GATE_BIAS,
    INPUT_WEIGHT,
    NEXT_COLUMN_EMBEDDING,
    OUTPUT_BIAS,
    OUTPUT_WEIGHT,
    RECURRENT_WEIGHT,
    TOKEN_EMBEDDING,
    ArrayBackend,
    RecurrentNetwork,
)

TORCH_BACKEND = ArrayBackend(
    take=lambda matrix, rows: F.embedding(rows, matrix),
    split=lambda tensor, part_count: tensor.chunk(part_count, dim=-1),
    sigmoid=torch.sigmoid,
    tanh=torch.tanh,
)
TOKEN_AXIS_BY_WEIGHT = {TOKEN_EMBEDDING: 1, OUTPUT_WEIGHT: 2, OUTPUT_BIAS: 1}
NetworkT = TypeVar("NetworkT", bound="TrainableNetwork")


class TrainableNetwork(RecurrentNetwork):
    """A recurrent network whose `weights` are torch tensors that require gradients."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__(
            {name: weight.detach().requires_grad_() for name, weight in weights.items()}, TORCH_BACKEND
        )

    def __reduce__(self) -> tuple[type[TrainableNetwork], tuple[dict[str, Tensor]]]:
        """Pickle CPU tensors, because the driver that unpickles them may have no GPU."""
        return type(self), ({name: weight.detach().cpu() for name, weight in self.weights.items()},)

    def to_device(self: NetworkT, device: str) -> NetworkT:
        """Return this network with its weights on `device`."""
        return type(self)({name: weight.detach().to(device) for name, weight in self.weights.items()})

    def to_numpy(self) -> RecurrentNetwork:
        """Return a copy for inference without torch."""
        return RecurrentNetwork(
            {name: weight.detach().cpu().numpy().copy() for name, weight in self.weights.items()}
        )

    def resize_vocabulary(self: NetworkT, vocabulary_size: int, rng: torch.Generator) -> NetworkT:
        """Return a CPU copy, truncated to `vocabulary_size` tokens or extended with embeddings from `rng`."""
        weights = {name: weight.detach().cpu().clone() for name, weight in self.weights.items()}
        for name in weights.keys() & TOKEN_AXIS_BY_WEIGHT.keys():
            trailing_axis_count = weights[name].dim() - 1 - TOKEN_AXIS_BY_WEIGHT[name]
            padding = (0, 0) * trailing_axis_count + (0, vocabulary_size - self.vocabulary_size)
            weights[name] = F.pad(weights[name], padding, value=-4.0 if name == OUTPUT_BIAS else 0.0)
        weights[TOKEN_EMBEDDING][:, self.vocabulary_size :].normal_(generator=rng)
        return type(self)(weights)


class Generator(TrainableNetwork):
    """Given a prefix and the index of the next column, it outputs a softmax over that column's tokens."""

    @staticmethod
    def create_untrained(token_counts: Tensor, config: TrainingConfig, rng: torch.Generator) -> Generator:
        """Initialize a generator that predicts smoothed token frequencies.

        Args:
            token_counts: The frequency [columns, tokens] of each token in the corpus.
            config: Gives the cell type and the hidden size.
            rng: The source of the random weights.
        """
        column_count, vocabulary_size = token_counts.shape
        weights = _initialize_weights(column_count, vocabulary_size, config.generator_units, config.cell, rng)
        weights[OUTPUT_WEIGHT] = token_counts.new_zeros(column_count, config.generator_units, vocabulary_size)
        smoothed_counts = token_counts.sqrt() + 0.01
        weights[OUTPUT_BIAS] = (smoothed_counts / smoothed_counts.sum(dim=1, keepdim=True)).log()
        return Generator(weights)

    def compute_nll(self, columns: Tensor, tokens: Tensor) -> Tensor:
        """Compute the negative log-likelihood [length - 1, orders, rows] of `tokens[1:]` in `columns`."""
        hidden_states = self.encode_sequences(columns[:-1, :, None], tokens[:-1], columns[1:, :, None])
        logits = self.compute_logits(torch.stack(hidden_states), columns[1:]).float()
        nll = F.cross_entropy(logits.flatten(0, 2), tokens[1:].flatten(), reduction="none")
        return nll.view_as(tokens[1:])

    @torch.no_grad()
    def complete_sequences(
        self, columns: Tensor, tokens: Tensor, prefix_lengths: Tensor, rng: torch.Generator
    ) -> Tensor:
        """Keep a prefix of each sequence and sample the remaining tokens.

        Args:
            columns: The column orders [length, orders].
            tokens: The sequences [length, orders, rows].
            prefix_lengths: The number of tokens to keep, at least 1, broadcastable to [orders, rows].
            rng: The source of randomness.

        Returns:
            The completed sequences [length, orders, rows].
        """
        sequence = [tokens[0]]
        state = None
        for position in range(1, len(columns)):
            inputs = self.embed_tokens(
                columns[position - 1, :, None], sequence[-1], columns[position, :, None]
            )
            state = self.apply_cell(inputs, state)
            logits = self.compute_logits(state[0], columns[position]).float()  # [orders, rows, tokens]
            cdf = logits.softmax(dim=-1).cumsum(dim=-1)
            uniform = torch.rand(*tokens.shape[1:], 1, generator=rng, device=tokens.device)
            sampled = torch.searchsorted(cdf, uniform)[..., 0].clamp(max=self.vocabulary_size - 1)
            sequence.append(torch.where(position < prefix_lengths, tokens[position], sampled))
        return torch.stack(sequence)


class Discriminator(TrainableNetwork):
    """Classifies a whole sequence as real or generated."""

    @staticmethod
    def create_untrained(
        column_count: int, vocabulary_size: int, config: TrainingConfig, rng: torch.Generator
    ) -> Discriminator:
        """Initialize a discriminator with random weights.

        Args:
            column_count: The number of columns in the corpus.
            vocabulary_size: The number of tokens per column.
            config: Gives the cell type and the hidden size.
            rng: The source of the random weights.
        """
        hidden_size = config.discriminator_units
        weights = _initialize_weights(column_count, vocabulary_size, hidden_size, config.cell, rng)
        weights[CLASSIFIER_WEIGHT] = (
            torch.randn(hidden_size, generator=rng, device=rng.device) / hidden_size**0.5
        )
        return Discriminator(weights)

    def score_sequences(self, columns: Tensor, tokens: Tensor) -> Tensor:
        """Compute the log odds [orders, rows] that each sequence of `tokens` in `columns` is real."""
        hidden_states = self.encode_sequences(columns[:, :, None], tokens, columns[:, :, None])
        return (torch.stack(hidden_states).sum(dim=0) @ self.weights[CLASSIFIER_WEIGHT]).float()

    def compute_loss(self, columns: Tensor, real: Tensor, fake: Tensor) -> Tensor:
        """Compute the binary cross-entropy of the `real` and `fake` sequences in `columns`."""
        logits = self.score_sequences(columns, torch.cat([real, fake], dim=2))  # [orders, 2 * rows]
        real_logits, fake_logits = logits.chunk(2, dim=1)
        return (F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()) / 2


def _initialize_weights(
    column_count: int, vocabulary_size: int, hidden_size: int, cell: str, rng: torch.Generator
) -> dict[str, Tensor]:
    """Draw the weights that both networks have. A checkpoint stores them in this order."""

    def sample_normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=rng, device=rng.device)

    gate_size = GATE_COUNT_BY_CELL[cell] * hidden_size
    return {
        TOKEN_EMBEDDING: sample_normal(column_count, vocabulary_size, hidden_size),
        NEXT_COLUMN_EMBEDDING: sample_normal(column_count, hidden_size) / 2,
        INPUT_WEIGHT: sample_normal(hidden_size, gate_size) / hidden_size**0.5,
        RECURRENT_WEIGHT: sample_normal(hidden_size, gate_size) / hidden_size**0.5,
        GATE_BIAS: torch.zeros(gate_size, device=rng.device),
    }
