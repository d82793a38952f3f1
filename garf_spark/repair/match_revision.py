"""Merges the proposals about single rows into the row matches of co-cleaning."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from garf_spark.cocleaning.proposals import is_applied
from garf_spark.core.arrays import Array, factorize_values, find_first_per_group, to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import ROW_MATCHES, ROW_PROPOSALS
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.repair.audit import FORCED_PROBABILITY
from garf_spark.repair.row_matching import merge_duplicates
from garf_spark.rules.change_types import ChangeType
from garf_spark.value_rules.text import is_equal


def revise_matches(threshold: float, blocks: list[Block]) -> Iterator[Block]:
    """Merge the ROW_PROPOSALS of one source into the ROW_MATCHES of one row partition.

    An applied or confirming proposal supersedes the matches of its cell, unless only they are forced. A
    suggestion replaces a less probable one, and is listed beside an applied normalization.

    Args:
        threshold: The minimum probability of a proposal that is applied.
        blocks: The blocks of the partition.
    """
    proposal_tables = select_tables(blocks, ROW_PROPOSALS)
    if not proposal_tables:
        yield from blocks
        return
    proposals = merge_duplicates(columnar.concat_tables(proposal_tables), "column_index")
    merged = columnar.concat_tables([proposals, *select_tables(blocks, ROW_MATCHES)])
    cells = columnar.combine_codes(
        factorize_values(merged["identity_hash"])[1], to_numpy(merged["column_index"])
    )
    is_change = is_applied(merged, threshold) | _is_confirmation(merged)
    probability = to_numpy(merged["probability"])
    is_proposal = np.arange(len(cells)) < columnar.count_rows(proposals)
    is_normalized = is_change & ~is_proposal & is_equal(merged["change_type"], ChangeType.NORMALIZE.value)
    is_forced = is_change & (probability == FORCED_PROBABILITY)
    is_decisive = is_change & is_proposal
    winners = find_first_per_group(cells, ~is_forced, ~is_decisive, is_normalized, ~is_change, -probability)
    is_retained = is_normalized & ~is_change[winners][cells]
    is_retained[winners] = True
    # A cell without a proposal keeps all its matches.
    is_retained |= np.bincount(cells, is_proposal)[cells] == 0
    yield Block(ROW_MATCHES, *blocks[0].partition_key, columnar.filter_rows(merged, is_retained))


def drop_confirmations(blocks: Iterator[Block]) -> Iterator[Block]:
    """Remove the rows that change nothing from the ROW_MATCHES `blocks`."""
    for block in blocks:
        is_retained = ~_is_confirmation(block.table)
        if is_retained.any():
            yield Block(ROW_MATCHES, *block.partition_key, columnar.filter_rows(block.table, is_retained))


def _is_confirmation(proposals: ColumnTable) -> Array:
    return to_numpy(pc.equal(proposals["old"], proposals["new"]).fill_null(False))
