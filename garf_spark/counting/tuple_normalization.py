"""Normalizes distinct tuples before they are counted, and proposes the rewrites as changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.normalization.normalizer import NormalizedCells
from garf_spark.normalization.row_normalizer import ColumnRewrites, RowNormalizer
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.plan import DependencyPlan

# The probability that the audit table states for a normalization. A rule is learned only if both forms are
# shown to be equivalent, so there is no estimate for each cell.
NORMALIZATION_PROBABILITY = 0.999


@dataclass(frozen=True)
class TupleNormalizer:
    """The step between the aggregation of a partition and its counting.

    Attributes:
        plan: The column groups, and the columns that may change.
        get_normalizer: Returns the rules.
        can_propose_changes: If False, the rewrites are only evidence.
        max_lengths: The n of each CHAR(n) or VARCHAR(n) column, by column index.
        contains_digest: Returns the mask of the digests among its values. A long cell is never rewritten.
        skewed_tuple_rows: The field of `ExecutionConfig`.
    """

    plan: DependencyPlan
    get_normalizer: Callable[[], RowNormalizer]
    can_propose_changes: bool
    max_lengths: Mapping[int, int]
    contains_digest: Callable[[pa.Array], Array]
    skewed_tuple_rows: int

    def normalize_tuples(self, partition_key: tuple[int, int], tuples: ColumnTable) -> Iterator[Block]:
        """Yield `tuples` as normalized UNRESOLVED_TUPLES, and any NORMALIZATIONS with their totals.

        A tuple keeps the hash of its input values, by which its proposals later find their rows.
        """
        column_group, _ = partition_key
        plan = self.plan
        columns = (*plan.tenant_columns, *plan.column_groups[column_group])
        values = {column: tuples[str(column)] for column in columns}
        normalized = dict(tuples)
        proposal_tables = []
        immutable_rows = {}
        for column, rewrites in self.get_normalizer().find_rewrites(values).items():
            is_digest = self.contains_digest(values[column].take(rewrites.cells.row_indices))
            rewrites.is_evidence[is_digest] = False
            normalized[str(column)] = rewrites.write_evidence(values[column])
            if plan.owner_group_by_column[column] != column_group or not plan.columns[column].is_repairable:
                continue
            is_proposed = self._is_proposed(column, rewrites) & ~is_digest
            if is_proposed.any():
                cells = rewrites.cells.filter_cells(is_proposed)
                proposal_tables.append(
                    self._create_proposals(tuples, column, cells, rewrites.is_forced[is_proposed])
                )
            # Without a proposal, a repair of the normalized value would lack its input value as `old`.
            is_immutable = ~is_proposed & (rewrites.is_evidence | rewrites.is_rejected)
            if is_immutable.any():
                immutable_rows[column] = rewrites.cells.row_indices[is_immutable]
        if immutable_rows:
            normalized["applied_changes"] = _mark_as_changed(normalized, immutable_rows)
        yield Block(types.UNRESOLVED_TUPLES, *partition_key, normalized)
        if proposal_tables:
            yield from self._create_blocks(partition_key, columnar.concat_tables(proposal_tables))

    def _is_proposed(self, column: int, rewrites: ColumnRewrites) -> Array:
        is_proposed: Array = ~rewrites.is_forbidden & self.can_propose_changes
        if column in self.max_lengths:
            is_proposed &= to_numpy(pc.utf8_length(rewrites.cells.new_values)) <= self.max_lengths[column]
        return is_proposed

    def _create_proposals(
        self, tuples: ColumnTable, column: int, cells: NormalizedCells, is_forced: Array
    ) -> ColumnTable:
        """Return the columns of NORMALIZATIONS for `cells` of `column`, and each tuple's row count `n`."""
        row_normalizer = self.get_normalizer()
        normalizer = row_normalizer.normalizer
        rule_indices, codes = np.unique(cells.rule_indices, return_inverse=True)
        rules = [normalizer.rules[index] for index in rule_indices]
        texts = [normalizer.describe_rule(index, row_normalizer.column_names) for index in rule_indices]
        count = len(codes)
        return columnar.create_table(
            column_index=np.full(count, column, np.int32),
            old=tuples[str(column)].take(cells.row_indices),
            new=cells.new_values,
            probability=np.where(is_forced, 1.0, NORMALIZATION_PROBABILITY),
            kind=to_string_array([rule.name for rule in rules]).take(codes),
            rule=to_string_array(texts).take(codes),
            support=np.array([rule.support for rule in rules], np.int64)[codes],
            change_type=pa.repeat(ChangeType.NORMALIZE.value, count),
            changed_over_time=np.zeros(count, bool),
        ) | columnar.take_rows(
            columnar.select_columns(tuples, "hash_high", "hash_low", "n"), cells.row_indices
        )

    def _create_blocks(self, partition_key: tuple[int, int], proposals: ColumnTable) -> Iterator[Block]:
        row_counts = to_numpy(proposals["n"])
        yield Block(types.NORMALIZATIONS, *partition_key, columnar.drop_columns(proposals, "n"))
        skewed_tuples = columnar.filter_rows(
            {"hash_high": proposals["hash_high"]}, row_counts > self.skewed_tuple_rows
        )
        yield Block(types.SKEWED_TUPLES, *partition_key, skewed_tuples)
        totals = columnar.create_table(
            proposal_count=np.array([len(row_counts)]),
            row_match_count=row_counts.sum(keepdims=True),
            changed_cell_count=row_counts.sum(keepdims=True),
            unresolved_count=np.zeros(1, np.int64),
        )
        yield Block(types.ROUND_TOTALS, *partition_key, totals)


def _mark_as_changed(tuples: ColumnTable, rows_by_column: Mapping[int, Array]) -> pa.ListArray:
    """Return `applied_changes` for the cells in `rows_by_column`, since a cell changes at most once."""
    changes = [
        pa.StructArray.from_arrays(
            [
                pa.array(np.full(len(row_indices), column, np.int32)),
                tuples[str(column)].take(row_indices),
                pa.array(np.zeros(len(row_indices), np.int64)),
            ],
            fields=list(types.APPLIED_CHANGE),
        )
        for column, row_indices in rows_by_column.items()
    ]
    tuple_indices = np.concatenate(list(rows_by_column.values()))
    return columnar.collect_lists(tuple_indices, pa.concat_arrays(changes), columnar.count_rows(tuples))
