"""Renders rules and rankings as English sentences, with unscaled values in the agent's units."""

from __future__ import annotations

from collections.abc import Sequence

from garf_spark.cleanex.features import RANK_RATIO_FEATURES, FeatureValues
from garf_spark.cleanex.rules import Rule
from garf_spark.cleanex.tree import CleaningTree

RANK_RATIO_NOTE = (
    "The rank score of a set of pipelines is higher if the set is larger and its pipelines rank better. "
    "Before the first step, the set is empty and its rank score is 0."
)
_FEATURE_LABELS = {
    "cost": "the cost",
    "dq_imp": "the fraction of data quality problems solved",
    "distortion": "the data distortion",
    "satisfaction": "the fraction of model requirements met",
    "corr_ratio": "the rank score of the pipelines with that step",
    "non_corr_ratio": "the rank score of the pipelines without that step",
}
_ROOT_FEATURE_LABELS = {"corr_ratio": "the rank score", "non_corr_ratio": "the rank score of all pipelines"}
_COMPARISON_PHRASES = {"more": "higher than in", "less": "lower than in", "as": "the same as in"}
_MIN_PRECISION = 3
_MAX_PRECISION = 10


def format_significant(value: float, precision: int = _MIN_PRECISION) -> str:
    """Format `value` with `precision` significant digits, but keep all digits of its integer part."""
    if 10 ** (precision - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{precision}g}"  # adding 0.0 turns -0.0 into 0.0


def choose_precision(values: Sequence[float]) -> int:
    """Return the lowest precision that distinguishes those `values` that differ beyond rounding error."""

    def count_distinct(precision: int) -> int:
        return len({format_significant(value, precision) for value in values})

    distinct_count = count_distinct(_MAX_PRECISION)
    for precision in range(_MIN_PRECISION, _MAX_PRECISION):
        if count_distinct(precision) >= distinct_count:
            return precision
    return _MAX_PRECISION


def format_pipeline_with_rank(tree: CleaningTree, node_id: str) -> str:
    """Name the pipeline of `tree` that ends at `node_id`, with its score and rank if it has them."""
    name = _format_pipeline_name(tree, node_id)
    quality = tree.nodes[node_id].quality
    if quality is None:
        return name
    return f"{name} ({tree.metric} {format_significant(quality)}, rank {tree.ranks[node_id]:,})"


def describe_ranking(tree: CleaningTree, node_id: str) -> list[str]:
    """Compare the score of `node_id` with those of the best other pipeline and of the root of `tree`."""
    root_id = tree.root.id
    competitor_id = next((other_id for other_id in tree.ranks if other_id != node_id), None)
    qualities = {
        compared_id: quality
        for compared_id in (node_id, competitor_id, root_id)
        if compared_id and (quality := tree.nodes[compared_id].quality) is not None
    }
    precision = choose_precision(list(qualities.values()))
    scores = {compared_id: format_significant(value, precision) for compared_id, value in qualities.items()}
    sentences = [_describe_rank(tree, node_id, scores.get(node_id))]
    if competitor_id is not None:
        if tree.ranks.get(node_id) == tree.ranks[competitor_id]:
            prefix = "It is tied with"
        else:
            prefix = "The next best is" if tree.ranks.get(node_id) == 1 else "The best is"
        competitor = _format_pipeline_name(tree, competitor_id)
        sentences.append(f"{prefix} {competitor}, which scores {scores[competitor_id]}.")
    if root_id in scores and root_id not in (node_id, competitor_id):
        sentences.append(f"{tree.root_name.capitalize()} scores {scores[root_id]}.")
    if tree.reason and node_id == tree.chosen:
        sentences.append(tree.reason)
    return sentences


