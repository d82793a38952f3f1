"""Refine rules that are less confident than the data: lines 5 to 11 of Algorithm 2, for all rules at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from garf_spark.profiling.encoding import UNKNOWN_TOKEN, TokenVocabulary
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.batches import BatchSampler
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import CandidateExamples, Corpus, compute_cell_weights
from garf_spark.seqgan.network import RecurrentNetwork
from garf_spark.seqgan.process_group import ProcessGroup
from garf_spark.seqgan.refinement_candidates import LhsExtension
from garf_spark.seqgan.training import SeqGan, Trainer, create_rng, use_single_thread

STEPS_PER_EPOCH = 4


def derive_refinement_config(config: TrainingConfig) -> TrainingConfig:
    """Adapt `config` to a training of few steps: many small candidates per batch, and no random orders."""
    return replace(
        config,
        groups_per_candidate=4,
        rows_per_group=4,
        orders_per_batch=64,
        rows_per_order=4,
        random_order_fraction=0.0,
        rollout_count=2,
    )


def refine_generator(
    gan: SeqGan,
    vocabulary: TokenVocabulary,
    extensions: Sequence[LhsExtension],
    config: TrainingConfig,
    seed: int,
    process_group: ProcessGroup,
) -> tuple[SeqGan, dict[Dependency, Dependency]]:
    """Fine-tune the generator against a second discriminator, and accept the extensions that it learns.

    Args:
        gan: The trained networks. Its generator is replaced, and its loss curves are extended.
        vocabulary: The vocabulary of `gan`.
        extensions: The extensions to evaluate, best first for each parent.
        config: The result of `derive_refinement_config`.
        seed: The random seed.
        process_group: The ranks that run this call together.

    Returns:
        `gan`, and for each parent dependency its first extension with which the generator predicts the real
        tuples. A parent without such an extension is absent.
    """
    corpus, rewritten_tokens = _build_refinement_corpus(vocabulary, extensions, config)
    with use_single_thread():
        weight_rng = create_rng(seed, 2)
        extended_size = corpus.vocabulary.token_count
        # The second discriminator (D_d in the paper) starts as a copy of the first. The vocabularies of both
        # networks are extended for this call only.
        extended_gan = SeqGan(
            gan.generator.resize_vocabulary(extended_size, weight_rng),
            gan.discriminator.resize_vocabulary(extended_size, weight_rng),
            {},
        ).to_device(process_group.device)
        batch_rng = create_rng(seed, 3, process_group.rank, device=process_group.device)
        trainer = Trainer(extended_gan, BatchSampler(corpus, config, batch_rng), process_group)
        fake_tokens = torch.tensor(rewritten_tokens, device=process_group.device)
        for _ in range(config.max_refinement_epochs):
            if config.adversarial:  # lines 9 to 11: d-steps
                losses = [trainer.run_discriminator_step(fake_tokens) for _ in range(STEPS_PER_EPOCH)]
                gan.record_epoch_loss("second discriminator", losses, process_group)
            losses = [  # lines 5 to 8: g-steps
                trainer.run_generator_step(config.refinement_learning_rate, config.adversarial and step == 0)
                for step in range(STEPS_PER_EPOCH)
            ]
            gan.record_epoch_loss("refinement", losses, process_group)
            generator = extended_gan.generator.to_numpy()
            learned_flags = [
                _is_learned(generator, candidate, corpus.tokens, rewritten_tokens)
                for candidate in corpus.candidates
            ]
            if process_group.all_reduce_and(all(learned_flags)):
                break
        gan.generator = extended_gan.generator.resize_vocabulary(vocabulary.token_count, weight_rng)

    refined_by_parent: dict[Dependency, Dependency] = {}
    for extension, candidate, is_learned in zip(extensions, corpus.candidates, learned_flags, strict=True):
        if is_learned:
            refined = Dependency(tuple(sorted(candidate.lhs)), candidate.rhs)
            refined_by_parent.setdefault(extension.parent, refined)
    return gan, refined_by_parent


def _build_refinement_corpus(
    vocabulary: TokenVocabulary, extensions: Sequence[LhsExtension], config: TrainingConfig
) -> tuple[Corpus, np.ndarray]:
    """Return a corpus with one candidate per extension, and its tokens rewritten by the distrusted rules."""
    candidates = []
    row_offset = 0
    for extension in extensions:
        group_count, rows_per_group, _ = extension.real_codes.shape
        lhs = (*extension.parent.lhs, extension.column)
        rows = row_offset + np.arange(group_count * rows_per_group).reshape(group_count, rows_per_group)
        candidates.append(CandidateExamples(lhs, extension.parent.rhs, rows))
        row_offset += group_count * rows_per_group
    real_codes = np.vstack([group for extension in extensions for group in extension.real_codes])
    rewritten_codes = np.vstack([group for extension in extensions for group in extension.rewritten_codes])
    weights = compute_cell_weights(candidates, real_codes.shape)
    extended_vocabulary = vocabulary.add_tokens(
        np.vstack([real_codes, rewritten_codes]), np.vstack([weights, weights]), config.vocabulary_size
    )
    corpus = Corpus(extended_vocabulary, extended_vocabulary.encode_codes(real_codes), candidates)
    return corpus, extended_vocabulary.encode_codes(rewritten_codes)


def _is_learned(
    generator: RecurrentNetwork,
    candidate: CandidateExamples,
    tokens: np.ndarray,
    rewritten_tokens: np.ndarray,
) -> bool:
    """Return whether the generator's accuracy on the candidate exceeds both 0.5 and that of the rules."""
    rows = candidate.rows.ravel()
    columns = np.array(candidate.lhs)[:, None]
    lhs_tokens = tokens[rows, columns]  # [length, rows]
    rhs_tokens = tokens[rows, candidate.rhs]  # [rows]
    predicted = generator.predict_rhs(columns, lhs_tokens, candidate.rhs).argmax(axis=1)
    is_correct = (predicted == rhs_tokens) & (lhs_tokens != UNKNOWN_TOKEN).all(axis=0)
    rule_accuracy = (rewritten_tokens[rows, candidate.rhs] == rhs_tokens).mean()
    return bool(is_correct.mean() > max(0.5, rule_accuracy))
