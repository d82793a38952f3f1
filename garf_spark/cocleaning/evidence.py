"""The group statistics of a batch of distinct tuples, as matrices of [tuple, dependency]."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.counting.value_counts import COUNT_COLUMNS
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.text import is_equal

_FLAG_COLUMNS = ("is_time_disjoint", "has_drifted", "is_unseen")
_NUMERIC_COLUMNS = (*COUNT_COLUMNS, *_FLAG_COLUMNS, "novelty")


class StatisticsLookup:
    """The concatenated statistics blocks of one dependency. Index -1 selects a row of zeros."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        """Concatenate `blocks`, of GROUP_STATISTICS or SAMPLED_STATISTICS."""
        tables = [block.table for block in blocks]
        self._numeric_columns = {
            name: np.concatenate([*(to_numpy(table[name]) for table in tables), np.zeros(1, bool)])
            for name in (*_NUMERIC_COLUMNS, "group_index")
        }
        self._alternatives = pa.concat_arrays(
            [*(table["top_alternative"] for table in tables), to_string_array([None])]
        )
        source_ids = np.array([block.source_partition_id for block in blocks], np.int32)
        self._source_partition_ids = np.repeat(source_ids, [columnar.count_rows(table) for table in tables])

    def __len__(self) -> int:
        return len(self._source_partition_ids)

    def take_rows(self, indices: Array) -> ColumnTable:
        """Return the statistics at `indices`."""
        alternatives = self._alternatives.take(indices % len(self._alternatives))
        numeric_columns = {name: self._numeric_columns[name].take(indices) for name in _NUMERIC_COLUMNS}
        return numeric_columns | {"top_alternative": alternatives}

    def partition_by_source(self, indices: Array, table: ColumnTable) -> Iterator[tuple[int, ColumnTable]]:
        """Split a table among the key partitions that hold the LHS groups of its rows.

        Args:
            indices: For each row of `table`, the index of its statistics.
            table: The rows to send. They get a `group_index` column.

        Yields:
            The id and the rows of each non-empty partition.
        """
        order, end_offsets = partitioning.sort_by_partition(self._source_partition_ids[indices])
        group_index = self._numeric_columns["group_index"][indices[order]].astype(np.int32)
        sorted_table = columnar.take_rows(table, order) | columnar.create_table(group_index=group_index)
        return partitioning.slice_partitions(sorted_table, end_offsets)


@dataclass(frozen=True)
class Evidence:
    """A batch of distinct tuples of one column group, joined with the statistics of their LHS groups.

    A dict is keyed by column index and holds an entry per tuple. The counts include the tuple's own rows.
    """

    column_group: int
    # The dependency of each matrix column, and its index in the plan.
    dependencies: list[Dependency]
    dependency_indices: list[int]
    values: dict[int, pa.Array]
    # The table rows of each tuple.
    row_counts: Array
    is_blank: dict[int, Array]
    # Blank, or a placeholder that cannot be a value of the column.
    is_missing: dict[int, Array]
    # The table rows with the tuple's value in the column.
    value_frequency: dict[int, Array]
    # The columns of GROUP_STATISTICS. The first two are zero where the dependency does not apply.
    observed_count: Array
    top_alternative_count: Array
    non_blank_count: Array
    blank_count: Array
    singleton_count: Array
    repeated_value_count: Array
    squared_count_sum: Array
    is_time_disjoint: Array
    has_drifted: Array
    is_unseen: Array
    # The value's fraction of the new rows, if it repeats there and is much rarer in the model.
    novelty: dict[int, Array]
    # The index of the top alternative in `alternative_values`.
    alternative_index: Array
    alternative_values: pa.Array
    tenant_values: dict[int, pa.Array]
    # The statistics of each vote, by dependency index. In the matrices, a vote is a trivial dependency.
    vote_statistics: dict[int, ColumnTable] = field(default_factory=dict)

    @classmethod
    def from_statistics(
        cls,
        column_group: int,
        tuples: ColumnTable,
        statistics: Sequence[ColumnTable],
        plan: DependencyPlan,
        value_rules: ValueRuleSet,
    ) -> Evidence:
        """Pivot the statistics of a batch into matrices.

        Args:
            column_group: The group of the tuples.
            tuples: Rows of a tuple block.
            statistics: For each dependency of the group, a result of `StatisticsLookup.take_rows` with a row
                for each tuple.
            plan: The dependencies.
            value_rules: Supplies the placeholders of each column.
        """
        dependency_indices = plan.get_dependency_indices(column_group)
        dependencies = [plan.dependencies[index] for index in dependency_indices]
        tuple_count = columnar.count_rows(tuples)
        values = {column: tuples[str(column)] for column in plan.column_groups[column_group]}
        is_blank = {column: is_equal(cells, "") for column, cells in values.items()}
        is_missing = {
            column: value_rules.vocabularies[column].is_missing(cells) for column, cells in values.items()
        }
        # Many ids share one rounded form, so it identifies no group.
        is_unusable_key = {
            column: is_missing[column] | value_rules.is_converted_value(column, cells)
            for column, cells in values.items()
        }
        counts = {name: _stack_column(statistics, name, np.float64) for name in COUNT_COLUMNS}
        flags = {name: _stack_column(statistics, name, bool) for name in _FLAG_COLUMNS}

        value_frequency = {}
        novelty = {}
        vote_statistics = {}
        for local_index, dependency in enumerate(dependencies):
            if dependency_indices[local_index] in plan.source_weights:
                vote_statistics[dependency_indices[local_index]] = statistics[local_index]
                dependencies[local_index] = Dependency((dependency.rhs,), dependency.rhs)
                for matrix in (*counts.values(), *flags.values()):
                    matrix[:, local_index] = 0
                continue
            # Views, through which the matrices are updated.
            dependency_counts = {name: matrix[:, local_index] for name, matrix in counts.items()}
            _count_unseen_rows(dependency_counts, is_blank[dependency.rhs])
            if len(dependency.lhs) == 1:
                group_size = dependency_counts["non_blank_count"] + dependency_counts["blank_count"]
                value_frequency[dependency.lhs[0]] = np.maximum(group_size, 1)
                novelty[dependency.lhs[0]] = statistics[local_index]["novelty"]
            is_inapplicable = np.full(tuple_count, dependency.rhs in dependency.lhs)
            for column in dependency.lhs:
                is_inapplicable |= is_unusable_key[column]
            dependency_counts["observed_count"][is_inapplicable] = 0
            dependency_counts["top_alternative_count"][is_inapplicable] = 0
        return cls(
            column_group=column_group,
            dependencies=dependencies,
            dependency_indices=dependency_indices,
            values=values,
            row_counts=to_numpy(tuples["n"]),
            is_blank=is_blank,
            is_missing=is_missing,
            value_frequency=value_frequency,
            **counts,
            **flags,
            novelty=novelty,
            alternative_index=np.arange(len(dependencies) * tuple_count)
            .reshape(len(dependencies), tuple_count)
            .T,
            alternative_values=pa.concat_arrays([table["top_alternative"] for table in statistics]),
            tenant_values={column: tuples[str(column)] for column in plan.tenant_columns},
            vote_statistics=vote_statistics,
        )

    def get_local_column_indices(self, column_indices: Array) -> Array:
        """Return the index of each of `column_indices` within the column group."""
        return np.searchsorted(list(self.values), column_indices)

    def take_cells(self, tuple_indices: Array, column_indices: Array) -> pa.Array:
        """Return the value at each pair of `tuple_indices` and `column_indices`."""
        flat_indices = self.get_local_column_indices(column_indices) * len(self.row_counts) + tuple_indices
        return pa.concat_arrays(list(self.values.values())).take(flat_indices)

    def stack_by_rhs(self, arrays_by_column: dict[int, Array]) -> Array:
        """Return a matrix with the entry of `arrays_by_column` for each dependency's right-hand column."""
        return np.stack([arrays_by_column[dependency.rhs] for dependency in self.dependencies]).T


def _stack_column(statistics: Sequence[ColumnTable], name: str, dtype: type) -> Array:
    return np.array([table[name] for table in statistics], dtype).T


def _count_unseen_rows(counts: dict[str, Array], is_blank: Array) -> None:
    """Add the tuple's own row to `counts` in place, where they are a model's and so do not include it."""
    is_uncounted = (counts["observed_count"] == 0) & (counts["non_blank_count"] > 0)
    counts["observed_count"] += is_uncounted
    counts["blank_count"] += is_uncounted & is_blank
    counts["non_blank_count"] += is_uncounted & ~is_blank
    counts["singleton_count"] += is_uncounted & ~is_blank
