"""The expressions that identify a row in the audit table and in joins."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.counting.distinct_tuples import create_hash_columns, create_used_texts
from garf_spark.execution.table import SparkTable
from garf_spark.rules.plan import DependencyPlan

HASH_HALVES = (0, 1)


def get_row_identity_mode(table: SparkTable, key: Sequence[str]) -> str:
    """Return what identifies a row of `table`, given the `key` columns: "key", "position" or "hash"."""
    if key:
        return "key"
    return "position" if table.position_column else "hash"


def create_content_hash(table: SparkTable, plan: DependencyPlan) -> tuple[Column, Column]:
    """Return a 128-bit hash of the columns of `table` that `plan` uses, and of which structs are null.

    Rows with equal content get equal repairs.
    """
    used_columns = plan.get_used_columns()
    presence_columns = table.get_presence_columns(plan.columns[column].name for column in used_columns)
    return create_hash_columns(
        *create_used_texts(plan).values(), *map(F.col, dict.fromkeys(presence_columns.values()))
    )


def create_key_text(table: SparkTable, key: Sequence[str]) -> Column:
    """Return the `key` columns of `table` as text: one value, or a JSON array of several."""
    texts = table.to_text_columns(key)
    return texts[0] if len(key) == 1 else F.to_json(F.array(*texts))


def create_row_hash(table: SparkTable, half: int) -> Column:
    """Return one `half` of the hash of all cells of a row of `table`.

    It is the XOR of the cell hashes, so the hash after a repair can be computed from the changes alone.
    """
    hashes = [
        F.xxhash64(F.lit(half), F.lit(name), text)
        for name, text in zip(table.columns, table.to_text_columns(table.columns), strict=True)
    ]
    # A balanced tree, since a chain of hundreds of operators would overflow the planner's stack.
    while len(hashes) > 1:
        pairs = (hashes[start : start + 2] for start in range(0, len(hashes), 2))
        hashes = [reduce(lambda left, right: left.bitwiseXOR(right), pair) for pair in pairs]
    return hashes[0]


def format_hash(halves: Iterable[Column]) -> Column:
    """Return the 64-bit `halves` of a hash as one hexadecimal string."""
    return F.concat(*(F.lpad(F.hex(half), 16, "0") for half in halves))
