"""Read the first rows of the cleaned table, so that the report's examples can show complete rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.core.field_paths import FieldPath, parse_field_paths
from garf_spark.core.progress import logger
from garf_spark.core.settings import Settings
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.execution.struct_columns import flatten_structs
from garf_spark.execution.table import SparkTable
from garf_spark.formats.arrow_reader import open_parquet, read_parquet_batches
from garf_spark.formats.arrow_structs import extract_field
from garf_spark.formats.csv_block import parse_csv_block
from garf_spark.formats.csv_header import read_csv_header
from garf_spark.formats.pandas_dicts import read_dict_values
from garf_spark.formats.text_io import read_text
from garf_spark.repair.row_identity import HASH_HALVES, create_key_text, create_row_hash, format_hash
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

MAX_ROWS = 5_000
MAX_CELLS = 100_000
MAX_CSV_BYTES = 2 << 20
# A LIMIT on a lazy DataFrame can still shuffle all of it, so a larger one has no preview.
MAX_LAZY_CELLS = 2_000_000
MAX_CELL_LENGTH = 200
_CSV_EXTENSIONS = ("csv", "tsv", "tab", "psv", "txt", "dat")


@dataclass(frozen=True)
class RowPreview:
    """The first rows of the cleaned table.

    Attributes:
        id_column: The audit table's column that joins it to these rows.
        row_ids: Each row's value of `id_column`.
        columns: The rows' values, as an Arrow or pandas array for each column name.
    """

    id_column: str = "position"
    row_ids: pa.Array = field(default_factory=lambda: pa.array([], pa.int64()))
    columns: dict[str, Any] = field(default_factory=dict)

    def get_row(self, row_id: object) -> dict[str, str]:
        """Return the cells of the first row with `row_id` as text, by column name."""
        index = pc.index(self.row_ids, row_id).as_py()
        cells = {name: values[index] for name, values in self.columns.items()}
        cells = {name: cell.as_py() if isinstance(cell, pa.Scalar) else cell for name, cell in cells.items()}
        return {name: "" if pd.isna(cell) is True else str(cell) for name, cell in cells.items()}


def try_read_preview(read_preview: Callable[[], RowPreview]) -> RowPreview:
    """Call `read_preview`, or return an empty preview if it raises: examples must not fail a finished run."""
    try:
        return read_preview()
    except Exception as error:
        logger.info(
            "    The report's examples are partial: reading the cleaned table raised %s.",
            type(error).__name__,
        )
        return RowPreview()


def read_output_preview(
    output_directory: str, cleaned: DataFrame, summary: dict[str, Any], settings: Settings
) -> RowPreview:
    """Read the preview from the written table, if that is one CSV file or Parquet.

    Args:
        output_directory: The run's output directory.
        cleaned: The cleaned table, which is evaluated for any other format.
        summary: The run's summary.
        settings: The run's settings, for the CSV dialect and the key.
    """
    column_names = list(summary["columns"])
    for name in files.list_directory(output_directory):
        if not name.startswith("cleaned."):
            continue
        path = join_path(output_directory, name)
        extension = name.split(".")[1]
        if files.is_directory(path):
            if extension == "parquet":
                reader = files.create_spark_reader(cleaned.sparkSession).schema(cleaned.schema)
                return _read_spark_preview(reader.parquet(to_spark_path(path)), summary, settings)
        elif extension == "parquet":
            return _read_parquet_preview(path, summary)
        elif extension in _CSV_EXTENSIONS:
            return _read_csv_preview(path, column_names, settings)
    return read_dataframe_preview(cleaned, summary, settings)


def read_dataframe_preview(cleaned: Any, summary: dict[str, Any], settings: Settings) -> RowPreview:
    """Read the preview from `cleaned`, the pandas or Spark result of a run with `summary` and `settings`."""
    if isinstance(cleaned, pd.DataFrame):
        head = cleaned.head(_compute_row_limit(list(summary["columns"])))
        columns = {
            name: read_dict_values(head.iloc[:, index], keys).array
            for name, (index, keys) in _locate_columns(summary).items()
        }
        return _create_positional_preview(columns, len(head))
    # After an in-place run, `cleaned` is the stored table, so a LIMIT is cheap.
    if summary["rows"] * len(summary["columns"]) > MAX_LAZY_CELLS and not summary.get("in_place"):
        return RowPreview()
    return _read_spark_preview(cleaned, summary, settings)


def _compute_row_limit(column_names: list[str]) -> int:
    return min(MAX_ROWS, MAX_CELLS // len(column_names) + 1)


def _create_positional_preview(columns: dict[str, Any], row_count: int) -> RowPreview:
    return RowPreview("position", pa.array(range(row_count), pa.int64()), columns)


def _cast_to_printable(values: pa.Array) -> pa.Array:
    """Cast `values` in Arrow: Python's dates end at the year 9999, and strings may hold invalid UTF-8."""
    if pa.types.is_nested(values.type) or "binary" in str(values.type):
        return pa.repeat("…", len(values))
    try:
        texts = values.cast(pa.string())
        texts.validate(full=True)
    except pa.ArrowException:
        return pa.repeat("…", len(values))
    return texts


