"""The classes with which `block_types` declares the schema of each type of block."""

from __future__ import annotations

import re
from dataclasses import dataclass

import pyarrow as pa

from garf_spark.execution.columnar import ColumnTable

# In a column name, <index> stands for an integer and <name> for a word.
_PLACEHOLDER_PATTERNS = {"<index>": r"\d+", "<name>": "[a-z]+"}


@dataclass(frozen=True)
class Field:
    """One column of a block type, or a family of columns if `name` contains a placeholder.

    Attributes:
        name: The column name.
        data_type: The Arrow type, or a tuple of the permitted types.
        description: What the values mean.
        is_optional: Whether a block may lack the column. A family may always be empty.
    """

    name: str
    data_type: pa.DataType | tuple[pa.DataType, ...]
    description: str
    is_optional: bool = False

    @property
    def is_required(self) -> bool:
        return not self.is_optional and "<" not in self.name

    def matches_column(self, name: str, data_type: pa.DataType) -> bool:
        """Whether this field declares a column with this `name` and `data_type`."""
        pattern = self.name
        for placeholder, placeholder_pattern in _PLACEHOLDER_PATTERNS.items():
            pattern = pattern.replace(placeholder, placeholder_pattern)
        permitted_types = self.data_type if isinstance(self.data_type, tuple) else (self.data_type,)
        return bool(re.fullmatch(pattern, name)) and data_type in permitted_types


class BlockType:
    """A named schema. Types compare by name, since Spark pickles them with the functions that use them."""

    def __init__(self, name: str, description: str, *fields: Field) -> None:
        """Declare a type.

        Args:
            name: The tag that identifies the type in a serialized block.
            description: What one row represents, and by what the blocks are partitioned.
            fields: The columns.
        """
        self.name = name
        self.description = description
        self.fields = fields
        self.required_columns = frozenset(field.name for field in fields if field.is_required)

    def __repr__(self) -> str:
        return f"BlockType({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BlockType) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def validate_table(self, table: ColumnTable) -> None:
        """Raise TypeError unless the name and type of every column of `table` are declared.

        This is too slow for each block of a job. `Block` checks only that the required columns exist.
        """
        for name, column in table.items():
            if not any(field.matches_column(name, column.type) for field in self.fields):
                raise TypeError(f"Block type {self.name!r} declares no column {name!r} of type {column.type}")
