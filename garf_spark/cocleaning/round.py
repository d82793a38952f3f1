"""One round of Algorithm 2 over all distinct tuples: three shuffles, which follow those of `counting`.

The round starts with the distinct tuples, partitioned by tuple hash, and the value counts of each rule,
partitioned by LHS key. `counting` has sent each tuple the statistics of its LHS groups.

1. `join_and_score`, by tuple (lines 2 and 13 to 18; equations 2 to 4). Joins each tuple with those statistics
   and proposes repairs. It sends each rule the tuple's term of equation 5, and its confidence as a violator.
       reads   UNRESOLVED_TUPLES, STATISTICS_INDICES, GROUP_STATISTICS
       writes  CONFIDENCE_UPDATES, VIOLATIONS for stage 2; ACTIVE_TUPLES, PROPOSALS for stage 3;
               RESOLVED_TUPLES
2. `aggregate_confidences`, by key (equation 5; line 4). Sums the terms of each rule. Where a violator is more
   confident than the rule, it withdraws the rule's proposal for that tuple, and distrusts the rule.
       reads   VALUE_COUNTS, CONFIDENCE_UPDATES, VIOLATIONS
       writes  WITHDRAWN_PROPOSALS for stage 3; DISTRUSTED_RULES, GROUP_HASHES for lines 5 to 11 in `loop`;
               RULE_COUNTS for the model
3. `apply_proposals`, by tuple (lines 15 and 17). Writes the remaining probable proposals into the tuples.
       reads   ACTIVE_TUPLES, PROPOSALS, WITHDRAWN_PROPOSALS
       writes  UNRESOLVED_TUPLES, RESOLVED_TUPLES for the next round; ROUND_TOTALS;
               FINAL_PROPOSALS, PENDING_PROPOSALS, SKEWED_TUPLES for `repair`, which changes the table rows

`tuple_scoring` holds the per-tuple part of stage 1, and `confidence` the equations and the conditions of
lines 4 and 14. `execution.block_types` declares the columns of each block type.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.confidence import FIXED_POINT_SCALE, T0, is_tuple_more_confident
from garf_spark.cocleaning.evidence import Evidence, StatisticsLookup
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.proposals import is_applied
from garf_spark.cocleaning.totals import RepairTotals, collect_totals
from garf_spark.cocleaning.tuple_scoring import TupleScores, score_tuples
from garf_spark.core.arrays import Array, replace_rows, to_numpy
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.blocks import Block, select_blocks, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset

# The size of the [tuple, dependency] matrices: it amortizes numpy's overhead per call, and bounds memory.
MAX_BATCH_ENTRIES = 300_000
# The size of the sample of distrusted rules, for each partition and dependency, and in total.
MAX_DISTRUSTED_RULES = 200


@dataclass(frozen=True)
class RoundResult:
    """The materialized output of a round.

    Attributes:
        resolved_tuples: All RESOLVED_TUPLES of the round, with their changes applied.
        rule_blocks: The output of `aggregate_confidences`.
        applied_blocks: The output of `apply_proposals`.
        totals: The counts of proposals and changes.
        unresolved_count: The number of tuples to score in the next round.
    """

    resolved_tuples: BlockDataset
    rule_blocks: BlockDataset
    applied_blocks: BlockDataset
    totals: RepairTotals
    unresolved_count: int


def run_round(
    context: ExecutionContext,
    parameters: ModelParameters,
    tuples: BlockDataset,
    counts: BlockDataset,
    threshold: float,
    updates_confidences: bool,
) -> RoundResult:
    """Run the three stages.

    Args:
        context: Runs the stages.
        parameters: The model.
        tuples: Contains the UNRESOLVED_TUPLES to score.
        counts: The output of `CountReducer.reduce_counts` for those tuples.
        threshold: The minimum probability of a proposal that is applied.
        updates_confidences: Whether to evaluate equation 5. Otherwise line 4 uses the prior confidences.
    """
    stages = RoundStages(
        tuples.broadcast_value(parameters), threshold, updates_confidences, context.config.skewed_tuple_rows
    )
    scored_blocks, rule_blocks = _score_and_aggregate(context, stages, tuples, counts)
    proposals = scored_blocks.filter_by_type(types.ACTIVE_TUPLES, types.PROPOSALS)
    withdrawals = rule_blocks.filter_by_type(types.WITHDRAWN_PROPOSALS)
    applied_blocks = context.run_stage(proposals + withdrawals, stages.apply_proposals)
    inactive_tuples = scored_blocks.filter_by_type(types.RESOLVED_TUPLES)
    resolved_tuples = inactive_tuples + applied_blocks.filter_by_type(types.RESOLVED_TUPLES)
    return RoundResult(resolved_tuples, rule_blocks, applied_blocks, *collect_totals(applied_blocks))


def update_rule_confidences(
    context: ExecutionContext, parameters: ModelParameters, tuples: BlockDataset, counts: BlockDataset
) -> BlockDataset:
    """Return the RULE_COUNTS after equation 5, and change no tuple. See `run_round` for the arguments."""
    stages = RoundStages(tuples.broadcast_value(parameters), 1.0, True, context.config.skewed_tuple_rows)
    _, rule_blocks = _score_and_aggregate(context, stages, tuples, counts)
    return rule_blocks.filter_by_type(types.RULE_COUNTS)


def _score_and_aggregate(
    context: ExecutionContext, stages: RoundStages, tuples: BlockDataset, counts: BlockDataset
) -> tuple[BlockDataset, BlockDataset]:
    unresolved_tuples = tuples.filter_by_type(types.UNRESOLVED_TUPLES)
    statistics = counts.filter_by_type(types.STATISTICS_INDICES, types.GROUP_STATISTICS)
    scored_blocks = context.run_stage(unresolved_tuples + statistics, stages.join_and_score)
    feedback = scored_blocks.filter_by_type(types.CONFIDENCE_UPDATES, types.VIOLATIONS)
    value_counts = counts.filter_by_type(types.VALUE_COUNTS)
    return scored_blocks, context.run_stage(feedback + value_counts, stages.aggregate_confidences)


@dataclass(frozen=True)
class RoundStages:
    """The functions that process one partition in each stage. `run_round` documents the parameters."""

    get_parameters: Callable[[], ModelParameters]
    threshold: float
    updates_confidences: bool
    skewed_tuple_rows: int

    def join_and_score(self, blocks: list[Block]) -> Iterator[Block]:
        """Join the tuples in `blocks` with their group statistics, and apply `score_tuples` to them.

        The proposals stay in this partition. The terms of equation 5 and the violations go to the key
        partitions of their rules.
        """
        partition_key = blocks[0].partition_key
        column_group, partition_id = partition_key
        (tuples,) = select_tables(blocks, types.UNRESOLVED_TUPLES)
        (index_table,) = select_tables(blocks, types.STATISTICS_INDICES)
        dependency_indices = self.get_parameters().plan.get_dependency_indices(column_group)
        # STATISTICS_INDICES refers to the statistics in the order of their key partitions.
        statistics = sorted(
            select_blocks(blocks, types.GROUP_STATISTICS), key=lambda block: block.source_partition_id
        )
        lookups = [
            StatisticsLookup([block for block in statistics if block.dependency_index == dependency_index])
            for dependency_index in dependency_indices
        ]
        join_indices = [
            to_numpy(index_table[str(dependency_index)]) for dependency_index in dependency_indices
        ]
        scores = self._score_in_batches(column_group, tuples, lookups, join_indices)
        yield from _split_active_tuples(partition_key, tuples, scores)

        for local_index, dependency_index in enumerate(dependency_indices):
            lookup = lookups[local_index]
            indices = join_indices[local_index]
            if self.updates_confidences:
                updates = scores.confidence_updates[:, local_index]
                for target_id, table in _sum_updates(updates, to_numpy(tuples["n"]), lookup, indices):
                    yield Block(
                        types.CONFIDENCE_UPDATES,
                        column_group,
                        target_id,
                        table,
                        dependency_index,
                        partition_id,
                    )
            for target_id, table in _list_violations(scores, local_index, lookup, indices):
                yield Block(types.VIOLATIONS, column_group, target_id, table, dependency_index, partition_id)

    def aggregate_confidences(self, blocks: list[Block]) -> Iterator[Block]:
        """For each rule in `blocks`, sum equation 5 over all tuples, and test line 4 for each violation."""
        for counts_block in select_blocks(blocks, types.VALUE_COUNTS):
            dependency_index = counts_block.dependency_index
            dependency_blocks = [block for block in blocks if block.dependency_index == dependency_index]
            yield from self._aggregate_dependency(counts_block, dependency_blocks)

    def apply_proposals(self, blocks: list[Block]) -> Iterator[Block]:
        """Lines 15 and 17: anti-join the proposals in `blocks` with the withdrawals, and apply them."""
        partition_key = blocks[0].partition_key
        if not select_tables(blocks, types.ACTIVE_TUPLES):
            return
        (tuples,) = select_tables(blocks, types.ACTIVE_TUPLES)
        (proposals,) = select_tables(blocks, types.PROPOSALS)
        is_retained = np.ones(columnar.count_rows(proposals), bool)
        for withdrawals in select_tables(blocks, types.WITHDRAWN_PROPOSALS):
            is_retained[to_numpy(withdrawals["proposal_index"])] = False
        tuple_indices = to_numpy(proposals["tuple_index"])
        is_unresolved = to_numpy(tuples["is_unresolved"])
        is_change = is_retained & is_applied(proposals, self.threshold)
        is_pending = is_retained & ~is_change & is_unresolved[tuple_indices]
        hashes = columnar.take_rows(columnar.select_columns(tuples, "hash_high", "hash_low"), tuple_indices)
        output = columnar.drop_columns(proposals, "tuple_index", "donor_count") | hashes
        yield Block(
            types.FINAL_PROPOSALS, *partition_key, columnar.filter_rows(output, is_retained & ~is_pending)
        )
        yield Block(types.PENDING_PROPOSALS, *partition_key, columnar.filter_rows(output, is_pending))

        changes = columnar.select_columns(
            proposals, "tuple_index", "column_index", "old", "new", "donor_count"
        )
        updated = _update_tuples(
            columnar.drop_columns(tuples, "is_unresolved"), columnar.filter_rows(changes, is_change)
        )
        resolved = columnar.filter_rows(columnar.drop_columns(updated, "applied_changes"), ~is_unresolved)
        yield Block(types.RESOLVED_TUPLES, *partition_key, resolved)
        if is_unresolved.any():
            yield Block(types.UNRESOLVED_TUPLES, *partition_key, columnar.filter_rows(updated, is_unresolved))

        row_counts = to_numpy(tuples["n"])
        skewed = columnar.filter_rows({"hash_high": tuples["hash_high"]}, row_counts > self.skewed_tuple_rows)
        yield Block(types.SKEWED_TUPLES, *partition_key, skewed)
        totals = columnar.create_table(
            proposal_count=is_retained.sum(keepdims=True),
            row_match_count=row_counts[tuple_indices[is_retained]].sum(keepdims=True),
            changed_cell_count=row_counts[tuple_indices[is_change]].sum(keepdims=True),
            unresolved_count=is_unresolved.sum(keepdims=True),
        )
        yield Block(types.ROUND_TOTALS, *partition_key, totals)

    def _score_in_batches(
        self,
        column_group: int,
        tuples: ColumnTable,
        lookups: list[StatisticsLookup],
        join_indices: list[Array],
    ) -> TupleScores:
        parameters = self.get_parameters()
        batch_size = max(MAX_BATCH_ENTRIES // len(lookups), 1)
        results = []
        for start in range(0, columnar.count_rows(tuples), batch_size):
            stop = start + batch_size
            batch = columnar.slice_rows(tuples, start, stop)
            statistics = [
                lookup.take_rows(indices[start:stop])
                for lookup, indices in zip(lookups, join_indices, strict=True)
            ]
            evidence = Evidence.from_statistics(
                column_group, batch, statistics, parameters.plan, parameters.value_rules
            )
            results.append(score_tuples(parameters, evidence, _get_applied_changes(batch), self.threshold))
        return TupleScores.concatenate_batches(results)

    def _aggregate_dependency(self, counts_block: Block, blocks: list[Block]) -> Iterator[Block]:
        table = counts_block.table
        dependency_index = counts_block.dependency_index
        group_index = to_numpy(table["group_index"])
        group_count = 1 + max(pc.max(block.table["group_index"]).as_py() or 0 for block in blocks)
        rule_confidence = np.full(group_count, np.nan)
        rule_confidence[group_index] = to_numpy(table["confidence"])
        violation_blocks = select_blocks(blocks, types.VIOLATIONS)
        max_violator_confidence = np.zeros(group_count, np.float32)
        for block in violation_blocks:
            violator_confidence = to_numpy(block.table["violator_confidence"])
            np.maximum.at(max_violator_confidence, to_numpy(block.table["group_index"]), violator_confidence)

        is_refinement = dependency_index >= self.get_parameters().plan.base_dependency_count
        if self.updates_confidences and not is_refinement:
            # Equation 5.
            updates = select_tables(blocks, types.CONFIDENCE_UPDATES)
            _add_updates(rule_confidence, updates, has_violator=max_violator_confidence > 0)
            table = table | columnar.create_table(
                confidence=rule_confidence[group_index],
                objection=np.maximum(max_violator_confidence[group_index], to_numpy(table["objection"])),
            )
        if self.updates_confidences or is_refinement:
            rule_counts = columnar.drop_columns(table, "group_index")
            yield Block(types.RULE_COUNTS, *counts_block.partition_key, rule_counts, dependency_index)

        # Line 4. If it holds, the tuple is not repaired by this rule, and the rule is distrusted.
        for block in violation_blocks:
            yield from _withdraw_proposals(block, rule_confidence)
        is_distrusted = is_tuple_more_confident(max_violator_confidence, rule_confidence)[group_index]
        yield from _list_distrusted_rules(
            counts_block, np.flatnonzero(is_distrusted & to_numpy(table["leads"]))
        )


def _split_active_tuples(
    partition_key: tuple[int, int], tuples: ColumnTable, scores: TupleScores
) -> Iterator[Block]:
    """Separate the tuples that need `apply_proposals` from those that are already resolved."""
    tuple_indices = to_numpy(scores.proposals["tuple_index"])
    is_active = scores.is_unresolved.copy()
    is_active[tuple_indices] = True
    inactive = columnar.filter_rows(columnar.drop_columns(tuples, "applied_changes"), ~is_active)
    yield Block(types.RESOLVED_TUPLES, *partition_key, inactive)
    if is_active.any():
        active = columnar.filter_rows(tuples | {"is_unresolved": pa.array(scores.is_unresolved)}, is_active)
        yield Block(types.ACTIVE_TUPLES, *partition_key, active)
        active_indices = np.cumsum(is_active) - 1
        proposals = columnar.drop_columns(scores.proposals, "local_dependency_index")
        proposals["tuple_index"] = pa.array(active_indices[tuple_indices])
        yield Block(types.PROPOSALS, *partition_key, proposals)


def _sum_updates(
    updates: Array, row_counts: Array, lookup: StatisticsLookup, join_indices: Array
) -> Iterator[tuple[int, ColumnTable]]:
    """The map-side sum of equation 5, in which each tuple counts once for each of its rows."""
    nonzero = np.flatnonzero(updates)
    weighted_updates = updates[nonzero] * row_counts[nonzero]
    sums = columnar.reduce_by_code(np.add, join_indices[nonzero], weighted_updates, len(lookup), 0)
    return lookup.partition_by_source(np.flatnonzero(sums), columnar.create_table(update=sums[sums != 0]))


def _list_violations(
    scores: TupleScores, local_index: int, lookup: StatisticsLookup, join_indices: Array
) -> Iterator[tuple[int, ColumnTable]]:
    """List the violators of one dependency, each with the proposal that its rule has made, if any."""
    proposal_indices = np.flatnonzero(to_numpy(scores.proposals["local_dependency_index"]) == local_index)
    proposal_by_tuple = np.full(len(join_indices), -1, np.int32)
    proposal_by_tuple[to_numpy(scores.proposals["tuple_index"])[proposal_indices]] = proposal_indices
    violators = np.flatnonzero(scores.violator_confidence[:, local_index])
    violations = columnar.create_table(
        violator_confidence=scores.violator_confidence[violators, local_index],
        proposal_index=proposal_by_tuple[violators],
    )
    return lookup.partition_by_source(join_indices[violators], violations)


def _add_updates(rule_confidence: Array, update_tables: list[ColumnTable], has_violator: Array) -> None:
    """The reduce-side sum of equation 5, in place. A rule without a prior confidence starts from T_0."""
    sums = np.zeros(len(rule_confidence), np.int64)
    is_updated = has_violator.copy()
    for table in update_tables:
        group_index = to_numpy(table["group_index"])
        np.add.at(sums, group_index, to_numpy(table["update"]))
        is_updated[group_index] = True
    prior_confidence = np.nan_to_num(rule_confidence[is_updated], nan=T0)
    rule_confidence[is_updated] = prior_confidence + sums[is_updated] / FIXED_POINT_SCALE


def _withdraw_proposals(violations: Block, rule_confidence: Array) -> Iterator[Block]:
    table = violations.table
    is_withdrawn = is_tuple_more_confident(
        to_numpy(table["violator_confidence"]), rule_confidence[to_numpy(table["group_index"])]
    )
    if len(indices := to_numpy(table["proposal_index"])[is_withdrawn]):
        withdrawals = columnar.create_table(proposal_index=indices[indices >= 0])
        yield Block(
            types.WITHDRAWN_PROPOSALS, violations.column_group, violations.source_partition_id, withdrawals
        )


def _list_distrusted_rules(counts_block: Block, rule_indices: Array) -> Iterator[Block]:
    """Yield the hashes of all rules at `rule_indices`, and a deterministic sample of the rules."""
    if not len(rule_indices):
        return
    rules = columnar.take_rows(columnar.select_columns(counts_block.table, "key", "value"), rule_indices)
    hashes = columnar.create_table(lhs_hash=partitioning.hash_strings(rules["key"]))
    yield Block(types.GROUP_HASHES, *counts_block.partition_key, hashes, counts_block.dependency_index)
    sample = columnar.select_top_rows(rules | hashes, "lhs_hash", ["key"], MAX_DISTRUSTED_RULES)
    yield Block(types.DISTRUSTED_RULES, *counts_block.partition_key, sample, counts_block.dependency_index)


def _get_applied_changes(tuples: ColumnTable) -> pa.ListArray:
    """Return the optional column `applied_changes`, with empty lists as its default."""
    if "applied_changes" in tuples:
        return tuples["applied_changes"]
    no_changes = pa.array([], types.APPLIED_CHANGE)
    return columnar.collect_lists(np.zeros(0, np.intp), no_changes, columnar.count_rows(tuples))


def _update_tuples(tuples: ColumnTable, changes: ColumnTable) -> ColumnTable:
    """Write `changes` into `tuples`, and append them to `applied_changes`."""
    tuple_indices = to_numpy(changes["tuple_index"])
    column_indices = to_numpy(changes["column_index"])
    updated = dict(tuples)
    for column in np.unique(column_indices).tolist():
        indices = np.flatnonzero(column_indices == column)
        updated[str(column)] = replace_rows(
            tuples[str(column)], tuple_indices[indices], changes["new"].take(indices)
        )
    previous_changes = _get_applied_changes(tuples)
    field_names = [field.name for field in types.APPLIED_CHANGE]
    new_changes = pa.StructArray.from_arrays([changes[name] for name in field_names], field_names)
    updated["applied_changes"] = columnar.collect_lists(
        np.concatenate([to_numpy(pc.list_parent_indices(previous_changes)), tuple_indices]),
        pa.concat_arrays([previous_changes.flatten(), new_changes]),
        columnar.count_rows(tuples),
    )
    return updated
