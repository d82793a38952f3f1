"""Parses a `reference` entry of a rules file."""

from __future__ import annotations

from collections.abc import Callable

from yaml import MappingNode, Node

from garf_spark.rules.references import REFERENCE_ACTION, ColumnPairs, ReferenceMapping
from garf_spark.user_rules.yaml_file import RulesFile

_KEYS = (REFERENCE_ACTION, "key", "columns", "date", "valid_from", "valid_to")


def is_reference_entry(node: Node) -> bool:
    """Whether the entry `node` has the key `reference`."""
    return isinstance(node, MappingNode) and any(key.value == REFERENCE_ACTION for key, _ in node.value)


def parse_reference(
    rules_file: RulesFile, node: Node, validate_column: Callable[[Node], object]
) -> ReferenceMapping:
    """Return the mapping of one entry.

    Args:
        rules_file: Creates the errors.
        node: An entry for which `is_reference_entry` is true.
        validate_column: Raises GarfError unless its argument names a column of the input.
    """
    fields = rules_file.get_fields(node, _KEYS)

    def parse_pairs(pairs_node: Node) -> ColumnPairs:
        node_pairs: list[tuple[Node, Node]] = []
        for item in rules_file.get_items(pairs_node):
            is_mapping = isinstance(item, MappingNode)
            node_pairs += rules_file.get_mapping(item, "").values() if is_mapping else [(item, item)]
        for input_node, _ in node_pairs:
            validate_column(input_node)
        return tuple(
            (rules_file.get_scalar(left), rules_file.get_scalar(right)) for left, right in node_pairs
        )

    names = {key: rules_file.get_scalar(fields[key]) for key in _KEYS[3:] if key in fields}
    if "date" in fields:
        validate_column(fields["date"])
    elif names:
        raise rules_file.create_error(
            node, "validity dates need the input's date column. Add the line `date: NAME`."
        )
    mapping = ReferenceMapping(
        rules_file.get_scalar(fields[REFERENCE_ACTION]),
        parse_pairs(fields["key"]) if "key" in fields else (),
        parse_pairs(fields["columns"]) if "columns" in fields else None,
        **names,
    )
    input_names = [name for name, _ in (*mapping.key, *(mapping.columns or ()))]
    if repeated_names := [name for name in input_names if input_names.count(name) > 1]:
        raise rules_file.create_error(
            node, f"{repeated_names[0]!r} occurs twice in key and columns. Name it once."
        )
    return mapping
