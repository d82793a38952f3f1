"""Reads and replaces the members of nested JSON objects. The objects of one key are parsed as a block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.field_paths import MAX_PATH_LENGTH, FieldPath
from garf_spark.execution.limits import MAX_COLUMNS
from garf_spark.formats.byte_ranges import concatenate_strings
from garf_spark.formats.json_block import JsonBlock, parse_json_objects

# The path of keys, the row indices, and the JSON text of the new value for each of those rows.
MemberChange = tuple[FieldPath, np.ndarray, pa.Array]


@dataclass(frozen=True, eq=False)
class NestedBlock:
    """The values at `path` that are objects.

    Attributes:
        path: The keys that lead to the objects.
        objects: One line for each object.
        line_indices: For each row of the top-level block, its line in `objects`, or null if it has none.
    """

    path: FieldPath
    objects: JsonBlock
    line_indices: pa.Array

    @classmethod
    def from_rows(cls, block: JsonBlock) -> NestedBlock:
        """Return the top-level objects of `block`."""
        return cls((), block, pa.array(np.arange(len(block))))

    def parse_child(self, key: str) -> NestedBlock:
        """Return the objects that are values of `key` in these objects."""
        raw_values = self.objects.read_raw_values(key)
        is_object = pc.starts_with(raw_values, "{").fill_null(False)
        object_mask = is_object.to_numpy(zero_copy_only=False)
        line_indices = pa.array(np.cumsum(object_mask) - 1, mask=~object_mask)
        objects = _parse_values(pc.filter(raw_values, is_object))
        return NestedBlock((*self.path, key), objects, line_indices.take(self.line_indices))

    def parse_descendant(self, keys: FieldPath) -> NestedBlock:
        """Return the objects at the relative path `keys`."""
        return self.parse_child(keys[0]).parse_descendant(keys[1:]) if keys else self

    def read_column(self, key: str) -> pa.Array:
        """Return `JsonBlock.read_column` for `key`, with one value for each row of the top-level block."""
        return self.objects.read_column(key).take(self.line_indices)


def parse_nested_blocks(rows: NestedBlock, key: str) -> list[NestedBlock] | None:
    """Return the objects under `key` of `rows` at all depths, or None if they have over MAX_COLUMNS keys."""
    nested_blocks = []
    key_count = 0
    for nested in _iterate_nested_blocks(rows, key):
        key_count += len(nested.objects.members_by_key)
        if key_count > MAX_COLUMNS:
            return None
        nested_blocks.append(nested)
    return nested_blocks


def replace_members(block: JsonBlock, changes: Sequence[MemberChange]) -> bytes:
    """Return the text of `block` with `changes`. In each changed row, every object on the path must exist."""
    member_changes = [
        (path[0], row_indices, values) for path, row_indices, values in changes if len(path) == 1
    ]
    for key in dict.fromkeys(path[0] for path, _, _ in changes if len(path) > 1):
        key_changes = [change for change in changes if change[0][0] == key]
        changed_rows = np.unique(np.concatenate([row_indices for _, row_indices, _ in key_changes]))
        text = replace_members(
            _parse_values(block.read_raw_values(key).take(changed_rows)),
            [
                (path[1:], np.searchsorted(changed_rows, row_indices), values)
                for path, row_indices, values in key_changes
            ],
        )
        member_changes.append((key, changed_rows, pa.array(text.split(b"\n")[:-1], pa.string())))
    return block.replace_values(member_changes)


def _iterate_nested_blocks(parent: NestedBlock, key: str) -> Iterator[NestedBlock]:
    if len(parent.path) + 1 < MAX_PATH_LENGTH and parent.objects.has_objects(key):
        nested = parent.parse_child(key)
        yield nested
        for child_key in nested.objects.members_by_key:
            yield from _iterate_nested_blocks(nested, child_key)


def _parse_values(raw_objects: pa.Array) -> JsonBlock:
    """Parse `raw_objects`, which are values from validated lines and therefore contain no line feed."""
    return parse_json_objects(concatenate_strings(pc.binary_join_element_wise(raw_objects, "\n", "")))
