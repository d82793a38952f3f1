"""Proposals about single rows, such as corrections. They revise the row matches of co-cleaning."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.core.settings import Settings
from garf_spark.counting.distinct_tuples import contains_digest, create_text_columns
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import ROW_PROPOSALS
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset, ChunkFunction
from garf_spark.execution.expressions import generate_column_name, get_char_varchar_types, to_column
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.column_selection import is_column_read, is_column_repairable
from garf_spark.repair import row_matching
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.rule_table import find_row_indices
from garf_spark.rules.user_rules import ANY_COLUMN

_DEFAULT_FIELDS = {"probability": 1.0, "kind": "given", "support": 1, "changed_over_time": False}
_FIELD_TYPES = {field.name: field.data_type for field in ROW_PROPOSALS.fields}


class RowProposer(Protocol):
    """A source of ROW_PROPOSALS."""

    @property
    def column_names(self) -> Collection[str]:
        """All columns on which a proposal depends, or that it changes. One may be the position column."""

    @property
    def estimated_row_count(self) -> int:
        """The number of rows that get a proposal, which sizes the partitions."""

    def propose_changes(self, scope: RowScope, matches: BlockDataset) -> BlockDataset:
        """Return ROW_PROPOSALS for the rows of `scope`, given their materialized ROW_MATCHES so far."""


def include_columns(plan: DependencyPlan, table: SparkTable, names: Collection[str]) -> DependencyPlan:
    """Return `plan` with a last column group that has the columns `names` of `table`.

    The content hash then covers them, so rows with equal content still get equal repairs.
    """
    type_names = dict(table.dataframe.dtypes)
    profiles = {
        column.name: replace(column, data_type=type_names.get(column.name, column.data_type))
        for column in plan.columns
    }
    # In the order in which `add_run_rules` numbers the columns that a model lacks.
    for name in (*table.columns, *names):
        if name not in profiles:
            role = ColumnRole.PASSED_THROUGH
            profiles[name] = ColumnProfile(name, type_names[name], role, False, 0, False, False)
    indices = {index for index, name in enumerate(profiles) if name in names}
    for rule_table in plan.user_rules.rejected_tables:
        indices.update(rule_table.dependency.lhs if rule_table.dependency.rhs in indices else ())
    column_groups = (*plan.column_groups, tuple(sorted(indices)))
    return replace(plan, columns=tuple(profiles.values()), column_groups=column_groups)


@dataclass(frozen=True)
class ProposalFactory:
    """Creates ROW_PROPOSALS on the workers, and omits those that the settings or the user's rules forbid.

    Attributes:
        plan: The result of `include_columns`.
        repairable_columns: The indices of the columns that the settings allow to change.
        declared_types: The type of each CHAR(n) or VARCHAR(n) column, by column index.
        partition_count: The number of row partitions.
    """

    plan: DependencyPlan
    repairable_columns: Collection[int]
    declared_types: Mapping[int, str]
    partition_count: int

    def create_blocks(self, rows: ColumnTable, column: int, new: pa.Array, **fields: Any) -> Iterator[Block]:
        """Yield one proposal for each row.

        Args:
            rows: Rows from `RowScope.map_rows`. Columns whose names start with `_` are ignored.
            column: The index of the column to change.
            new: The new values. The observed value confirms a cell, and null lists it as a defect.
            **fields: A scalar or an array for `rule`, and for any other field of a proposal.
        """
        row_count = len(new)
        if column not in self.repairable_columns or not row_count:
            return
        old = rows[str(column)]
        flag_indices = np.full(row_count, self.plan.get_used_columns().index(column))
        null_flags = row_matching.read_flags(rows["null_flags"], np.arange(row_count), flag_indices)
        is_valid = (null_flags != ord(row_matching.NULL_STRUCT_FLAG)) & ~contains_digest(old)
        if match := re.match(r"(var)?char\((\d+)\)", self.declared_types.get(column, "")):
            is_valid &= to_numpy(pc.less_equal(pc.utf8_length(new), int(match[2])).fill_null(True))
            # The empty string clears the cell.
            new = new if match[1] else pc.if_else(pc.equal(new, ""), new, pc.utf8_rpad(new, int(match[2])))
        is_valid &= ~contains_digest(new) & ~self._is_forbidden(rows, column, new)
        change_types = pc.if_else(pc.equal(old, ""), ChangeType.FILL.value, ChangeType.REPLACE.value)
        fields = _DEFAULT_FIELDS | {"change_type": change_types, "column_index": column} | fields
        fields |= {"old": old, "new": new, "was_null": null_flags == ord(row_matching.NULL_FLAG)}
        proposals = {name: values for name, values in rows.items() if name[0].isalpha()}
        del proposals["null_flags"]
        for name, value in fields.items():
            values = pa.repeat(value, row_count) if np.isscalar(value) else value
            proposals[name] = columnar.create_table(values=values)["values"].cast(_FIELD_TYPES[name])
        proposals = columnar.filter_rows(proposals, is_valid)
        hashes = to_numpy(proposals["identity_hash"])
        for partition_id, table in partitioning.partition_table(proposals, hashes, self.partition_count):
            yield Block(ROW_PROPOSALS, 0, partition_id, table)

    def _is_forbidden(self, rows: ColumnTable, column: int, new: pa.Array) -> Array:
        """Whether a `keep` entry protects each cell, or a rejected rule matches its change to `new`."""
        user_rules = self.plan.user_rules
        entries = [entry for entry in user_rules.protected_values if entry.column in (column, ANY_COLUMN)]
        result: Array = (
            find_indices(rows[str(column)], to_string_array([entry.value for entry in entries])) >= 0
        )
        result |= column in user_rules.protected_columns
        for table in user_rules.rejected_tables:
            if table.dependency.rhs == column:
                changes = [*(rows[str(lhs_column)] for lhs_column in table.dependency.lhs), new]
                result |= find_row_indices(changes, [*table.lhs_values, table.rhs_values]) >= 0
        return result


class RowScope:
    """The rows that may change, and their conversion to ROW_PROPOSALS.

    Args:
        table: The rows that meet `settings.where`.
        plan: The result of `include_columns`.
        context: A context from `resize_for_row_matches`.
        settings: The job's settings.

    Attributes:
        rows: The columns of `table` that `map_rows` needs, including those of every proposer.
        factory: For the functions that run on the workers, which must not refer to the scope.
    """

    def __init__(
        self, table: SparkTable, plan: DependencyPlan, context: ExecutionContext, settings: Settings
    ) -> None:
        self.context = context
        self.column_indices = {column.name: index for index, column in enumerate(plan.columns)}
        declared_types = get_char_varchar_types(table.dataframe.schema)
        self.factory = ProposalFactory(
            plan,
            {
                self.column_indices[field.name]
                for field in table.fields
                if is_column_read(field, settings) and is_column_repairable(field.name, table, settings)
            },
            {index: declared_types.get(name, "") for name, index in self.column_indices.items()},
            context.task_count,
        )
        text_columns = plan.column_groups[-1]
        # The texts precede the hashes that contain them. In the other order, Spark's constraint propagation
        # takes time exponential in their number.
        self._projection = dict(
            zip(map(str, text_columns), create_text_columns(plan, text_columns), strict=True)
        )
        self._projection |= row_matching.create_row_columns(table, plan, settings.key)
        columns = list(map(to_column, row_matching.select_input_columns(table, plan, settings.key)))
        self._get_file_offset: Callable[[str], int] | None = None
        if locator := table.row_locator:
            self._get_file_offset = locator.get_file_offset
            for name, expression in (("file_uri", locator.file_uri), ("row_index", locator.row_index)):
                alias = generate_column_name()
                columns.append(expression.alias(alias))
                self._projection[name] = F.col(alias)
        elif table.position_column:
            self._projection["row_index"] = self._projection["position"]
        self.rows = table.dataframe.select(*columns)

    def map_rows(self, rows: DataFrame, function: ChunkFunction, **columns: Column) -> BlockDataset:
        """Convert rows to blocks.

        Args:
            rows: A filter of `self.rows`, or a join of it that adds columns with other names.
            function: Receives chunks with the row columns of CANDIDATE_ROWS, the text of each column of a
                proposer under its index, and `columns`.
            **columns: Further expressions on `rows`, whose names start with `_`.
        """
        get_file_offset = self._get_file_offset

        def map_chunk(chunk: ColumnTable) -> Iterable[Block]:
            return function(row_matching.add_copy_columns(chunk, get_file_offset))

        projection = (expression.alias(name) for name, expression in (self._projection | columns).items())
        return self.context.map_rows(row_matching.add_identity_hash(rows.select(*projection)), map_chunk)

    def assign_values(
        self, rows: DataFrame, values: Mapping[str, Column], rule: str | Column
    ) -> BlockDataset:
        """Return ROW_PROPOSALS of probability 1.

        Args:
            rows: As for `map_rows`.
            values: By column name, the new value in the form of `to_text_column`, or null for no proposal.
            rule: The text of the rule.
        """
        factory = self.factory
        columns: Sequence[int] = [self.column_indices[name] for name in values]

        def create_proposals(chunk: ColumnTable) -> Iterator[Block]:
            for column in columns:
                assigned = columnar.filter_rows(chunk, to_numpy(chunk[f"_{column}"].is_valid()))
                yield from factory.create_blocks(
                    assigned, column, assigned[f"_{column}"], rule=assigned["_rule"]
                )

        new_values = {f"_{self.column_indices[name]}": value for name, value in values.items()}
        return self.map_rows(rows, create_proposals, _rule=F.lit(rule), **new_values)
