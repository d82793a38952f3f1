"""Applies the user's decisions to the final proposals. A decision is never evidence for another cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.proposals import is_applied
from garf_spark.core.arrays import (
    Array,
    concatenate_strings,
    find_first_per_group,
    find_indices,
    to_numpy,
    to_string_array,
)
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.decisions import EDIT_RULE_PREFIX, Decision
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES
from garf_spark.rules.rule_table import find_row_indices
from garf_spark.value_rules.text import is_equal


class DecidedProposals(NamedTuple):
    """The result of `apply_decisions`.

    Attributes:
        proposals: The proposals that remain, in input order and with all input columns. It may be empty.
        totals: A row for each decision: its `finding_id`, the `cells` that it covers, and the
            `valueless_cells` among those, which it accepts although no new value is known.
    """

    proposals: ColumnTable
    totals: ColumnTable


def apply_decisions(
    proposals: ColumnTable, row_codes: Array, decisions: Sequence[Decision], threshold: float
) -> DecidedProposals:
    """Give the accepted proposals probability 1 and their edited values, and drop the rejected ones.

    Args:
        proposals: All final proposals of some rows, with `finding_id` and the columns of PROPOSALS that the
            audit table has. If it has `copies`, that is the number of cells of each proposal.
        row_codes: For each proposal, a non-negative integer that identifies its row or distinct tuple.
        decisions: At most one for each finding.
        threshold: The minimum probability of a proposal that is applied.
    """
    decided_ids = to_string_array([decision.finding_id for decision in decisions])
    decision_indices = find_indices(proposals["finding_id"], decided_ids)
    indices = np.flatnonzero(decision_indices >= 0)
    decision_indices = decision_indices[indices]
    decided = columnar.take_rows(proposals, indices)
    is_accepted, is_rejected = _classify_proposals(decided, row_codes[indices], decision_indices, decisions)
    new_values = _compute_new_values(decided, decision_indices, decisions)
    has_value = to_numpy(new_values.is_valid())
    copies = to_numpy(decided["copies"]) if "copies" in decided else np.ones(len(indices), np.int64)
    totals = columnar.create_table(
        finding_id=decided_ids,
        cells=columnar.sum_by_code(decision_indices, copies * (is_accepted | is_rejected), len(decisions)),
        valueless_cells=columnar.sum_by_code(
            decision_indices, copies * (is_accepted & ~has_value), len(decisions)
        ),
    )
    if not len(indices):
        return DecidedProposals(proposals, totals)

    # A cell that already has the edited value is confirmed. This gives a mirrored finding one direction.
    is_confirmed = is_accepted & to_numpy(pc.equal(new_values, decided["old"]).fill_null(False))
    is_forced = is_accepted & has_value & ~is_confirmed
    is_forced_proposal = np.zeros(len(row_codes), bool)
    is_forced_proposal[indices[is_forced]] = True
    proposals = _force_proposals(proposals, is_forced_proposal, pc.filter(new_values, is_forced))
    is_retained = np.ones(len(row_codes), bool)
    is_retained[indices[is_rejected | is_confirmed]] = False
    is_retained &= ~_find_superseded_changes(proposals, row_codes, is_retained, threshold)
    return DecidedProposals(columnar.filter_rows(proposals, is_retained), totals)


def _classify_proposals(
    decided: ColumnTable, row_codes: Array, decision_indices: Array, decisions: Sequence[Decision]
) -> tuple[Array, Array]:
    """Return the masks of the accepted and of the rejected proposals. Some are neither."""
    # Changing only one cell of a move would lose its value, so a value selects both cells.
    is_move = is_equal(decided["kind"], "misplaced")
    move_codes = columnar.combine_codes(row_codes, decision_indices)

    def has_listed_value(values_by_decision: list[tuple[str, ...]]) -> Array:
        is_listed = _find_old_values(decided, decisions, values_by_decision) >= 0
        result: Array = is_listed | (is_move & np.isin(move_codes, move_codes[is_listed & is_move]))
        return result

    accepts = np.array([decision.is_accepted for decision in decisions], bool)[decision_indices]
    is_covered = np.array([not decision.old_values for decision in decisions], bool)[decision_indices]
    is_covered |= has_listed_value([decision.old_values for decision in decisions])
    is_excluded = has_listed_value([decision.excluded_values for decision in decisions])
    return accepts & is_covered & ~is_excluded, np.where(accepts, is_excluded, is_covered & ~is_excluded)


def _find_old_values(
    decided: ColumnTable, decisions: Sequence[Decision], values_by_decision: list[tuple[str, ...]]
) -> Array:
    """Return the index of each old value in the concatenated lists, within its decision's list, or -1."""
    finding_ids = [
        decision.finding_id
        for decision, values in zip(decisions, values_by_decision, strict=True)
        for _ in values
    ]
    old_values = [value for values in values_by_decision for value in values]
    return find_row_indices(
        [decided["finding_id"], decided["old"]], [to_string_array(finding_ids), to_string_array(old_values)]
    )


