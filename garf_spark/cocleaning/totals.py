"""The totals of a round, which decide whether another follows and size the stages of `repair`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from garf_spark.execution.block_types import ROUND_TOTALS, SKEWED_TUPLES
from garf_spark.execution.blocks import select_blocks, select_tables
from garf_spark.execution.dataset import BlockDataset


@dataclass(frozen=True)
class RepairTotals:
    """The size of the output of one or more rounds. It includes the suggestions that a later round replaced.

    Attributes:
        column_groups: The groups that have proposals.
        proposal_count: The proposals for distinct tuples.
        row_match_count: The same, each weighted by the rows of its tuple.
        changed_cell_count: The table cells that the applied proposals change.
        skewed_hashes: The `hash_high` of each tuple with more than `ExecutionConfig.skewed_tuple_rows` rows.
    """

    column_groups: set[int]
    proposal_count: int
    row_match_count: int
    changed_cell_count: int
    skewed_hashes: set[int]

    def __add__(self, other: RepairTotals) -> RepairTotals:
        return RepairTotals(
            self.column_groups | other.column_groups,
            self.proposal_count + other.proposal_count,
            self.row_match_count + other.row_match_count,
            self.changed_cell_count + other.changed_cell_count,
            self.skewed_hashes | other.skewed_hashes,
        )


def collect_totals(applied_blocks: BlockDataset) -> tuple[RepairTotals, int]:
    """Return the totals of `applied_blocks`, from `apply_proposals`, and the number of unresolved tuples."""
    blocks = applied_blocks.filter_by_type(ROUND_TOTALS, SKEWED_TUPLES).collect_blocks()
    sums: Counter[str] = Counter()
    column_groups = set()
    for block in select_blocks(blocks, ROUND_TOTALS):
        partition_totals = {name: column[0].as_py() for name, column in block.table.items()}
        sums.update(partition_totals)
        if partition_totals["proposal_count"]:
            column_groups.add(block.column_group)
    skewed_hashes = {
        hash_high
        for table in select_tables(blocks, SKEWED_TUPLES)
        for hash_high in table["hash_high"].to_pylist()
    }
    totals = RepairTotals(
        column_groups,
        sums["proposal_count"],
        sums["row_match_count"],
        sums["changed_cell_count"],
        skewed_hashes,
    )
    return totals, sums["unresolved_count"]
