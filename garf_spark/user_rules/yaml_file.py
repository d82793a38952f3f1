"""Reads a rules file as YAML nodes, which keep their line number and the literal text of each scalar."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.storage import files

MAX_FILE_BYTES = 20 << 20
MAX_NESTING_DEPTH = 20
_ENTRY_EXAMPLE = "- trust: '[Zip] -> City'"


@dataclass(frozen=True)
class RulesFile:
    """Typed access to the YAML file at `path`. Every error is a GarfError that names the file."""

    path: str

    def read_entry_nodes(self) -> list[Node]:
        """Return the items of the top-level list. An empty file has none."""
        text = self.read_text()
        try:
            self._validate_expanded_size(text)
            root = yaml.compose(text, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            # The parser detects an unterminated quote or bracket later, so report the line where it opened.
            is_unterminated = any(
                keyword in (error.context or "") for keyword in ("quoted", "flow", "simple key")
            )
            mark = error.context_mark if is_unterminated else error.problem_mark
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise self.create_error(
                mark.line + 1 if mark else 1,
                f"this is not valid YAML ({cause}). Write a list, with rules in quotes: {_ENTRY_EXAMPLE}",
            ) from None
        except yaml.reader.ReaderError as error:
            line_number = text.encode()[: error.position].count(b"\n") + 1
            raise self.create_error(
                line_number, 'there is a control character. Write it as an escape: "\\x1f".'
            ) from None
        if root is None or (isinstance(root, ScalarNode) and not root.value):
            return []
        if not isinstance(root, SequenceNode):
            raise self.create_error(
                root, f"the file is not a list. Start each entry with a dash: {_ENTRY_EXAMPLE}"
            )
        return list(root.value)

    def _validate_expanded_size(self, text: str) -> None:
        """Enforce MAX_NESTING_DEPTH, and MAX_FILE_BYTES on `text` with its aliases expanded."""
        size = 0
        anchor_sizes: dict[str | None, int] = {}
        # The anchor of each open collection, and `size` at its start.
        stack: list[tuple[str | None, int]] = []
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.AliasEvent):
                size += anchor_sizes.get(event.anchor, 1)
            elif isinstance(event, yaml.ScalarEvent):
                anchor_sizes[event.anchor] = len(event.value) + 1
                size += anchor_sizes[event.anchor]
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append((event.anchor, size))
                size += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start_size = stack.pop()
                anchor_sizes[anchor] = size - start_size
            if len(stack) > MAX_NESTING_DEPTH:
                raise self.create_error(
                    get_line_number(event),
                    f"lists are nested over {MAX_NESTING_DEPTH} deep. Remove brackets.",
                )
            if size > MAX_FILE_BYTES:
                raise self.create_error(
                    get_line_number(event),
                    f"with its aliases expanded, the file takes over {MAX_FILE_BYTES >> 20} MB. Remove some.",
                )

    def read_text(self) -> str:
        """Return the content of the file, which may be UTF-8 or UTF-16."""
        try:
            if (files.get_file_info(self.path).size or 0) > MAX_FILE_BYTES:
                raise GarfError(
                    f"The rules in {self.path} take over {MAX_FILE_BYTES >> 20} MB. "
                    "Trust a dependency in place of its rules."
                )
            data = files.read_bytes(self.path)
            return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except OSError as error:
            raise GarfError(f"Cannot read the rules in {self.path}: {error}. Give a YAML file.") from None
        except UnicodeDecodeError as error:
            line_number = error.object[: error.start].count(b"\n") + 1
            raise self.create_error(line_number, "the text is not UTF-8. Save the file as UTF-8.") from None

    def create_error(self, location: Node | int, message: str) -> GarfError:
        """Return an error with `message` for `location`, which is a node or a line number."""
        line_number = location if isinstance(location, int) else get_line_number(location)
        return GarfError(f"{self.path}, line {line_number}: {message}")

    def get_scalar(self, node: Node) -> str:
        """Return the literal text of `node`, which must be a scalar."""
        if not isinstance(node, ScalarNode):
            raise self.create_error(node, "a single value is expected. If this is one, put it in quotes.")
        return str(node.value)

    def get_items(self, node: Node) -> list[Node]:
        """Return the items of `node`. A node that is not a sequence is a list of one item."""
        return list(node.value) if isinstance(node, SequenceNode) else [node]

    def get_mapping(self, node: Node, example: str) -> dict[str, tuple[Node, Node]]:
        """Return the key node and the value node for each key of `node`. An error quotes `example`."""
        if not isinstance(node, MappingNode):
            raise self.create_error(node, f"a mapping is expected, as in {example}")
        nodes_by_key: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if (name := self.get_scalar(key)) in nodes_by_key:
                raise self.create_error(
                    key,
                    f"{name!r} is already on line {get_line_number(nodes_by_key[name][0])}. "
                    "Remove one, or start a new entry with a dash.",
                )
            nodes_by_key[name] = key, value
        return nodes_by_key

    def get_fields(
        self, node: Node, allowed_keys: Sequence[str], example: str = _ENTRY_EXAMPLE
    ) -> dict[str, Node]:
        """Return the value nodes of `node`, which may have only `allowed_keys`. An error quotes `example`."""
        pairs = self.get_mapping(node, example)
        for name, (key, _) in pairs.items():
            if name not in allowed_keys:
                raise self.create_error(
                    key, f"there is no key {name!r} here. {suggest_name(name, list(allowed_keys))}"
                )
        return {name: value for name, (_, value) in pairs.items()}


def get_line_number(node: Node | yaml.Event) -> int:
    """Return the one-based line on which `node` starts."""
    return int(node.start_mark.line) + 1
