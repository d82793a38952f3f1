"""The `reference` entries of a rules file, which map the columns of a reference table."""

from __future__ import annotations

from dataclasses import dataclass

REFERENCE_ACTION = "reference"
# The `kind` of the audit rows that a reference table proposes.
REFERENCE_KIND = "reference"
# Pairs of a column of the input and a column of the reference table.
ColumnPairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ReferenceMapping:
    """How a reference table corresponds to the input. Columns are names.

    Attributes:
        table: The path or name of an item of the `reference` setting, its last part, or its number.
        key: The columns that identify a reference row. If empty, they are inferred.
        columns: The attributes. If None, they are the other columns with equal names.
        date: The input's column with the time of a row.
        valid_from: The reference's column with the start of each row's validity.
        valid_to: The reference's column with its end.
    """

    table: str
    key: ColumnPairs = ()
    columns: ColumnPairs | None = None
    date: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
