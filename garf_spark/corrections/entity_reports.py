"""The reports of several sources on the entities of the corrected rows.

An *entity* is a group of rows that describe one thing, and a *report* is one of its non-blank cells. A
corrected row gives the true value of its entity, against which all reports of that entity are scored.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from garf_spark.core.arrays import Array, count_values, to_string_array
from garf_spark.corrections.examples import WRONG_ROW_FRACTION, CorrectedRows
from garf_spark.execution.columnar import combine_codes
from garf_spark.value_rules.text import (
    build_signature_pattern,
    compute_signatures,
    is_placeholder,
    matches_pattern,
)

# A vote is tested on at least this many entities with several rows, and must be correct for this fraction.
MIN_ENTITY_COUNT = 5
MIN_VOTE_ACCURACY = 0.4
# With this many reports in another format than the true values, such reports do not vote.
MIN_MALFORMED_REPORTS = 5


class EncodedRows:
    """Dictionary codes of the observed and corrected `rows`, and of `entity_rows`. A missing value is -1."""

    def __init__(self, rows: CorrectedRows, entity_rows: pd.DataFrame) -> None:
        self.example_count = len(rows.observed)
        self.values = {}
        self.observed = {}
        self.corrected = {}
        self.entity_rows = {}
        for column in entity_rows.columns:
            parts = [
                rows.observed[column],
                rows.corrected.get(column, rows.observed[column]),
                entity_rows[column],
            ]
            codes, values = pd.factorize(np.concatenate([part.to_numpy(object) for part in parts]))
            codes[is_placeholder(to_string_array(values))[codes]] = -1
            self.values[column] = values
            self.observed[column], self.corrected[column], self.entity_rows[column] = np.split(
                codes, [self.example_count, 2 * self.example_count]
            )

    def encode_entities(self, entity: Sequence[int]) -> tuple[Array, Array]:
        """Return the codes of `entity` in the corrected rows and in `entity_rows`. Another entity is -1."""
        keys = np.stack([np.append(self.corrected[column], self.entity_rows[column]) for column in entity])
        codes = np.zeros(keys.shape[1], np.int64)
        for column_codes in keys:
            codes = combine_codes(codes, column_codes + 1)
        codes = np.where((keys >= 0).all(axis=0), codes, -1)
        example_codes = codes[: self.example_count]
        codes = pd.Index(np.unique(example_codes[example_codes >= 0])).get_indexer(codes)
        return codes[: self.example_count], codes[self.example_count :]


class EntityReports:
    """The reports of one column on the entities whose true value is known and that have several reports."""

    def __init__(
        self, table: EncodedRows, entity: tuple[int, ...], entity_codes: tuple[Array, Array], column: int
    ) -> None:
        self.table = table
        self.entity = entity
        self.column = column
        self.example_entities, row_entities = entity_codes
        # The last entry is that of the code -1.
        size = table.example_count + 1
        self.true_values = np.full(size, -1)
        has_value = (self.example_entities >= 0) & (table.corrected[column] >= 0)
        self.true_values[self.example_entities[has_value]] = table.corrected[column][has_value]
        is_report = (row_entities >= 0) & (table.entity_rows[column] >= 0)
        self.has_several_reports = np.bincount(row_entities[is_report], minlength=size) > 1
        self.is_scored = self.has_several_reports & (self.true_values >= 0)
        self.row_indices = np.flatnonzero(is_report & self.has_several_reports[row_entities])
        self.entities = row_entities[self.row_indices]
        self.values = table.entity_rows[column][self.row_indices]
        self.is_correct = self.values == self.true_values[self.entities]

    @cached_property
    def value_pattern(self) -> str:
        """The format of the true values if it has digits and several reports lack it, or else ""."""
        values = self.table.values[self.column]
        signatures, counts = count_values(
            compute_signatures(to_string_array(values[self.true_values[self.is_scored]]))
        )
        pattern = build_signature_pattern([signatures[0].as_py()])
        malformed_count = (~matches_pattern(to_string_array(values[self.values]), pattern)).sum()
        is_format = "9" in signatures[0].as_py() and counts[0] >= (1 - WRONG_ROW_FRACTION) * counts.sum()
        return pattern if is_format and malformed_count >= MIN_MALFORMED_REPORTS else ""

    @cached_property
    def is_well_formed(self) -> Array:
        """Whether each report matches `value_pattern`."""
        return matches_pattern(
            to_string_array(self.table.values[self.column][self.values]), self.value_pattern
        )

    def find_repairable_entities(self) -> set[int]:
        """Return the entities in which the user replaced a value by one that another report has.

        There are none unless enough entities with different true values have a correct report.
        """
        is_reported = np.bincount(self.entities[self.is_correct], minlength=len(self.true_values)) > 0
        true_values = self.true_values[self.is_scored]
        if (
            len(true_values) < MIN_ENTITY_COUNT
            or len(set(true_values)) < 2
            or is_reported.sum() < MIN_VOTE_ACCURACY * len(true_values)
        ):
            return set()
        observed = self.table.observed[self.column]
        is_replaced = (observed >= 0) & (observed != self.table.corrected[self.column])
        return set(self.example_entities[is_replaced & is_reported[self.example_entities]])
