"""Sample training batches from a corpus that is held on the training device."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus

MIN_SEQUENCE_LENGTH = 4  # a candidate with more columns lengthens all sequences


def gather_sequences(tokens: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """Index `tokens` by a batch's `columns` and `rows`. The result is [length, orders, rows]."""
    return tokens[rows, columns[:, :, None]].long()


class BatchSampler:
    """Samples column orders, and rows for each order.

    The first `guided_order_count` orders of a batch start with the LHS and RHS of a candidate dependency, and
    take its example rows. All other columns and rows are uniformly random.

    Args:
        corpus: The tokens and the candidates.
        config: Gives the batch's dimensions.
        rng: The source of randomness. The tensors are created on its device.
    """

    def __init__(self, corpus: Corpus, config: TrainingConfig, rng: torch.Generator) -> None:
        self.config = config
        self.rng = rng
        self.candidate_count = len(corpus.candidates)
        random_order_count = int(config.orders_per_batch * config.random_order_fraction)
        self.guided_order_count = config.orders_per_batch - random_order_count if self.candidate_count else 0
        lengths = [MIN_SEQUENCE_LENGTH, *(len(candidate.lhs) + 1 for candidate in corpus.candidates)]
        self.sequence_length = min(max(lengths), corpus.tokens.shape[1])
        priorities = np.zeros((self.candidate_count, corpus.tokens.shape[1]), np.float32)
        rows = np.zeros((self.candidate_count, config.groups_per_candidate * config.rows_per_group), np.int64)
        for index, candidate in enumerate(corpus.candidates):
            # Steps of 2 keep this order after `sample_batch` adds noise in [0, 1).
            priorities[index, [*candidate.lhs, candidate.rhs]] = 2 * np.arange(len(candidate.lhs) + 1, 0, -1)
            rows[index] = np.resize(candidate.rows, rows.shape[1])
        rhs_positions = np.array([len(candidate.lhs) for candidate in corpus.candidates], np.int64)
        self.tokens = torch.tensor(corpus.tokens, device=rng.device)  # [rows, columns]
        self.column_priorities = torch.tensor(priorities, device=rng.device)  # [candidates, columns]
        self.candidate_rows = torch.tensor(rows, device=rng.device)  # [candidates, example rows]
        self.rhs_positions = torch.tensor(rhs_positions, device=rng.device)  # [candidates]

    def sample_batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return columns [length, orders], rows [orders, rows] and candidate indices [guided orders]."""
        order_count = self.config.orders_per_batch
        row_count = self.config.rows_per_order
        guided_count = self.guided_order_count
        candidates = self._sample_integers(max(self.candidate_count, 1), guided_count)
        device = candidates.device
        priorities = torch.rand(order_count, self.tokens.shape[1], generator=self.rng, device=device)
        priorities[:guided_count] += self.column_priorities[candidates]
        columns = priorities.topk(self.sequence_length).indices.T.contiguous()
        # Stratified sampling of the example rows, so that a batch covers a candidate's groups evenly.
        example_count = self.candidate_rows.shape[1]
        offsets = self._sample_integers(example_count, guided_count, row_count)
        example_indices = (torch.arange(row_count, device=device) * example_count + offsets) // row_count
        guided_rows = self.candidate_rows[candidates[:, None], example_indices]
        random_rows = self._sample_integers(len(self.tokens), order_count - guided_count, row_count)
        return columns, torch.cat([guided_rows, random_rows]), candidates

    def build_target_mask(self, candidates: Tensor) -> Tensor:
        """Mark [length - 1, orders, 1] the RHS predictions of `candidates`, or all if there is none."""
        positions = torch.arange(1, self.sequence_length, device=candidates.device)[:, None]
        mask = torch.full(
            (self.sequence_length - 1, self.config.orders_per_batch),
            float(not self.guided_order_count),
            device=candidates.device,
        )
        mask[:, : self.guided_order_count] = positions == self.rhs_positions[candidates]
        return mask[:, :, None]

    def _sample_integers(self, upper_bound: int, *shape: int) -> Tensor:
        return torch.randint(upper_bound, shape, generator=self.rng, device=self.rng.device)
