"""The paper's adversarial training without optimizations: batches of 32, and one rollout at a time.

It uses garf's networks, vocabulary, optimizer and rollout count, so that only the procedure differs.
"""

from __future__ import annotations

import torch
from torch import Tensor

from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus
from garf_spark.seqgan.optimizer import Optimizer
from garf_spark.seqgan.process_group import ProcessGroup
from garf_spark.seqgan.rollout import compute_policy_loss
from garf_spark.seqgan.training import create_rng, initialize_seqgan

BATCH_SIZE = 32


class ReferenceTrainer:
    """Trains new networks on the first `sequence_length` columns of `corpus`, from left to right."""

    def __init__(
        self, corpus: Corpus, config: TrainingConfig, process_group: ProcessGroup, sequence_length: int
    ) -> None:
        device = process_group.device
        seqgan = initialize_seqgan(corpus, config, 0).to_device(device)
        self._generator = seqgan.generator
        self._discriminator = seqgan.discriminator
        self._config = config
        self._generator_optimizer = Optimizer(seqgan.generator, process_group)
        self._discriminator_optimizer = Optimizer(seqgan.discriminator, process_group)
        self._rng = create_rng(0, device=device)
        self._tokens = torch.tensor(corpus.tokens[:, :sequence_length], device=device).long()
        self._columns = torch.arange(sequence_length, device=device)[:, None]

    def run_adversarial_round(self) -> Tensor:
        """Update the generator and then the discriminator once. Return the discriminator's loss."""
        row_indices = torch.randint(
            len(self._tokens), (BATCH_SIZE,), generator=self._rng, device=self._tokens.device
        )
        real = self._tokens[row_indices].T[:, None]
        generated = self._complete_sequences(real, 1)
        loss = compute_policy_loss(
            self._generator, self._columns, generated, self._estimate_action_values(generated)
        )
        self._generator_optimizer.update_weights(loss, self._config.adversarial_learning_rate)
        loss = self._discriminator.compute_loss(self._columns, real, self._complete_sequences(real, 1))
        self._discriminator_optimizer.update_weights(loss, self._config.discriminator_learning_rate)
        return loss.detach()

    @torch.no_grad()
    def _estimate_action_values(self, tokens: Tensor) -> Tensor:
        rollout_count = self._config.rollout_count
        action_values = []
        for prefix_length in range(1, len(tokens)):
            rollouts = (self._complete_sequences(tokens, prefix_length) for _ in range(rollout_count))
            action_values.append(
                torch.stack([self._compute_rewards(rollout) for rollout in rollouts]).mean(0)
            )
        return torch.stack([*action_values, self._compute_rewards(tokens)])

    def _complete_sequences(self, tokens: Tensor, prefix_length: int) -> Tensor:
        return self._generator.complete_sequences(
            self._columns, tokens, tokens.new_tensor(prefix_length), self._rng
        )

    def _compute_rewards(self, tokens: Tensor) -> Tensor:
        return self._discriminator.score_sequences(self._columns, tokens).sigmoid()
