"""Compares the cells of one column with their reference values."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, to_numpy
from garf_spark.core.number_syntax import FORMATTED_NUMBER_PATTERN, parse_numbers
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.deviations import classify_deviations
from garf_spark.value_rules.equivalence import is_degradation, is_equivalent
from garf_spark.value_rules.text import (
    get_lengths,
    is_equal,
    is_placeholder,
    matches_pattern,
    replace_pattern,
)
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# Longer runs of digits exceed the precision of a float, and are compared as text.
MAX_NUMBER_LENGTH = 15
_INVALID_TYPES = (DeviationType.TYPO, DeviationType.INVALID)


class Relation(IntEnum):
    """How a cell relates to its reference value."""

    # The reference has no value.
    UNKNOWN = 0
    EQUAL = 1
    # The same value in another form.
    EQUIVALENT = 2
    BLANK = 3
    # A misspelling of the reference value, or a spreadsheet error.
    INVALID = 4
    # Another plausible value.
    DIFFERENT = 5


def is_agreement(relations: Array) -> Array:
    """Whether each of `relations` is EQUAL or EQUIVALENT."""
    result: Array = (relations == Relation.EQUAL) | (relations == Relation.EQUIVALENT)
    return result


def stack_relations(rows: ColumnTable, column_count: int) -> Array:
    """Return the first `column_count` of the `_relation` columns of `rows`, as [column, row]."""
    return np.array([to_numpy(rows[f"_relation{number}"]) for number in range(column_count)])


@dataclass(frozen=True)
class ColumnComparator:
    """A mapped column of the input, with its `index` in the plan and what the model has learned about it."""

    index: int
    profile: ColumnProfile
    vocabulary: ColumnVocabulary
    normalizer: Normalizer

    def normalize_values(self, values: pa.Array) -> pa.Array:
        """Return `values` in the column's own form."""
        return self.normalizer.normalize_cells(self.index, values).write_into(values)

    def compare_values(self, observed: pa.Array, expected: pa.Array) -> Array:
        """Return the `Relation` of each of `observed` to the reference value in `expected`."""
        relations = np.where(is_equal(expected, ""), Relation.UNKNOWN, Relation.EQUAL).astype(np.int64)
        indices = np.flatnonzero((relations == Relation.EQUAL) & ~is_equal(observed, expected))
        if len(indices):
            sides = (observed.take(indices), expected.take(indices))
            codes = columnar.combine_codes(*(factorize_values(side)[1] for side in sides))
            representatives = columnar.select_representatives(codes)
            relations[indices] = self._compare_unequal(*(side.take(representatives) for side in sides))[codes]
        return relations

    def is_improvement(self, observed: pa.Array, expected: pa.Array) -> Array:
        """Whether each of `expected` is worth writing in place of the equivalent form in `observed`."""
        is_same_number = np.equal(_parse_numbers(observed), _parse_numbers(expected))
        result: Array = ~is_degradation(observed, expected) & ~(
            is_same_number & ~matches_pattern(expected, r"^0\d")
        )
        return result

    def _compare_unequal(self, observed: pa.Array, expected: pa.Array) -> Array:
        normalized = self.normalize_values(expected)
        observed_numbers = _parse_numbers(observed)
        expected_numbers = _parse_numbers(expected)
        are_numbers = np.isfinite(observed_numbers) & np.isfinite(expected_numbers)
        is_same_text = is_equal(_fold_text(observed), _fold_text(expected)) & ~is_equal(
            _fold_text(observed), ""
        )
        is_same_text |= is_equivalent(observed, expected) | is_equivalent(expected, observed)
        is_same = np.where(are_numbers, observed_numbers == expected_numbers, is_same_text)
        relations: Array = np.select(
            [is_same | is_equal(observed, normalized), is_placeholder(expected), is_placeholder(observed)],
            [Relation.EQUIVALENT, Relation.UNKNOWN, Relation.BLANK],
            Relation.DIFFERENT,
        )
        indices = np.flatnonzero((relations == Relation.DIFFERENT) & ~are_numbers)
        if len(indices) and self.profile.data_type.startswith(("string", "char", "varchar")):
            is_invalid = self._is_invalid(observed.take(indices), normalized.take(indices))
            relations[indices[is_invalid]] = Relation.INVALID
        return relations

    def _is_invalid(self, observed: pa.Array, expected: pa.Array) -> Array:
        # The reference may be in upper case where the input is not, or the reverse.
        has_same_case = pc.equal(pc.utf8_is_upper(observed), pc.utf8_is_upper(expected))
        observed, expected = (
            pc.if_else(has_same_case, side, pc.utf8_lower(side)) for side in (observed, expected)
        )
        is_established = np.zeros(len(observed), bool)
        deviations = classify_deviations(observed, expected, is_established, self.profile, self.vocabulary)
        return np.isin(deviations.deviation_type, _INVALID_TYPES)


def _parse_numbers(values: pa.Array) -> Array:
    return np.where(
        get_lengths(values) <= MAX_NUMBER_LENGTH, parse_numbers(values, FORMATTED_NUMBER_PATTERN), np.nan
    )


def _fold_text(values: pa.Array) -> pa.Array:
    """Remove case, accents, spaces and the punctuation that carries no meaning, as `+` and `#` can."""
    decomposed = pc.utf8_lower(pc.utf8_normalize(values, "NFKD"))
    marked = pc.replace_substring_regex(decomposed, r"^-|-$|(\d)[.,](\d)", r"\1#\2")
    return replace_pattern(marked, r"[\pM\s.,;'’()/_-]+", "")
