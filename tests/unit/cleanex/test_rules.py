"""Explanatory features and rules, checked against the definitions and the example of the CLeanEX paper."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cleanex import generate_random_tree
from garf_spark.cleanex import CleaningTree, Node
from garf_spark.cleanex.features import FIXED_POINT_SCALE, compute_features, scale_features
from garf_spark.cleanex.rules import build_explanation_tree, build_path_rule


def build_paper_example_tree():
    """Return the five pipelines of Table 1 in Berti-Équille and Comignani (2021), with their MSE."""
    scores = {
        "KNN ZSB": 2.2e-25,
        "MM KNN ZSB": 1.44e-12,
        "IQR MICE AD": 0.231,
        "IQR MICE": 0.236,
        "IQR LC MICE": 0.372,
    }
    prefixes = {" ".join(name.split()[:length]) for name in scores for length in (1, 2, 3)}
    nodes = [
        Node(prefix, prefix.rpartition(" ")[0] or "root", prefix.split()[-1], scores.get(prefix))
        for prefix in sorted(prefixes)
    ]
    return CleaningTree([Node("root"), *nodes], metric="MSE", higher_is_better=False)


def evaluate_predicate(predicate, tree, signatures):
    """Evaluate `predicate` on the `signatures` of `tree` by the definitions of Section 3.1."""
    source_id = predicate.node_ids[0]
    target_id = predicate.node_ids[-1]
    is_successor = source_id in [node.id for node in tree.get_path(target_id)[:-1]]
    if predicate.symbol == "succ":
        return is_successor
    if predicate.symbol == "equiv":
        return signatures[source_id] == signatures[target_id]

    def evaluate_feature(feature):
        value = signatures[source_id][feature]
        change = signatures[target_id][feature] - value
        other_values = [signatures[node_id][feature] for node_id in tree.nodes if node_id != source_id]
        lower_fraction = Fraction(sum(other < value for other in other_values), len(other_values))
        higher_fraction = Fraction(sum(other > value for other in other_values), len(other_values))
        return {
            "increase": is_successor and change > 0,
            "decrease": is_successor and change < 0,
            "stable": is_successor and change == 0,
            "delta": predicate.amount == Fraction(abs(change), FIXED_POINT_SCALE),
            "more": predicate.amount == lower_fraction,
            "less": predicate.amount == higher_fraction,
            "as": predicate.amount == 1 - lower_fraction - higher_fraction,
            "most": lower_fraction == 1,
            "least": higher_fraction == 1,
        }[predicate.symbol]

    return bool(predicate.features) and all(map(evaluate_feature, predicate.features))


def test_rank_ratios_match_paper_example():
    tree = build_paper_example_tree()
    values = compute_features(tree)
    assert tree.get_tasks(tree.chosen) == ["KNN", "ZSB"]
    assert values["KNN"] == values["KNN ZSB"] == {"corr_ratio": 2 / (5 + 1 + 2), "non_corr_ratio": 3 / 17}
    rounded = {node_id: tuple(round(value, 3) for value in values[node_id].values()) for node_id in values}
    assert rounded["KNN"] == (0.25, 0.176)
    assert rounded["IQR"] == (0.176, 0.25)
    assert rounded["IQR LC"] == (0.1, 0.267)
    assert rounded["IQR MICE AD"][0] == 0.125
    assert rounded["root"] == (0, 0.25)


def test_rules_print_in_paper_notation():
    tree = build_paper_example_tree()
    rules = build_explanation_tree(tree, scale_features(compute_features(tree)))
    assert str(build_path_rule(tree, "KNN ZSB")) == 'succ(root, KNN) ∧ succ(KNN, "KNN ZSB")'
    assert [str(rule) for rule in rules["KNN"]] == [
        "increase(corr_ratio, root, KNN) ∧ δ(corr_ratio, root, KNN, 0.25)",
        "decrease(non_corr_ratio, root, KNN) ∧ δ(non_corr_ratio, root, KNN, 0.07353)",
        "more(corr_ratio, KNN, 0.7) ∧ as(corr_ratio, KNN, 0.3)",
        "less(non_corr_ratio, KNN, 0.7) ∧ as(non_corr_ratio, KNN, 0.3)",
    ]
    assert str(rules["KNN ZSB"][0]) == 'equiv(KNN, "KNN ZSB")'
    assert str(rules["root"][0]) == "least(corr_ratio, root)"


@pytest.mark.parametrize(
    ("feature", "values", "expected"),
    [
        ("cost", [0, 0.1, 0.4], [0, 0.25, 1]),
        ("cost", [0, 0, 0], [0, 0, 0]),
        ("dq_imp", [0, 0.1, 0.4], [0, 0.1, 0.4]),
        ("dq_imp", [0, -0.2, 0.6], [0.25, 0, 1]),
        ("distortion", [5, 10, 20], [0.25, 0.5, 1]),
    ],
)
def test_features_are_scaled_to_unit_interval(feature, values, expected):
    signatures = scale_features({str(index): {feature: value} for index, value in enumerate(values)})
    assert [signature[feature] / FIXED_POINT_SCALE for signature in signatures.values()] == expected


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(1, 20), st.integers(0, 10**6), st.booleans())
def test_rules_are_true_and_cover_each_feature_once(depth, extra_count, seed, is_discrete):
    tree = generate_random_tree(depth + extra_count, depth, seed, is_discrete=is_discrete)
    signatures = scale_features(compute_features(tree))
    assert all(
        0 <= value <= FIXED_POINT_SCALE for signature in signatures.values() for value in signature.values()
    )
    for node_id, rules in build_explanation_tree(tree, signatures).items():
        for rule in [build_path_rule(tree, node_id), *rules]:
            assert all(evaluate_predicate(predicate, tree, signatures) for predicate in rule.predicates), str(
                rule
            )
        for rule_types in ("CE",) if node_id == "root" else ("CE", "BS"):
            covered_features = [
                feature for rule in rules if rule.type in rule_types for feature in rule.features
            ]
            assert sorted(covered_features) == sorted(signatures[node_id])
