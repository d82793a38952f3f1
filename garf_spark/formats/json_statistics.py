"""Counts of the keys of JSON lines at every depth, from which the columns and their structs follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from garf_spark.core.field_paths import is_sparse_map
from garf_spark.execution.limits import MAX_COLUMNS
from garf_spark.formats.json_block import JsonBlock


@dataclass
class KeyStatistics:
    """The values of one key, or the lines themselves.

    Attributes:
        member_count: The number of values, including nulls.
        object_count: The number of values that are objects.
        nested_count: The number of values that are objects or arrays.
        unquoted_margin: The number of unquoted numbers and booleans, minus that of quoted ones.
        has_excess_keys: Whether the objects have over MAX_COLUMNS keys, counted at all depths.
        children: The statistics of the objects' keys, in order of first occurrence.
    """

    member_count: int = 0
    object_count: int = 0
    nested_count: int = 0
    unquoted_margin: int = 0
    has_excess_keys: bool = False
    children: dict[str, KeyStatistics] = field(default_factory=dict)

    @classmethod
    def from_values(cls, block: JsonBlock, key: str, values: pa.Array) -> KeyStatistics:
        """Count the `values` that `block` has read for `key`."""
        nested_count, unquoted_margin = block.count_value_types(key, values)
        return cls(len(block.members_by_key[key]), 0, nested_count, unquoted_margin)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> KeyStatistics:
        """Invert `dataclasses.asdict`, whose result `stored` a task returns as JSON."""
        children = {key: cls.from_dict(child) for key, child in stored["children"].items()}
        return replace(cls(**stored), children=children)

    @property
    def is_struct(self) -> bool:
        """Whether the keys of the objects are fields. Otherwise the objects are empty, or are maps."""
        member_count = sum(child.member_count for child in self.children.values())
        return bool(self.children) and not is_sparse_map(len(self.children), self.object_count, member_count)

    def list_fields(self) -> list[tuple[str, KeyStatistics]]:
        """Return the `children` if the objects are structs, and nothing otherwise."""
        return list(self.children.items()) if self.is_struct else []

    def get_descendant(self, keys: tuple[str, ...]) -> KeyStatistics:
        """Return the statistics at the relative path `keys`."""
        return self.children[keys[0]].get_descendant(keys[1:]) if keys else self

    def merge_statistics(self, other: KeyStatistics) -> None:
        """Add the counts of `other`, which describes the lines that follow."""
        self.member_count += other.member_count
        self.object_count += other.object_count
        self.nested_count += other.nested_count
        self.unquoted_margin += other.unquoted_margin
        self.has_excess_keys |= other.has_excess_keys
        for key, child in other.children.items():
            self.children.setdefault(key, KeyStatistics()).merge_statistics(child)

    def drop_excess_keys(self) -> None:
        """Clear `children` if `has_excess_keys` is set, or if there are over MAX_COLUMNS descendants."""
        self.has_excess_keys |= sum(1 for _ in self._iterate_descendants()) > MAX_COLUMNS
        if self.has_excess_keys:
            self.children = {}

    def _iterate_descendants(self) -> Iterator[KeyStatistics]:
        for child in self.children.values():
            yield child
            yield from child._iterate_descendants()


@dataclass
class JsonStatistics:
    """The size and the keys of some JSON lines."""

    size_bytes: int = 0
    lines: KeyStatistics = field(default_factory=KeyStatistics)

    @property
    def row_count(self) -> int:
        return self.lines.object_count

    def merge_statistics(self, other: JsonStatistics) -> None:
        """Add the counts of `other`, which describes the lines that follow."""
        self.size_bytes += other.size_bytes
        self.lines.merge_statistics(other.lines)
        for key_statistics in self.lines.children.values():
            key_statistics.drop_excess_keys()
