"""The schema of a change set: the typed changes of one update, with one row per table row. Imports no Spark.

Its columns are positional, so that no column name of the user can collide with them. They are stored in the
journal's `changes.parquet`.

    row       The row identifier, as in the audit table.
    k0, ...   The key columns.
    p0, ...   The source columns of the partitioning.
    c0, ...   For each changed column, a struct of `old` and `new`. Null if this row keeps its value.
    guard     The fingerprint that the table row must have. Null disables the comparison.
    after     Null. Release 0.1.0 requires the column to undo a run.
    allowed   False if the row must not be changed.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from garf_spark.core.field_paths import FieldPath

# Types whose values are equal exactly when their texts are.
_EXACT_TYPES = {
    "string",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "decimal",
    "boolean",
    "date",
    "timestamp",
    "timestamp_ntz",
}


def is_exact_type(type_name: str) -> bool:
    """Return whether values of `type_name` are equal exactly when their texts are."""
    return type_name.partition("(")[0] in _EXACT_TYPES


@dataclass(frozen=True)
class ChangeColumns:
    """The table's column names behind the positional columns of a change set."""

    key: list[str]
    partition: list[str]
    changed: list[str]
    guarded: list[str]  # the inputs of the fingerprint
    # The SQL type of each of these columns. A changed column that the table no longer has is absent.
    types: dict[str, str]
    # The path of each of these columns that is a field of a struct.
    field_paths: dict[str, FieldPath] = field(default_factory=dict)

    def get_path(self, name: str) -> FieldPath:
        """Return the path in the table of the column `name`."""
        return self.field_paths.get(name, (name,))
