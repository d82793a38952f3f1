"""Learns the rules for the formats of dates, times, numbers, booleans, telephone numbers and codes."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.normalization.value_formats.booleans import learn_boolean_rules
from garf_spark.normalization.value_formats.codes import learn_code_rules
from garf_spark.normalization.value_formats.date_orders import find_date_formats
from garf_spark.normalization.value_formats.dates import learn_date_rules
from garf_spark.normalization.value_formats.digits import (
    ZeroFractionRule,
    learn_digit_rules,
    learn_zero_fraction_rules,
)
from garf_spark.normalization.value_formats.evidence import ColumnContext
from garf_spark.normalization.value_formats.leading_zeros import learn_leading_zero_rules
from garf_spark.normalization.value_formats.numbers import learn_number_rules
from garf_spark.normalization.value_formats.phones import learn_phone_rules
from garf_spark.value_rules.text import get_lengths, matches_pattern

# The longest date with names, a time and an offset is shorter.
MAX_FORMATTED_LENGTH = 64
# A column has formatted values if at least this fraction of its rows have digits. The others can be remarks.
MIN_DIGIT_FRACTION = 0.5


class _ColumnState:
    """The `rules` learned so far for `column`, and the values with digits that they leave in `sample`."""

    def __init__(self, sample: NormalizationSample, column: int) -> None:
        self.rules: list[NormalizationRule] = []
        self.sample = sample
        self._column = column
        self._read_sample()

    def add_rules(self, rules: Sequence[NormalizationRule]) -> None:
        """Append `rules`, and apply them to a copy of the sample."""
        if rules:
            self.rules += rules
            sample = self.sample
            self.sample = NormalizationSample(
                sample.columns, dict(sample.uniform), dict(sample.grouped), sample.is_whole_table
            )
            self.sample.apply_rules(self._column, rules)
            self._read_sample()

    def _read_sample(self) -> None:
        values, counts = self.sample.count_values(self._column)
        is_formatted = _has_digit(values) & (get_lengths(values) <= MAX_FORMATTED_LENGTH)
        self.values = pc.filter(values, is_formatted)
        self.counts = counts[is_formatted]
        self.context = ColumnContext(self.sample, self._column)


def learn_format_rules(sample: NormalizationSample, column: int) -> list[NormalizationRule]:
    """Return the rules for `column` of `sample`, in their order of application."""
    values, counts = sample.count_values(column)
    state = _ColumnState(sample, column)
    if len(state.values) < 2 or state.counts.sum() < MIN_DIGIT_FRACTION * counts.sum():
        return list(learn_boolean_rules(column, values, counts))
    state.add_rules(learn_digit_rules(column, state.values, state.counts))
    state.add_rules(learn_zero_fraction_rules(column, state.values, state.counts))
    state.add_rules(learn_boolean_rules(column, *state.sample.count_values(column)))
    if date_formats := find_date_formats(state.values, state.counts):
        return [*state.rules, *learn_date_rules(column, date_formats, state.context)]
    state.add_rules(learn_phone_rules(column, state.values, state.counts, state.context))
    state.add_rules(learn_number_rules(column, state.values, state.counts))
    if not any(isinstance(rule, ZeroFractionRule) for rule in state.rules):
        # Until they are rewritten, thousands separators look like fractions.
        state.add_rules(learn_zero_fraction_rules(column, state.values, state.counts))
    for learn_rules in (learn_code_rules, learn_leading_zero_rules):
        state.add_rules(learn_rules(column, state.values, state.counts, state.context))
    return state.rules


def _has_digit(values: pa.Array) -> Array:
    is_ascii = pc.all(pc.string_is_ascii(values)).as_py() is not False
    return matches_pattern(values, "[0-9]" if is_ascii else r"\p{Nd}")
