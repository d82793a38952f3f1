"""The paths of struct fields, and the column names under which rules and settings refer to them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from garf_spark.core.names import find_case_collision

Node = TypeVar("Node")
# The name of a top-level column, followed by the name of one field for each level of nesting.
FieldPath = tuple[str, ...]

# A struct at this depth passes through whole, which bounds the depth of Spark's expressions.
MAX_PATH_LENGTH = 32
# Objects without a schema are maps, not structs, if they have more distinct keys than this and the average
# object has under a tenth of those keys. Each key would otherwise become an almost empty column.
_MAX_SPARSE_KEYS = 50
_MIN_KEY_FRACTION = 0.1


def iterate_leaves(
    fields: Iterable[tuple[str, Node]],
    list_children: Callable[[Node], Sequence[tuple[str, Node]]],
    parent_path: FieldPath = (),
) -> Iterator[tuple[FieldPath, Node]]:
    """Yield the path and the node of each field that is not a struct, depth first.

    A struct is a leaf too if it is too deep, or if Spark cannot address its fields by name.

    Args:
        fields: The name and the node, such as a data type, of each top-level column.
        list_children: Returns the fields of a struct node, and nothing for any other node.
        parent_path: The path of the struct that has `fields`.
    """
    for name, node in fields:
        path = (*parent_path, name)
        children = list_children(node) if len(path) < MAX_PATH_LENGTH else ()
        if children and _can_resolve_names([child_name for child_name, _ in children]):
            yield from iterate_leaves(children, list_children, path)
        else:
            yield path, node


def is_sparse_map(key_count: int, object_count: int, member_count: int) -> bool:
    """Return whether `object_count` objects with `member_count` members of `key_count` keys are maps."""
    return key_count > _MAX_SPARSE_KEYS and member_count < _MIN_KEY_FRACTION * key_count * object_count


def format_path(path: FieldPath) -> str:
    """Join `path` with dots. As in SQL, a part that has a dot or a backtick is quoted with backticks."""
    return ".".join(_quote_part(part) if "." in part or "`" in part else part for part in path)


def name_paths(leaf_paths: Collection[FieldPath]) -> dict[str, FieldPath]:
    """Return the path for each name that a setting may use: the columns, the structs and their fields.

    A top-level column keeps its name. If that is also the dotted path of a field, the field's last part is
    quoted: shipping.`carrier`.

    Args:
        leaf_paths: The leaves of a table, including its top-level columns that are not structs.
    """
    lowercase_columns = {path[0].lower() for path in leaf_paths}
    paths = dict.fromkeys(path[:length] for path in leaf_paths for length in range(1, len(path) + 1))
    return {_name_path(path, lowercase_columns): path for path in paths}


def expand_struct_names(
    names: Iterable[str], path_by_name: Mapping[str, FieldPath], field_paths: Mapping[str, FieldPath]
) -> tuple[str, ...]:
    """Replace each struct among `names` by the names of its fields in `field_paths`, if it has any.

    `path_by_name` is the result of `name_paths` for the table.
    """
    expanded_names: list[str] = []
    for name in names:
        prefix = path_by_name.get(name, (name,))
        field_names = [field for field, path in field_paths.items() if path[: len(prefix)] == prefix]
        expanded_names += field_names or [name]
    return tuple(expanded_names)


def list_field_names(struct_name: str, column_names: Iterable[str]) -> list[str]:
    """Return those `column_names` that are paths below the top-level or nested struct `struct_name`."""
    prefixes = (f"{struct_name}.", f"{format_path((struct_name,))}.")
    return [name for name in column_names if name.startswith(prefixes)]


def find_path_name(path: FieldPath, column_names: Collection[str]) -> str:
    """Return the name of `path` in a flattened table with `column_names`."""
    if len(path) == 1:
        return path[0]
    quoted_name = _quote_last_part(path)
    return quoted_name if quoted_name in column_names else format_path(path)


def parse_field_paths(stored: Mapping[str, Sequence[str]]) -> dict[str, FieldPath]:
    """Return the paths by column name from their JSON form `stored`, in which they are lists."""
    return {name: tuple(path) for name, path in stored.items()}


def _name_path(path: FieldPath, lowercase_columns: Collection[str]) -> str:
    if len(path) == 1:
        return path[0]
    name = format_path(path)
    if name.lower() in lowercase_columns:
        name = _quote_last_part(path)
    while name.lower() in lowercase_columns:
        name += "_"
    return name


def _quote_last_part(path: FieldPath) -> str:
    return f"{format_path(path[:-1])}.{_quote_part(path[-1])}"


def _quote_part(part: str) -> str:
    return "`" + part.replace("`", "``") + "`"


def _can_resolve_names(names: list[str]) -> bool:
    """Return whether Spark can resolve `names`. It ignores case, and substitutes ${...} in quoted names."""
    return not find_case_collision(names) and not any("${" in name for name in names)
