"""The training loop: lines 1 to 10 of Algorithm 1. The same code runs in one process and on many ranks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from garf_spark.seqgan.batches import BatchSampler, gather_sequences
from garf_spark.seqgan.checkpoint import Checkpoint, TrainingState
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus
from garf_spark.seqgan.models import Discriminator, Generator
from garf_spark.seqgan.optimizer import Optimizer
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP, ProcessGroup
from garf_spark.seqgan.rollout import compute_policy_loss, estimate_action_values

CANDIDATE_VISITS_PER_EPOCH = 2
MIN_EPOCH_STEPS = 20
ADVERSARIAL_EPOCH_STEPS = 6  # per MIN_EPOCH_STEPS of a pretraining epoch
NON_TARGET_LOSS_WEIGHT = 0.25  # for predictions other than the RHS of a candidate
ROLLOUT_ROWS_PER_ORDER = 2  # the rows that contribute to the policy gradient


@dataclass
class SeqGan:
    generator: Generator
    discriminator: Discriminator
    loss_curves: dict[str, list[float]]  # the mean loss of each epoch, by curve name

    def record_epoch_loss(self, curve_name: str, losses: list[Tensor], process_group: ProcessGroup) -> None:
        """Append the mean of `losses` over `process_group` to the curve `curve_name`.

        This is the only point at which training synchronizes with the device.
        """
        mean_loss = process_group.all_reduce_mean([torch.stack(losses).mean()])[0]
        self.loss_curves.setdefault(curve_name, []).append(float(mean_loss))

    def to_device(self, device: str) -> SeqGan:
        """Return both networks on `device`, with the same loss curves."""
        return SeqGan(
            self.generator.to_device(device), self.discriminator.to_device(device), self.loss_curves
        )


def train_seqgan(
    corpus: Corpus,
    config: TrainingConfig,
    seed: int,
    process_group: ProcessGroup = LOCAL_CPU_GROUP,
    checkpoint: Checkpoint | None = None,
) -> SeqGan:
    """Pretrain the generator by maximum likelihood, then train both networks adversarially.

    Args:
        corpus: The training data.
        config: The hyperparameters.
        seed: The seed of the initial weights and the batches.
        process_group: The ranks. They start from the same weights, sample different rows, and stop together.
        checkpoint: If given, training resumes from it and rewrites it after each epoch.
    """
    with use_single_thread():
        # Line 1: initialize both networks.
        gan = initialize_seqgan(corpus, config, seed).to_device(process_group.device)
        batch_rng = create_rng(seed, 1, process_group.rank, device=process_group.device)
        sampler = BatchSampler(corpus, config, batch_rng)
        trainer = Trainer(gan, sampler, process_group)
        # The loss curves are the only record of progress, so a restored run skips its finished epochs.
        if checkpoint:
            trainer.restore_checkpoint(checkpoint)
        candidates_per_step = max(sampler.guided_order_count * process_group.world_size, 1)
        visit_count = CANDIDATE_VISITS_PER_EPOCH * sampler.candidate_count
        step_count = max(MIN_EPOCH_STEPS, visit_count // candidates_per_step)

        def finish_epoch(**losses_by_curve: list[Tensor]) -> None:
            for curve_name, losses in losses_by_curve.items():
                gan.record_epoch_loss(curve_name, losses, process_group)
            if checkpoint:
                trainer.save_checkpoint(checkpoint)

        # Pretrain the generator by maximum likelihood.
        while _should_continue(gan, ["pretraining"], config.max_pretraining_epochs, config):
            losses = [
                trainer.run_generator_step(config.pretraining_learning_rate, adversarial=False)
                for _ in range(step_count)
            ]
            finish_epoch(pretraining=losses)
        if not config.adversarial:
            return gan

        # The rewards of an untrained discriminator are noise, so it is pretrained for one epoch.
        if "discriminator" not in gan.loss_curves:
            finish_epoch(discriminator=[trainer.run_discriminator_step() for _ in range(step_count)])

        # Lines 2 to 10: alternate g-steps and d-steps.
        while _should_continue(gan, ["generator", "discriminator"], config.max_adversarial_epochs, config):
            generator_losses = []
            discriminator_losses = []
            for _ in range(ADVERSARIAL_EPOCH_STEPS * step_count // MIN_EPOCH_STEPS):
                generator_losses.append(
                    trainer.run_generator_step(config.adversarial_learning_rate, adversarial=True)
                )
                discriminator_losses.append(trainer.run_discriminator_step())
            finish_epoch(discriminator=discriminator_losses, generator=generator_losses)
    return gan


def _should_continue(gan: SeqGan, curve_names: list[str], max_epochs: int, config: TrainingConfig) -> bool:
    """Return whether the first of `curve_names` is below `max_epochs` and any of them has not converged."""
    curves = [gan.loss_curves.get(name, []) for name in curve_names]
    return len(curves[0]) < max_epochs and any(
        len(curve) < 2 or curve[-2] - curve[-1] >= config.convergence_tolerance for curve in curves
    )


class Trainer:
    """The g-step and the d-step of Algorithm 1. Neither synchronizes with the device.

    Args:
        gan: The networks, which are updated in place.
        sampler: The source of batches. Its config and random generator are also the trainer's.
        process_group: The ranks over which gradients are averaged.
        rollout_rows_per_order: The rows of each column order that contribute to the policy gradient.
    """

    def __init__(
        self,
        gan: SeqGan,
        sampler: BatchSampler,
        process_group: ProcessGroup,
        rollout_rows_per_order: int = ROLLOUT_ROWS_PER_ORDER,
    ) -> None:
        self.generator = gan.generator
        self.discriminator = gan.discriminator
        self.loss_curves = gan.loss_curves
        self.sampler = sampler
        self.config = sampler.config
        self.rng = sampler.rng
        self.process_group = process_group
        self.rollout_rows_per_order = rollout_rows_per_order
        self.autocast = create_autocast(process_group.device)
        self.generator_optimizer = Optimizer(gan.generator, process_group)
        self.discriminator_optimizer = Optimizer(gan.discriminator, process_group)

    def run_generator_step(self, learning_rate: float, adversarial: bool) -> Tensor:
        """Update the generator to raise the likelihood of real tuples.

        Args:
            learning_rate: The step size.
            adversarial: Whether to add the policy gradient (lines 4 and 5).

        Returns:
            The mean negative log-likelihood of the candidates' RHS values.
        """
        columns, rows, candidates = self.sampler.sample_batch()
        real = gather_sequences(self.sampler.tokens, columns, rows)  # [length, orders, rows]
        with self.autocast:
            nll = self.generator.compute_nll(columns, real)  # [length - 1, orders, rows]
            target_mask = self.sampler.build_target_mask(candidates)  # [length - 1, orders, 1]
            loss = (nll * target_mask.clamp(min=NON_TARGET_LOSS_WEIGHT)).mean()
            if adversarial:
                stride = math.ceil(real.shape[2] / self.rollout_rows_per_order)
                fake = self._generate_sequences(columns, real[:, :, ::stride])
                action_values = estimate_action_values(
                    self.generator, self.discriminator, columns, fake, self.config.rollout_count, self.rng
                )
                policy_loss = compute_policy_loss(self.generator, columns, fake, action_values)
                loss = loss + self.config.policy_gradient_weight * policy_loss
        self.generator_optimizer.update_weights(loss, learning_rate)
        return (nll.detach() * target_mask).mean() / target_mask.mean()

    def run_discriminator_step(self, fake_tokens: Tensor | None = None) -> Tensor:
        """Update the discriminator on real and fake tuples (line 8), and return its loss.

        Args:
            fake_tokens: A rewritten copy [rows, columns] of the corpus's tokens, from which to take the fake
                tuples. By default the generator samples them.
        """
        columns, rows, _ = self.sampler.sample_batch()
        real = gather_sequences(self.sampler.tokens, columns, rows)  # [length, orders, rows]
        with self.autocast:
            if fake_tokens is None:
                fake = self._generate_sequences(columns, real)
            else:
                fake = gather_sequences(fake_tokens, columns, rows)
            loss = self.discriminator.compute_loss(columns, real, fake)
        self.discriminator_optimizer.update_weights(loss, self.config.discriminator_learning_rate)
        return loss.detach()

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Write the state to `checkpoint`. Every rank must call this, and rank 0 writes."""
        rng_states = self.process_group.all_gather(self.rng.get_state())
        if self.process_group.rank == 0:
            checkpoint.write_state(TrainingState(self._get_state_tensors(), rng_states, self.loss_curves))

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Restore the state from `checkpoint`, unless that is empty."""
        if state := checkpoint.read_state():
            for tensor, saved_tensor in zip(self._get_state_tensors(), state.tensors, strict=True):
                tensor.copy_(saved_tensor)
            self.rng.set_state(state.rng_states[self.process_group.rank].clone())
            self.loss_curves.update(state.loss_curves)

    def _get_state_tensors(self) -> list[Tensor]:
        return [
            *self.generator_optimizer.get_state_tensors(),
            *self.discriminator_optimizer.get_state_tensors(),
        ]

    def _generate_sequences(self, columns: Tensor, real: Tensor) -> Tensor:
        """Sample sequences that start with the first tokens of `real`. A rule never predicts that token."""
        return self.generator.complete_sequences(columns, real, real.new_ones(()), self.rng)


def initialize_seqgan(corpus: Corpus, config: TrainingConfig, seed: int) -> SeqGan:
    """Create untrained networks for `corpus`, with the sizes of `config` and weights drawn from `seed`.

    The weights are drawn on the CPU, because different GPU models draw different numbers from one seed.
    """
    rng = create_rng(seed, 0)
    vocabulary_size = corpus.vocabulary.token_count
    token_counts = np.array(
        [np.bincount(tokens, minlength=vocabulary_size) for tokens in corpus.tokens.T], np.float32
    )
    generator = Generator.create_untrained(torch.tensor(token_counts), config, rng)
    discriminator = Discriminator.create_untrained(len(token_counts), vocabulary_size, config, rng)
    return SeqGan(generator, discriminator, {})


def create_rng(seed: int, *stream_key: int, device: str = "cpu") -> torch.Generator:
    """Create a random generator on `device` for `seed`. Each `stream_key` gives an independent stream."""
    state = np.random.SeedSequence([seed % 2**64, *stream_key]).generate_state(1)
    return torch.Generator(device).manual_seed(int(state[0]))


def create_autocast(device: str) -> torch.autocast:
    """Enable bfloat16 if `device` is a GPU that supports it.

    Unlike float16, it needs no loss scaling, which would synchronize with the device.
    """
    has_bfloat16 = device != "cpu" and torch.cuda.get_device_capability(device) >= (8, 0)
    # Weights that the cache had cast during a rollout would have no gradient.
    return torch.autocast(
        torch.device(device).type, torch.bfloat16, enabled=has_bfloat16, cache_enabled=False
    )


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Run torch on one thread, with gradients enabled even if the caller has disabled them.

    The matrices are too small for more threads, and sums then do not depend on the number of cores.
    """
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(thread_count)
