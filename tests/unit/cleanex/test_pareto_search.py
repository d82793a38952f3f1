"""Compares the α-Pareto search with brute-force enumeration."""

from collections import Counter
from itertools import combinations
from math import log2

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cleanex import OBJECTIVES, generate_random_tree
from garf_spark.cleanex import explain
from garf_spark.cleanex.features import FIXED_POINT_SCALE, compute_features, scale_features
from garf_spark.cleanex.indicators import INDICATORS, normalize_objectives
from garf_spark.cleanex.pareto_search import SearchLimits, find_pareto_explanations
from garf_spark.cleanex.rules import build_explanation_tree
from garf_spark.core.errors import GarfError

DIRECTIONS = st.sampled_from(["max", "min"])
OBJECTIVE_SETS = st.one_of(
    st.sampled_from([objectives for objectives in OBJECTIVES.values() if objectives]),
    st.fixed_dictionaries(
        {},
        optional={
            "polarity": DIRECTIONS,
            "distancing": DIRECTIONS,
            "surprise": DIRECTIONS,
            "diversity": st.just("max"),
        },
    ).filter(bool),
)
TREES = st.builds(
    lambda depth, extra_count, seed, is_discrete: generate_random_tree(
        depth + extra_count, depth, seed, is_discrete=is_discrete
    ),
    st.integers(1, 3),
    st.integers(1, 8),
    st.integers(0, 10**6),
    st.booleans(),
)
# Distancing and surprise have opposite directions, so the search merges similar sums of δ.
OPPOSED_OBJECTIVES = [
    {"polarity": "max", "distancing": "max", "surprise": "min", "diversity": "max"},
    {"polarity": "min", "distancing": "min", "surprise": "max", "diversity": "max"},
]


def derive_rules(tree):
    return build_explanation_tree(tree, scale_features(compute_features(tree)))


def compute_reference_plan(rules, tree_delta_sum):
    """Evaluate Definitions 5 to 8 on `rules` directly, without the search's packed counts."""
    symbol_counts = Counter()
    for rule in rules:
        for predicate in rule.predicates:
            symbol_counts[predicate.symbol] += len(predicate.features)
    predicate_count = symbol_counts.total()
    delta_sum = sum(rule.delta for rule in rules)
    counts = [count for symbol, count in symbol_counts.items() if symbol != "delta"]
    entropy = -sum(count / sum(counts) * log2(count / sum(counts)) for count in counts)
    return {
        "polarity": (symbol_counts["most"] + symbol_counts["least"]) / predicate_count,
        "distancing": delta_sum / tree_delta_sum if tree_delta_sum else 0,
        "surprise": delta_sum / (predicate_count * FIXED_POINT_SCALE),
        "diversity": round(entropy / len(counts), 12),
    }


def enumerate_plans(tree, max_rules):
    """Return, by result key, the plan of every set of up to `max_rules` rules on one branch of `tree`."""
    rules_by_node = derive_rules(tree)
    tree_delta_sum = sum(rule.delta for rules in rules_by_node.values() for rule in rules)
    chosen_path = tree.get_path(tree.chosen)
    leaf_ids = [node_id for node_id in tree.nodes if not tree.children[node_id]]
    branches_by_key = {
        "explanations": [chosen_path],
        "alternatives": [
            [node for node in tree.get_path(leaf_id) if node not in chosen_path] for leaf_id in leaf_ids
        ],
    }
    plans = {key: {} for key in branches_by_key}
    for key, branches in branches_by_key.items():
        for branch in branches:
            branch_rules = [(str(rule), rule) for node in branch for rule in rules_by_node[node.id]]
            for size in range(1, max_rules + 1):
                for rule_by_logic in map(dict, combinations(branch_rules, size)):
                    plans[key][frozenset(rule_by_logic)] = compute_reference_plan(
                        rule_by_logic.values(), tree_delta_sum
                    )
    return plans


def to_utility_vectors(plans, objectives):
    """Project `plans` onto `objectives`, with minimized indicators negated."""
    return {
        tuple(plan[name] * (1 if direction == "max" else -1) for name, direction in objectives.items())
        for plan in plans
    }


def find_pareto_front(vectors):
    matrix = np.array(list(vectors))
    return {vector for vector in vectors if (matrix >= vector).all(axis=1).sum() == 1}


def assert_plans_match_reference(explanations, reference_plans):
    for explanation in explanations:
        assert (
            explanation["plan"] == reference_plans[frozenset(rule["logic"] for rule in explanation["rules"])]
        )


def assert_alpha_coverage(tree, objectives, max_rules, alpha):
    result = explain(tree, objectives=objectives, max_rules=max_rules, alpha=alpha)
    for key, plans in enumerate_plans(tree, max_rules).items():
        assert_plans_match_reference(result[key], plans)
        vectors = np.array(list(to_utility_vectors((entry["plan"] for entry in result[key]), objectives)))
        upper_bounds = np.maximum(vectors * alpha, vectors / alpha) + 1e-12
        # Covering every plan implies covering the Pareto-optimal ones.
        for vector in to_utility_vectors(plans.values(), objectives):
            assert (upper_bounds >= vector).all(axis=1).any()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(TREES, OBJECTIVE_SETS, st.integers(1, 3))
def test_alpha_one_returns_exact_pareto_set(tree, objectives, max_rules):
    result = explain(tree, objectives=objectives, max_rules=max_rules, alpha=1)
    for key, plans in enumerate_plans(tree, max_rules).items():
        assert_plans_match_reference(result[key], plans)
        vectors = to_utility_vectors((entry["plan"] for entry in result[key]), objectives)
        assert vectors == find_pareto_front(to_utility_vectors(plans.values(), objectives))
        assert len(vectors) == len(result[key])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(TREES, OBJECTIVE_SETS, st.integers(1, 3), st.sampled_from([1.001, 1.1, 1.5, 4]))
def test_every_plan_is_within_alpha_of_a_returned_plan(tree, objectives, max_rules, alpha):
    assert_alpha_coverage(tree, objectives, max_rules, alpha)


@pytest.mark.parametrize("objectives", OPPOSED_OBJECTIVES)
@pytest.mark.parametrize(
    ("node_count", "depth", "max_rules", "alpha"), [(12, 3, 3, 1.1), (60, 5, 2, 1.3), (4, 2, 4, 2)]
)
def test_alpha_coverage_holds_with_bucketed_sums(objectives, node_count, depth, max_rules, alpha):
    assert_alpha_coverage(generate_random_tree(node_count, depth, seed=1), objectives, max_rules, alpha)


def test_larger_alpha_returns_fewer_explanations_under_default_objectives():
    tree = generate_random_tree(100, 5, seed=0)
    exact_result = explain(tree, alpha=1)
    assert 0 < len(explain(tree, alpha=1.5)["explanations"]) < len(exact_result["explanations"])
    assert exact_result["objectives"] == dict.fromkeys(INDICATORS, "max")


@pytest.mark.parametrize("limit_name", ["max_extensions", "max_candidates", "max_explanations"])
def test_search_fails_when_limit_is_exceeded(limit_name):
    rules = [
        rule
        for node_rules in derive_rules(generate_random_tree(10, 3, seed=0)).values()
        for rule in node_rules
    ]
    limits = SearchLimits(**{limit_name: 2})
    with pytest.raises(GarfError, match="Raise alpha"):
        find_pareto_explanations([(0, rules)], normalize_objectives(None), 3, 1.1, limits)
