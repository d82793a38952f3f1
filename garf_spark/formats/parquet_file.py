"""Writing Parquet files with the schema, metadata and compression of the input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from garf_spark.core.arrays import replace_rows
from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath
from garf_spark.formats import parquet_annotations
from garf_spark.formats.arrow_reader import (
    get_uncompressed_size,
    has_nanoseconds,
    open_parquet,
    read_parquet_batches,
    report_damaged_file,
)
from garf_spark.formats.arrow_structs import (
    add_missing_fields,
    has_typed_field,
    is_field_nullable,
    replace_field,
)
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.patches import ColumnPatch, PatchReader
from garf_spark.storage import files

_SPARK_VERSION_KEY = b"org.apache.spark.version"
_LEGACY_CALENDAR_KEYS = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")


@dataclass(frozen=True)
class ParquetFooter:
    """The footer metadata of a Parquet file that a writer needs.

    Attributes:
        schema: The Arrow schema, with key-value metadata.
        compression: The codec of the first column chunk, as pyarrow's and Spark's writers name it.
        writer_options: The arguments under which `pq.ParquetWriter` keeps the time types.
        row_count: The number of rows.
        uncompressed_bytes: The uncompressed size of all row groups.
        has_binary_text: Whether pyarrow reads as binary a text column that `schema` has as a string.
        has_legacy_dates: Whether dates use the hybrid Julian calendar, which pyarrow does not support.
        is_written_by_spark: Whether the metadata has a Spark version.
        parquet_schema: The text of the Parquet schema. Files with the same one lose the same logical types.
    """

    schema: pa.Schema
    compression: str
    writer_options: dict[str, bool]
    row_count: int
    uncompressed_bytes: int
    has_binary_text: bool
    has_legacy_dates: bool
    is_written_by_spark: bool
    parquet_schema: str

    @property
    def has_int96_timestamps(self) -> bool:
        """Whether timestamps have the deprecated physical type INT96, which is Spark's default."""
        return self.writer_options["use_deprecated_int96_timestamps"]


def read_parquet_footer(path: str) -> ParquetFooter:
    """Read the footer of `path`. Raise a GarfError if it has none."""
    try:
        file = open_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise GarfError(f"{path} is not a valid Parquet file ({error}). Replace or remove it.") from error
    codec = file.metadata.row_group(0).column(0).compression.lower() if file.num_row_groups else "snappy"
    type_names = str(file.schema_arrow.types)
    metadata = file.metadata.metadata or {}
    is_spark_2 = metadata.get(_SPARK_VERSION_KEY, b"").startswith(b"2.")
    has_legacy_calendar = is_spark_2 or not metadata.keys().isdisjoint(_LEGACY_CALENDAR_KEYS)
    schema = parquet_annotations.read_arrow_schema(file)
    return ParquetFooter(
        schema=schema,
        compression=codec if codec in ("snappy", "gzip", "zstd", "lz4", "brotli") else "none",
        writer_options=parquet_annotations.get_writer_options(file),
        row_count=file.metadata.num_rows,
        uncompressed_bytes=get_uncompressed_size(file),
        has_binary_text=schema != file.schema_arrow,
        has_legacy_dates=has_legacy_calendar and ("timestamp[" in type_names or "date32" in type_names),
        is_written_by_spark=_SPARK_VERSION_KEY in metadata,
        parquet_schema=str(file.schema).partition("\n")[2],
    )


def validate_no_int96_nanoseconds(path: str, _target: str) -> None:
    """Raise a GarfError if an INT96 timestamp of `path` has nanoseconds. Both writers keep microseconds."""
    with report_damaged_file(path), files.open_input_file(path) as stream:
        file = pq.ParquetFile(stream)
        for name in _list_int96_columns(file):
            if any(any(map(has_nanoseconds, batch.columns)) for batch in file.iter_batches(columns=[name])):
                raise GarfError(
                    f"Column {name!r} of {path} is INT96 with nanoseconds, which the output would lose. "
                    "Save it as a Parquet timestamp, or add --dry-run to get only the repairs."
                )


