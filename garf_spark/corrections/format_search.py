"""Lists the rewrites of format that the corrected cells of a column suggest."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import product

import numpy as np

from garf_spark.core.arrays import count_values, to_string_array
from garf_spark.corrections.examples import MIN_AGREEMENT, Candidate, ColumnExamples
from garf_spark.corrections.template_search import (
    MIN_LOSSLESS_EXAMPLES,
    MIN_LOSSY_EXAMPLES,
    MIN_WORDING_EXAMPLES,
    derive_templates,
)
from garf_spark.normalization.aliases.standard_aliases import interpret_column
from garf_spark.normalization.aliases.text_relations import Relation, is_subsequence
from garf_spark.normalization.aliases.token_rewrites import reduce_pair
from garf_spark.normalization.examples.quantities import (
    GROUP_MARKS,
    NUMBER_SYMBOL,
    ParsedQuantities,
    QuantityRule,
)
from garf_spark.normalization.examples.rules import (
    MIXED_CASE,
    WORD_REGEX,
    ExampleAbbreviationRule,
    ExampleDateRule,
    LetterCaseRule,
    NotationRule,
    classify_cases,
)
from garf_spark.normalization.value_formats.date_layouts import get_components
from garf_spark.normalization.value_formats.date_orders import (
    MAX_TYPO_RATIO,
    MAX_YEAR_MARGIN,
    POSIX_YEAR_RANGE,
    DateFormat,
    find_date_formats,
)
from garf_spark.normalization.value_formats.date_shapes import infer_layouts
from garf_spark.normalization.value_formats.dates import add_padding_flags, find_target_names
from garf_spark.value_rules.text import get_lengths

# Candidates are derived from at most this many corrected cells of a column. All cells test them.
MAX_DERIVING_EXAMPLES = 100
# A shorter value in upper case may be an acronym, so it gets title case only if an example is as short.
MIN_TITLE_LENGTH = 5
# A unit that extends a symbol to at most this length is another symbol, as `mm` is beside `m`.
MAX_SYMBOL_LENGTH = 2


def list_format_candidates(examples: ColumnExamples) -> Iterator[Candidate]:
    """Yield the candidates for `examples`. Of two that explain as many cells, the earlier one wins."""
    changes = examples.changes[:: len(examples.changes) // MAX_DERIVING_EXAMPLES + 1]
    yield from _list_date_candidates(examples, changes)
    yield from _list_quantity_candidates(examples, changes)
    yield from _list_notation_candidates(examples, changes)
    yield from _list_case_candidates(examples, changes)
    yield from _list_abbreviation_candidates(examples.column, changes)
    templates = (
        derive_templates(examples.column, old, new)
        for old, new in changes
        if not _is_date_conversion(old, new)
    )
    yield from dict.fromkeys(candidate for candidates in templates for candidate in candidates)


def _is_date_conversion(old: str, new: str) -> bool:
    """Return whether `old` and `new` have the shapes of dates or times with the same components."""
    layouts = [infer_layouts(re.sub("[0-9]", "9", value)) for value in (old, new)]
    return all(layouts) and get_components(layouts[0][0]) == get_components(layouts[1][0])


def _list_date_candidates(examples: ColumnExamples, changes: list[tuple[str, str]]) -> Iterator[Candidate]:
    for target in find_date_formats(*count_values(to_string_array([new for _, new in changes]))):
        for source, target_layout in product(
            find_date_formats(*examples.value_counts), target.dates_by_layout
        ):
            target.layout = target_layout
            names = find_target_names(target)
            for layout in _list_possible_layouts(source):
                if names is not None and get_components(target_layout) <= get_components(layout):
                    layouts = (layout, add_padding_flags(target))
                    year_range = _estimate_year_range(target)
                    rule = ExampleDateRule(examples.column, *layouts, source.month_numbers, names, year_range)
                    yield Candidate(rule, MIN_LOSSLESS_EXAMPLES)


def _list_possible_layouts(source: DateFormat) -> list[str]:
    """Return the layouts that all values of `source` can have. There is none if they mix two orders."""
    min_count = (1 - MAX_TYPO_RATIO) * source.count_valid_rows()
    return [
        layout
        for layout in source.dates_by_layout
        if source.counts[source.find_valid_values(layout)].sum() >= min_count
    ]


def _estimate_year_range(target: DateFormat) -> tuple[int, int]:
    """Return the century of two-digit years that includes the years of the corrected values `target`."""
    if "%Y" not in target.layout or not target.dates.is_valid.any():
        return POSIX_YEAR_RANGE
    years = target.dates.numbers["Y"][target.dates.is_valid]
    last_year = int(min(years.max() + MAX_YEAR_MARGIN, years.min() + 99))
    return last_year - 99, last_year


def _list_quantity_candidates(
    examples: ColumnExamples, changes: list[tuple[str, str]]
) -> Iterator[Candidate]:
    """A rule reads only the units that an example has, since another unit may need another factor."""
    values, counts = examples.value_counts
    # Where the examples allow both decimal marks, the one that parses more of the column is preferred.
    marks = sorted(
        GROUP_MARKS, key=lambda mark: -counts[ParsedQuantities.from_values(values, mark).indices].sum()
    )
    units_by_candidate: dict[tuple[QuantityRule, int], set[str]] = defaultdict(set)
    for source_mark, target_mark in product(marks, marks):
        old_quantities = _parse_quantities([old for old, _ in changes], source_mark)
        new_quantities = _parse_quantities([new for _, new in changes], target_mark)
        for index in sorted(old_quantities.keys() & new_quantities.keys()):
            old_number, old_unit, _ = old_quantities[index]
            new_number, new_unit, parts = new_quantities[index]
            exponent = new_number.adjusted() - old_number.adjusted() if old_number else 0
            # Only a change of unit explains a factor. Otherwise the user has corrected an amount, or the
            # decimal mark was parsed as a thousands separator.
            digit_groups = [re.findall("[0-9]+", value) for value in changes[index]]
            may_scale = old_unit not in (new_unit, NUMBER_SYMBOL) and digit_groups[0] != digit_groups[1]
            if old_number.scaleb(exponent) != new_number or (exponent and not may_scale):
                continue
            short, full = sorted((unit.replace(NUMBER_SYMBOL, "") for unit in (old_unit, new_unit)), key=len)
            is_spelled_out = len(full) > MAX_SYMBOL_LENGTH and is_subsequence(short, full)
            is_same_unit = exponent or short in ("", full) or is_spelled_out
            min_example_count = MIN_LOSSLESS_EXAMPLES if is_same_unit else MIN_WORDING_EXAMPLES
            group_mark = re.sub("[0-9]", "", parts["integer"])[:1]
            target = (parts["prefix"], parts["suffix"], target_mark, group_mark)
            for min_decimals in (0 if exponent else None, 0, len(parts["fraction"])):
                rule = QuantityRule(examples.column, (), source_mark, exponent, *target, min_decimals)
                units_by_candidate[rule, min_example_count].add(old_unit)
    for (rule, min_example_count), units in units_by_candidate.items():
        yield Candidate(replace(rule, units=tuple(sorted(units))), min_example_count)


def _parse_quantities(values: list[str], decimal_mark: str) -> dict[int, tuple[Decimal, str, dict[str, str]]]:
    """Return the number, the unit and the parts of each of `values` that has a number, by its index."""
    quantities = ParsedQuantities.from_values(to_string_array(values), decimal_mark)
    units = quantities.compute_units().to_pylist()
    result = {}
    for index, unit, parts in zip(
        quantities.indices.tolist(), units, quantities.parts.to_pylist(), strict=True
    ):
        sign = parts["sign"] or parts["inner_sign"]
        number = Decimal(f"{sign}{re.sub('[^0-9]', '', parts['integer'])}.{parts['fraction']}")
        result[index] = (number, unit, parts)
    return result


def _list_notation_candidates(
    examples: ColumnExamples, changes: list[tuple[str, str]]
) -> Iterator[Candidate]:
    for interpretation in interpret_column(*examples.value_counts):
        entity_by_value = interpretation.entity_by_value
        texts = interpretation.table.texts
        new_by_entity = {entity_by_value[old]: new for old, new in changes if old in entity_by_value}
        notations = {key[1] for key, text in texts.items() if new_by_entity.get(key[0]) == text}
        for notation in sorted(notations, key=lambda notation: (notation.language != "en", notation)):
            values_in_notation = [
                value for value in entity_by_value if notation in interpretation.get_notations(value)
            ]
            # The column's most frequent spelling of an entity precedes that of the table.
            text_by_entity = {entity_by_value[value]: value for value in reversed(values_in_notation)}
            new_by_old = {
                value: text_by_entity.get(entity, texts[entity, notation])
                for value, entity in entity_by_value.items()
                if value not in values_in_notation and (entity, notation) in texts
            }
            if new_by_old:
                label = " ".join(filter(None, notation))
                rule = NotationRule(examples.column, label, tuple(new_by_old), tuple(new_by_old.values()))
                yield Candidate(rule, MIN_LOSSLESS_EXAMPLES)


def _list_case_candidates(examples: ColumnExamples, changes: list[tuple[str, str]]) -> Iterator[Candidate]:
    column = examples.column
    values, counts = examples.value_counts
    is_short = get_lengths(values) < MIN_TITLE_LENGTH
    pairs_by_cases = defaultdict(list)
    for old, new in changes:
        if old.lower() == new.lower():
            pairs_by_cases[tuple(classify_cases(to_string_array([old, new])).tolist())].append((old, new))
    for (source_case, target_case), pairs in pairs_by_cases.items():
        if target_case != MIXED_CASE:
            # `Ibm` -> `IBM` corrects an acronym, and says nothing about the longer names of the column.
            is_source = classify_cases(values) == source_case
            has_long_values = counts[is_source & is_short].sum() < MIN_AGREEMENT * counts[is_source].sum()
            if not has_long_values or max(len(old) for old, _ in pairs) >= MIN_TITLE_LENGTH:
                yield Candidate(LetterCaseRule(column, source_case, target_case), MIN_LOSSLESS_EXAMPLES)
        elif source_case != MIXED_CASE:
            words = np.array([word for _, new in pairs for word in WORD_REGEX.findall(new)], object)
            is_irregular = np.array([word != word.capitalize() for word in words], bool)
            min_length = min(MIN_TITLE_LENGTH, *(len(old) for old, _ in pairs))
            irregular_words = tuple(sorted(set(words[is_irregular])))
            if 2 * is_irregular.sum() < len(words):
                rule = LetterCaseRule(column, source_case, target_case, min_length, irregular_words)
                yield Candidate(rule, MIN_LOSSLESS_EXAMPLES)


def _list_abbreviation_candidates(column: int, changes: list[tuple[str, str]]) -> Iterator[Candidate]:
    examples_by_rule: dict[ExampleAbbreviationRule, set[str]] = defaultdict(set)
    min_counts = {}
    # Abbreviations in values with digits, such as addresses, are one convention and confirm each other.
    pooled_examples: dict[bool, set[str]] = defaultdict(set)
    for old, new in changes:
        is_expansion = len(old) < len(new)
        pairs = reduce_pair(old, new) if is_expansion else reduce_pair(new, old)
        for pair in pairs if " " in old and all(pair.relation for pair in pairs) else ():
            rule = ExampleAbbreviationRule(**vars(pair.create_rule(column, is_expansion)))
            has_digit = re.search("[0-9]", old)
            if has_digit:
                examples_by_rule[rule] = pooled_examples[is_expansion]
            examples_by_rule[rule].add(old)
            # `Jon` may be a name of its own.
            is_ambiguous = pair.relation is Relation.TRUNCATION and not has_digit
            min_counts[rule] = MIN_LOSSY_EXAMPLES if is_ambiguous else MIN_LOSSLESS_EXAMPLES
    for rule, old_values in examples_by_rule.items():
        is_match = rule.find_matches(to_string_array(sorted(old_values)))
        own_examples = frozenset(sorted(old_values)[index] for index in is_match)
        yield Candidate(rule, 1 if len(old_values) >= min_counts[rule] else min_counts[rule], own_examples)
