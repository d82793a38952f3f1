"""Compares the training throughput of several single-threaded ranks with that of one, without start-up.

python -m benchmarks.ranks [--trainer horovod torch] [--workers 2] [options of spark-submit]
"""

from __future__ import annotations

import argparse
import os
import statistics
from dataclasses import replace
from functools import partial

from benchmarks.processes import REPOSITORY_ROOT
from benchmarks.seqgan import create_corpus, create_phase_steps, generate_table, measure_step_seconds
from garf_spark.core.settings import Settings
from garf_spark.launch.session import open_spark_session
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP, ProcessGroup
from garf_spark.seqgan.training import use_single_thread
from garf_spark.training.trainer_selection import select_trainer

REPETITION_COUNT = 7
STEPS_PER_REPETITION = 5


def time_phases(
    corpus: Corpus, config: TrainingConfig, process_group: ProcessGroup
) -> dict[str, tuple[float, ...]]:
    """Return, per phase, the median seconds per step of rank 0 alone and of all of `process_group`."""
    local_steps = create_phase_steps(corpus, config, replace(LOCAL_CPU_GROUP, device=process_group.device))
    distributed_steps = create_phase_steps(corpus, config, process_group)

    def time_repetition(phase: str) -> tuple[float, float]:
        local_seconds = (
            0.0 if process_group.rank else measure_step_seconds(local_steps[phase], STEPS_PER_REPETITION)
        )
        return local_seconds, measure_step_seconds(distributed_steps[phase], STEPS_PER_REPETITION)

    with use_single_thread():
        timings = {
            phase: [time_repetition(phase) for _ in range(REPETITION_COUNT)] for phase in distributed_steps
        }
    return {
        phase: tuple(map(statistics.median, zip(*pairs, strict=True))) for phase, pairs in timings.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainer", nargs="+", choices=["horovod", "torch"], default=["horovod", "torch"])
    parser.add_argument("--workers", type=int, default=2)
    options, spark_options = parser.parse_known_args()
    table = generate_table()
    worker_count = options.workers
    config = TrainingConfig().scale_for_workers(worker_count, table.shape[1])
    corpus = create_corpus(table, config)
    batch_size = config.orders_per_batch * config.rows_per_order
    # The ranks import this package.
    os.environ["PYTHONPATH"] = str(REPOSITORY_ROOT)
    with open_spark_session(spark_options, 0) as spark:
        for trainer in options.trainer:
            trainer_config = select_trainer(spark, Settings(trainer=trainer, workers=worker_count))
            seconds_by_phase = trainer_config.run_on_ranks(partial(time_phases, corpus, config))
            print(f"{trainer_config}: tuples per second of one rank, and of all")
            for phase, (local_seconds, distributed_seconds) in seconds_by_phase.items():
                local_rate = batch_size / local_seconds
                total_rate = worker_count * batch_size / distributed_seconds
                speedup = total_rate / local_rate
                print(f"  {phase:22} {local_rate:10,.0f} {total_rate:10,.0f} {speedup:6.2f} times")


if __name__ == "__main__":
    main()
