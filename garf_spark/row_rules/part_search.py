"""Finds the parts of codes that equal or determine another column."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import factorize_values
from garf_spark.core.number_syntax import UNSIGNED_INTEGER_PATTERN, parse_numbers
from garf_spark.row_rules.exemptions import find_exemptions
from garf_spark.row_rules.parts import PartRule, extract_parts
from garf_spark.row_rules.sample import RowSample, find_modes
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.value_rules.text import extract_digits, get_lengths, is_equal, is_placeholder, matches_pattern

# The work is the product of these three and the number of parts.
MAX_CODE_COLUMNS = 6
MAX_PREDICTED_COLUMNS = 40
MAX_SEARCHED_ROWS = 1_000
MAX_PART_RULES = 4
# Codes that repeat more have groups, in which a dependency finds the same errors.
MIN_DISTINCT_RATIO = 0.3
# A code is at most this long on average, and this fraction of the values has a digit and the part.
MAX_CODE_LENGTH = 40
MIN_CODE_FRACTION = 0.8
# A part is mapped from this many rows, of which this fraction agree. A part that equals the value needs one.
MIN_PART_ROWS = 10
MIN_PART_AGREEMENT = 0.8
# The mapped parts cover this fraction of all rows, and at most this fraction of those violate the rule.
MIN_COVERAGE = 0.7
MAX_VIOLATION_RATE = 0.05
# The rule predicts this many rows, and this fraction of them, with a value other than the most frequent.
MIN_INFORMATIVE_ROWS = 20
MIN_INFORMATIVE_FRACTION = 0.2
# Bounds the size of a stored model.
MAX_PARTS = 2_000
# Rarer blanks are omissions.
MAX_FILLED_BLANK_FRACTION = 0.05
# Numbers that span at most this multiple of their count are a sequence, whose prefix is the row order.
MAX_SEQUENCE_SPREAD = 5

_SEPARATORS = r"\s\-_/.:,;|#()+"
# By the part's name. Of two parts that predict a column equally well, the earlier is kept.
_PATTERN_BY_PART = {
    **{
        f"segment {index + 1}": (
            f"^[{_SEPARATORS}]*(?:[^{_SEPARATORS}]+[{_SEPARATORS}]+){{{index}}}(?P<part>[^{_SEPARATORS}]+)"
        )
        for index in range(4)
    },
    "the last segment": f"[{_SEPARATORS}](?P<part>[^{_SEPARATORS}]+)$",
    "the text before the digits": "^(?P<part>[^0-9]+)[0-9]",
    "the text after the digits": "[0-9](?P<part>[^0-9]+)$",
}
# These apply only to codes of one length: the first digit of 950 has nothing in common with that of 9,500.
_PATTERN_BY_PREFIX = {
    "the first character": "^(?P<part>.)",
    **{f"the prefix of {length} characters": f"^(?P<part>.{{{length}}})." for length in (2, 3, 4)},
}


def learn_part_rules(
    sample: RowSample, excluded_columns: Collection[int], has_tenants: bool
) -> list[PartRule]:
    """Return at most one rule for each predicted column.

    Args:
        sample: The uniform sample.
        excluded_columns: The columns that are not to be predicted.
        has_tenants: If true, only equal parts are learned: a mapping would carry values between tenants.
    """
    search_sample = sample.subsample_rows(MAX_SEARCHED_ROWS)
    code_columns = [
        column for column in sample.column_indices if _is_code_column(sample, search_sample, column)
    ]
    predicted_columns = [
        column
        for column in sample.column_indices
        if sample.columns[column].role is ColumnRole.CATEGORY and column not in excluded_columns
    ][:MAX_PREDICTED_COLUMNS]
    candidates = [
        (error_rate, rule)
        for code_column in code_columns[:MAX_CODE_COLUMNS]
        for error_rate, rule in _propose_rules(search_sample, sample, code_column, predicted_columns)
    ]
    rules: dict[int, PartRule] = {}
    for _, candidate in sorted(candidates, key=lambda entry: entry[0]):
        if candidate.column not in rules and len(rules) < MAX_PART_RULES:
            rule = _fit_rule(sample, candidate, has_tenants)
            if rule:
                rules[rule.column] = rule
    return list(rules.values())


def _is_code_column(sample: RowSample, search_sample: RowSample, column: int) -> bool:
    profile = sample.columns[column]
    is_repeated = profile.distinct_count < MIN_DISTINCT_RATIO * len(sample)
    if (
        is_repeated
        or profile.role is ColumnRole.MEASURE
        or profile.is_temporal
        or profile.mean_length > MAX_CODE_LENGTH
    ):
        return False
    return bool(matches_pattern(search_sample.get_values(column), "[0-9]").mean() >= MIN_CODE_FRACTION)


def _propose_rules(
    search_sample: RowSample, sample: RowSample, code_column: int, predicted_columns: Collection[int]
) -> Iterator[tuple[float, PartRule]]:
    """Yield rules without their mapping, each with its error rate on `search_sample`."""
    codes = search_sample.get_values(code_column)
    seen_parts: list[pa.Array] = [codes]
    has_one_length = np.bincount(get_lengths(codes)).max() >= MIN_CODE_FRACTION * len(codes)
    patterns = _PATTERN_BY_PART | (_PATTERN_BY_PREFIX if has_one_length else {})
    for part_name, pattern in patterns.items():
        parts = extract_parts(codes, pattern)
        has_part = ~is_equal(parts, "")
        if has_part.mean() < MIN_CODE_FRACTION or any(map(parts.equals, seen_parts)):
            continue
        seen_parts.append(parts)
        distinct_parts, part_codes = factorize_values(parts)
        if len(distinct_parts) < 2 or 2 * len(distinct_parts) > len(parts):
            continue
        for column in predicted_columns:
            values, value_codes = search_sample.encode_column(column)
            is_tested = (
                has_part & ~is_equal(values, "")[value_codes] & (np.bincount(part_codes)[part_codes] > 1)
            )
            if column == code_column or is_tested.sum() < MIN_INFORMATIVE_ROWS:
                continue
            mode_counts, _ = find_modes(part_codes[is_tested], value_codes[is_tested])
            # The first row of each part agrees with itself, and the most frequent value with any part.
            trial_count = is_tested.sum() - len(mode_counts)
            error_rate = (is_tested.sum() - mode_counts.sum()) / max(trial_count, 1)
            informative_fraction = 1 - np.bincount(value_codes[is_tested]).max() / is_tested.sum()
            is_predictive = (
                error_rate <= 2 * MAX_VIOLATION_RATE and informative_fraction >= MIN_INFORMATIVE_FRACTION
            )
            if is_predictive and not _is_sequence_prefix(sample, code_column, part_name, parts):
                rule = PartRule(
                    code_column=code_column,
                    column=column,
                    pattern=pattern,
                    part_name=part_name,
                    parts=(),
                    values=(),
                )
                yield round(float(error_rate), 2), rule


def _is_sequence_prefix(sample: RowSample, code_column: int, part_name: str, parts: pa.Array) -> bool:
    """Return whether `parts` are the leading digits of sequential numbers in `code_column`."""
    if part_name not in _PATTERN_BY_PREFIX or matches_pattern(parts, "[0-9]").mean() < MIN_CODE_FRACTION:
        return False
    numbers = parse_numbers(extract_digits(sample.get_values(code_column)), UNSIGNED_INTEGER_PATTERN)
    lower, upper = np.nanquantile(numbers, (0.25, 0.75))
    return bool(2 * (upper - lower) <= MAX_SEQUENCE_SPREAD * sample.columns[code_column].distinct_count)


def _fit_rule(sample: RowSample, candidate: PartRule, has_tenants: bool) -> PartRule | None:
    all_parts = extract_parts(sample.get_values(candidate.code_column), candidate.pattern)
    all_values = sample.get_values(candidate.column)
    is_blank = is_placeholder(all_values)
    is_tested = ~is_equal(all_parts, "") & ~is_blank
    parts = pc.filter(all_parts, is_tested)
    values = pc.filter(all_values, is_tested)
    part_codes = factorize_values(parts)[1]
    mode_counts, mode_indices = find_modes(part_codes, factorize_values(values)[1])
    row_counts = np.bincount(part_codes)
    is_copy = is_equal(parts, values)
    if is_copy.mean() >= 1 - 2 * MAX_VIOLATION_RATE:
        is_reliable = is_copy[mode_indices]
    elif has_tenants or sample.columns[candidate.column].is_temporal:
        return None
    else:
        is_reliable = (row_counts >= MIN_PART_ROWS) & (mode_counts >= MIN_PART_AGREEMENT * row_counts)
    part_indices = np.argsort(-row_counts * is_reliable, kind="stable")[: min(is_reliable.sum(), MAX_PARTS)]
    if row_counts[part_indices].sum() < MIN_COVERAGE * len(sample):
        return None
    rule = replace(
        candidate,
        parts=tuple(parts.take(mode_indices[part_indices]).to_pylist()),
        values=tuple(values.take(mode_indices[part_indices]).to_pylist()),
    )
    rule = rule.add_exemptions(sample).measure_support(sample)
    if rule.violation_rate > MAX_VIOLATION_RATE:
        return None
    is_omission = is_blank.mean() <= MAX_FILLED_BLANK_FRACTION and not find_exemptions(
        sample, np.ones(len(sample), bool), is_blank, [rule.column]
    )
    return replace(rule, fills_blanks=bool(is_omission))
