"""Refinement and serialization of a trained `RuleGenerator`."""

import json
import pickle
from types import SimpleNamespace

import pytest
import safetensors.numpy

from garf_spark.generation.rule_generator import RuleGenerator
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.seqgan.config import TrainingConfig
from tests.support.generation import (
    CITY,
    COUNTY,
    MEASURE,
    PROVIDER,
    STATE,
    UNUSED,
    build_hospital_sample,
    fit_rule_generator,
)
from tests.support.seqgan import have_equal_weights, run_on_threads

COLUMNS = [PROVIDER, CITY, COUNTY, STATE, MEASURE]
CITY_STATE = Dependency((CITY,), STATE)
MONTICELLO_RULE = Rule(CITY_STATE, ("Monticello",), "GA")
REFINED_BY_COUNTY = {CITY_STATE: Dependency((CITY, COUNTY), STATE)}


@pytest.fixture(scope="module")
def rule_generator():
    return fit_rule_generator(build_hospital_sample(), COLUMNS)


def test_refinement_adds_coarsest_column_that_resolves_conflict(rule_generator):
    original_weights = rule_generator.serialize_weights()
    assert rule_generator.refine_dependencies([MONTICELLO_RULE], {STATE: COLUMNS}) == REFINED_BY_COUNTY
    assert rule_generator.serialize_weights() != original_weights
    assert rule_generator.loss_curves["second discriminator"]
    refined = rule_generator.refine_dependencies([MONTICELLO_RULE], {STATE: [UNUSED, PROVIDER, MEASURE]})
    assert refined == {CITY_STATE: Dependency((PROVIDER, CITY), STATE)}


@pytest.mark.parametrize("candidate_columns", [{STATE: [MEASURE]}, {STATE: []}, {}])
def test_refinement_drops_rule_that_no_column_resolves(rule_generator, candidate_columns):
    assert rule_generator.refine_dependencies([MONTICELLO_RULE], candidate_columns) == {}


def test_refinement_drops_rule_with_maximum_lhs_size(rule_generator):
    dependency = Dependency((PROVIDER, CITY, COUNTY, MEASURE), STATE)
    rule = Rule(dependency, ("300", "Monticello", "Jasper", "measure 0"), "GA")
    assert rule_generator.refine_dependencies([rule], {STATE: COLUMNS}) == {}


def test_rule_outside_sample_is_refined_by_sampled_conflicts_of_its_dependency(rule_generator):
    rules = [Rule(CITY_STATE, ("Springfield",), "IL"), Rule(Dependency((COUNTY,), STATE), ("Polk",), "IA")]
    assert rule_generator.refine_dependencies(rules, {STATE: COLUMNS}) == REFINED_BY_COUNTY


def test_refinement_works_without_discriminator_and_for_values_outside_vocabulary():
    rule_generator = fit_rule_generator(
        build_hospital_sample(), COLUMNS, adversarial=False, vocabulary_size=8
    )
    assert rule_generator.refine_dependencies([MONTICELLO_RULE], {STATE: COLUMNS}) == REFINED_BY_COUNTY
    assert set(rule_generator.loss_curves) == {"pretraining", "refinement"}


def test_refinement_on_ranks_returns_equal_updated_networks():
    results_by_job = []

    def run_on_ranks(job):
        results = run_on_threads(lambda process_group: pickle.loads(pickle.dumps(job))(process_group), 2)
        results_by_job.append(results)
        return pickle.loads(pickle.dumps(results[0]))

    config = TrainingConfig(max_adversarial_epochs=1, rows_per_order=4)
    trainer_config = SimpleNamespace(trainer="torch", workers=2, has_gpus=False, run_on_ranks=run_on_ranks)
    rule_generator = RuleGenerator(build_hospital_sample(), COLUMNS, COLUMNS, 0, config, trainer_config)
    original_weights = rule_generator.serialize_weights()
    assert rule_generator.refine_dependencies([MONTICELLO_RULE], {STATE: COLUMNS}) == REFINED_BY_COUNTY
    assert rule_generator.serialize_weights() != original_weights
    assert rule_generator.loss_curves["second discriminator"]
    assert have_equal_weights(*(gan for gan, _ in results_by_job[-1]))


def test_serialized_weights_are_deterministic_and_include_vocabulary():
    first, second = (
        fit_rule_generator(
            build_hospital_sample(), COLUMNS, max_pretraining_epochs=1, max_adversarial_epochs=1
        ).serialize_weights()
        for _ in range(2)
    )
    assert first == second
    tensors = safetensors.numpy.load(first)
    vocabulary = json.loads(tensors["vocabulary"].tobytes())
    assert list(vocabulary) == [str(column) for column in COLUMNS]
    assert "GA" in vocabulary[str(STATE)]
    assert tensors["value"].shape[:2] == (len(COLUMNS), len(vocabulary[str(STATE)]))
