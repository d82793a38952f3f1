"""Column expressions and SQL text inspection for tables with arbitrary column names and types."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from itertools import islice

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

_DECLARED_TYPE_KEY = "__CHAR_VARCHAR_TYPE_STRING"
_STRING_TYPE_NAME = re.compile(r"(?<=[:<,])(?:string|(?:var)?char\(\d+\))(?=[,> ])")
_QUOTED_TEXT = re.compile(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|`[^`]*`""")
# Functions whose value differs each time that a plan runs.
_VOLATILE_FUNCTIONS = re.compile(
    r"\bcurrent_(date|time|timestamp)\b|\bunix_timestamp\s*\(\s*\)"
    r"|\b(now|curdate|getdate|localtimestamp|randn?|random|randstr|uniform|uuid|shuffle"
    r"|monotonically_increasing_id|spark_partition_id|(try_)?reflect|java_method)\s*\(",
    re.IGNORECASE,
)


def get_char_varchar_types(schema: StructType) -> dict[str, str]:
    """Map each CHAR(n) or VARCHAR(n) column of `schema`, which Spark reports as a string, to that type."""
    return {field.name: declared for field in schema if (declared := field.metadata.get(_DECLARED_TYPE_KEY))}


def get_char_lengths(schema: StructType) -> dict[str, int]:
    """Map each CHAR(n) column of `schema` to n. Spark pads its values on read."""
    declared_types = get_char_varchar_types(schema)
    matches = {name: re.match(r"char\((\d+)\)", type_name) for name, type_name in declared_types.items()}
    return {name: int(match[1]) for name, match in matches.items() if match}


def list_leaf_metadata(column: StructField, leaves: Sequence[StructField]) -> list[dict[str, str]]:
    """Return the metadata that declares CHAR(n) or VARCHAR(n) for each of the `leaves` of `column`.

    Spark declares these types only on the top-level column, in the text of its whole type.
    """
    declared_types = iter(_STRING_TYPE_NAME.findall(column.metadata.get(_DECLARED_TYPE_KEY, "")))
    leaf_metadata = []
    for leaf in leaves:
        string_count = len(_STRING_TYPE_NAME.findall(f"<{leaf.dataType.simpleString()}>"))
        leaf_types = list(islice(declared_types, string_count))
        is_declared = isinstance(leaf.dataType, StringType) and leaf_types not in ([], ["string"])
        leaf_metadata.append({_DECLARED_TYPE_KEY: leaf_types[0]} if is_declared else {})
    return leaf_metadata


def remove_quoted_text(sql: str) -> str:
    """Return `sql` without its string literals and quoted identifiers."""
    return _QUOTED_TEXT.sub("", sql)


def find_volatile_function(sql: str) -> str | None:
    """Return the name of the first function in `sql` whose value differs each time that a plan runs."""
    match = _VOLATILE_FUNCTIONS.search(remove_quoted_text(sql))
    return match[0].rstrip("( )") if match else None


def generate_column_name() -> str:
    """Return a random column name that cannot collide with a user's column."""
    return f"garf_{uuid.uuid4().hex}"


def to_column(name: str) -> Column:
    """Return the column with the literal `name`, which may contain dots and backticks."""
    return F.col("`" + name.replace("`", "``") + "`")


def to_text_column(name: str, type_name: str = "string") -> Column:
    """Return a column in the text form that rules compare. `text_cast` converts it back.

    Args:
        name: The literal column name.
        type_name: The column's Spark SQL type.

    Returns:
        A string that casts back to the value, or the empty string for null.
    """
    text = to_column(name).cast("string")
    if type_name == "timestamp":
        # In UTC: local time depends on the session, and is ambiguous when daylight saving time ends.
        seconds = F.unix_micros(to_column(name)).cast("decimal(20,0)") / 1_000_000
        since_epoch = F.make_dt_interval(F.lit(0), F.lit(0), F.lit(0), seconds.cast("decimal(18,6)"))
        text = F.concat((F.expr("TIMESTAMP_NTZ '1970-01-01'") + since_epoch).cast("string"), F.lit("Z"))
    return F.coalesce(text, F.lit(""))
