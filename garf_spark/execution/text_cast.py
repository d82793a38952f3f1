"""The cast from a cell's text to its column's type, in Spark and in Arrow.

Rules and repairs hold every value in the text form of `expressions.to_text_column`. These functions are its
inverse. Importing this module does not import Spark.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from pyspark.sql import Column
    from pyspark.sql.types import DataType


def cast_text_column(text: Column, data_type: DataType | str) -> Column:
    """Cast the string column `text` to `data_type`.

    An invalid text raises in ANSI mode and is null otherwise. A writer leaves the cell unchanged on null.
    """
    return text.cast(data_type)


def cast_new_value(text: Column, data_type: DataType | str) -> tuple[Column, Column]:
    """Cast `text`, the new value of a change, to `data_type`. The empty string clears the cell.

    Returns:
        The value, and whether to write it, which is false if `text` is null or invalid.
    """
    from pyspark.sql import functions as F

    value = cast_text_column(F.when(text != "", text), data_type)
    return value, text.eqNullSafe("") | value.isNotNull()


def try_cast_text_column(name: str, type_name: str) -> Column:
    """Cast the string column `name` to the SQL type `type_name`. An invalid text is null in every mode."""
    from pyspark.sql import functions as F

    # PySpark 3.5 has no Column.try_cast.
    return F.expr(f"try_cast(`{name.replace('`', '``')}` AS {type_name})")


def cast_text_array(texts: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Cast the strings `texts` to `data_type`. An invalid text raises `pa.ArrowInvalid`."""
    if pa.types.is_timestamp(data_type):
        # An instant is written in UTC with the suffix Z, which Arrow rejects for a type without a time zone.
        texts = pc.replace_substring_regex(texts, "Z$", "").cast(pa.timestamp("us"))
    return texts.cast(data_type)
