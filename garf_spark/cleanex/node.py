"""One node of a cleaning tree, and the limit on their number."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from garf_spark.core.errors import GarfError

MAX_NODES = 10_000
_MAX_MAGNITUDE = sys.float_info.max / 4  # the difference of two such numbers is still finite
_MAX_REPR_LENGTH = 60


@dataclass(frozen=True)
class Node:
    """The dataset that results from applying `task` to the dataset of `parent`.

    Attributes:
        id: Unique within the tree.
        parent: The parent's id, or None for the root.
        task: The step applied to the parent's dataset. Empty for the root.
        quality: The score of the pipeline that ends here. Only pipelines with a score are ranked.
        features: Unscaled, cumulative feature values of the pipeline that ends here.
        name: Display name of the pipeline. By default its tasks are listed.
    """

    id: str
    parent: str | None = None
    task: str = ""
    quality: float | None = None
    features: Mapping[str, float] = field(default_factory=dict)
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise GarfError(f"A node has the id {format_value(self.id)}. Set id to a non-empty string.")
        subject = f"Node {format_value(self.id)}"
        if not isinstance(self.name, str):
            raise GarfError(f"{subject} has the name {format_value(self.name)}. Set name to a string.")
        if not isinstance(self.parent, str | None):
            raise GarfError(
                f"{subject} has the parent {format_value(self.parent)}. Set parent to the id of a node."
            )
        if not isinstance(self.task, str) or (self.parent is not None and not self.task.strip()):
            raise GarfError(f"{subject} has no task. Set task to the step that was applied to its parent.")
        if not isinstance(self.features, Mapping) or not all(
            isinstance(feature, str) and feature for feature in self.features
        ):
            raise GarfError(f"{subject} has invalid features. Set features to a mapping of names to numbers.")
        features = {
            feature: _to_finite_float(value, f"{subject} has the {format_value(feature)}")
            for feature, value in self.features.items()
        }
        object.__setattr__(self, "features", features)
        if self.quality is not None:
            object.__setattr__(self, "quality", _to_finite_float(self.quality, f"{subject} has the quality"))


def validate_node_count(node_count: int) -> None:
    """Raise GarfError if `node_count` exceeds MAX_NODES."""
    if node_count > MAX_NODES:
        raise GarfError(
            f"The tree has {node_count:,} nodes. Reduce it to at most {MAX_NODES:,}, for the best pipelines."
        )


def format_value(value: object) -> str:
    """Return the `repr` of `value`, truncated for an error message."""
    text = repr(value)
    return text if len(text) <= _MAX_REPR_LENGTH else f"{text[: _MAX_REPR_LENGTH - 3]}..."


def _to_finite_float(value: Any, error_prefix: str) -> float:
    if not isinstance(value, Real) or not -_MAX_MAGNITUDE <= value <= _MAX_MAGNITUDE:  # type: ignore[operator]
        raise GarfError(f"{error_prefix} {format_value(value)}. Set it to a finite number.")
    return float(value)
