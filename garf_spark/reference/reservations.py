"""The reasons why a cell that differs from a reference table may be right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.core.number_syntax import QUANTITY_PATTERN
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference.comparison import Relation, is_agreement
from garf_spark.reference.history import CellHistory
from garf_spark.reference.key_search import KeySearch
from garf_spark.row_rules.base import RowRule
from garf_spark.value_rules.text import matches_pattern

# A value in this fraction of the rows of its key is too frequent for a random error.
MIN_COMMON_FRACTION = 0.2


class Reservation(Enum):
    """The reasons to only suggest a reference value, in order of precedence: a clause and a probability."""

    UNRELIABLE = (", which too many rows contradict", 0.05)
    CHANGED_OVER_TIME = (", which may have changed over time", 0.05)
    OTHER_ENTITY = (", in a row that differs in several columns or fits another key", 0.3)
    EXCEPTION = (", where the row may be a valid exception", 0.3)
    OTHER_FORMAT = (", which is in another format than the column", 0.8)


@dataclass(frozen=True)
class ColumnTraits:
    """What all rows show about each mapped column.

    Attributes:
        is_reliable: Whether the agreement exceeds chance. If not, the two columns may differ in meaning.
        shares_format: Whether most agreeing cells have the reference's exact text.
        is_time_varying: Whether the values of a key change over time, which validity dates would cover.
        has_validity: Whether the reference has validity dates.
    """

    is_reliable: Array
    shares_format: Array
    is_time_varying: Array
    has_validity: bool


def find_reservations(
    rows: ColumnTable,
    search: KeySearch,
    traits: ColumnTraits,
    identities: Sequence[RowRule],
    has_other_key: Array,
) -> dict[int, dict[Reservation, Array]]:
    """Return, by the number of each attribute that has a difference, the rows with each reservation.

    Args:
        rows: The compared rows of one key partition.
        search: Has the mapped columns.
        traits: The traits of those columns.
        identities: The arithmetic rules that read an attribute.
        has_other_key: Whether the attributes of each row are those of another reference row.
    """
    numbers = range(search.scheme.key_count, len(search.columns))
    relations = {number: to_numpy(rows[f"_relation{number}"]) for number in numbers}
    histories = {
        number: CellHistory.from_rows(rows, number)
        for number in numbers
        if (relations[number] > Relation.EQUIVALENT).any()
    }
    is_different = {
        number: (relations[number] == Relation.DIFFERENT) & traits.is_reliable[number] for number in histories
    }
    may_be_historical = {
        number: is_different[number]
        & _may_have_changed(history, traits.is_time_varying[number])
        & (not traits.has_validity)
        for number, history in histories.items()
    }
    zeros = np.zeros(len(has_other_key), int)
    difference_counts = sum(is_different.values(), zeros)
    change_counts = sum(may_be_historical.values(), zeros)
    agreement_counts = sum(map(is_agreement, relations.values()), zeros)
    is_unconfirmed = (
        (agreement_counts == 0) & (difference_counts > 0) & (traits.is_reliable[numbers].sum() > 1)
    )
    result = {}
    for number, history in histories.items():
        is_varying = traits.is_time_varying[number]
        is_interleaved = history.is_interleaved
        other_changes = change_counts - may_be_historical[number]
        other_differences = difference_counts - is_different[number]
        # Columns change together, as those of an address do, unless this one had its value before and after.
        has_changed = may_be_historical[number] | (
            (other_changes > 0) & ~is_interleaved & is_different[number]
        )
        is_other_entity = other_differences - other_changes > 1 - is_different[number]
        is_other_value = is_different[number] if is_varying else may_be_historical[number]
        has_changed |= ~is_different[number] & _precedes_change(rows, history, is_other_value, other_changes)
        # A new name can resemble a misspelling of the old one.
        has_changed |= (
            (relations[number] == Relation.INVALID)
            & _may_have_changed(history, False)
            & (not traits.has_validity)
        )
        is_explained, is_proven = _test_identities(rows, search, number, identities)
        is_exception = is_explained | _is_exception(rows, number, history, is_varying)
        result[number] = {
            Reservation.UNRELIABLE: np.full(len(zeros), not traits.is_reliable[number]),
            Reservation.CHANGED_OVER_TIME: has_changed & ~is_proven,
            Reservation.OTHER_ENTITY: (is_other_entity | is_unconfirmed | has_other_key) & ~is_proven,
            Reservation.EXCEPTION: is_exception & is_different[number] & ~is_proven,
        }
    return result


def _may_have_changed(history: CellHistory, is_varying: bool) -> Array:
    """Whether the times of the rows allow that the observed value was right at its time."""
    if is_varying:
        return ~history.is_interleaved
    result: Array = history.is_disjoint & (history.observed.counts > 1)
    return result


def _precedes_change(
    rows: ColumnTable, history: CellHistory, is_other_value: Array, other_changes: Array
) -> Array:
    """Whether a blank or misspelled cell may stand for another value than the current one."""
    versions = to_numpy(rows["_version"]) + 1
    has_other_value = np.bincount(versions, is_other_value)[versions] > 0
    times = to_numpy(rows["_time"])
    is_current = (history.expected.first_times < times) & (times <= history.expected.last_times)
    result: Array = (has_other_value | (other_changes > 0)) & ~is_current
    return result


def _is_exception(rows: ColumnTable, number: int, history: CellHistory, is_varying: bool) -> Array:
    """Whether the observed value may be a temporary one, such as a special price, or is too frequent."""
    counts = history.observed.counts
    if is_varying:
        result: Array = (counts > 1) | matches_pattern(rows[f"_reference{number}"], QUANTITY_PATTERN)
        return result
    is_common = (counts > 1) & (counts >= MIN_COMMON_FRACTION * (counts + history.expected.counts))
    result = is_common & (history.expected.counts > 0) & ~history.is_interleaved
    return result


def _test_identities(
    rows: ColumnTable, search: KeySearch, number: int, identities: Sequence[RowRule]
) -> tuple[Array, Array]:
    """Return whether an identity holds only with the observed value, and whether only with the other one."""
    index = search.columns[number].index
    is_explained = np.zeros(len(rows["_time"]), bool)
    is_proven = is_explained.copy()
    for rule in identities:
        if index in rule.target_columns:
            values = {column: rows[str(column)] for column in rule.columns}
            is_tested, is_violated = rule.find_violations(values | {index: rows[f"_value{number}"]})
            is_tested_after, is_violated_after = rule.find_violations(
                values | {index: rows[f"_reference{number}"]}
            )
            is_explained |= is_tested & ~is_violated & is_violated_after
            is_proven |= is_violated & is_tested_after & ~is_violated_after
    return is_explained, is_proven & ~is_explained
