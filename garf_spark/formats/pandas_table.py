"""pandas input. Only the repairs are transferred back from Spark, so no other cell changes its type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import MAX_PATH_LENGTH, name_paths
from garf_spark.core.names import find_case_collision
from garf_spark.execution.limits import validate_column_count
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import cast_text_array
from garf_spark.formats.arrow_structs import extract_field, list_leaf_paths
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG
from garf_spark.formats.pandas_dicts import list_dict_keys, read_dict_values, replace_dict_values
from garf_spark.formats.spark_types import to_spark_type

MAX_PANDAS_BYTES = 1 << 30
_BATCHES_PER_CHUNK = 8
_CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError, KeyError)


class PandasTable:
    """Converts a pandas DataFrame to Spark, and applies the repairs to a copy of it.

    Attributes:
        size_bytes: The size of the DataFrame in Arrow.
        leaf_paths: The paths of its columns, with each column of dicts replaced by their keys.
    """

    def __init__(self, dataframe: pd.DataFrame, reads_structs: bool = True) -> None:
        """Convert `dataframe`. Its dicts become structs if `reads_structs` is set and they fit the limit."""
        validate_column_count(dataframe.shape[1], "The DataFrame")
        self._dataframe = dataframe
        labels = [str(label) for label in dataframe.columns]
        self._names = (
            deduplicate_column_names(labels) if find_case_collision(labels) or "" in labels else labels
        )
        columns = [dataframe.iloc[:, index] for index in range(len(labels))]
        self._arrays = list(map(_to_spark_compatible_array, columns))
        self.size_bytes = sum(array.nbytes for array in self._arrays)
        for index, series in enumerate(columns if reads_structs else ()):
            structs = _to_struct_array(series, MAX_PATH_LENGTH - 1)
            if structs is not None and self.size_bytes + structs.nbytes <= MAX_PANDAS_BYTES:
                self._arrays[index] = structs
                self.size_bytes += structs.nbytes
        self.leaf_paths = list_leaf_paths(
            pa.schema([(name, array.type) for name, array in zip(self._names, self._arrays, strict=True)])
        )
        if self.size_bytes > MAX_PANDAS_BYTES:
            raise GarfError(
                f"The DataFrame has {self.size_bytes >> 20:,} MB, and the limit for pandas is 1 GB. "
                "Save it as Parquet, and read that with Spark."
            )

    def to_spark(self, spark: SparkSession) -> SparkTable:
        """Transfer the rows to `spark` as Arrow IPC in a binary column, which works under any Spark conf."""
        (position_column,) = deduplicate_column_names(["_garf_position"], self._names)
        arrays = [*self._arrays, pa.array(np.arange(len(self._dataframe)))]
        table = pa.table(arrays, names=[*self._names, position_column])
        schema = T.StructType(
            [T.StructField(field.name, to_spark_type(field.type, False)) for field in table.schema]
        )
        rows_per_chunk = DEFAULT_IO_CONFIG.compute_rows_per_chunk(len(table), self.size_bytes, len(arrays))
        batch_size = max(rows_per_chunk // _BATCHES_PER_CHUNK, 1)
        payloads = [(_serialize_batch(batch),) for batch in table.to_batches(batch_size)]

        def deserialize_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for payload in batch.column(0):
                    yield from pa.ipc.open_stream(payload.as_buffer())

        serialized = spark.createDataFrame(payloads, "block binary").coalesce(max(len(payloads), 1))
        return SparkTable(serialized.mapInArrow(deserialize_batches, schema), position_column)

    def convert_audit_table(self, repairs: pa.Table) -> pd.DataFrame:
        """Return the audit table `repairs` in row order, indexed by the labels of the repaired rows."""
        audit_table = repairs.sort_by([("position", "ascending"), ("column", "ascending")]).to_pandas()
        return audit_table.set_axis(self._dataframe.index.take(audit_table["position"].to_numpy("int64")))

    def apply_repairs(self, changes: pa.Table) -> pd.DataFrame:
        """Return a copy with the text `new_value` of each row of `changes` at its `position` and `column`."""
        cleaned = self._dataframe.copy()
        path_by_name = name_paths(self.leaf_paths)
        for name in pc.unique(changes["column"]).to_pylist():
            index = self._names.index(path_by_name[name][0])
            keys = path_by_name[name][1:]
            column_changes = changes.filter(pc.equal(changes["column"], name))
            array = extract_field(self._arrays[index], keys)
            texts = column_changes["new_value"].combine_chunks()
            # The empty string clears a cell.
            new_values = cast_text_array(pc.if_else(pc.equal(texts, ""), None, texts), array.type)
            positions = column_changes["position"].to_numpy()
            old_values = read_dict_values(self._dataframe.iloc[:, index], keys)
            series = _replace_values(old_values, array, positions, new_values)
            if keys:
                series = replace_dict_values(cleaned.iloc[:, index], keys, positions, series)
            cleaned.isetitem(index, series)
        return cleaned


def _to_struct_array(series: pd.Series, max_depth: int) -> pa.Array | None:
    """Convert the dicts of `series` to structs of up to `max_depth` levels. Return None for other cells."""
    keys = list_dict_keys(series) if max_depth else []
    if not keys or find_case_collision(keys):
        return None
    children = []
    for key in keys:
        values = read_dict_values(series, (key,))
        structs = _to_struct_array(values, max_depth - 1)
        child = _to_spark_compatible_array(values) if structs is None else structs
        if isinstance(child, pa.ChunkedArray) or child.nbytes > MAX_PANDAS_BYTES:
            return None
        children.append(child)
    return pa.StructArray.from_arrays(children, keys, mask=pa.array(series.isna().to_numpy()))


def _to_spark_compatible_array(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Convert `series` to a type that Spark has. One that rules cannot use becomes binary nulls."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        categories = _to_spark_compatible_array(series.cat.categories.to_series())
        return categories.take(pa.array(codes, mask=codes < 0))
    with suppress(*_CONVERSION_ERRORS):
        values = _to_arrow(series)
        arrow_type = values.type
        if pa.types.is_null(arrow_type):
            return values.cast(pa.string())
        if pa.types.is_large_string(arrow_type):
            # The caller rejects an oversized column. A slice must be copied before it can be cast.
            is_too_large = values.nbytes > MAX_PANDAS_BYTES
            return values if is_too_large else values.take(np.arange(len(values))).cast(pa.string())
        if pa.types.is_timestamp(arrow_type):
            return values.cast(pa.timestamp("us", arrow_type.tz and "UTC"), safe=False)
        if not pa.types.is_nested(arrow_type) and not pa.types.is_duration(arrow_type):
            spark_type = to_spark_type(arrow_type, False)
            if not isinstance(spark_type, T.BinaryType):
                return values.cast(to_arrow_type(spark_type))
    return pa.nulls(len(series), pa.binary())


def _to_arrow(series: pd.Series) -> pa.Array:
    if series.dtype != object:
        return pa.array(series, from_pandas=True)
    if not pd.api.types.infer_dtype(series).startswith("mixed"):
        with suppress(*_CONVERSION_ERRORS):
            return pa.array(series, from_pandas=True)
    # A mix of numbers and strings, as read from a spreadsheet, is converted to strings.
    if not all(map(pd.api.types.is_scalar, series)):
        raise TypeError("nested values")
    return pa.array([str(cell) for cell in series], pa.string(), mask=series.isna().to_numpy())


def _replace_values(
    series: pd.Series, array: pa.Array, positions: np.ndarray, new_values: pa.Array
) -> pd.Series:
    """Return `series`, whose Arrow form is `array`, with `new_values` at `positions`.

    A value that `series` already contains is copied from there, which preserves its Python type.
    """
    if new_values.null_count and isinstance(series.dtype, np.dtype) and series.dtype.kind in "biu":
        # numpy's integers and booleans have no missing value.
        series = series.convert_dtypes()
    source_indices = pc.index_in(new_values, value_set=array).fill_null(-1).to_numpy()
    is_copied = (source_indices >= 0) & (not pa.types.is_timestamp(new_values.type) or series.dtype == object)
    values = series.array.copy()
    values[positions[is_copied]] = series.array.take(source_indices[is_copied])
    if not is_copied.all():
        converted_values = new_values.filter(pa.array(~is_copied)).to_pylist()
        if isinstance(values, pd.Categorical):
            new_categories = [
                value
                for value in dict.fromkeys(converted_values)
                if value is not None and value not in values.categories
            ]
            values = values.add_categories(new_categories)
        values[positions[~is_copied]] = pd.array(converted_values, dtype=values.dtype)
    return pd.Series(values, index=series.index, dtype=object if series.dtype == object else None)


def _serialize_batch(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())
