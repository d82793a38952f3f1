"""Read the right-hand value counts of a few left-hand groups from a saved model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.counting.time_ranges import get_missing_time, select_time_ranges
from garf_spark.execution import columnar
from garf_spark.execution.blocks import deserialize_blocks
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.partitioning import compute_partition_ids, hash_strings
from garf_spark.formats.arrow_reader import open_parquet
from garf_spark.model.fitted_model import CLASSES_DIRECTORY
from garf_spark.model.serialization import deserialize_partition_counts
from garf_spark.storage.paths import join_path
from garf_spark.why.run_output import SavedModel
from garf_spark.why.stored_table import StoredTable

# (dependency index, encoded left-hand values)
GroupKey = tuple[int, str]
_KeysByDependency = Mapping[int, list[str]]


def read_value_counts(model: SavedModel, group_keys: set[GroupKey]) -> dict[GroupKey, ColumnTable]:
    """Return the RULE_COUNTS rows of each of `group_keys` that `model` contains."""
    keys_by_dependency: dict[int, list[str]] = {}
    for dependency_index, lhs_key in sorted(group_keys):
        keys_by_dependency.setdefault(dependency_index, []).append(lhs_key)
    read_tables = _read_version_1_tables if model.manifest["version"] == 1 else _read_block_tables
    tables_by_group: dict[GroupKey, list[ColumnTable]] = {}
    try:
        for dependency_index, table in read_tables(model, keys_by_dependency):
            for lhs_key in keys_by_dependency[dependency_index]:
                if (is_in_group := to_numpy(pc.equal(table["key"], lhs_key))).any():
                    group = columnar.filter_rows(table, is_in_group)
                    tables_by_group.setdefault((dependency_index, lhs_key), []).append(group)
    except (OSError, pa.ArrowException) as error:
        raise GarfError(f"The model in {model.directory} is damaged ({error}). Copy it again.") from error
    return {group_key: columnar.concat_tables(tables) for group_key, tables in tables_by_group.items()}


def _read_block_tables(
    model: SavedModel, keys_by_dependency: _KeysByDependency
) -> Iterator[tuple[int, ColumnTable]]:
    """Yield (dependency index, table) for the blocks of the partitions that the keys hash to."""
    group_by_dependency = model.parameters.plan.group_by_dependency
    partition_counts = deserialize_partition_counts(model.manifest)
    partitions = {
        (dependency_index, partition_id)
        for dependency_index, lhs_keys in keys_by_dependency.items()
        for partition_id in compute_partition_ids(
            hash_strings(to_string_array(lhs_keys)), partition_counts[group_by_dependency[dependency_index]]
        ).tolist()
    }
    stored_blocks = StoredTable.from_parquet_directory(join_path(model.directory, CLASSES_DIRECTORY))
    for path in stored_blocks.partition_by_path:
        file = open_parquet(path)
        for row_group_index in range(file.num_row_groups):
            # The stored column `shape` is the dependency index, and `part` is the partition id.
            headers = file.read_row_group(row_group_index, ["shape", "part"]).to_pydict()
            stored_partitions = zip(headers["shape"], headers["part"], strict=True)
            indices = [index for index, partition in enumerate(stored_partitions) if partition in partitions]
            if indices:
                row_group = file.read_row_group(row_group_index)
                batches = (batch for index in indices for batch in row_group.slice(index, 1).to_batches())
                yield from ((block.dependency_index, block.table) for block in deserialize_blocks(batches))


def _read_version_1_tables(
    model: SavedModel, keys_by_dependency: _KeysByDependency
) -> Iterator[tuple[int, ColumnTable]]:
    """Yield (dependency index, table) by joining the two plain Parquet tables of format version 1."""
    value_filter = {
        "shape": list(map(str, keys_by_dependency)),
        "key": [lhs_key for lhs_keys in keys_by_dependency.values() for lhs_key in lhs_keys],
    }
    counts = StoredTable.from_parquet_directory(join_path(model.directory, "counts.parquet"))
    confidences = StoredTable.from_parquet_directory(join_path(model.directory, "confidences.parquet"))
    rule_by_group = {(rule["shape"], rule["key"]): rule for rule in confidences.find_records(value_filter)}
    for _, table in counts.find_rows(value_filter):
        group_keys = zip(table["shape"].to_pylist(), table["key"].to_pylist(), strict=True)
        rules = [rule_by_group.get(group_key, {}) for group_key in group_keys]
        table |= {
            name: times.fill_null(get_missing_time(name)) for name, times in select_time_ranges(table).items()
        }
        table |= columnar.create_table(
            confidence=np.array([rule.get("confidence") for rule in rules], np.float64),
            objection=np.array([rule.get("objection") or 0 for rule in rules], np.float32),
        )
        for dependency_index in table["shape"].unique().to_pylist():
            yield dependency_index, columnar.filter_rows(table, to_numpy(table["shape"]) == dependency_index)