def copy_with_patches(
    source: str,
    target: str,
    schema: pa.Schema,
    path_by_column: Mapping[str, FieldPath],
    patches: PatchReader,
    file_offset: int,
    config: IoConfig,
) -> None:
    """Copy a Parquet file with its repairs.

    Args:
        source: The path of the file.
        target: The path of the copy.
        schema: The merged schema of the input, whose other files may have more columns and struct fields.
        path_by_column: The path in `schema` of each column name that a patch can have.
        patches: The changed cells of the whole input.
        file_offset: The number of rows in the input's files before `source`.
        config: The chunk size.
    """
    footer = read_parquet_footer(source)
    changed_columns = patches.find_changed_columns(file_offset, file_offset + footer.row_count)
    # A byte copy would keep as binary what the patched files have as a string, which pyarrow cannot merge.
    if not changed_columns and not footer.has_binary_text:
        files.copy_file(source, target)
        return
    row_type = pa.struct(list(footer.schema))
    changed_paths = (path_by_column[name] for name in changed_columns)
    incomplete_columns = {path[0] for path in changed_paths if not has_typed_field(row_type, path)}
    added_fields = {field.name: field for field in schema if field.name in incomplete_columns}
    fields = {field.name: field for field in footer.schema} | added_fields
    footer = replace(footer, schema=pa.schema(fields.values(), footer.schema.metadata))

    def generate_chunks() -> Iterator[list[pa.Array]]:
        row_offset = file_offset
        for columns in _read_chunks(source, config):
            row_count = len(next(iter(columns.values())))
            for name, field in added_fields.items():
                columns[name] = add_missing_fields(columns.get(name, pa.nulls(row_count)), field.type)
            for patch in patches.read_range(row_offset, row_offset + row_count):
                path = path_by_column[patch.column_name]
                if patch.values.null_count and not is_field_nullable(footer.schema, path):
                    patch = patch._replace(values=patch.values.cast(pa.string()).fill_null(""))
                apply_patch = partial(_apply_patch, patch=patch, path=source)
                columns[path[0]] = replace_field(columns[path[0]], path[1:], apply_patch)
            yield list(columns.values())
            row_offset += row_count

    _write_chunks(target, footer, generate_chunks())


def copy_with_schema(source: str, target: str, footer: ParquetFooter, config: IoConfig) -> None:
    """Copy the file `source`, which Spark wrote, to `target` with the types of the input's `footer`."""
    chunks = (
        [_cast_to_file_type(batch.column(field.name), field.type) for field in footer.schema]
        for batch in read_parquet_batches(open_parquet(source), config=config)
    )
    _write_chunks(target, footer, chunks)


def _list_int96_columns(file: pq.ParquetFile) -> list[str]:
    return [leaf.path for leaf in parquet_annotations.list_leaves(file) if leaf.physical_type == "INT96"]


def _read_chunks(path: str, config: IoConfig) -> Iterator[dict[str, pa.Array]]:
    """Yield the columns of each chunk of `path`, with the timestamps that Spark reads from it."""
    # Spark skips the columns that no rule uses, so damage to them is first detected here.
    with report_damaged_file(path):
        file = open_parquet(path)
        is_written_by_arrow = "parquet-cpp" in (file.metadata.created_by or "")
        int96_columns = [
            name
            for name in _list_int96_columns(file)
            if is_written_by_arrow and name in file.schema_arrow.names
        ]
        nanoseconds = pq.ParquetFile(files.open_input_file(path)).read(int96_columns) if int96_columns else {}
        row_offset = 0
        for batch in read_parquet_batches(file, config=config):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in int96_columns:
                batch_nanoseconds = nanoseconds[name][row_offset : row_offset + len(batch)].combine_chunks()
                columns[name] = _correct_int96_overflow(columns[name], batch_nanoseconds)
            yield columns
            row_offset += len(batch)


def _correct_int96_overflow(microsecond_values: pa.Array, nanosecond_values: pa.Array) -> pa.Array:
    """Correct an INT96 column, given its values as read in each of the two units.

    Older pyarrow writes a timestamp before 1970 with a negative time of day. Every version reads that as
    unsigned, and so 2**64 nanoseconds (584 years) too late. In nanoseconds the error wraps around to zero.
    """
    microseconds = microsecond_values.cast(pa.int64())
    nanoseconds = nanosecond_values.cast(pa.int64())
    has_overflow = pc.equal(pc.subtract(nanoseconds, pc.multiply(microseconds, 1000)), 2**64 % 1000)
    corrected = pc.if_else(has_overflow, pc.subtract(microseconds, 2**64 // 1000), microseconds)
    return corrected.cast(microsecond_values.type)


def _apply_patch(values: pa.Array, patch: ColumnPatch, path: str) -> pa.Array:
    # Arrow has no `take` kernel for string views.
    data_type = pa.large_string() if str(values.type) == "string_view" else values.type
    try:
        new_values = _cast_to_file_type(patch.values, data_type)
        return replace_rows(values.cast(data_type), patch.row_indices, new_values).cast(values.type)
    except pa.ArrowInvalid as error:
        raise GarfError(
            f"A repair does not fit column {patch.column_name!r} of {path}, of type {values.type} ({error}). "
            "Save the column with a wider type, or skip it with --exclude."
        ) from error


def _write_chunks(target: str, footer: ParquetFooter, chunks: Iterable[list[pa.Array]]) -> None:
    with (
        files.open_output_file(target) as stream,
        pq.ParquetWriter(
            stream, footer.schema, compression=footer.compression, **footer.writer_options
        ) as writer,
    ):
        for columns in chunks:
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=footer.schema))


def _cast_to_file_type(values: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Cast `values` from the type that Spark gives a column to the `data_type` that its file declares."""
    if pa.types.is_null(data_type):
        return pa.nulls(len(values))
    if pa.types.is_dictionary(data_type):
        return values.cast(data_type.value_type).dictionary_encode().cast(data_type)
    return values.cast(data_type)
