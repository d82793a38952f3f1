"""The cleaning tree (Definitions 1 and 2): every pipeline that an agent explored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from garf_spark.cleanex.node import Node, format_value, validate_node_count
from garf_spark.cleanex.tree_format import TreeDocument, deserialize_tree, read_tree_file, serialize_tree
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name

MAX_DEPTH = 100
MAX_FEATURES = 16


class CleaningTree:
    """A validated tree of pipelines, ranked by quality.

    Args:
        nodes: The nodes, in any order.
        chosen: The id of the chosen pipeline's last node. Defaults to the shortest of the best pipelines.
        metric: The name of the nodes' quality.
        higher_is_better: The direction of `metric`.
        reason: The agent's sentence that justifies `chosen`.
        labels: For each feature, its name in sentences, such as "the running time".
        units: For each feature, its unit, such as "s".
        baseline: The agent's sentence on the processing that every pipeline includes, also the root.

    Attributes:
        nodes: The nodes by id, in depth-first order.
        children: The child nodes by parent id.
        ranks: The rank by node id, best first, for the nodes that have a quality.
    """

    def __init__(
        self,
        nodes: Iterable[Node],
        chosen: str | None = None,
        metric: str = "quality",
        higher_is_better: bool = True,
        reason: str = "",
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        baseline: str = "",
    ) -> None:
        are_strings = all(isinstance(text, str) for text in (metric, reason, baseline))
        if not (are_strings and isinstance(higher_is_better, bool)):
            raise GarfError(
                "The tree's metric, reason, baseline or higher_is_better has the wrong type. "
                "Set higher_is_better to true or false, and the others to strings."
            )
        self.baseline = baseline
        self.metric = metric
        self.higher_is_better = higher_is_better
        self.reason = reason
        self.labels = _to_string_mapping(labels, "labels")
        self.units = _to_string_mapping(units, "units")
        node_list = list(nodes)
        validate_node_count(len(node_list))
        self.root, self.children = _link_nodes(node_list)
        self.nodes = self._sort_depth_first(node_list)
        self._validate_features()
        self.ranks = self._rank_pipelines()
        self.chosen = next(iter(self.ranks)) if chosen is None else self.get_node(chosen).id

    @property
    def root_name(self) -> str:
        """The name of the root in sentences."""
        return "the baseline" if self.baseline else "the unprocessed data"

    def get_node(self, node_id: str) -> Node:
        """Return the node with `node_id`, or raise GarfError."""
        if not isinstance(node_id, str) or node_id not in self.nodes:
            raise GarfError(
                f"The tree has no node {format_value(node_id)}. "
                f"{suggest_name(str(node_id), list(self.nodes))}"
            )
        return self.nodes[node_id]

    def get_path(self, node_id: str) -> list[Node]:
        """Return the nodes from the root to `node_id`."""
        path = [self.get_node(node_id)]
        while (parent := path[-1].parent) is not None:
            path.append(self.nodes[parent])
        return path[::-1]

    def get_tasks(self, node_id: str) -> list[str]:
        """Return the tasks of the pipeline that ends at `node_id`."""
        return [node.task for node in self.get_path(node_id)[1:]]

    def find_best_descendants(self) -> dict[str, str]:
        """Map each node id to the best-ranked node of its subtree. Omit subtrees without a ranked node."""
        return {node.id: node_id for node_id in reversed(self.ranks) for node in self.get_path(node_id)}

    def to_json(self) -> dict[str, Any]:
        """Return the tree as the JSON data of a `tree.json`."""
        return serialize_tree(
            TreeDocument(
                nodes=list(self.nodes.values()),
                chosen=self.chosen,
                metric=self.metric,
                higher_is_better=self.higher_is_better,
                reason=self.reason,
                labels=self.labels,
                units=self.units,
                baseline=self.baseline,
            )
        )

    @classmethod
    def from_json(cls, document: object) -> CleaningTree:
        """Build a tree from `document`, the JSON data of a `tree.json`."""
        parsed = deserialize_tree(document)
        return cls(
            nodes=parsed.nodes,
            chosen=parsed.chosen,
            metric=parsed.metric,
            higher_is_better=parsed.higher_is_better,
            reason=parsed.reason,
            labels=parsed.labels,
            units=parsed.units,
            baseline=parsed.baseline,
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> CleaningTree:
        """Read a tree from the local JSON file `path`."""
        return cls.from_json(read_tree_file(path))

    def _sort_depth_first(self, nodes: list[Node]) -> dict[str, Node]:
        visited = {}
        stack = [(self.root, 0)]
        while stack:
            node, depth = stack.pop()
            if depth > MAX_DEPTH:
                raise GarfError(f"A pipeline has more than {MAX_DEPTH} steps. Merge some of them.")
            visited[node.id] = node
            stack += [(child, depth + 1) for child in reversed(self.children[node.id])]
        for node in nodes:
            if node.id not in visited:
                raise GarfError(
                    f"The ancestors of node {format_value(node.id)} form a cycle. Connect them to the root."
                )
        return visited

    def _validate_features(self) -> None:
        features = {feature for node in self.nodes.values() for feature in node.features}
        if len(features) > MAX_FEATURES:
            raise GarfError(f"The tree has {len(features):,} features. Keep at most {MAX_FEATURES}.")
        for node in self.nodes.values():
            if missing := features - node.features.keys():
                raise GarfError(
                    f"Node {format_value(node.id)} lacks the feature {format_value(min(missing))}. "
                    "Set a feature on every node or on none."
                )

    def _rank_pipelines(self) -> dict[str, int]:
        """Return the ranks, best first. Tied pipelines share a rank, and the shorter one comes first."""
        sign = -1 if self.higher_is_better else 1
        losses = {node.id: sign * node.quality for node in self.nodes.values() if node.quality is not None}
        if not losses:
            raise GarfError("No node has a quality. Set quality on each pipeline that was evaluated.")
        sorted_ids = sorted(losses, key=lambda node_id: (losses[node_id], len(self.get_path(node_id))))
        rank_by_loss: dict[float, int] = {}
        return {
            node_id: rank_by_loss.setdefault(losses[node_id], rank)
            for rank, node_id in enumerate(sorted_ids, 1)
        }


def _link_nodes(nodes: list[Node]) -> tuple[Node, dict[str, list[Node]]]:
    """Return the root of `nodes`, and the children of each node id."""
    children: dict[str, list[Node]] = {}
    for node in nodes:
        if node.id in children:
            raise GarfError(f"Two nodes have the id {format_value(node.id)}. Make the ids unique.")
        children[node.id] = []
    roots = [node for node in nodes if node.parent is None]
    if len(roots) != 1:
        raise GarfError(f"{len(roots)} nodes have no parent. Omit parent on exactly one node, the root.")
    for node in nodes:
        if node.parent in children:
            children[node.parent].append(node)
        elif node.parent is not None:
            raise GarfError(
                f"Node {format_value(node.id)} has the unknown parent {format_value(node.parent)}. "
                "Add that node."
            )
    return roots[0], children


def _to_string_mapping(value: object, parameter: str) -> dict[str, str]:
    value = {} if value is None else value
    if not isinstance(value, Mapping) or not all(isinstance(text, str) for text in value.values()):
        raise GarfError(
            f"The tree's {parameter} are {format_value(value)}. Map each feature name to a string."
        )
    return dict(value)
