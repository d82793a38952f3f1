"""The `explanation.json` format, which `explain` returns and `garf explain --json` prints."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from garf_spark.cleanex.rules import Rule
from garf_spark.cleanex.tree import CleaningTree

FORMAT_NAME = "garf-explanation"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class ExplanationEntry:
    """One α-Pareto explanation."""

    is_shown: bool
    node_id: str  # the last node of the pipeline that it describes
    plan: dict[str, float]  # the four indicators
    rules: Sequence[Rule]


@dataclass(frozen=True)
class ExplanationDocument:
    """The result of explaining the pipeline that ends at `node_id`."""

    node_id: str
    objectives: dict[str, str]
    max_rules: int
    alpha: float
    summary: list[str]
    rules_by_heading: Mapping[str, Sequence[Rule]]
    notes: list[str]
    explanations: Sequence[ExplanationEntry]
    alternatives: Sequence[ExplanationEntry]
    path_rule: Rule
    branch_rules: Sequence[Rule]


def serialize_explanation(
    document: ExplanationDocument, tree: CleaningTree, describe_rule: Callable[[Rule], str]
) -> dict[str, Any]:
    """Convert `document`, which explains a node of `tree`, to JSON data with `describe_rule`'s sentences."""

    def serialize_rule(rule: Rule) -> dict[str, Any]:
        return {"type": rule.type, "node": rule.node_id, "logic": str(rule), "sentence": describe_rule(rule)}

    def serialize_entry(entry: ExplanationEntry) -> dict[str, Any]:
        return {
            "shown": entry.is_shown,
            "node": entry.node_id,
            "tasks": tree.get_tasks(entry.node_id),
            "plan": entry.plan,
            "rules": [serialize_rule(rule) for rule in entry.rules],
        }

    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "objectives": document.objectives,
        "max_rules": document.max_rules,
        "alpha": float(document.alpha),
        "pipeline": {
            "node": document.node_id,
            "tasks": tree.get_tasks(document.node_id),
            "quality": tree.nodes[document.node_id].quality,
            "rank": tree.ranks.get(document.node_id),
            "chosen": document.node_id == tree.chosen,
            "logic": str(document.path_rule),
            "sentence": describe_rule(document.path_rule),
        },
        "summary": document.summary,
        "brief": [
            {"heading": heading, "sentences": [describe_rule(rule) for rule in rules]}
            for heading, rules in document.rules_by_heading.items()
        ],
        "notes": document.notes,
        "explanations": [serialize_entry(entry) for entry in document.explanations],
        "alternatives": [serialize_entry(entry) for entry in document.alternatives],
        "rules": [serialize_rule(rule) for rule in (document.path_rule, *document.branch_rules)],
    }
