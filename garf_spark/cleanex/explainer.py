"""The entry point of CLeanEX: from a cleaning tree to the content of `explanation.json`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from garf_spark.cleanex.explanation_format import ExplanationDocument, ExplanationEntry, serialize_explanation
from garf_spark.cleanex.features import RANK_RATIO_FEATURES, compute_features, scale_features
from garf_spark.cleanex.indicators import compute_plan, normalize_objectives
from garf_spark.cleanex.pareto_search import find_pareto_explanations
from garf_spark.cleanex.ranking import ExplanationRanker
from garf_spark.cleanex.rules import Explanation, Rule, build_explanation_tree, build_path_rule
from garf_spark.cleanex.sentences import (
    RANK_RATIO_NOTE,
    RuleFormatter,
    describe_ranking,
    format_pipeline_with_rank,
)
from garf_spark.cleanex.tree import CleaningTree
from garf_spark.core.errors import GarfError

MAX_RULES = 6
MAX_ALPHA = 100
_RULE_TYPE_ORDER = "BSEC"  # the effects of a step, then the comparisons of its result


def explain(
    tree: CleaningTree,
    pipeline: str | None = None,
    *,
    objectives: Mapping[str, str] | None = None,
    max_rules: int = 3,
    alpha: float = 1.1,
    top: int = 3,
) -> dict[str, Any]:
    """Explain one pipeline of a cleaning tree.

    Args:
        tree: The explored pipelines.
        pipeline: The id of the pipeline's last node. Defaults to `tree.chosen`.
        objectives: "max" or "min" for each indicator to optimize. By default all four are maximized.
        max_rules: The maximum number of rules in an explanation.
        alpha: The approximation factor of the Pareto set. 1 is exact.
        top: The maximum number of explanations marked as `shown`. Half as many alternatives are marked.

    Returns:
        JSON data, whose summary, brief and notes `explanation_html` renders:

            format, version, objectives, max_rules, alpha
            pipeline      {node, tasks, quality, rank, chosen, logic, sentence}
            summary       sentences on the pipeline's steps, features and rank
            brief         [{heading, sentences}]: the shown explanations, without repeated rules
            notes         definitions of the terms in the brief
            explanations  the α-Pareto explanations on the pipeline's branch, the shown ones first
            alternatives  the same for the other branches
            rules         every rule on the pipeline's branch

        An explanation is {shown, node, tasks, plan, rules}, and a rule is {type, node, logic, sentence}.
    """
    objectives = normalize_objectives(objectives)
    _validate_arguments(max_rules, alpha, top)
    node_id = tree.chosen if pipeline is None else pipeline
    path = [node.id for node in tree.get_path(node_id)]
    feature_values = compute_features(tree)
    rules_by_node = build_explanation_tree(tree, scale_features(feature_values))
    ranker = ExplanationRanker(tree, node_id, rules_by_node)

    # The search keeps the first of the sets with equal plans, so it gets the most relevant rules first.
    branch_rules = [rule for path_node_id in path for rule in rules_by_node[path_node_id]]
    other_branches = [
        (depth, ranker.sort_rules(rules_by_node[other_id]))
        for other_id, depth in _compute_off_path_depths(tree, path).items()
    ]
    explanations = find_pareto_explanations(
        [(0, ranker.sort_rules(branch_rules))], objectives, max_rules, alpha
    )
    alternatives = find_pareto_explanations(other_branches, objectives, max_rules, alpha)
    shown_explanations = ranker.select_explanations(explanations, top)
    shown_alternatives = ranker.select_explanations(alternatives, (top + 1) // 2)

    formatter = RuleFormatter(tree, feature_values)
    builder = _SectionBuilder(tree, rules_by_node)
    path_rule = build_path_rule(tree, node_id)
    document = ExplanationDocument(
        node_id=node_id,
        objectives=objectives,
        max_rules=max_rules,
        alpha=alpha,
        summary=[
            formatter.describe_rule(path_rule),
            *([tree.baseline] if tree.baseline else []),
            *formatter.describe_final_features(node_id),
            *describe_ranking(tree, node_id),
        ],
        rules_by_heading=builder.group_rules_by_heading(shown_explanations, shown_alternatives),
        notes=_list_notes(tree, shown_explanations + shown_alternatives),
        explanations=builder.build_entries(explanations, shown_explanations, node_id),
        alternatives=builder.build_entries(alternatives, shown_alternatives, None),
        path_rule=path_rule,
        branch_rules=branch_rules,
    )
    return serialize_explanation(document, tree, cache(formatter.describe_rule))


class _SectionBuilder:
    """Arranges explanations and their rules for display."""

    def __init__(self, tree: CleaningTree, rules_by_node: Mapping[str, Sequence[Rule]]) -> None:
        self._tree = tree
        self._tree_delta_sum = sum(rule.delta for rules in rules_by_node.values() for rule in rules)
        self._index_by_node = {node_id: index for index, node_id in enumerate(tree.nodes)}

    def build_entries(
        self, explanations: list[Explanation], shown: list[Explanation], node_id: str | None
    ) -> list[ExplanationEntry]:
        """List `explanations`, `shown` first. Without `node_id`, each refers to its own deepest node."""
        entries = []
        hidden = [explanation for explanation in explanations if explanation not in shown]
        for index, explanation in enumerate(shown + hidden):
            rules = self._sort_by_step(explanation)
            plan = compute_plan(explanation, self._tree_delta_sum)
            entries.append(ExplanationEntry(index < len(shown), node_id or rules[-1].node_id, plan, rules))
        return entries

    def group_rules_by_heading(
        self, explanations: list[Explanation], alternatives: list[Explanation]
    ) -> dict[str, list[Rule]]:
        """Return one section for `explanations`, and one for each pipeline that `alternatives` describe."""
        sections = {"Distinguishing features": [rule for rules in explanations for rule in rules]}
        listed_rules: set[Rule] = set()
        for alternative in alternatives:
            node_id = self._sort_by_step(alternative)[-1].node_id
            if node_id not in self._tree.ranks:
                node_id = self._tree.find_best_descendants().get(node_id, node_id)
            heading = f"Alternative: {format_pipeline_with_rank(self._tree, node_id)}"
            sections.setdefault(heading, []).extend(rule for rule in alternative if rule not in listed_rules)
            listed_rules.update(alternative)
        return {heading: self._sort_by_step(rules) for heading, rules in sections.items() if rules}

    def _sort_by_step(self, rules: Sequence[Rule]) -> list[Rule]:
        """Return the distinct `rules` by node, and then by type."""
        return sorted(
            dict.fromkeys(rules),
            key=lambda rule: (self._index_by_node[rule.node_id], _RULE_TYPE_ORDER.index(rule.type)),
        )


def _compute_off_path_depths(tree: CleaningTree, path: list[str]) -> dict[str, int]:
    """Return the depth below `path` of each node that is not on it, in depth-first order."""
    depths: dict[str, int] = {}
    for node in tree.nodes.values():
        if node.id not in path:
            depths[node.id] = depths.get(node.parent or "", -1) + 1
    return depths


def _list_notes(tree: CleaningTree, shown: list[Explanation]) -> list[str]:
    features = {feature for explanation in shown for rule in explanation for feature in rule.features}
    return [RANK_RATIO_NOTE] if features & (set(RANK_RATIO_FEATURES) - set(tree.labels)) else []


def _validate_arguments(max_rules: int, alpha: float, top: int) -> None:
    if not isinstance(max_rules, int) or not 1 <= max_rules <= MAX_RULES:
        raise GarfError(f"max_rules is {max_rules!r}. Set it to an integer from 1 to {MAX_RULES}.")
    if not isinstance(alpha, int | float) or not 1 <= alpha <= MAX_ALPHA:
        raise GarfError(
            f"alpha is {alpha!r}. Set it to 1 for the exact Pareto set, or up to {MAX_ALPHA} for a subset."
        )
    if not isinstance(top, int) or top < 1:
        raise GarfError(f"top is {top!r}. Set it to a positive integer.")
