"""The explanation language: predicates, rules (Definition 3) and the explanation tree (Definition 4)."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from garf_spark.cleanex.features import FIXED_POINT_SCALE, Signatures
from garf_spark.cleanex.node import Node
from garf_spark.cleanex.tree import CleaningTree

SYMBOLS = ("most", "least", "increase", "decrease", "stable", "equiv", "more", "less", "as")


@dataclass(frozen=True)
class Predicate:
    """One atom of a rule. `str` gives the paper's notation."""

    symbol: str  # one of SYMBOLS, "succ" or "delta"
    features: tuple[str, ...]
    node_ids: tuple[str, ...]
    amount: Fraction | None = None  # a fraction of the other nodes, or a scaled change

    def __str__(self) -> str:
        arguments = [_quote_name(node_id) for node_id in self.node_ids]
        if self.symbol not in ("succ", "equiv"):
            features = ", ".join(map(_quote_name, self.features))
            arguments.insert(0, features if len(self.features) == 1 else f"[{features}]")
        if self.amount is not None:
            arguments.append(f"{float(self.amount):.4g}")
        return f"{'δ' if self.symbol == 'delta' else self.symbol}({', '.join(arguments)})"


@dataclass(frozen=True)
class Rule:
    """A conjunction of predicates about a node, or about the edge or path that ends at it."""

    type: str  # P (path), B (behaviour), C (comparison), E (extreme) or S (stability)
    node_id: str
    predicates: tuple[Predicate, ...]
    delta: int = 0  # the absolute change of a B rule, in fixed point

    @property
    def features(self) -> tuple[str, ...]:
        return self.predicates[0].features if self.predicates else ()

    def __str__(self) -> str:
        return " ∧ ".join(map(str, self.predicates)) or "true"


Explanation = tuple[Rule, ...]


def build_path_rule(tree: CleaningTree, node_id: str) -> Rule:
    """Return the P rule of the path from the root of `tree` to `node_id`."""
    edges = pairwise(node.id for node in tree.get_path(node_id))
    return Rule("P", node_id, tuple(Predicate("succ", (), edge) for edge in edges))


def build_explanation_tree(tree: CleaningTree, signatures: Signatures) -> dict[str, list[Rule]]:
    """Derive the rules of every node of `tree` from its scaled features in `signatures`.

    Returns:
        By node id, the B and S rules of the incoming edge, followed by the node's E and C rules.
    """
    sorted_values = {
        feature: sorted(signature[feature] for signature in signatures.values())
        for feature in signatures[tree.root.id]
    }
    return {
        node_id: [
            *_generate_edge_rules(node, signatures),
            *_generate_node_rules(node_id, signatures[node_id], sorted_values),
        ]
        for node_id, node in tree.nodes.items()
    }


def _generate_edge_rules(node: Node, signatures: Signatures) -> Iterator[Rule]:
    if node.parent is None:
        return
    edge = (node.parent, node.id)
    before = signatures[node.parent]
    after = signatures[node.id]
    for feature in after:
        if change := after[feature] - before[feature]:
            direction = Predicate("increase" if change > 0 else "decrease", (feature,), edge)
            magnitude = Predicate("delta", (feature,), edge, Fraction(abs(change), FIXED_POINT_SCALE))
            yield Rule("B", node.id, (direction, magnitude), abs(change))
    if unchanged := tuple(feature for feature in after if after[feature] == before[feature]):
        # Axiom: `stable` for all features is `equiv`.
        symbol = "equiv" if len(unchanged) == len(after) else "stable"
        yield Rule("S", node.id, (Predicate(symbol, unchanged, edge),))


def _generate_node_rules(
    node_id: str, signature: dict[str, int], sorted_values: dict[str, list[int]]
) -> Iterator[Rule]:
    other_count = len(next(iter(sorted_values.values()))) - 1
    if not other_count:
        return
    # Features with the same numbers of lower and higher nodes share one rule.
    features_by_counts: dict[tuple[int, int], list[str]] = {}
    for feature, value in signature.items():
        lower_count = bisect_left(sorted_values[feature], value)
        higher_count = other_count + 1 - bisect_right(sorted_values[feature], value)
        features_by_counts.setdefault((lower_count, higher_count), []).append(feature)
    for (lower_count, higher_count), features in features_by_counts.items():
        if other_count in (lower_count, higher_count):
            # Axiom: `more` than all other nodes is `most`, and `less` than all is `least`.
            extreme = Predicate("most" if lower_count else "least", tuple(features), (node_id,))
            yield Rule("E", node_id, (extreme,))
            continue
        # Axioms: two of the three fractions imply the third, and a fraction of 1 implies both others.
        counts = {"more": lower_count, "less": higher_count, "as": other_count - lower_count - higher_count}
        comparisons = tuple(
            Predicate(symbol, tuple(features), (node_id,), Fraction(count, other_count))
            for symbol, count in sorted(counts.items(), key=lambda item: -item[1])[:2]
            if count
        )
        yield Rule("C", node_id, comparisons)


def _quote_name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else json.dumps(name, ensure_ascii=False)
