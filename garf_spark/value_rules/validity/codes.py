"""The base class of the rules for codes, which correct an invalid code to one that the column has."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.value_rules.similarity import find_near_pairs
from garf_spark.value_rules.spell_checker import MAX_TOKENS
from garf_spark.value_rules.text import matches_pattern
from garf_spark.value_rules.validity.base import (
    INVALID_VALUE_ODDS,
    SUGGESTION_ODDS,
    UNLISTED_ODDS,
    Corrections,
    ValidityRule,
)
from garf_spark.value_rules.validity.neighbors import (
    HOMOGLYPHS,
    MAX_HOMOGLYPH_RATIO,
    list_homoglyph_substitutions,
    select_neighbors,
)

# The alphabet and the size of the code space are measured on this many distinct values.
MAX_MEASURED_VALUES = 1_000
MAX_ALPHABET_SIZE = 64
# The pseudo-count of rows with a valid code that is not stored.
UNSTORED_PSEUDO_COUNT = 0.5
# The true value is no neighbor with this weight, relative to an unstored neighbor. A checksum thus never
# proves a code that the column does not have, unless a homoglyph explains the error.
NO_MATCH_WEIGHT_RATIO = 0.25
# A repeated code may be real unless its neighbor is this many times as frequent.
MIN_TARGET_COUNT_RATIO = 10
# The odds that an invalid code with a neighbor is real, if as many have no neighbor as have one.
ISOLATED_CODE_ODDS = 0.1
# These odds list a code that has no correction, but do not let a dependency's suggestion be applied.
UNCORRECTED_CODE_ODDS = 0.15
# They grow by this multiple of the fraction of the rows with an uncorrected code, which ends listing at 2%.
UNCORRECTED_FRACTION_WEIGHT = 5.0
# The number of invalid sample values on which those statistics are measured.
MAX_MEASURED_VIOLATIONS = 2_000


@dataclass(frozen=True, kw_only=True)
class CodeRule(ValidityRule):
    """A rule for a column of codes. All stored codes have one weight, so equally close ones are a tie."""

    # The repeated codes of the sample, valid or not, and their counts. Empty if the table has tenants.
    codes: tuple[str, ...] = field(default=(), repr=False)
    counts: tuple[int, ...] = field(default=(), repr=False)
    # The weight of any other valid code: its expected count, relative to the mean of `counts`.
    unstored_weight: float = 1.0
    alphabet: str = ""
    # The likelihood of a homoglyph, relative to any other edit.
    homoglyph_ratio: float = MAX_HOMOGLYPH_RATIO
    # The odds that an invalid code is real, if it has a correction and if it has none.
    corrected_odds: float = INVALID_VALUE_ODDS
    uncorrected_odds: float = UNCORRECTED_CODE_ODDS

    @abstractmethod
    def is_valid(self, values: pa.Array) -> Array:
        """Return whether each of `values` may be written."""

    def compute_variant_odds(self, value: str, neighbor: str) -> float:
        """Return the added odds that `value` is real: `neighbor` with an affix, or its parent code."""
        shorter, longer = sorted((value, neighbor), key=len)
        is_doubled = value in (neighbor[0] + neighbor, neighbor + neighbor[-1])
        return SUGGESTION_ODDS if shorter in longer and not is_doubled else 0.0

    def fit_codes(self, values: pa.Array, counts: Array, has_tenants: bool) -> Self:
        """Return a copy with `support` and the fields of this class fitted.

        Args:
            values: The distinct values of the sample, by descending count.
            counts: Their counts.
            has_tenants: If true, no code is stored, since it may belong to another tenant.
        """
        is_valid = self.is_valid(values)
        is_violation = self.is_violated_by(values)
        is_storable = (counts > 1) & (is_valid | is_violation) & (not has_tenants)
        stored_indices = np.flatnonzero(is_storable)[:MAX_TOKENS]
        target_counts = counts[stored_indices[is_valid[stored_indices]]]
        valid_values = pc.filter(values, is_valid)
        measured_values = valid_values[:: len(valid_values) // MAX_MEASURED_VALUES + 1].to_pylist()
        unstored_count = counts[is_valid].sum() - target_counts.sum() + UNSTORED_PSEUDO_COUNT
        expected_count = unstored_count / self.estimate_space_size(measured_values)
        character_counts = Counter("".join(measured_values))
        rule = replace(
            self,
            support=int(counts[is_valid].sum()),
            codes=tuple(values.take(stored_indices).to_pylist()),
            counts=tuple(counts[stored_indices].tolist()),
            unstored_weight=float(min(expected_count / target_counts.mean(), 1) if len(target_counts) else 1),
            alphabet="".join(sorted(dict(character_counts.most_common(MAX_ALPHABET_SIZE)))),
        )
        return rule._fit_odds(pc.filter(values, is_violation), counts[is_violation])

    def estimate_space_size(self, values: list[str]) -> float:
        """Estimate the number of possible codes from the characters that `values` have at each position."""
        values_by_length: dict[int, list[str]] = {}
        for value in values:
            values_by_length.setdefault(len(value), []).append(value)
        return sum(
            prod(float(len(set(characters))) for characters in zip(*group, strict=True))
            for group in values_by_length.values()
        )

    def _fit_odds(self, violations: pa.Array, counts: Array) -> Self:
        """Return a copy with both odds fitted to the `violations` without a neighbor, and their `counts`."""
        step = len(violations) // MAX_MEASURED_VIOLATIONS + 1
        is_isolated = ~self.has_possible_correction(violations[::step])
        isolated_ratio = is_isolated.sum() / ((~is_isolated).sum() + 1)
        isolated_fraction = step * counts[::step][is_isolated].sum() / (self.support + counts.sum())
        return replace(
            self,
            corrected_odds=float(INVALID_VALUE_ODDS + ISOLATED_CODE_ODDS * isolated_ratio),
            uncorrected_odds=float(UNCORRECTED_CODE_ODDS + UNCORRECTED_FRACTION_WEIGHT * isolated_fraction),
        )

    @cached_property
    def _code_array(self) -> pa.Array:
        return to_string_array(self.codes)

    @cached_property
    def _targets(self) -> pa.Array:
        return pc.filter(self._code_array, self.is_valid(self._code_array))

    def has_valid_substitution(self, values: pa.Array) -> Array:
        """Return whether replacing homoglyphs makes each of `values` valid."""
        result = np.zeros(len(values), bool)
        indices = np.flatnonzero(matches_pattern(values, f"[0{HOMOGLYPHS}]"))
        substitutions = pa.array(
            [list(list_homoglyph_substitutions(value)) for value in values.take(indices).to_pylist()],
            pa.list_(pa.string()),
        )
        result[
            indices[to_numpy(pc.list_parent_indices(substitutions))[self.is_valid(substitutions.flatten())]]
        ] = True
        return result

    def has_possible_correction(self, values: pa.Array) -> Array:
        """Return whether a homoglyph substitution or an edit to a stored code makes `values` valid."""
        result = self.has_valid_substitution(values)
        value_indices, _, edit_counts = find_near_pairs(values, self._targets)
        result[value_indices[edit_counts == 1]] = True
        return result

    def _compute_weights(self, candidates: pa.Array) -> Array:
        is_stored = find_indices(candidates, self._targets) >= 0
        return np.where(is_stored, 1.0, self.unstored_weight * self.is_valid(candidates))

    def correct_values(self, values: pa.Array) -> Corrections:
        """Return the corrections of `values`, which are distinct violations."""
        indices = np.flatnonzero(self.has_possible_correction(values))
        neighbors, neighbor_odds = select_neighbors(
            values.take(indices),
            self.alphabet,
            self._compute_weights,
            NO_MATCH_WEIGHT_RATIO * self.unstored_weight,
            self.homoglyph_ratio,
        )
        count_by_code = dict(zip(self.codes, self.counts, strict=True))
        new_values: list[str | None] = [None] * len(values)
        # A repeated violation without a valid neighbor is in a second valid format.
        is_other_format = find_indices(values, self._code_array) >= 0
        is_other_format[indices] = False
        correct_odds = np.where(is_other_format, UNLISTED_ODDS, self.uncorrected_odds)
        if self.is_conclusive:
            correct_odds[:] = INVALID_VALUE_ODDS
        for index, neighbor in zip(indices, neighbors.to_pylist(), strict=True):
            if neighbor is None:
                continue
            value = values[index].as_py()
            new_values[index] = neighbor
            if neighbor in list_homoglyph_substitutions(value):
                odds = INVALID_VALUE_ODDS
            else:
                is_frequent = MIN_TARGET_COUNT_RATIO * count_by_code.get(value, 0) > count_by_code.get(
                    neighbor, 1
                )
                odds = self.corrected_odds + SUGGESTION_ODDS * is_frequent
            correct_odds[index] = odds + self.compute_variant_odds(value, neighbor)
        wrong_replacement_odds = np.zeros(len(values))
        wrong_replacement_odds[indices] = neighbor_odds
        return Corrections(to_string_array(new_values), correct_odds, wrong_replacement_odds)