class RuleFormatter:
    """Renders the rules of `tree`, whose unscaled features are `values`."""

    def __init__(self, tree: CleaningTree, values: FeatureValues) -> None:
        self._tree = tree
        self._values = values
        is_improvement_fraction = all(features.get("dq_imp", 0) <= 1 for features in values.values())
        self._units = {"dq_imp": "%" if is_improvement_fraction else "", **tree.units}
        self._is_satisfaction_boolean = "satisfaction" not in tree.labels and all(
            features.get("satisfaction") in (0, 1) for features in values.values()
        )

    def describe_rule(self, rule: Rule) -> str:
        """Return `rule` as a sentence. It names the step; the explanation names the pipeline once."""
        if rule.type == "P":
            steps = [f'"{task}"' for task in self._tree.get_tasks(rule.node_id)]
            return f"The pipeline runs {', then '.join(steps) or 'none of the candidate steps'}."
        if rule.type == "B":
            return self._describe_change(rule)
        if rule.type == "S":
            step = self._format_step(rule.node_id)
            if rule.predicates[0].symbol == "equiv":
                return f"Step {step} changes no measured feature."
            return f"Step {step} leaves {self._format_features(rule)} unchanged."
        return self._describe_comparison(rule)

    def describe_final_features(self, node_id: str) -> list[str]:
        """Return a sentence on the agent's features at `node_id`, unless it is the root or has none."""
        values = self._values[node_id]
        clauses = []
        for feature in self._tree.root.features:
            if feature == "satisfaction" and self._is_satisfaction_boolean:
                clauses.append(f"the model requirements are {'met' if values[feature] else 'not met'}")
            elif feature not in RANK_RATIO_FEATURES:
                clauses.append(f"{self._get_label(feature)} is {self._format_value(node_id, feature)}")
        if not clauses or node_id == self._tree.root.id:
            return []
        return [f"After the last step, {_join_phrases(clauses)}."]

    def _describe_change(self, rule: Rule) -> str:
        (feature,) = rule.features
        parent_id, node_id = rule.predicates[0].node_ids
        old_value, new_value = self._format_values(
            feature, [self._values[parent_id][feature], self._values[node_id][feature]]
        )
        is_increase = rule.predicates[0].symbol == "increase"
        step = self._format_step(node_id)
        if feature == "satisfaction" and self._is_satisfaction_boolean:
            verb = "now meets" if is_increase else "no longer meets"
            return f"After {step}, the data {verb} the model requirements."
        if feature not in RANK_RATIO_FEATURES or feature in self._tree.labels:
            verb = "increases" if is_increase else "decreases"
            return f"Step {step} {verb} {self._get_label(feature)} from {old_value} to {new_value}."
        preposition = "with" if feature == "corr_ratio" else "without"
        subject = f'Pipelines {preposition} "{self._tree.nodes[node_id].task}"'
        if parent_id != self._tree.root.id:
            reference = f'those {preposition} "{self._tree.nodes[parent_id].task}"'
        elif feature == "corr_ratio":
            return f"{subject} have a rank score of {new_value}."
        else:
            reference = "the set of all pipelines"
        comparative = "higher" if is_increase else "lower"
        return f"{subject} have a {comparative} rank score ({new_value}) than {reference} ({old_value})."

    def _describe_comparison(self, rule: Rule) -> str:
        """Return the sentence of an E or a C rule."""
        is_root = rule.node_id == self._tree.root.id
        position = "Before the first step" if is_root else f"After {self._format_step(rule.node_id)}"
        subject = f"{position}, {self._format_features(rule)} {'is' if len(rule.features) == 1 else 'are'}"
        other_count = len(self._tree.nodes) - 1
        if rule.type == "E":
            comparative = "higher" if rule.predicates[0].symbol == "most" else "lower"
            return f"{subject} {comparative} than in any other pipeline."
        phrases = [
            f"{_COMPARISON_PHRASES[predicate.symbol]} {int((predicate.amount or 0) * other_count):,}"
            for predicate in rule.predicates
        ]
        if len(phrases) == 1:
            return f"{subject} the same as in every other pipeline."
        return f"{subject} {phrases[0]} of the {other_count:,} other pipelines, and {phrases[1]}."

    def _format_step(self, node_id: str) -> str:
        """Quote the task of `node_id`, with its position if the pipeline repeats it."""
        tasks = self._tree.get_tasks(node_id)
        return f'"{tasks[-1]}"' + (f" (position {len(tasks)})" if tasks.count(tasks[-1]) > 1 else "")

    def _format_features(self, rule: Rule) -> str:
        is_root = rule.node_id == self._tree.root.id
        return _join_phrases(
            [
                f"{self._get_label(feature, is_root)} ({self._format_value(rule.node_id, feature)})"
                for feature in rule.features
            ]
        )

    def _get_label(self, feature: str, is_root: bool = False) -> str:
        labels = {**_FEATURE_LABELS, **(_ROOT_FEATURE_LABELS if is_root else {}), **self._tree.labels}
        return labels.get(feature, f'"{feature}"')

    def _format_value(self, node_id: str, feature: str) -> str:
        return self._format_values(feature, [self._values[node_id][feature]])[0]

    def _format_values(self, feature: str, values: list[float]) -> list[str]:
        unit = self._units.get(feature, "")
        if unit == "%":
            values = [100 * value for value in values]
        precision = choose_precision(values)
        suffix = unit if unit in ("%", "") else f" {unit}"
        return [format_significant(value, precision) + suffix for value in values]


def _describe_rank(tree: CleaningTree, node_id: str, score: str | None) -> str:
    if score is None:
        return f"Its {tree.metric} was not measured."
    if len(tree.ranks) == 1:
        return f"It is the only evaluated pipeline. Its {tree.metric} is {score}."
    rank = tree.ranks[node_id]
    tie_note = " (tied)" if list(tree.ranks.values()).count(rank) > 1 else ""
    direction = "higher" if tree.higher_is_better else "lower"
    return (
        f"Its {tree.metric} is {score} ({direction} is better), "
        f"which is rank {rank:,}{tie_note} of {len(tree.ranks):,} evaluated pipelines."
    )


def _format_pipeline_name(tree: CleaningTree, node_id: str) -> str:
    if tree.nodes[node_id].name:
        return tree.nodes[node_id].name
    return f'"{" → ".join(tree.get_tasks(node_id))}"' if node_id != tree.root.id else tree.root_name


def _join_phrases(phrases: Sequence[str]) -> str:
    return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])} and {phrases[-1]}"
