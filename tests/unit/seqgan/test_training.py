from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

from garf_spark.core.errors import GarfError
from garf_spark.seqgan.batches import BatchSampler
from garf_spark.seqgan.checkpoint import Checkpoint, TrainingState, format_run_key
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.network import RECURRENT_WEIGHT
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP, ProcessGroup
from garf_spark.seqgan.training import Trainer, create_rng, initialize_seqgan, train_seqgan, use_single_thread
from tests.support.seqgan import (
    encode_sample,
    generate_entity_sample,
    have_equal_weights,
    limit_checkpoint_writes,
    run_on_threads,
)

SHORT_CONFIG = TrainingConfig(
    max_pretraining_epochs=1, max_adversarial_epochs=1, orders_per_batch=8, rows_per_order=4
)


@pytest.fixture(scope="module")
def corpus():
    return encode_sample(generate_entity_sample())[1]


def create_trainer(corpus, config, process_group):
    sampler = BatchSampler(corpus, config, create_rng(0))
    return Trainer(initialize_seqgan(corpus, config, 0), sampler, process_group)


def test_both_phases_stop_on_convergence(corpus):
    config = TrainingConfig(max_pretraining_epochs=50, max_adversarial_epochs=50)
    loss_curves = train_seqgan(corpus, config, 0).loss_curves
    assert loss_curves["pretraining"][-1] < loss_curves["pretraining"][0] / 2
    assert len(loss_curves["pretraining"]) < 20
    assert len(loss_curves["generator"]) < 20


def test_training_depends_only_on_seed_and_preserves_global_torch_state(corpus):
    rng_state = torch.get_rng_state()
    thread_count = torch.get_num_threads()
    gan = train_seqgan(corpus, SHORT_CONFIG, 7)
    assert torch.equal(rng_state, torch.get_rng_state())
    assert thread_count == torch.get_num_threads()
    with torch.no_grad():
        assert have_equal_weights(gan, train_seqgan(corpus, SHORT_CONFIG, 7))
    assert not have_equal_weights(gan, train_seqgan(corpus, SHORT_CONFIG, -7))


def test_ablation_trains_plain_rnn_without_discriminator(corpus):
    gan = train_seqgan(corpus, TrainingConfig(adversarial=False, cell="rnn", max_pretraining_epochs=2), 0)
    assert list(gan.loss_curves) == ["pretraining"]
    assert gan.generator.weights[RECURRENT_WEIGHT].shape == (gan.generator.hidden_size,) * 2


def test_column_order_has_distinct_columns_and_starts_with_its_candidate(corpus):
    columns, rows, candidate_indices = BatchSampler(corpus, TrainingConfig(), create_rng(0)).sample_batch()
    orders = columns.T.tolist()
    assert all(len(set(order)) == len(order) for order in orders)
    assert len(candidate_indices) == 24
    for order, order_rows, index in zip(orders, rows.tolist(), candidate_indices.tolist(), strict=False):
        candidate = corpus.candidates[index]
        assert order[: len(candidate.lhs) + 1] == [*candidate.lhs, candidate.rhs]
        assert set(order_rows) <= set(candidate.rows.ravel())


def test_discriminator_loss_decreases_against_untrained_generator(corpus):
    trainer = create_trainer(corpus, TrainingConfig(), LOCAL_CPU_GROUP)
    with use_single_thread():
        losses = [float(trainer.run_discriminator_step()) for _ in range(60)]
    assert sum(losses[-10:]) / 10 < 0.6


def test_ranks_sample_different_rows_and_end_with_equal_weights(corpus):
    first, second = run_on_threads(partial(train_seqgan, corpus, SHORT_CONFIG, 0), 2)
    assert first.loss_curves == second.loss_curves
    assert have_equal_weights(first, second)
    assert not have_equal_weights(first, train_seqgan(corpus, SHORT_CONFIG, 0))


def test_all_reduce_and_requires_true_on_every_rank():
    def reduce_flags(process_group):
        return process_group.all_reduce_and(True), process_group.all_reduce_and(process_group.rank == 0)

    assert run_on_threads(reduce_flags, 3) == [(True, False)] * 3


@pytest.mark.parametrize(("world_size", "saved_epochs"), [(1, 1), (1, 3), (2, 4), (2, 5)])
def test_resumed_training_equals_uninterrupted_training(
    corpus, tmp_path, monkeypatch, world_size, saved_epochs
):
    config = replace(SHORT_CONFIG, max_pretraining_epochs=2, max_adversarial_epochs=2)

    def train_from_checkpoint():
        job = partial(train_seqgan, corpus, config, 0, checkpoint=Checkpoint.load(str(tmp_path), corpus))
        return run_on_threads(job, world_size)

    states = limit_checkpoint_writes(monkeypatch, saved_epochs)
    uninterrupted = train_from_checkpoint()[0]
    assert len(states) == 5
    resumed = train_from_checkpoint()[-1]
    assert len(states) == 10 - saved_epochs
    assert resumed.loss_curves == uninterrupted.loss_curves
    assert have_equal_weights(resumed, uninterrupted)


def test_checkpoint_is_specific_to_its_inputs_and_corruption_is_reported(corpus, tmp_path):
    def load_checkpoint(training_corpus, config):
        return Checkpoint.load(
            str(tmp_path), training_corpus, format_run_key(config, 0, "local", 1, False, "cpu")
        )

    load_checkpoint(corpus, SHORT_CONFIG).write_state(TrainingState([torch.ones(3)], torch.ones(1, 1), {}))
    checkpoint = load_checkpoint(corpus, SHORT_CONFIG)
    assert checkpoint.content
    assert not load_checkpoint(corpus, TrainingConfig()).content
    assert not load_checkpoint(replace(corpus, tokens=corpus.tokens[::-1]), SHORT_CONFIG).content
    Path(checkpoint.path).write_bytes(b"truncated")
    with pytest.raises(GarfError, match="corrupt"):
        load_checkpoint(corpus, SHORT_CONFIG)


def test_training_steps_call_no_synchronizing_operator(corpus):
    trainer = create_trainer(corpus, SHORT_CONFIG, ProcessGroup(world_size=2))
    with torch.autograd.profiler.profile() as profile:
        trainer.run_generator_step(0.01, adversarial=True)
        trainer.run_discriminator_step()
    operators = {event.name for event in profile.function_events if not event.cpu_parent}
    assert "aten::searchsorted" in operators
    assert not operators & {"aten::item", "aten::is_nonzero", "aten::nonzero", "aten::masked_select"}


def test_training_converges_in_bfloat16_with_float32_weights(corpus, monkeypatch):
    autocast = torch.autocast("cpu", torch.bfloat16, cache_enabled=False)
    monkeypatch.setattr("garf_spark.seqgan.training.create_autocast", lambda device: autocast)
    gan = train_seqgan(corpus, replace(SHORT_CONFIG, max_pretraining_epochs=4), 0)
    assert gan.loss_curves["generator"][-1] < 0.8 * gan.loss_curves["pretraining"][0]
    assert {weight.dtype for weight in gan.generator.weights.values()} == {torch.float32}