def _compute_new_values(
    decided: ColumnTable, decision_indices: Array, decisions: Sequence[Decision]
) -> pa.Array:
    """Return the edited value of each proposal that has one, and otherwise its proposed value."""
    pair_indices = _find_old_values(
        decided, decisions, [tuple(old for old, _ in decision.new_by_old) for decision in decisions]
    )
    mapped_values = to_string_array([new for decision in decisions for _, new in decision.new_by_old])
    edited_values = pc.coalesce(
        mapped_values.take(pa.array(pair_indices, mask=pair_indices < 0)),
        to_string_array([decision.new_value for decision in decisions]).take(decision_indices),
    )
    columns = np.array([-1 if decision.column is None else decision.column for decision in decisions], int)
    is_in_column = columns[decision_indices] == to_numpy(decided["column_index"])
    return pc.if_else(is_in_column, pc.coalesce(edited_values, decided["new"]), decided["new"])


def _force_proposals(proposals: ColumnTable, is_forced: Array, new_values: pa.Array) -> ColumnTable:
    """Give the proposals in `is_forced` probability 1 and `new_values`. An edit cites its decision."""
    all_new_values = pc.replace_with_mask(proposals["new"], pa.array(is_forced), new_values)
    is_edited = pa.array(is_forced & to_numpy(pc.not_equal(all_new_values, proposals["new"]).fill_null(True)))
    edit_columns = {
        "kind": "given",
        "rule": concatenate_strings(EDIT_RULE_PREFIX, proposals["finding_id"]),
        "support": 0,
        "change_type": pc.if_else(
            pc.equal(proposals["old"], ""), ChangeType.FILL.value, ChangeType.REPLACE.value
        ),
    }
    return (
        proposals
        | {name: pc.if_else(is_edited, value, proposals[name]) for name, value in edit_columns.items()}
        | {"new": all_new_values, "probability": pc.if_else(is_forced, 1.0, proposals["probability"])}
    )


def _find_superseded_changes(
    proposals: ColumnTable, row_codes: Array, is_retained: Array, threshold: float
) -> Array:
    """Return the mask of the changes, other than the best, to a cell that has several.

    A normalized cell may also have a suggestion. If that is accepted, it supersedes the normalization.
    """
    indices = np.flatnonzero(is_applied(proposals, threshold) & is_retained)
    changes = columnar.take_rows(
        columnar.select_columns(proposals, "column_index", "probability", "kind", "finding_id"), indices
    )
    cell_codes = columnar.combine_codes(row_codes[indices], to_numpy(changes["column_index"]))
    is_normalization = find_indices(changes["kind"], to_string_array(NORMALIZATION_RULE_NAMES)) >= 0
    id_ranks = to_numpy(pc.rank(changes["finding_id"], tiebreaker="dense"))
    best_indices = find_first_per_group(
        cell_codes, -to_numpy(changes["probability"]), is_normalization, id_ranks
    )
    best_id_ranks = np.zeros(len(indices), id_ranks.dtype)
    best_id_ranks[cell_codes[best_indices]] = id_ranks[best_indices]
    result = np.zeros(len(row_codes), bool)
    result[indices] = id_ranks != best_id_ranks[cell_codes]
    return result
