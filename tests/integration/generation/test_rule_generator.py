import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from garf_spark.generation.rule_generator import RuleGenerator
from garf_spark.rules.dependency import Dependency, Rule
from tests.support.generation import CITY, COUNTY, PROVIDER, build_hospital_sample, fit_rule_generator
from tests.support.seqgan import generate_entity_sample


@pytest.mark.parametrize("seed", [1, 2])
def test_every_dependency_is_proposed_in_any_column_order(spark, seed):
    permutation = np.random.default_rng(seed).permutation(5).tolist()
    sample = generate_entity_sample().set_axis(permutation, axis=1)
    rule_counts = fit_rule_generator(sample, range(5), seed).propose_dependencies(spark)
    expected = {
        Dependency((permutation[lhs],), permutation[rhs]) for lhs in (0, 1) for rhs in range(4) if lhs != rhs
    }
    assert all(rule_counts[dependency] > 1 for dependency in expected)


def test_dependencies_use_allowed_columns_with_their_original_indices(spark):
    rule_generator = RuleGenerator(build_hospital_sample(), [PROVIDER, CITY], [COUNTY], 0)
    expected = {Dependency((PROVIDER,), COUNTY), Dependency((CITY,), COUNTY)}
    assert set(rule_generator.propose_dependencies(spark)) == expected


def test_budget_drops_only_dependencies_outside_candidate_search(spark):
    rule_generator = fit_rule_generator(generate_entity_sample(), range(5))
    # The noise column 4 also predicts the skewed column 3.
    assert Dependency((4,), 3) in rule_generator.propose_dependencies(spark)
    dependencies = rule_generator.propose_dependencies(spark, budget=1)
    assert Dependency((0,), 3) in dependencies
    assert Dependency((4,), 3) not in dependencies


@pytest.mark.parametrize(
    "rows",
    [[], [["a", "b"]], [["", ""]] * 5, [[str(index), str(-index)] for index in range(9)], [["a", ""]] * 5],
)
def test_sample_without_repeats_in_two_columns_yields_nothing(spark, rows):
    rule_generator = fit_rule_generator(pd.DataFrame(rows, columns=[0, 1], dtype=object), [0, 1])
    assert rule_generator.propose_dependencies(spark) == {}
    assert rule_generator.loss_curves == {}
    assert rule_generator.refine_dependencies([Rule(Dependency((0,), 1), ("a",), "b")], {1: [0]}) == {}
    assert safetensors.numpy.load(rule_generator.serialize_weights()) == {}


@pytest.mark.parametrize("rows", [[["a", "b"]] * 3, [["a", "x"], ["a", "x"], ["b", "y"], ["b", "y"]]])
def test_minimal_sample_yields_its_dependencies(spark, rows):
    dependencies = fit_rule_generator(pd.DataFrame(rows), [0, 1]).propose_dependencies(spark)
    assert set(dependencies) == {Dependency((0,), 1), Dependency((1,), 0)}


@pytest.mark.parametrize("has_rule", [True, False])
def test_networks_of_wide_table_see_only_columns_of_candidates(spark, has_rule):
    sample = pd.DataFrame(np.random.default_rng(0).integers(5, size=(90, 60))).astype(str)
    sample[40] = sample[20] if has_rule else sample[40]
    rule_generator = RuleGenerator(sample, range(60), range(60), 0, training_seconds=1)
    expected = {Dependency((20,), 40), Dependency((40,), 20)} if has_rule else set()
    assert set(rule_generator.propose_dependencies(spark)) == expected
    tensors = safetensors.numpy.load(rule_generator.serialize_weights())
    assert len(tensors.get("value", ())) == len(expected)
