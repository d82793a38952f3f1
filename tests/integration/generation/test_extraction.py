import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from garf_spark.generation.extraction import RuleExtractor, assign_columns_to_tasks, extract_dependencies
from garf_spark.profiling.encoding import NO_CODE, UNKNOWN_TOKEN
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import CandidateExamples
from garf_spark.seqgan.process_group import create_local_group
from garf_spark.seqgan.training import initialize_seqgan, train_seqgan
from tests.support.paths import REPOSITORY_ROOT
from tests.support.seqgan import (
    build_sample,
    encode_sample,
    generate_composite_sample,
    generate_entity_sample,
)


def create_extractor(sample, candidates=None, is_trained=True):
    """Create an extractor for `sample`. If given, `candidates` replace those of the candidate search."""
    encoded_sample, corpus = encode_sample(sample)
    corpus = replace(corpus, candidates=candidates or corpus.candidates)
    if is_trained:
        gan = train_seqgan(corpus, TrainingConfig(), 0, create_local_group())
    else:
        gan = initialize_seqgan(corpus, TrainingConfig(), 0)
    return RuleExtractor(gan.generator.to_numpy(), corpus, encoded_sample.codes != NO_CODE, list(sample))


def extract_lhs_set(extractor, rhs):
    return set(extractor.extract_rules(rhs)["lhs"])


@pytest.fixture(scope="module")
def entity_extractor():
    return create_extractor(generate_entity_sample())


def test_extraction_finds_every_determinant_from_small_noisy_groups(entity_extractor):
    for rhs in range(4):
        assert {(0,), (1,)} - {(rhs,)} <= extract_lhs_set(entity_extractor, rhs)
    # Any column predicts the skewed column 3, but its determinants have the highest gain.
    dependencies = entity_extractor.summarize_dependencies(3).sort_values("total_gain")
    assert sorted(dependencies["lhs"][-2:]) == [[0], [1]]


def test_rule_has_only_known_tokens_and_at_least_two_matches(entity_extractor):
    rules = entity_extractor.extract_rules(1)
    assert len(rules) > 10
    for lhs, tokens in zip(rules["lhs"], rules["tokens"], strict=True):
        assert UNKNOWN_TOKEN not in tokens
        assert (entity_extractor.corpus.tokens[:, [*lhs, 1]] == tokens).all(axis=1).sum() >= 2


def test_untrained_generator_yields_no_rule():
    assert create_extractor(generate_entity_sample(), is_trained=False).summarize_dependencies(1).empty


@pytest.mark.parametrize(
    ("cardinalities", "error_rate", "dependent_fraction"),
    [((4, 4), 0, 1), ((20, 20), 0.1, 1), ((2, 60), 0.1, 1), ((6, 6, 6), 0.1, 1), ((10, 10), 0.1, 0.3)],
)
def test_extraction_finds_composite_lhs_among_noise_columns(cardinalities, error_rate, dependent_fraction):
    sample = generate_composite_sample(
        cardinalities, error_rate=error_rate, dependent_fraction=dependent_fraction
    )
    assert (1, 4, 6)[: len(cardinalities)] in extract_lhs_set(create_extractor(sample), 0)


def test_lhs_is_extended_past_approximate_determinant():
    rng = np.random.default_rng(0)
    state = rng.integers(20, size=2000)
    has_child = rng.random(2000) < 0.7
    sample = build_sample(state, has_child, (state + 1) * has_child)
    assert (0, 1) in extract_lhs_set(create_extractor(sample), 2)


def test_masking_removes_redundant_column():
    noise, city = np.random.default_rng(0).integers(6, size=(2, 600))
    candidate = CandidateExamples((0, 1), 2, np.arange(128).reshape(16, 8))
    extractor = create_extractor(build_sample(noise, city, city + 10), candidates=[candidate])
    assert extract_lhs_set(replace(extractor, lhs_columns=[]), 2) == {(1,)}


def test_minimal_candidate_keeps_all_its_columns():
    noise, city = np.random.default_rng(0).integers(6, size=(2, 600))
    candidate = CandidateExamples((0, 1), 2, np.arange(128).reshape(16, 8), is_minimal=True)
    extractor = create_extractor(build_sample(noise, city, city + 10), candidates=[candidate])
    assert extract_lhs_set(replace(extractor, lhs_columns=[]), 2) == {(0, 1)}


@pytest.mark.parametrize(("rows_per_task", "task_count"), [(1, 5), (10**9, 1)])
def test_task_count_follows_work(entity_extractor, rows_per_task, task_count):
    tasks = assign_columns_to_tasks(entity_extractor, range(5), rows_per_task)
    assert len(tasks) == task_count
    assert sorted(column for task in tasks for column in task) == list(range(5))


def test_extraction_is_independent_of_partitioning(spark, entity_extractor):
    expected = extract_dependencies(spark, entity_extractor, range(5))
    assert expected
    assert extract_dependencies(spark, entity_extractor, range(5), rows_per_task=300_000) == expected


@pytest.mark.parametrize(
    ("module", "forbidden_package"),
    [("generation.extraction", "torch"), ("seqgan.config", "torch"), ("seqgan.refinement", "pyspark")],
)
def test_module_does_not_import_heavy_package(module, forbidden_package):
    script = f"import sys, garf_spark.{module}; sys.exit({forbidden_package!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY_ROOT).returncode == 0
