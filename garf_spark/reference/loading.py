"""Reads a reference table into blocks, and refuses a repeated key or a value of a wrong type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.counting.lhs_keys import KEY_SEPARATOR
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import REFERENCE_DEFECTS, REFERENCE_ROWS
from garf_spark.execution.blocks import Block, select_blocks, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext, compute_partition_count
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.table import SparkTable
from garf_spark.reference import keys
from garf_spark.reference.binding import (
    MAX_SAMPLE_LENGTH,
    BoundColumns,
    assign_mappings,
    bind_columns,
    collect_sample,
)
from garf_spark.reference.side_table import open_side_table
from garf_spark.reference.signatures import SignatureScheme
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.references import ReferenceMapping
from garf_spark.user_rules.parsing import parse_rules_file

# The estimated worker memory for one reference row with its signatures, and for each of its cells.
REFERENCE_ROW_BYTES = 500
REFERENCE_CELL_BYTES = 100
_REPEATED_KEY = -1


@dataclass(frozen=True)
class ReferenceTable:
    """A validated reference table.

    Attributes:
        name: Its item of the `reference` setting.
        input_names: The input's mapped columns: the key columns, then the attributes.
        date: The input's column with the time of a row, if the mapping names one.
        has_validity: Whether the rows have validity dates.
        scheme: The signatures of its rows.
        row_count: The number of its rows.
        context: The context in which `blocks` were partitioned.
        blocks: The materialized REFERENCE_ROWS.
    """

    name: str
    input_names: tuple[str, ...]
    date: ColumnProfile | None
    has_validity: bool
    scheme: SignatureScheme
    row_count: int
    context: ExecutionContext
    blocks: BlockDataset


def load_references(
    table: SparkTable, settings: Settings, model_plan: DependencyPlan | None, context: ExecutionContext
) -> list[ReferenceTable]:
    """Read, validate and materialize each table of `settings.reference`, once for each of its mappings.

    Args:
        table: The input.
        settings: The job's settings.
        model_plan: The plan of the model that the job applies, if any, whose user rules may have mappings.
        context: Provides the session, the scratch space and the limits.

    Raises:
        GarfError: A table cannot be read or mapped, has no rows, repeats a key, or has a wrong type.
    """
    model_columns = model_plan.columns if model_plan else ()
    names = list(dict.fromkeys([*table.columns, *(column.name for column in model_columns)]))
    entries = (
        [statement.entry for statement in parse_rules_file(settings.rules, names)] if settings.rules else []
    )
    file_mappings = [entry for entry in entries if isinstance(entry, ReferenceMapping)]
    model_mappings = model_plan.user_rules.references if model_plan else ()
    references = []
    for source, mapping in assign_mappings(settings.reference, file_mappings, model_mappings):
        with open_side_table(context.spark, source, "reference", settings) as reference:
            try:
                columns = bind_columns(table, reference, mapping, settings, model_columns)
                # A slice is a plain string, without the DataFrame of a label.
                references.append(_materialize_reference(source[:], columns, settings, context))
            except GarfError as error:
                raise GarfError(f"Cannot use the reference table {source}. {error}") from None
    return references


def _materialize_reference(
    name: str, columns: BoundColumns, settings: Settings, context: ExecutionContext
) -> ReferenceTable:
    row_count = columns.rows.count()
    if not row_count:
        raise GarfError("It has no rows. Give a table with rows, or omit it.")
    value_names = [f"_reference{number}" for number in range(len(columns.input_names))]
    is_on_driver = context.config.fits_on_driver(row_count, len(value_names))
    size_bytes = row_count * (REFERENCE_ROW_BYTES + REFERENCE_CELL_BYTES * len(value_names))
    partition_count = (
        1 if is_on_driver else compute_partition_count(context.spark, size_bytes, context.config)
    )
    context = replace(
        context, is_on_driver=is_on_driver, partition_counts=(partition_count,), task_count=partition_count
    )
    invalid_texts = [
        F.when(F.col(cast_name).isNull() & (F.trim(f"source{number}") != ""), F.col(f"source{number}"))
        for number, cast_name in enumerate([*value_names, *columns.bounds])
    ]
    bounds = {"valid_from": keys.MIN_TIME, "valid_to": keys.MAX_TIME}
    rows = columns.rows.select(
        *(F.coalesce(name, F.lit("")).alias(name) for name in value_names),
        *(F.coalesce(bound, F.lit(bounds[bound])).alias(bound) for bound in columns.bounds),
        F.xxhash64(*value_names).alias("hash_high"),
        *(text.alias(f"invalid{number}") for number, text in enumerate(invalid_texts)),
    )
    chunks = context.map_rows(rows, partial(_partition_rows, columns.key_count, bounds, partition_count))
    blocks = context.run_stage(chunks, partial(_validate_partition, columns.key_count, bool(columns.bounds)))
    if defects := select_tables(blocks.filter_by_type(REFERENCE_DEFECTS).collect_blocks(), REFERENCE_DEFECTS):
        number, value = min((table["column"][0].as_py(), table["value"][0].as_py()) for table in defects)
        raise GarfError(_describe_defect(columns, number, value if settings.report_values else None))
    sample = collect_sample(SparkTable(columns.rows), value_names)
    sample_columns = [to_string_array(sample[name].to_numpy(object)) for name in value_names]
    scheme = SignatureScheme.from_sample(sample_columns, columns.key_count, row_count)
    blocks = blocks.filter_by_type(REFERENCE_ROWS)
    return ReferenceTable(
        name, columns.input_names, columns.date, bool(columns.bounds), scheme, row_count, context, blocks
    )


def _describe_defect(columns: BoundColumns, number: int, value: str | None) -> str:
    example = "" if value is None else f", such as {value[:MAX_SAMPLE_LENGTH].replace(KEY_SEPARATOR, ', ')!r}"
    if number != _REPEATED_KEY:
        source, type_name = columns.sources[number]
        return (
            f"Its column {source!r} has values that are not of the type {type_name}{example}. "
            "Correct them, or list the other columns in a `reference` entry of the rules file."
        )
    key = ", ".join(repr(source) for source, _ in columns.sources[: columns.key_count])
    if columns.bounds:
        return f"Its key {key} has values with overlapping validity dates{example}. Correct the dates."
    return (
        f"Its key {key} has repeated values{example}. Remove the repeated rows, or give `key` or "
        "`valid_from` in a `reference` entry of the rules file."
    )


def _create_defect(number: int, values: pa.Array) -> Block:
    defect = {"column": pa.array([number]), "value": to_string_array([pc.min(values).as_py()])}
    return Block(REFERENCE_DEFECTS, 0, 0, defect)


def _partition_rows(
    key_count: int, default_bounds: dict[str, int], partition_count: int, rows: ColumnTable
) -> Iterator[Block]:
    """Convert a chunk of `rows` to REFERENCE_ROWS, without those whose key is blank."""
    invalid_names: Sequence[str] = [name for name in rows if name.startswith("invalid")]
    for number, name in enumerate(invalid_names):
        if rows[name].null_count < len(rows[name]):
            yield _create_defect(number, rows[name])
    key_columns = keys.get_columns(rows, "_reference", range(key_count))
    row_count = columnar.count_rows(rows)
    rows = {name: pa.array(np.full(row_count, bound)) for name, bound in default_bounds.items()} | rows
    rows["_key_hash"] = pa.array(keys.hash_columns([keys.fold_keys(key_columns)]))
    rows = columnar.filter_rows(columnar.drop_columns(rows, *invalid_names), ~keys.has_blank(key_columns))
    for partition_id, table in partitioning.partition_table(
        rows, to_numpy(rows["_key_hash"]), partition_count
    ):
        yield Block(REFERENCE_ROWS, 0, partition_id, table)


def _validate_partition(key_count: int, has_validity: bool, blocks: list[Block]) -> Iterator[Block]:
    yield from select_blocks(blocks, REFERENCE_DEFECTS)
    if tables := select_tables(blocks, REFERENCE_ROWS):
        rows = columnar.concat_tables(tables)
        if len(repeated_keys := keys.find_repeated_keys(rows, key_count)):
            yield _create_defect(_REPEATED_KEY, repeated_keys)
        yield Block(
            REFERENCE_ROWS,
            *blocks[0].partition_key,
            keys.close_ranges(rows, key_count) if has_validity else rows,
        )
