"""Selects the explanations to display. The indicators cannot order Pareto-optimal explanations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from garf_spark.cleanex.features import FIXED_POINT_SCALE, RANK_RATIO_FEATURES
from garf_spark.cleanex.rules import Explanation, Rule
from garf_spark.cleanex.tree import CleaningTree

_WEIGHT_BY_RULE_TYPE = {"E": 3.0, "B": 2.0, "C": 1.0, "S": 1.0}
_LAST_NODE_BONUS = 0.5
_SENTENCE_PENALTY = 1.25


class ExplanationRanker:
    """Prefers extremes and large changes. Rules about the root or about rank ratios have no value.

    Args:
        tree: The cleaning tree.
        last_node_id: The last node of the explained pipeline.
        rules_by_node: The explanation tree.
    """

    def __init__(
        self, tree: CleaningTree, last_node_id: str, rules_by_node: Mapping[str, Sequence[Rule]]
    ) -> None:
        self._root_id = tree.root.id
        self._last_node_id = last_node_id
        varying_features = {
            rule.features[0] for rules in rules_by_node.values() for rule in rules if rule.type == "B"
        }
        self._informative_features = varying_features - set(RANK_RATIO_FEATURES)

    def sort_rules(self, rules: Sequence[Rule]) -> list[Rule]:
        """Return `rules` by descending relevance."""
        return sorted(rules, key=self._compute_relevance, reverse=True)

    def select_explanations(self, explanations: Sequence[Explanation], max_count: int) -> list[Explanation]:
        """Greedily select up to `max_count` of `explanations`, while the next one adds relevance."""
        selected: list[Explanation] = []
        covered_rules: set[Rule] = set()

        def compute_marginal_relevance(explanation: Explanation) -> float:
            return sum(self._compute_relevance(rule) for rule in explanation if rule not in covered_rules)

        while explanations and len(selected) < max_count:
            best = max(explanations, key=compute_marginal_relevance)
            if selected and compute_marginal_relevance(best) <= 0:
                break
            selected.append(best)
            covered_rules.update(best)
        return selected

    def _compute_relevance(self, rule: Rule) -> float:
        if rule.node_id == self._root_id:
            return -_SENTENCE_PENALTY
        weight = (
            _WEIGHT_BY_RULE_TYPE[rule.type]
            + rule.delta / FIXED_POINT_SCALE
            + _LAST_NODE_BONUS * (rule.node_id == self._last_node_id)
        )
        informative_count = len(self._informative_features.intersection(rule.features))
        return weight * informative_count / len(rule.features) - _SENTENCE_PENALTY
