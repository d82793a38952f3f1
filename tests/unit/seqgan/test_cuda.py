"""Tests that require a GPU. The tests of rule generation also train on the GPU, if there is one."""

import pickle
from functools import partial

import pytest
import torch

from garf_spark.seqgan.batches import BatchSampler
from garf_spark.seqgan.candidate_search import find_candidate_dependencies
from garf_spark.seqgan.checkpoint import Checkpoint
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.process_group import create_horovod_group, create_local_group
from garf_spark.seqgan.search_budget import SearchBudget
from garf_spark.seqgan.training import Trainer, create_rng, initialize_seqgan, train_seqgan
from tests.support.seqgan import (
    encode_sample,
    generate_composite_sample,
    generate_entity_sample,
    have_equal_weights,
    limit_checkpoint_writes,
    list_weights,
    run_on_threads,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU")
SHORT_CONFIG = TrainingConfig(max_pretraining_epochs=2, max_adversarial_epochs=2)


@pytest.fixture(scope="module")
def corpus():
    return encode_sample(generate_entity_sample())[1]


def test_gpu_training_matches_cpu_loss_and_pickles_cpu_weights(corpus):
    gpu_gan = train_seqgan(corpus, TrainingConfig(), 0, create_local_group())
    cpu_gan = train_seqgan(corpus, TrainingConfig(), 0)
    assert {(weight.device.type, weight.dtype) for weight in list_weights(gpu_gan)} == {
        ("cuda", torch.float32)
    }
    assert gpu_gan.loss_curves["generator"][-1] < cpu_gan.loss_curves["generator"][-1] + 0.1
    assert have_equal_weights(pickle.loads(pickle.dumps(gpu_gan)), gpu_gan.to_device("cpu"))


def test_training_steps_do_not_synchronize_with_gpu(corpus):
    sampler = BatchSampler(corpus, SHORT_CONFIG, create_rng(0, device="cuda"))
    trainer = Trainer(
        initialize_seqgan(corpus, SHORT_CONFIG, 0).to_device("cuda"), sampler, create_local_group()
    )
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [trainer.run_generator_step(0.01, adversarial=True), trainer.run_discriminator_step()]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()


def test_ranks_end_with_equal_weights(corpus):
    first, second = run_on_threads(partial(train_seqgan, corpus, SHORT_CONFIG, 0), 2, "cuda")
    assert first.loss_curves == second.loss_curves
    assert have_equal_weights(first, second)


@pytest.mark.parametrize("world_size", [1, 2])
def test_resumed_training_equals_uninterrupted_training(corpus, tmp_path, monkeypatch, world_size):
    def train_from_checkpoint():
        job = partial(
            train_seqgan, corpus, SHORT_CONFIG, 0, checkpoint=Checkpoint.load(str(tmp_path), corpus)
        )
        return run_on_threads(job, world_size, "cuda")

    states = limit_checkpoint_writes(monkeypatch, 1)
    uninterrupted = train_from_checkpoint()[0]
    resumed = train_from_checkpoint()[-1]
    assert len(states) == 5 + 4
    assert resumed.loss_curves == uninterrupted.loss_curves
    assert have_equal_weights(resumed, uninterrupted)


def test_candidate_search_on_gpu_equals_search_on_cpu():
    sample = generate_composite_sample((6, 6, 6), error_rate=0.1)
    search = partial(find_candidate_dependencies, encode_sample(sample)[0].codes, range(8), range(8))
    expected = search(budget=SearchBudget(2))
    assert expected
    assert search(budget=SearchBudget(2), process_group=create_local_group()) == expected


def test_training_with_one_horovod_rank(corpus, tmp_path):
    hvd = pytest.importorskip("horovod.torch")
    hvd.init()
    try:
        process_group = create_horovod_group("cuda:0")
        tensor = torch.arange(4.0, device=process_group.device)
        process_group.all_reduce_sum(tensor)
        gan = train_seqgan(corpus, SHORT_CONFIG, 0, process_group, Checkpoint.load(str(tmp_path), corpus))
    finally:
        hvd.shutdown()
    assert tensor.tolist() == [0, 1, 2, 3]
    first_loss, second_loss = gan.loss_curves["pretraining"]
    assert second_loss < first_loss
