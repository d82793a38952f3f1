"""Parses the entries of a rules file that accept, reject or edit a finding."""

from __future__ import annotations

from collections.abc import Callable

from yaml import MappingNode, Node, ScalarNode

from garf_spark.rules.decisions import FINDING_ID_PATTERN, Decision
from garf_spark.user_rules.yaml_file import RulesFile

_COMMON_KEYS = ("note", "column", "old", "except")
_NEW_EXAMPLE = "new: {USA: US, U.K.: GB}"


def find_finding_id(entry_node: Node) -> str | None:
    """Return the operand of `entry_node` if that entry is a decision, which may be invalid, and else None."""
    for key, operand in entry_node.value if isinstance(entry_node, MappingNode) else ():
        text = str(operand.value) if isinstance(operand, ScalarNode) else ""
        if key.value == "accept" or (key.value == "reject" and FINDING_ID_PATTERN.fullmatch(text)):
            return text
    return None


def parse_decision(rules_file: RulesFile, entry_node: Node, parse_column: Callable[[Node], int]) -> Decision:
    """Return the decision in an entry for which `find_finding_id` is not None.

    Args:
        rules_file: The file of `entry_node`.
        entry_node: The entry.
        parse_column: Returns the index of the column that a node names.

    Raises:
        GarfError: The entry is invalid. The message names the line.
    """
    fields = rules_file.get_fields(entry_node, ("accept", "reject", "new", *_COMMON_KEYS))
    is_accepted = "accept" in fields
    if "reject" in fields and (is_accepted or "new" in fields):
        raise rules_file.create_error(
            fields["reject"], "reject cannot be combined with accept or new. Start each entry with a dash."
        )
    operand = fields["accept" if is_accepted else "reject"]
    finding_id = rules_file.get_scalar(operand)
    if not FINDING_ID_PATTERN.fullmatch(finding_id):
        raise rules_file.create_error(
            operand,
            f"{finding_id[:80]!r} is not a finding id. `garf findings` lists the ids. Use trust for a rule.",
        )

    def parse_values(key: str) -> tuple[str, ...]:
        return tuple(map(rules_file.get_scalar, rules_file.get_items(fields[key]))) if key in fields else ()

    if "old" in fields and not parse_values("old"):
        raise rules_file.create_error(fields["old"], "old is empty. Remove it to cover every value.")
    new_node = fields.get("new")
    if new_node and "column" not in fields:
        raise rules_file.create_error(new_node, "new needs a column. Add the line `column: NAME`.")
    new_value = None
    new_by_old: tuple[tuple[str, str], ...] = ()
    if isinstance(new_node, MappingNode):
        pairs = rules_file.get_mapping(new_node, _NEW_EXAMPLE)
        new_by_old = tuple((old, _parse_new_value(rules_file, node)) for old, (_, node) in pairs.items())
    elif new_node:
        new_value = _parse_new_value(rules_file, new_node)
    column = parse_column(fields["column"]) if "column" in fields else None
    return Decision(
        finding_id, is_accepted, column, new_value, new_by_old, parse_values("old"), parse_values("except")
    )


def _parse_new_value(rules_file: RulesFile, node: Node) -> str:
    value = rules_file.get_scalar(node)
    if not value and not getattr(node, "style", None):
        raise rules_file.create_error(node, 'a new value is missing. Give one, or "" to empty the cells.')
    return value
