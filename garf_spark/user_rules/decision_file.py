"""Separates the decisions of a rules file from its other text, so that they can be replaced."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import yaml
from yaml.constructor import BaseConstructor

from garf_spark.user_rules.decision_parsing import find_finding_id, parse_decision
from garf_spark.user_rules.yaml_file import RulesFile

# The line breaks that YAML counts.
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_COMMENT = re.compile("#[^\r\n\x85\u2028\u2029]*")

# The keys of a decision's entry, with values as in the file: strings, lists and mappings.
DecisionFields = dict[str, Any]


class RulesDocument(NamedTuple):
    """The content of a rules file.

    Attributes:
        other_text: All comments and the entries that were not extracted. Entries can be appended to it.
        decisions: The last decision on each finding, by finding id.
    """

    other_text: str
    decisions: dict[str, DecisionFields]


class _Token(NamedTuple):
    """A YAML token with its character offsets, which the C scanner does not report."""

    token: yaml.Token
    start: int
    end: int


def read_rules_document(path: str | None, extracted_ids: Collection[str] | None = None) -> RulesDocument:
    """Read a rules file, and extract decisions from its text.

    Args:
        path: The file, or None for an empty document.
        extracted_ids: The findings whose decisions `other_text` omits. By default all.

    Raises:
        GarfError: The file cannot be read, is not a YAML list, or has an invalid decision.
    """
    if path is None:
        return RulesDocument("", {})
    rules_file = RulesFile(path)
    nodes = rules_file.read_entry_nodes()
    finding_ids = list(map(find_finding_id, nodes))
    decisions = {}
    for node, finding_id in zip(nodes, finding_ids, strict=True):
        if finding_id is not None:
            parse_decision(rules_file, node, lambda _: 0)
            decisions[finding_id] = BaseConstructor().construct_document(node)
    removed_ids = decisions if extracted_ids is None else extracted_ids
    text = _convert_to_block_list(rules_file.read_text(), nodes)
    return RulesDocument(
        _remove_entries(text, [finding_id in removed_ids for finding_id in finding_ids]), decisions
    )


def _convert_to_block_list(text: str, entry_nodes: list[yaml.Node]) -> str:
    """Return `text` with each of its `entry_nodes` after a dash in column 0, and with a final line break."""
    tokens = _scan_tokens(text)
    first_dash = next((token for token, _, _ in tokens if isinstance(token, yaml.BlockEntryToken)), None)
    if first_dash is None:
        root = yaml.SequenceNode(
            yaml.resolver.BaseResolver.DEFAULT_SEQUENCE_TAG, entry_nodes, flow_style=False
        )
        entries = yaml.serialize(root, allow_unicode=True) if entry_nodes else ""
        return "".join(_list_comments(text, tokens)) + entries
    for token, start, end in reversed(tokens):
        if isinstance(token, yaml.DocumentEndToken):
            text = text[:start] + text[end:]
    text = re.sub(f"(?m)^ {{0,{first_dash.start_mark.column}}}", "", text)
    return text if text.endswith("\n") else text + "\n"


def _remove_entries(text: str, is_removed: list[bool]) -> str:
    """Replace the entries of the block list `text` for which `is_removed` is true by their comments."""
    entries: list[list[_Token]] = []
    for item in _scan_tokens(text):
        if isinstance(item.token, yaml.BlockEntryToken) and item.token.start_mark.column == 0:
            entries.append([])
        if entries and item.end > item.start:
            entries[-1].append(item)
    for tokens, should_remove in reversed(list(zip(entries, is_removed, strict=True))):
        # Another entry may refer to an anchor. The later decision overrides this one in any case.
        if should_remove and not any(isinstance(item.token, yaml.AnchorToken) for item in tokens):
            end = text.index("\n", tokens[-1].end - 1) + 1
            comments = _list_comments(text, [*tokens, tokens[-1]._replace(start=end)])
            text = text[: tokens[0].start] + "".join(comments) + text[end:]
    return text


def _scan_tokens(text: str) -> list[_Token]:
    line_offsets = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
    return [
        _Token(token, *(line_offsets[mark.line] + mark.column for mark in (token.start_mark, token.end_mark)))
        for token in yaml.scan(text, yaml.CBaseLoader)
    ]


def _list_comments(text: str, tokens: list[_Token]) -> Iterator[str]:
    """Yield each comment of `text` between consecutive `tokens`, as a line."""
    for previous, following in pairwise(tokens):
        yield from (f"{comment}\n" for comment in _COMMENT.findall(text, previous.end, following.start))