def _locate_columns(summary: dict[str, Any]) -> dict[str, tuple[int, FieldPath]]:
    """Return for each column of `summary` the index of its top-level column, and its path within that."""
    field_paths = parse_field_paths(summary.get("struct_fields", {}))
    paths = {name: field_paths.get(name, (name,)) for name in summary["columns"]}
    index_by_name = {
        name: index for index, name in enumerate(dict.fromkeys(path[0] for path in paths.values()))
    }
    return {name: (index_by_name[path[0]], path[1:]) for name, path in paths.items()}


def _read_parquet_preview(path: str, summary: dict[str, Any]) -> RowPreview:
    head = next(read_parquet_batches(open_parquet(path))).slice(
        0, _compute_row_limit(list(summary["columns"]))
    )
    columns = {
        name: _cast_to_printable(extract_field(head.column(index), field_names))
        for name, (index, field_names) in _locate_columns(summary).items()
    }
    return _create_positional_preview(columns, len(head))


def _read_csv_preview(path: str, column_names: list[str], settings: Settings) -> RowPreview:
    header = read_csv_header(path, settings)
    text = next(read_text(path, settings.encoding, MAX_CSV_BYTES))[header.size_bytes :]
    block = parse_csv_block(text, header.delimiter, settings.escape)
    block = block.select_records(~block.find_blank_records())
    block = block.select_records(slice(_compute_row_limit(column_names)))
    columns = {name: block.read_column(index) for index, name in enumerate(column_names)}
    return _create_positional_preview(columns, len(block))


def _read_spark_preview(dataframe: DataFrame, summary: dict[str, Any], settings: Settings) -> RowPreview:
    column_names = list(summary["columns"])
    head_table = SparkTable(dataframe.limit(_compute_row_limit(column_names)))
    table = flatten_structs(head_table, parse_field_paths(summary.get("struct_fields", {})))
    position_column = next((name for name in table.columns if name not in summary["columns"]), None)
    if position_column:
        id_column = "position"
        row_id = F.col(position_column)
    elif settings.key:
        id_column = "row"
        row_id = create_key_text(table, settings.key)
    else:
        id_column = "row_after"
        row_id = format_hash(create_row_hash(table, half) for half in HASH_HALVES)
    cells = F.array(*(F.substring(cell, 1, MAX_CELL_LENGTH) for cell in table.to_text_columns(column_names)))
    head = collect_arrow(table.dataframe.select(row_id.alias("row_id"), cells.alias("cells")))
    columns = {
        name: _cast_to_printable(pc.list_element(head["cells"], index))
        for index, name in enumerate(column_names)
    }
    return RowPreview(id_column, head["row_id"].combine_chunks(), columns)
