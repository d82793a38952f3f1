"""Diagnosis of a failed read: the file or column that caused it. Validating first would cost a scan."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import name_paths
from garf_spark.execution.struct_columns import list_leaf_fields, to_field_column
from garf_spark.formats.arrow_reader import create_damaged_file_error

_FAILED_FILE = re.compile(r"Encountered error while reading file (\S+)\.(?:\s|$)")
_ROOT_CAUSE = re.compile(r"^Caused by: [\w.$]*?(\w+(?:: .*)?)$", re.MULTILINE)


@contextmanager
def explain_read_errors(dataframe: DataFrame, exclude: Collection[str]) -> Iterator[None]:
    """Raise a GarfError if the `with` block fails on a file that Spark cannot read, or on invalid UTF-8.

    Args:
        dataframe: The input that the block reads.
        exclude: The columns that the block does not decode.
    """
    try:
        yield
    except GarfError:
        raise
    except Exception as error:
        if failed_file := _FAILED_FILE.search(str(error)):
            path = re.sub(r"^file:/+", "/", unquote(failed_file[1]))
            causes = _ROOT_CAUSE.findall(str(error)) or ["Spark failed to decode it"]
            raise create_damaged_file_error(path, causes[-1]) from error
        if re.search(r"utf-?8|Wrapping .* failed", str(error), re.IGNORECASE):
            _validate_utf8(dataframe, exclude)
        raise


def _validate_utf8(dataframe: DataFrame, exclude: Collection[str]) -> None:
    """Raise a GarfError for the first column with invalid UTF-8, which Spark accepts and Python does not."""
    leaves = list_leaf_fields(dataframe.schema)
    path_by_name = name_paths(leaves)
    excluded_paths = [path for name, path in path_by_name.items() if name in exclude]
    names = [
        name
        for name, path in path_by_name.items()
        if path in leaves
        and leaves[path].dataType == StringType()
        and not any(path[: len(prefix)] == prefix for prefix in excluded_paths)
    ]
    if not names:
        return
    is_invalid = _is_invalid_utf8 if dataframe.sparkSession.version >= "4" else _is_changed_by_decoding
    invalid_index = F.coalesce(
        *(F.when(is_invalid(to_field_column(path_by_name[name])), index) for index, name in enumerate(names))
    )
    column_index = dataframe.select(F.min(invalid_index)).collect()[0][0]
    if column_index is not None:
        raise GarfError(
            f"Column {names[column_index]!r} contains bytes that are not UTF-8. "
            "Decode it with its actual encoding, or skip it with --exclude."
        )


def _is_invalid_utf8(text: Column) -> Column:
    return ~F.call_function("is_valid_utf8", text)


def _is_changed_by_decoding(text: Column) -> Column:
    """Spark 3 has no `is_valid_utf8`, and decodes an invalid byte as U+FFFD."""
    return F.decode(text.cast("binary"), "UTF-8") != text
