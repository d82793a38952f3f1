"""Two real ranks under each launcher. Jobs are nested functions, so that they are pickled by value."""

import os
import signal
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import garf_spark
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.batches import BatchSampler
from garf_spark.seqgan.checkpoint import Checkpoint
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import build_corpus
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP
from garf_spark.seqgan.training import Trainer, create_rng, initialize_seqgan, train_seqgan, use_single_thread
from garf_spark.training.errors import TrainingError
from garf_spark.training.install_horovod import INSTALL_COMMAND
from garf_spark.training.trainer_selection import LOCAL_TRAINER, select_trainer
from tests.support.tables.zip_towns import TOWN_NAMES

CONFIG = TrainingConfig(orders_per_batch=8, rows_per_order=4, max_pretraining_epochs=20)


@pytest.fixture(params=["horovod", "torch"])
def trainer_config(request, spark):
    if request.param == "horovod" and not find_spec("horovod"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"No Horovod: run {INSTALL_COMMAND}")
    return select_trainer(spark, Settings(trainer=request.param, workers=2))


def concatenate_samplers(*samplers):
    """Return a sampler whose batch is the concatenation of the batches of `samplers`."""

    def sample_batch():
        columns, rows, candidates = zip(*(sampler.sample_batch() for sampler in samplers), strict=True)
        return torch.cat(columns, 1), torch.cat(rows), candidates

    def build_target_mask(candidates):
        return torch.cat(list(map(BatchSampler.build_target_mask, samplers, candidates)), 1)

    return SimpleNamespace(
        **vars(samplers[0]), sample_batch=sample_batch, build_target_mask=build_target_mask
    )


def test_ranks_end_with_equal_weights_and_match_one_process_on_combined_batch(trainer_config, tmp_path):
    entity = np.random.default_rng(0).integers(40, size=400)
    corpus = build_corpus(
        np.column_stack([entity, entity % 7, entity % 3]),
        {Dependency((0,), rhs): False for rhs in (1, 2)},
        CONFIG,
    )
    checkpoint = Checkpoint.load(str(tmp_path), corpus)

    def create_sampler(rank):
        return BatchSampler(corpus, CONFIG, create_rng(0, rank))

    def run_steps(sampler, process_group):
        trainer = Trainer(initialize_seqgan(corpus, CONFIG, 0), sampler, process_group)
        with use_single_thread():
            for _ in range(2):  # the first step changes only the generator's output layer
                trainer.run_generator_step(0.02, adversarial=False)
            trainer.run_discriminator_step(sampler.tokens.roll(1, dims=1))
        return [
            *trainer.generator_optimizer.get_state_tensors(),
            *trainer.discriminator_optimizer.get_state_tensors(),
        ]

    def run_job(process_group):
        gan = train_seqgan(corpus, CONFIG, 0, process_group, checkpoint)
        weights = [*gan.generator.weights.values(), *gan.discriminator.weights.values()]
        return (
            process_group.all_gather(torch.cat([weight.detach().flatten() for weight in weights])),
            process_group.all_gather(torch.tensor(os.getpid())),
            run_steps(create_sampler(process_group.rank), process_group),
        )

    original_handler = signal.getsignal(signal.SIGINT)
    weights_by_rank, process_ids, state = trainer_config.run_on_ranks(run_job)
    assert len({*process_ids.tolist(), os.getpid()}) == 3
    assert torch.equal(*weights_by_rank)
    assert Checkpoint.load(str(tmp_path), corpus).content
    assert signal.getsignal(signal.SIGINT) is original_handler
    expected_state = run_steps(concatenate_samplers(create_sampler(0), create_sampler(1)), LOCAL_CPU_GROUP)
    for actual, expected in zip(state, expected_state, strict=True):
        assert (actual - expected).abs().max() <= 1e-3 * expected.abs().max()
    assert not torch.allclose(state[0], run_steps(create_sampler(0), LOCAL_CPU_GROUP)[0], atol=1e-3)


@pytest.mark.parametrize(
    ("is_killed", "cause"), [(True, "killed or lost"), (False, "ValueError: no such row")]
)
def test_rank_failure_raises_training_error_with_cause(trainer_config, is_killed, cause):
    def run_job(process_group):
        process_group.all_reduce_and(True)
        if process_group.rank == 1:
            if is_killed:
                os.kill(os.getpid(), signal.SIGKILL)
            raise ValueError("no such row")
        process_group.all_reduce_and(True)

    with pytest.raises(TrainingError, match=rf"\AA rank of \w+ failed: .*{cause}.*\Z"):
        trainer_config.run_on_ranks(run_job)


def test_clean_on_ranks_repairs_and_records_trainer(trainer_config, spark):
    rows = [
        [f"z{501 + 37 * (index % 8)}", TOWN_NAMES[index % 8], f"{TOWN_NAMES[index % 8][::-1]} County"]
        for index in range(320)
    ]
    rows[3][1] = "Huntsvile"
    dataframe = spark.createDataFrame(rows, "zip string, town string, county string")
    with garf_spark.clean(dataframe, trainer=trainer_config.trainer, workers=2) as result:
        assert (result.summary["trainer"], result.summary["workers"]) == (trainer_config.trainer, 2)
        assert [row.new_value for row in result.repairs.collect()] == ["Huntsville"]


def test_select_trainer_rejects_more_workers_than_task_slots(trainer_config, spark):
    with pytest.raises(GarfError, match="3 workers .* Spark has 2"):
        select_trainer(spark, Settings(trainer=trainer_config.trainer, workers=3))


def test_session_without_gpus_trains_locally(spark):
    assert select_trainer(spark, Settings()) == LOCAL_TRAINER
