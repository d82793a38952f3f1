"""The value counts of one dependency in one key partition, and the statistics of their LHS groups."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, look_up_values, to_numpy
from garf_spark.counting import time_ranges
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable, reduce_by_code, sum_by_code

# The integer columns of GROUP_STATISTICS.
COUNT_COLUMNS = (
    "observed_count",
    "non_blank_count",
    "blank_count",
    "singleton_count",
    "repeated_value_count",
    "squared_count_sum",
    "top_alternative_count",
)


class CountMergeMode(Enum):
    """How the counts of a batch combine with the prior RULE_COUNTS of a model or of an earlier round."""

    # The prior counts supply only their confidences.
    BATCH_ONLY = auto()
    MODEL_ONLY = auto()
    # The maximum and not the sum, so that rows that the model has learned are not counted twice.
    MAX = auto()
    SUM = auto()


class ValueCounts:
    """The final aggregation of partial counts. An array has an entry per value count unless stated otherwise.

    Attributes:
        keys: The key of each LHS group.
        group_index: The LHS group.
        values: The right-hand side value.
        is_blank: Whether that value is blank.
        index_by_partial_count: For each input partial count, the value count that includes it.
        batch_count: The rows of the batch.
        prior_count: The rows that the model has learned.
        row_count: The two, merged according to the merge mode.
        is_majority: Whether the value is the most frequent non-blank one of its group, and so its rule.
        is_group_in_model: Per group, whether the model has learned any of its rows.
        has_rule: Per group, whether it may propose its majority value.
    """

    def __init__(
        self, partial_counts: list[ColumnTable], prior_counts: list[ColumnTable], merge_mode: CountMergeMode
    ) -> None:
        """Merge tables of PARTIAL_COUNTS with `prior_counts`, tables of RULE_COUNTS, by `merge_mode`."""
        is_applying_model = merge_mode in (CountMergeMode.MODEL_ONLY, CountMergeMode.MAX)
        is_batch_only = merge_mode is CountMergeMode.BATCH_ONLY
        partial_row_count = sum(map(columnar.count_rows, partial_counts))
        from_batch = slice(None, partial_row_count)
        from_model = slice(partial_row_count, None)
        if merge_mode is CountMergeMode.MODEL_ONLY:
            partial_counts = [table | _create_newest_time_ranges(table) for table in partial_counts]
        tables = [*partial_counts, *([] if is_batch_only else prior_counts)]
        names = ["key", "value", "n", *time_ranges.select_time_ranges(tables[0])]
        rows = columnar.concat_tables([columnar.select_columns(table, *names) for table in tables])

        self.keys, key_codes = factorize_values(rows["key"])
        pair_codes = columnar.combine_codes(key_codes, factorize_values(rows["value"])[1])
        representatives = columnar.select_representatives(pair_codes)
        pair_count = len(representatives)
        self.group_index = key_codes[representatives]
        self.values = rows["value"].take(representatives)
        self.is_blank = to_numpy(pc.equal(self.values, ""))
        self.index_by_partial_count = pair_codes[from_batch]
        self._time_ranges = time_ranges.aggregate_time_ranges(rows, pair_codes, pair_count)

        input_counts = to_numpy(rows["n"])
        self.batch_count = sum_by_code(pair_codes[from_batch], input_counts[from_batch], pair_count)
        self.prior_count = sum_by_code(pair_codes[from_model], input_counts[from_model], pair_count)
        self.row_count = _merge_counts(self.batch_count, self.prior_count, merge_mode)
        self.is_group_in_model = self.sum_by_group(self.prior_count) > 0
        self.has_rule = self.is_group_in_model | (not is_applying_model)
        self._is_unseen = (self.prior_count == 0) & is_applying_model

        non_blank_rows = self.row_count * ~self.is_blank
        self._non_blank_by_group = self.sum_by_group(non_blank_rows)
        self._majority_index, self._tied_index = self.find_majorities(non_blank_rows)
        self.is_majority = self._majority_index[self.group_index] == np.arange(pair_count)
        self._confidences = self._join_confidences(
            prior_counts, None if is_batch_only else key_codes[from_model]
        )

    def sum_by_group(self, values: Array) -> Array:
        """Sum `values`, which have an entry per value count, for each LHS group."""
        return sum_by_code(self.group_index, values, len(self.keys))

    def find_majorities(self, counts: Array) -> tuple[Array, Array]:
        """Return for each group the index of the largest of `counts`, and that of a tied one.

        Ties are ordered by value. An index is -1 if no such positive count exists.
        """
        group_index = self.group_index
        max_counts = reduce_by_code(np.maximum, group_index, counts, len(self.keys), 0)
        largest = np.flatnonzero((counts == max_counts[group_index]) & (counts > 0))
        majority_index, tied_index = np.full((2, len(self.keys)), -1)
        majority_index[group_index[largest]] = largest
        tied = largest[np.bincount(group_index[largest])[group_index[largest]] > 1]
        sort_keys = pa.table({"group": group_index[tied], "value": self.values.take(tied)})
        tied = tied[to_numpy(pc.sort_indices(sort_keys, [("group", "ascending"), ("value", "ascending")]))]
        run_starts = np.flatnonzero(np.diff(group_index[tied], prepend=-1))
        tied_groups = group_index[tied[run_starts]]
        majority_index[tied_groups] = tied[run_starts]
        tied_index[tied_groups] = tied[run_starts + 1]
        return majority_index, tied_index

    def compute_statistics(self, time_indices: list[int]) -> ColumnTable:
        """Return a GROUP_STATISTICS row for each value count, comparing the time ranges at `time_indices`."""
        group_index = self.group_index
        non_blank_rows = self.row_count * ~self.is_blank
        alternative_index, alternative_count = self._find_top_alternatives(non_blank_rows)
        has_candidate = (alternative_count > 0) & (self.is_blank | (alternative_count >= self.row_count))
        is_time_disjoint = np.zeros(len(group_index), bool)
        for time_index in time_indices:
            is_time_disjoint[has_candidate] |= time_ranges.is_time_disjoint(
                self._time_ranges, time_index, np.flatnonzero(has_candidate), alternative_index[has_candidate]
            )

        blank_by_group = self.sum_by_group(self.row_count - non_blank_rows)
        is_repeated = non_blank_rows > 1
        squared_counts = is_repeated * non_blank_rows.astype(np.float64) ** 2
        counts = {
            "observed_count": self.row_count,
            "non_blank_count": self._non_blank_by_group[group_index],
            "blank_count": blank_by_group[group_index],
            "singleton_count": self.sum_by_group(non_blank_rows == 1)[group_index],
            "repeated_value_count": self.sum_by_group(is_repeated)[group_index],
            "squared_count_sum": np.bincount(group_index, squared_counts, len(self.keys))[group_index],
            "top_alternative_count": alternative_count,
        }
        # A group with a single row is no evidence about that row, so all its counts are zero.
        is_informative = (self._non_blank_by_group + blank_by_group > 1)[group_index] | (
            alternative_count > 0
        )
        return columnar.create_table(
            **{name: _downcast_counts(values * is_informative) for name, values in counts.items()},
            top_alternative=self.values.take(pa.array(alternative_index, mask=~has_candidate)),
            is_time_disjoint=is_time_disjoint,
            has_drifted=np.zeros(len(group_index), bool),
            is_unseen=self._is_unseen,
            novelty=np.zeros(len(group_index), bool),
            group_index=group_index,
        )

    def to_table(self) -> ColumnTable:
        """Return the table of a VALUE_COUNTS block."""
        return columnar.create_table(
            key=self.keys.take(self.group_index),
            value=self.values,
            n=self.row_count,
            total=self._non_blank_by_group[self.group_index],
            leads=self.is_majority,
            **self._time_ranges,
            **{name: values[self.group_index] for name, values in self._confidences.items()},
            group_index=self.group_index,
        )

    def _find_top_alternatives(self, non_blank_rows: Array) -> tuple[Array, Array]:
        """Return the index and the count of the most frequent other non-blank value of each value's group.

        For a majority value, the index is -1 unless the alternative is tied with it.
        """
        group_index = self.group_index
        minority_rows = non_blank_rows * ~self.is_majority
        runner_up_counts = reduce_by_code(np.maximum, group_index, minority_rows, len(self.keys), 0)
        indices = np.where(self.is_majority, self._tied_index[group_index], self._majority_index[group_index])
        counts = np.where(
            self.is_majority, runner_up_counts[group_index], non_blank_rows[indices] * (indices >= 0)
        )
        return indices, counts * self.has_rule[group_index]

    def _join_confidences(self, prior_counts: list[ColumnTable], key_codes: Array | None) -> dict[str, Array]:
        """Return each group's prior `confidence` and `objection`.

        `key_codes` holds the group of each row of `prior_counts`, or is None if those were not counted.
        """
        confidences = {
            "confidence": np.full(len(self.keys), np.nan),
            "objection": np.zeros(len(self.keys), np.float32),
        }
        if prior_counts:
            rules = columnar.concat_tables(
                [columnar.select_columns(table, "key", *confidences) for table in prior_counts]
            )
            if key_codes is None:
                key_codes = look_up_values(rules["key"], self.keys, np.arange(len(self.keys)), -1)
            is_matched = key_codes >= 0
            for name, values in confidences.items():
                values[key_codes[is_matched]] = to_numpy(rules[name])[is_matched]
        return confidences


def _merge_counts(batch_count: Array, prior_count: Array, merge_mode: CountMergeMode) -> Array:
    if merge_mode is CountMergeMode.MODEL_ONLY:
        return prior_count
    merge = np.maximum if merge_mode is CountMergeMode.MAX else np.add
    merged: Array = merge(batch_count, prior_count)
    return merged


def _downcast_counts(counts: Array) -> Array:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _create_newest_time_ranges(partial_counts: ColumnTable) -> ColumnTable:
    """Without the batch's own counts, a value that the model has not learned is assumed to be the newest."""
    row_count = columnar.count_rows(partial_counts)
    times = {
        name: time_ranges.NEWEST_TIME if name.startswith("first_") else time_ranges.MISSING_LAST_TIME
        for name in time_ranges.select_time_ranges(partial_counts)
    }
    return {name: pa.array(np.full(row_count, time)) for name, time in times.items()}
