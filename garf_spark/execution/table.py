"""The engine's input type: a DataFrame with metadata on its row order and partitioning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.expressions import find_volatile_function, to_text_column

# The key in `SparkTable.presence_columns` for the absent fields.
ABSENT_STRUCT_PATH: FieldPath = ()


@dataclass(frozen=True)
class RowLocator:
    """Computes a row's offset across the files of a directory, for its writer. It is not a row key.

    Attributes:
        file_uri: The URI of the file that contains the row.
        row_index: The 0-based index of the row within that file.
        get_file_offset: Maps a file's URI to the number of rows in the files before it.
    """

    file_uri: Column
    row_index: Column
    get_file_offset: Callable[[str], int]


@dataclass(frozen=True)
class SparkTable:
    """A table, independent of the format that it was read from.

    Attributes:
        dataframe: The user's columns, and the position column if there is one. After `flatten_structs`, also
            the flattened structs and the presence columns.
        position_column: The name of an extra long column with the 0-based row index, as a single file has.
        partition_columns: The columns by which the input is partitioned.
        row_locator: None if there is a position column, whose value is then the row's offset.
        is_pinned: False for a caller's DataFrame, whose rows may differ between reads until it is pinned.
        field_paths: The path of each column that is a field of a struct, by column name.
        presence_columns: For the path of each struct with such a field, the name of a boolean column that is
            false where the struct is null.
        absent_fields: The names of hidden all-null columns for expected fields that the table lacks.
        merge_partition_columns: If a MERGE will repair the table, the columns by which it selects partitions.
    """

    dataframe: DataFrame
    position_column: str | None = None
    partition_columns: tuple[str, ...] = ()
    row_locator: RowLocator | None = None
    is_pinned: bool = True
    field_paths: Mapping[str, FieldPath] = field(default_factory=dict)
    presence_columns: Mapping[FieldPath, str] = field(default_factory=dict)
    absent_fields: tuple[str, ...] = ()
    merge_partition_columns: tuple[str, ...] | None = None

    @property
    def fields(self) -> list[StructField]:
        """The user's columns, with fields in place of flattened structs, and without the position column."""
        hidden_names = {
            self.position_column,
            *self.presence_columns.values(),
            *self.absent_fields,
            *(path[0] for path in self.field_paths.values()),
        }
        return [column for column in self.dataframe.schema if column.name not in hidden_names]

    @property
    def columns(self) -> list[str]:
        """The names of `fields`."""
        return [column.name for column in self.fields]

    def get_presence_columns(self, names: Iterable[str]) -> dict[str, str]:
        """Return the name of the presence column for each of the columns `names` that is in a struct."""
        struct_paths = {name: path[:-1] for name, path in self.field_paths.items()}
        struct_paths |= dict.fromkeys(self.absent_fields, ABSENT_STRUCT_PATH)
        return {name: self.presence_columns[struct_paths[name]] for name in names if name in struct_paths}

    def parse_where_condition(self, where: str | None) -> Column:
        """Return the SQL predicate `where`, which selects the rows that may change, for a filter or join."""
        if where is None:
            return F.lit(True)
        if function_name := find_volatile_function(where):
            raise GarfError(
                f"The where condition {where!r} uses {function_name}, which is non-deterministic, so the "
                "audit table and the cleaned table could disagree. Use a literal, as in day = '2024-05-01'."
            )
        try:
            condition = F.expr(where)
            # Requesting the schema makes Spark Connect analyze the condition eagerly.
            _ = self.dataframe.where(condition).schema
        except PySparkException as error:
            cause = str(error).strip().split("\n")[0]
            raise GarfError(f"The where condition {where!r} does not fit the table: {cause}") from error
        return condition

    def to_text_columns(self, names: Sequence[str]) -> list[Column]:
        """Apply `to_text_column` to each of the columns `names`, with its own type."""
        type_names = dict(self.dataframe.dtypes)
        return [to_text_column(name, type_names[name]) for name in names]
