"""Runs the stages that compare a table with one reference table."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array
from garf_spark.core.settings import Settings
from garf_spark.execution import block_types as types
from garf_spark.execution.context import ROW_MATCH_BYTES, ExecutionContext, compute_partition_count
from garf_spark.execution.dataset import BlockDataset, DriverBlockDataset
from garf_spark.execution.expressions import generate_column_name
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.profiling.dates import to_timestamp_column
from garf_spark.reference import history
from garf_spark.reference.comparison import ColumnComparator, Relation
from garf_spark.reference.hash_bitmap import HashBitmap
from garf_spark.reference.hash_join import ALL_COLUMNS, HashJoin, partition_by_hash
from garf_spark.reference.key_search import KeySearch
from garf_spark.reference.keys import MIN_TIME
from garf_spark.reference.loading import ReferenceTable
from garf_spark.reference.lookup import ReferenceLookup
from garf_spark.reference.proposals import ReferenceProposals
from garf_spark.reference.reservations import ColumnTraits
from garf_spark.repair.bloom_filter import BloomFilter
from garf_spark.repair.row_proposals import RowScope
from garf_spark.row_rules.arithmetic import ArithmeticRule
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# The estimated worker memory for the hash of one row.
HASH_ROW_BYTES = 100
# Fewer differences do not show that a column has another meaning. The second is for one without agreement.
MIN_UNRELIABLE_DIFFERENCES = 10
MIN_UNCONFIRMED_DIFFERENCES = 3
# This fraction of differences is plausible as errors, even in a column that is nearly constant.
MIN_TOLERATED_FRACTION = 0.05


class ReferenceProposer:
    """The `RowProposer` of a reference table. Constructing it runs the hash join.

    Args:
        reference: The reference table.
        rows: The rows that may change.
        row_count: An upper bound on their number.
        model: The model that was learned or applied.
        settings: The job's settings.
    """

    def __init__(
        self,
        reference: ReferenceTable,
        rows: SparkTable,
        row_count: int,
        model: FittedModel,
        settings: Settings,
    ) -> None:
        self._reference = reference
        self._rows = rows
        self._model = model
        self._settings = settings
        columns = model.parameters.plan.columns
        self._date = reference.date or history.select_time_column(
            model.parameters, reference.input_names, reference.scheme.key_count
        )
        self._identities = [
            rule
            for rule in model.parameters.value_rules.rules
            if isinstance(rule, ArithmeticRule)
            and any(columns[index].name in reference.input_names for index in rule.target_columns)
        ]
        self.column_names = {
            *reference.input_names,
            *([self._date.name] if self._date else ()),
            *(columns[index].name for rule in self._identities for index in rule.columns),
        }
        self._row_count = row_count
        self._is_on_driver = reference.context.config.fits_on_driver(row_count, len(self.column_names))
        self._hashes = self._join_hashes()
        self._totals = _collect_totals(self._hashes)
        self.estimated_row_count = self._totals["unmatched_rows", ALL_COLUMNS]

    def propose_changes(self, scope: RowScope, matches: BlockDataset) -> BlockDataset:
        """See `RowProposer`. `scope` has the rows, and `matches` their proposals so far."""
        reference = self._reference
        context = self._resize_context(
            self.estimated_row_count * ROW_MATCH_BYTES, reference.context.task_count
        )
        parameters = self._model.parameters
        columns = [
            ColumnComparator(
                index,
                scope.factory.plan.columns[index],
                parameters.value_rules.vocabularies.get(index) or ColumnVocabulary(index, [], [], [], []),
                parameters.normalizer.select_columns([index]),
            )
            for index in (scope.column_indices[name] for name in reference.input_names)
        ]
        search = KeySearch(columns, reference.scheme, context.task_count)
        lookup = ReferenceLookup(columns, search, self._settings.min_probability)
        repaired = scope.context.run_stage(self._select_unmatched_rows(scope) + matches, lookup.apply_matches)
        compared = self._compare_rows(lookup, context, repaired.filter_by_type(types.UNMATCHED_ROWS))
        self._totals.update(_collect_totals(compared))
        self._traits = self._compute_traits(columns)
        key_columns = set() if self._settings.columns else {column.index for column in columns}
        proposals = ReferenceProposals(
            search,
            self._traits,
            self._identities,
            scope.factory,
            {*scope.factory.repairable_columns, *key_columns},
            self._settings.normalize,
            self._settings.min_probability,
        )
        rows = compared.filter_by_type(types.UNMATCHED_ROWS) + self._find_candidates(
            search, context, compared
        )
        confirmations = repaired.filter_by_type(types.ROW_MATCHES).map_blocks(proposals.confirm_matches)
        return context.shuffle_and_apply(rows, proposals.propose_changes) + confirmations

    def extend_summary(self, summary: dict[str, Any]) -> None:
        """Add this table to the `references` and the `notes` of `summary`, after `propose_changes`."""
        reference = self._reference
        names = np.array(reference.input_names)
        key_count = reference.scheme.key_count
        unknown_count = self._totals["unknown_key_rows", ALL_COLUMNS]
        summary.setdefault("references", []).append(
            {
                "table": reference.name,
                "rows": reference.row_count,
                "key": names[:key_count].tolist(),
                "columns": names[key_count:].tolist(),
                "has_validity_dates": reference.has_validity,
                "time_varying_columns": names[self._traits.is_time_varying].tolist(),
                "unknown_key_rows": unknown_count,
            }
        )
        notes = [f"The reference table {reference.name} was joined on {', '.join(names[:key_count])}"]
        if len(names) > key_count:
            notes[0] += f", for {', '.join(names[key_count:])}"
        notes[0] += f". It lacks the key of {unknown_count:,} rows." if unknown_count else "."
        if self._traits.is_time_varying.any():
            notes.append(
                f"The values of {', '.join(names[self._traits.is_time_varying])} change over time, so a "
                "cell that may hold an earlier value is not changed. Validity dates would decide it."
            )
        if not self._traits.is_reliable.all():
            notes.append(
                f"Too many values of {', '.join(names[~self._traits.is_reliable])} differ from "
                f"{reference.name}, so none was changed. Check the mapping, or accept the finding."
            )
        summary["notes"] += notes

    def _resize_context(self, size_bytes: int, min_partition_count: int = 1) -> ExecutionContext:
        context = self._reference.context
        count = 1
        if not (self._is_on_driver and context.is_on_driver):
            count = max(
                compute_partition_count(context.spark, size_bytes, context.config), min_partition_count
            )
        return replace(context, is_on_driver=self._is_on_driver, partition_counts=(count,), task_count=count)

    def _join_hashes(self) -> BlockDataset:
        """Return the materialized output of `HashJoin.join_partition`."""
        context = self._resize_context((self._row_count + self._reference.row_count) * HASH_ROW_BYTES)
        join = HashJoin(context.task_count)
        rows = self._rows.dataframe.select(
            self._hash_rows().alias("hash_high"), self._read_time().alias("time")
        )
        blocks = context.map_rows(rows, join.aggregate_rows)
        blocks += self._reference.blocks.map_blocks(join.project_reference)
        return context.run_stage(blocks, join.join_partition)

    def _hash_rows(self) -> Column:
        return F.xxhash64(*self._rows.to_text_columns(self._reference.input_names))

    def _read_time(self) -> Column:
        return to_timestamp_column(self._date) if self._date else F.lit(None).cast("long")

    def _select_unmatched_rows(self, scope: RowScope) -> BlockDataset:
        """Scan the rows through a Bloom filter of the unmatched hashes."""
        if not self.estimated_row_count:
            return DriverBlockDataset(scope.context.spark)
        hashes = self._hashes.filter_by_type(types.UNMATCHED_HASHES)
        bloom_filter = BloomFilter.from_blocks(hashes, self._totals["unmatched_hashes", ALL_COLUMNS])
        hash_name = generate_column_name()
        # Nondeterministic, or Spark would recompute the hash wherever the filter reads it.
        rows = scope.rows.withColumn(
            hash_name, F.when(F.spark_partition_id() >= 0, self._hash_rows()).otherwise(0)
        )
        partition_rows = partial(
            partition_by_hash,
            types.UNMATCHED_ROWS,
            hash_name="identity_hash",
            partition_count=scope.context.task_count,
        )
        time = F.coalesce(self._read_time(), F.lit(MIN_TIME))
        return scope.map_rows(bloom_filter.filter_rows(rows, [F.col(hash_name)]), partition_rows, _time=time)

    def _compare_rows(
        self, lookup: ReferenceLookup, context: ExecutionContext, rows: BlockDataset
    ) -> BlockDataset:
        """Run `compare_rows` on the UNMATCHED_ROWS `rows`, and shuffle only their keys' reference rows."""
        key_filter = HashBitmap.from_blocks(rows, "_key_hash", self.estimated_row_count + 1)
        tables = self._reference.blocks + self._hashes.filter_by_type(types.MATCHED_HASHES)
        partition_by_key = partial(lookup.partition_by_key, tables.broadcast_value(key_filter))
        return context.run_stage(rows + tables.map_blocks(partition_by_key), lookup.compare_rows)

    def _compute_traits(self, columns: list[ColumnComparator]) -> ColumnTraits:
        numbers = range(len(columns))
        counts = {
            relation: np.array([self._totals[relation.name, number] for number in numbers])
            for relation in Relation
        }
        equal_counts = counts[Relation.EQUAL] + self._totals["matched_rows", ALL_COLUMNS]
        agreement_counts = equal_counts + counts[Relation.EQUIVALENT]
        difference_counts = counts[Relation.DIFFERENT]
        # Cohen's kappa must exceed one half, since two unrelated columns with a dominant value mostly agree.
        chance_agreements = self._reference.scheme.compute_chance_agreements(self._reference.row_count)
        tolerated_fractions = np.maximum((1 - chance_agreements) / 2, MIN_TOLERATED_FRACTION)
        is_reliable = difference_counts < np.maximum(
            tolerated_fractions * (agreement_counts + difference_counts),
            np.where(agreement_counts > 0, MIN_UNRELIABLE_DIFFERENCES, MIN_UNCONFIRMED_DIFFERENCES),
        )
        is_varying = np.zeros(len(columns), bool)
        if not self._reference.has_validity:
            is_varying = np.array([history.is_time_varying(self._totals, number) for number in numbers])
            is_varying |= self._find_model_changes(columns)
        shares_format = equal_counts >= counts[Relation.EQUIVALENT]
        return ColumnTraits(is_reliable, shares_format, is_varying, self._reference.has_validity)

    def _find_model_changes(self, columns: list[ColumnComparator]) -> Array:
        """Whether the counts of the model show that each of `columns` varies over time. A batch cannot."""
        plan = self._model.parameters.plan
        indices = [column.index for column in columns]
        key_count = self._reference.scheme.key_count
        number_by_dependency = {
            dependency_index: indices.index(dependency.rhs)
            for dependency_index, dependency in enumerate(plan.dependencies)
            if set(dependency.lhs) == set(indices[:key_count]) and dependency.rhs in indices[key_count:]
        }
        time_names = [plan.columns[index].name for index in plan.time_columns]
        totals: Counter[tuple[str, int]] = Counter()
        row_count = self._totals["matched_rows", ALL_COLUMNS] + self.estimated_row_count
        has_more_rows = self._model.parameters.table_row_count > row_count
        if has_more_rows and number_by_dependency and self._date and self._date.name in time_names:
            count_changes = partial(
                history.count_model_changes, number_by_dependency, time_names.index(self._date.name)
            )
            totals = _collect_totals(
                self._model.rule_counts.filter_by_dependency(number_by_dependency).map_blocks(count_changes)
            )
        return np.array([history.is_time_varying(totals, number) for number in range(len(columns))])

    def _find_candidates(
        self, search: KeySearch, context: ExecutionContext, compared: BlockDataset
    ) -> BlockDataset:
        """Return the KEY_CANDIDATES for the KEY_QUERIES in `compared`."""
        query_counts = {
            number: total for (name, number), total in self._totals.items() if name == "queries" and total
        }
        if not query_counts:
            return DriverBlockDataset(context.spark)
        queries = compared.filter_by_type(types.KEY_QUERIES)
        bitmap = HashBitmap.from_blocks(queries, "signature", sum(query_counts.values()))
        reference = self._reference.blocks
        get_bitmap = reference.broadcast_value(bitmap)
        signed = reference.map_blocks(partial(search.sign_reference, sorted(query_counts), get_bitmap))
        return context.shuffle_and_apply(queries + signed, search.join_signatures)


def _collect_totals(blocks: BlockDataset) -> Counter[tuple[str, int]]:
    """Sum the REFERENCE_TOTALS in `blocks`, by name and column number."""
    totals: Counter[tuple[str, int]] = Counter()
    for block in blocks.filter_by_type(types.REFERENCE_TOTALS).collect_blocks():
        for name, number, total in zip(*(column.to_pylist() for column in block.table.values()), strict=True):
            totals[name, number] += total
    return totals
