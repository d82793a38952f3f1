"""Measures the throughput of each training phase, against the paper's procedure. Uses CUDA, but no Spark.

python -m benchmarks.seqgan [--input table.csv]
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor

from benchmarks.reference_seqgan import BATCH_SIZE, ReferenceTrainer
from garf_spark.profiling.encoding import EncodedSample
from garf_spark.seqgan.batches import BatchSampler
from garf_spark.seqgan.candidate_search import find_candidate_dependencies
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus, build_corpus
from garf_spark.seqgan.process_group import ProcessGroup, create_local_group
from garf_spark.seqgan.training import (
    ROLLOUT_ROWS_PER_ORDER,
    Trainer,
    create_rng,
    initialize_seqgan,
    train_seqgan,
    use_single_thread,
)

# Runs one training step and returns its loss.
StepFunction = Callable[[], Tensor]

REPETITION_COUNT = 20


def generate_table(row_count: int = 10_000, entity_type_count: int = 4) -> pd.DataFrame:
    """Generate `row_count` rows with `entity_type_count` identifiers that each determine three columns."""
    rng = np.random.default_rng(0)
    columns = []
    for _ in range(entity_type_count):
        identifier = rng.integers(row_count // 5, size=row_count)
        columns.append(identifier)
        columns += [
            rng.integers(distinct_count, size=row_count)[identifier] for distinct_count in (5, 50, 500)
        ]
    return pd.DataFrame(dict(enumerate(columns))).astype(str)


def measure_step_seconds(
    run_step: StepFunction, step_count: int, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the mean seconds by `clock` of `step_count` calls of `run_step`, after one warm-up call."""
    # Converting a loss to a float synchronizes with the device.
    float(run_step())
    start_time = clock()
    float([run_step() for _ in range(step_count)][-1])
    return (clock() - start_time) / step_count


def _time_interleaved(steps: Mapping[str, StepFunction], step_count: int, device: str) -> dict[str, float]:
    """Return the median seconds of each of `steps`. Interleaving exposes all to the same background load."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    steps_per_repetition = max(step_count // REPETITION_COUNT, 1)
    timings = [
        [measure_step_seconds(run_step, steps_per_repetition, clock) for run_step in steps.values()]
        for _ in range(REPETITION_COUNT)
    ]
    return dict(zip(steps, np.median(timings, axis=0).tolist(), strict=True))


def create_corpus(table: pd.DataFrame, config: TrainingConfig) -> Corpus:
    """Build the corpus for `config` from the shuffled rows of `table`, with every column on both sides."""
    columns = range(table.shape[1])
    encoded = EncodedSample.from_frame(table.sample(frac=1, random_state=0))
    return build_corpus(
        encoded.codes, find_candidate_dependencies(encoded.codes, columns, columns, config), config
    )


def create_phase_steps(
    corpus: Corpus,
    config: TrainingConfig,
    process_group: ProcessGroup,
    rollout_rows_per_order: int = ROLLOUT_ROWS_PER_ORDER,
) -> dict[str, StepFunction]:
    """Create new networks, and return the step function of each training phase.

    Args:
        corpus: The training data.
        config: The hyperparameters.
        process_group: The ranks that train together.
        rollout_rows_per_order: The rows of each column order that contribute to the policy gradient.
    """
    sampler = BatchSampler(corpus, config, create_rng(0, process_group.rank, device=process_group.device))
    seqgan = initialize_seqgan(corpus, config, 0).to_device(process_group.device)
    trainer = Trainer(seqgan, sampler, process_group, rollout_rows_per_order)
    return {
        "pre-training": partial(
            trainer.run_generator_step, config.pretraining_learning_rate, adversarial=False
        ),
        "discriminator": trainer.run_discriminator_step,
        "adversarial generator": partial(
            trainer.run_generator_step, config.adversarial_learning_rate, adversarial=True
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", help="a CSV file to train on; default: a generated table")
    parser.add_argument("--steps", type=int, default=100, help="steps to time in each phase")
    options = parser.parse_args()
    table = pd.read_csv(options.input, dtype=str, na_filter=False) if options.input else generate_table()
    config = TrainingConfig()
    process_group = create_local_group()

    start_time = time.perf_counter()
    corpus = create_corpus(table, config)
    corpus_seconds = time.perf_counter() - start_time
    loss_curves = train_seqgan(corpus, config, 0, process_group).loss_curves
    training_seconds = time.perf_counter() - start_time - corpus_seconds
    epoch_counts = {phase: len(losses) for phase, losses in loss_curves.items()}
    print(
        f"{len(table):,} rows, {table.shape[1]} columns, {len(corpus.candidates)} candidates, "
        f"on {process_group.device}"
    )
    print(f"corpus {corpus_seconds:.2f} s, training {training_seconds:.2f} s, epochs {epoch_counts}")
    _print_throughput(corpus, config, process_group, options.steps)


def _print_throughput(
    corpus: Corpus, config: TrainingConfig, process_group: ProcessGroup, step_count: int
) -> None:
    column_count = corpus.tokens.shape[1]
    batch_size = config.orders_per_batch * config.rows_per_order
    rollout_size = config.orders_per_batch * ROLLOUT_ROWS_PER_ORDER
    phase_steps = create_phase_steps(corpus, config, process_group)
    full_rollout_steps = create_phase_steps(corpus, config, process_group, config.rows_per_order)
    reference_steps = {
        f"reference, {label}": ReferenceTrainer(corpus, config, process_group, length).run_adversarial_round
        for label, length in (("whole tuples", column_count), ("four values", min(4, column_count)))
    }
    with use_single_thread():
        steps = {
            **phase_steps,
            "full rollout": full_rollout_steps["adversarial generator"],
            **reference_steps,
        }
        seconds = _time_interleaved(steps, step_count, process_group.device)

    for phase in phase_steps:
        print(f"{phase:22} {batch_size / seconds[phase]:10,.0f} real tuples per second")
    round_seconds = seconds["adversarial generator"] + seconds["discriminator"]
    rates = {
        "trained on": batch_size / round_seconds,
        "of which rolled out": rollout_size / round_seconds,
        "if all are rolled out": batch_size / (seconds["full rollout"] + seconds["discriminator"]),
    }
    print("adversarial phase")
    for name in reference_steps:
        print(f"  {name:24} {BATCH_SIZE / seconds[name]:10,.0f} tuples per second, all rolled out")
    for label, rate in rates.items():
        ratios = "; ".join(
            f"{rate * seconds[name] / BATCH_SIZE:.1f} times {name}" for name in reference_steps
        )
        print(f"  {label:24} {rate:10,.0f} tuples per second: {ratios}")


if __name__ == "__main__":
    main()
