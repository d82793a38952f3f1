"""Seeded samples with known dependencies, and ranks that run on threads. Imports no Spark."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import torch

from garf_spark.profiling.encoding import EncodedSample
from garf_spark.seqgan.candidate_search import find_candidate_dependencies
from garf_spark.seqgan.checkpoint import Checkpoint
from garf_spark.seqgan.config import DEFAULT_TRAINING_CONFIG
from garf_spark.seqgan.corpus import build_corpus
from garf_spark.seqgan.process_group import ProcessGroup
from garf_spark.seqgan.training import use_single_thread


def build_sample(*columns, error_rate=0.0):
    """Convert `columns` to text. A cell is blank, misspelled or the previous row's with `error_rate`."""
    rng = np.random.default_rng(0)
    sample = pd.DataFrame(dict(enumerate(columns))).astype(str)
    for column in sample:
        for row in np.flatnonzero(rng.random(len(sample)) < error_rate):
            sample.iat[row, column] = ("", f"typo {row}", sample.iat[row - 1, column])[rng.integers(3)]
    return sample


def generate_entity_sample(row_count=600, entity_count=200, error_rate=0.1):
    """Columns 0 and 1 identify an entity, which has the category 2 and the skewed flag 3. 4 is noise."""
    rng = np.random.default_rng(1)
    entity = rng.integers(entity_count, size=row_count)
    alias = rng.permutation(entity_count)
    category = rng.integers(8, size=entity_count)
    noise = rng.integers(30, size=row_count)
    return build_sample(
        entity, alias[entity], category[entity], entity % 20 == 0, noise, error_rate=error_rate
    )


def generate_composite_sample(cardinalities, row_count=3000, error_rate=0.0, dependent_fraction=1.0):
    """Column 0 is a modular sum of columns 1, 4 and optionally 6, so it is independent of any proper subset.

    Args:
        cardinalities: The number of distinct values of each of the two or three LHS columns.
        row_count: The size of the sample.
        error_rate: The fraction of corrupted cells.
        dependent_fraction: The fraction of rows in which the dependency holds.
    """
    rng = np.random.default_rng(2)
    columns = [rng.integers(cardinality, size=row_count) for cardinality in (10, 2, 3, 40, 2, 7, 15, 200)]
    lhs = (1, 4, 6)[: len(cardinalities)]
    for column, cardinality in zip(lhs, cardinalities, strict=True):
        columns[column] = rng.integers(cardinality, size=row_count)
    modular_sum = sum(columns[column] for column in lhs) % min(cardinalities)
    is_dependent = columns[1] < dependent_fraction * cardinalities[0]
    columns[0] = np.where(is_dependent, modular_sum, rng.integers(min(cardinalities), size=row_count))
    return build_sample(*columns, error_rate=error_rate)


def encode_sample(sample, config=DEFAULT_TRAINING_CONFIG):
    """Return the encoded `sample` and its corpus for `config`."""
    encoded_sample = EncodedSample.from_frame(sample)
    columns = list(sample)
    dependencies = find_candidate_dependencies(encoded_sample.codes, columns, columns, config)
    return encoded_sample, build_corpus(encoded_sample.codes, dependencies, config)


def list_weights(gan):
    return [*gan.generator.weights.values(), *gan.discriminator.weights.values()]


def have_equal_weights(first_gan, second_gan):
    return all(map(torch.equal, list_weights(first_gan), list_weights(second_gan)))


def limit_checkpoint_writes(monkeypatch, max_writes):
    """Drop the checkpoint writes after the first `max_writes`, and return a list of all attempted states."""
    write_state = Checkpoint.write_state
    states = []

    def write_limited(checkpoint, state):
        states.append(state)
        if len(states) <= max_writes:
            write_state(checkpoint, state)

    monkeypatch.setattr(Checkpoint, "write_state", write_limited)
    return states


def run_on_threads(job, world_size, device="cpu"):
    """Run `job` on `world_size` ranks on `device`, one thread each, and return the results of all ranks."""
    barrier = threading.Barrier(world_size, timeout=60)
    tensor_by_rank = [None] * world_size

    def run_rank(rank):
        def all_reduce_sum(tensor):
            tensor_by_rank[rank] = tensor.clone()
            barrier.wait()
            tensor.copy_(sum(tensor_by_rank))
            barrier.wait()

        return job(ProcessGroup(rank, world_size, all_reduce_sum, device))

    with use_single_thread(), ThreadPoolExecutor(world_size) as pool:
        return list(pool.map(run_rank, range(world_size)))
