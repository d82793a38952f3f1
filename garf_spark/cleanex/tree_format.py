"""The `tree.json` format: the mapping between its keys and the arguments of `CleaningTree` and `Node`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from garf_spark.cleanex.node import Node, format_value, validate_node_count
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name

FORMAT_NAME = "garf-cleaning-tree"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 50_000_000

_TREE_KEYS = [
    "format",
    "version",
    "nodes",
    "chosen",
    "metric",
    "higher_is_better",
    "reason",
    "labels",
    "units",
    "baseline",
]
_NODE_KEYS = ["id", "parent", "task", "quality", "features", "name"]


@dataclass(frozen=True)
class TreeDocument:
    """The content of a `tree.json`. `CleaningTree` documents the fields and validates their values."""

    nodes: Sequence[Node]
    chosen: str | None
    metric: str
    higher_is_better: bool
    reason: str
    labels: Mapping[str, str] | None
    units: Mapping[str, str] | None
    baseline: str


def serialize_tree(document: TreeDocument) -> dict[str, Any]:
    """Convert `document` to JSON data."""
    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "chosen": document.chosen,
        "metric": document.metric,
        "higher_is_better": document.higher_is_better,
        "reason": document.reason,
        "labels": document.labels,
        "units": document.units,
        "baseline": document.baseline,
        "nodes": [_serialize_node(node) for node in document.nodes],
    }


def deserialize_tree(data: object) -> TreeDocument:
    """Parse the JSON `data`. Raise GarfError for another format or version, or for an unknown key."""
    if not isinstance(data, dict) or not isinstance(data.get("nodes"), list):
        raise GarfError('The document is not a cleaning tree. Pass a JSON object with a list of "nodes".')
    if (data.get("format"), data.get("version")) != (FORMAT_NAME, FORMAT_VERSION):
        raise GarfError(
            f"The tree has the format {format_value(data.get('format'))} and the version "
            f"{format_value(data.get('version'))}. "
            f"This garf-spark reads {FORMAT_NAME!r}, version {FORMAT_VERSION}."
        )
    _validate_keys(data, _TREE_KEYS, "The tree")
    validate_node_count(len(data["nodes"]))
    return TreeDocument(
        nodes=[_deserialize_node(node, position) for position, node in enumerate(data["nodes"], 1)],
        chosen=data.get("chosen"),
        metric=data.get("metric", "quality"),
        higher_is_better=data.get("higher_is_better", True),
        reason=data.get("reason", ""),
        labels=data.get("labels"),
        units=data.get("units"),
        baseline=data.get("baseline", ""),
    )


def read_tree_file(path: str | PathLike[str]) -> object:
    """Return the JSON data in the local file `path`, which may have at most MAX_FILE_BYTES."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it has more than {MAX_FILE_BYTES:,} bytes")
        return json.loads(content)
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GarfError(
            f"Cannot read the tree in {path}: {cause}. Pass the JSON file of a cleaning tree."
        ) from None


def _serialize_node(node: Node) -> dict[str, Any]:
    return {
        "id": node.id,
        "parent": node.parent,
        "task": node.task,
        "quality": node.quality,
        "features": dict(node.features),
        "name": node.name,
    }


def _deserialize_node(data: object, position: int) -> Node:
    if not isinstance(data, dict) or "id" not in data:
        raise GarfError(f'Node number {position} has no id. Each node must be an object with an "id".')
    _validate_keys(data, _NODE_KEYS, f"Node {format_value(data['id'])}")
    return Node(
        id=data["id"],
        parent=data.get("parent"),
        task=data.get("task", ""),
        quality=data.get("quality"),
        features=data.get("features", {}),
        name=data.get("name", ""),
    )


def _validate_keys(data: Mapping[str, Any], valid_keys: list[str], subject: str) -> None:
    for key in data:
        if key not in valid_keys:
            raise GarfError(
                f"{subject} has the unknown key {format_value(key)}. {suggest_name(key, valid_keys)}"
            )
