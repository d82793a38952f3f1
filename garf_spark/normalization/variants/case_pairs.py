"""Selects, among the forms of a value that differ in case, the one that follows the column's convention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values
from garf_spark.normalization.variants.form_pairs import (
    MIN_ISOLATED_TARGET_COUNT,
    Form,
    FormPair,
    group_forms,
)
from garf_spark.normalization.variants.letter_case import (
    MAX_SYMBOL_LENGTH,
    WORD,
    CaseStyle,
    fold_values,
    get_style,
    is_case_variant,
    is_regular_case,
    is_symbol_pair,
    is_unit_pair,
    match_styles,
)
from garf_spark.value_rules.text import matches_pattern

# The minimum number of distinct values with a case conversion for it to be systematic.
MIN_SYSTEMATIC_VALUES = 3
# The minimum fraction of cells in a style for it to be a batch, which may hold most rows of a value.
MIN_BATCH_RATE = 0.1
# The significance level for a majority in an unconventional style, given the column's rate of that style.
MIN_CHANCE_PROBABILITY = 1e-3
# A word of at most this length in upper case may be an acronym.
MAX_ACRONYM_LENGTH = 4
# No conversion produces `McDonald`, so if it recurs, its cells count this many times against `Mcdonald`.
IRREGULAR_FORM_WEIGHT = 2
# A column of identifiers is case-sensitive if this fraction of them has capitals in irregular positions.
MIN_IRREGULAR_FRACTION = 0.3
# With this many letters, a random identifier is in one case by chance once in 500.
MIN_IDENTIFIER_LETTERS = 10
# Two symbols that are about equally frequent, as `K` and `k` in chess, are distinct values.
MAX_SYMBOL_VARIANT_FRACTION = 0.45
# A conversion affected all symbols if those with a variant have this fraction of the cells.
MIN_SYMBOL_COVERAGE = 0.8
# Pearson's statistic per degree of freedom, up to which variants are spread over the symbols at random.
MAX_SYMBOL_DISPERSION = 2.0
# The tolerance between the expected and observed fraction of converted cells with a conventional form.
MAX_COVERAGE_DEFICIT = 0.5
# A style is standalone if this fraction of the column's values occurs only in that style.
MIN_STANDALONE_FRACTION = 0.2
# Without a systematic change, a form in a standalone style is a variant up to this ratio to its target.
MAX_ISOLATED_RATIO = 0.05

_IRREGULAR_TOKEN = r"^[^\s@]*(?:[a-z]\d*[A-Z]|[A-Z]\d*[A-Z]\d*[a-z])[^\s@]*$"


class CaseStatistics:
    """The case of a column with the distinct `values` and their `counts`.

    Attributes:
        has_style: Per style, whether each value has it.
        convention: The prevailing style.
        groups: The forms of each value that has several.
    """

    def __init__(self, values: pa.Array, counts: Array) -> None:
        self.values = values
        self.counts = counts
        self.has_style = match_styles(values)
        keys = fold_values(values)
        self.groups = group_forms(values, counts, keys)
        _, codes = factorize_values(keys)
        # Per style, the number of cells of each group, including the groups of one form.
        self._cell_counts = {style: np.bincount(codes, counts * self.has_style[style]) for style in CaseStyle}
        # The square root keeps one frequent acronym from deciding for the column.
        weights = np.bincount(codes, counts) ** -0.5
        self.convention = max(CaseStyle, key=lambda style: round(self._cell_counts[style] @ weights, 6))

    @cached_property
    def has_random_case(self) -> bool:
        """Whether the values are identifiers with capitals in irregular positions."""
        is_irregular = matches_pattern(self.values, _IRREGULAR_TOKEN)
        # A few brand names such as `FedEx` do not make a column of identifiers.
        return bool(
            is_irregular.sum() > MIN_SYSTEMATIC_VALUES and is_irregular.mean() >= MIN_IRREGULAR_FRACTION
        )

    @cached_property
    def _conventional_totals(self) -> dict[CaseStyle, tuple[float, int]]:
        """Per style, its numbers of cells and of groups among the groups with a conventional form."""
        is_conventional = self._cell_counts[self.convention] > 0
        return {
            style: (float(counts[is_conventional].sum()), int(np.count_nonzero(counts[is_conventional])))
            for style, counts in self._cell_counts.items()
        }

    def is_conventional(self, value: str) -> bool:
        """Return whether `value` has the prevailing style."""
        return get_style(value) is self.convention

    def estimate_rate(self, style: CaseStyle, excluded: Sequence[Form] = ()) -> float:
        """Return the fraction of cells in `style`, of the values with a conventional form but `excluded`."""
        total = sum(count for count, _ in self._conventional_totals.values())
        excluded_count = sum(form.count for form in excluded if get_style(form.text) is style)
        other_total = total - sum(form.count for form in excluded)
        return float(max(self._conventional_totals[style][0] - excluded_count, 0) / max(other_total, 1))

    def is_conversion(self, style: CaseStyle) -> bool:
        """Return whether the cells in `style` are a batch, or share values with the convention's cells."""
        conventional = self._cell_counts[self.convention]
        count = self._cell_counts[style].sum()
        # The probability that a further cell has a value that the conventional cells have.
        coverage = conventional[conventional > 1].sum() / conventional.sum()
        shared_fraction = self._conventional_totals[style][0] / count
        return bool(
            count >= MIN_BATCH_RATE * self.counts.sum() or shared_fraction >= coverage - MAX_COVERAGE_DEFICIT
        )

    def find_pairs(self) -> list[FormPair]:
        """Return the pairs of `groups` that are case variants, without testing other columns."""
        pairs = [pair for group in self.groups for pair in self._pair_forms(group)]
        symbol_flags = [is_symbol_pair(pair.source.text, pair.target.text) for pair in pairs]
        changes = [(get_style(pair.source.text), get_style(pair.target.text)) for pair in pairs]
        word_counts = Counter(
            change[0] for change, is_symbol in zip(changes, symbol_flags, strict=True) if not is_symbol
        )
        is_uniform_by_change = {change: self._is_uniformly_distributed(*change) for change in set(changes)}
        is_standalone = {style: self._is_standalone_style(style) for style in CaseStyle}
        result = []
        for pair, change, is_symbol in zip(pairs, changes, symbol_flags, strict=True):
            # Unlike `polish` and `Polish`, `FEDEX` and `FedEx` are not two words.
            is_plausible = (
                change == (CaseStyle.UPPER, CaseStyle.MIXED)
                or not is_regular_case(pair.target.text)
                or not is_standalone[change[0]]
                or pair.source.count <= MAX_ISOLATED_RATIO * pair.target.count
            )
            is_systematic = word_counts[change[0]] >= MIN_SYSTEMATIC_VALUES or is_uniform_by_change[change]
            if change[0] is change[1]:
                is_variant = not is_symbol and (
                    is_systematic or pair.target.count >= MIN_ISOLATED_TARGET_COUNT
                )
            else:
                is_variant = is_systematic or (not is_symbol and is_plausible)
            if is_variant:
                result.append(pair)
        return result

    def _pair_forms(self, group: Sequence[Form]) -> list[FormPair]:
        """Pair each form of `group` with its target, or none if one of them may be another value."""
        target = self._select_target(group)
        if target is None:
            return []
        pairs = [FormPair(form, target) for form in group if form is not target]
        return pairs if all(self._is_convertible(pair.source.text, target.text) for pair in pairs) else []

    def _is_convertible(self, source: str, target: str) -> bool:
        if not is_case_variant(source, target) or is_unit_pair(source, target):
            return False
        letters = "".join(WORD.findall(source))
        if self.has_random_case:
            return get_style(source) is not CaseStyle.MIXED and len(letters) >= MIN_IDENTIFIER_LETTERS
        # `Aa` and `AA` are genotypes or ratings, and no conversion produces `mL`.
        is_repeated_letter = len(letters) > 1 and len(set(letters.lower())) == 1
        if is_repeated_letter and not any(map(str.isdigit, source)):
            return False
        return len(letters) > MAX_SYMBOL_LENGTH or is_regular_case(source)

    def _select_target(self, group: Sequence[Form]) -> Form | None:
        """Return the target form of `group`, or None on a tie."""
        conventional = [form for form in group if self.is_conventional(form.text)]
        has_conventional_target = conventional and not self._has_significant_majority(group, conventional[0])
        style = self.convention if has_conventional_target else get_style(group[0].text)
        weights = {
            form: form.count * (1 if form.count == 1 or is_regular_case(form.text) else IRREGULAR_FORM_WEIGHT)
            for form in group
            if get_style(form.text) is style
        }
        best_forms = [form for form, weight in weights.items() if weight == max(weights.values())]
        return best_forms[0] if len(best_forms) == 1 else None

    def _has_significant_majority(self, group: Sequence[Form], conventional: Form) -> bool:
        """Return whether the first form of `group` is too frequent to be a variant of `conventional`."""
        most_frequent = group[0]
        style = get_style(most_frequent.text)
        if style is self.convention:
            return False
        rate = self.estimate_rate(style, group)
        is_batch = rate >= MIN_BATCH_RATE and self._conventional_totals[style][1] > MIN_SYSTEMATIC_VALUES
        if rate > 1 / 2 or not is_regular_case(most_frequent.text):
            return most_frequent.count > conventional.count
        if is_batch and len(most_frequent.text) > MAX_ACRONYM_LENGTH:
            return False
        return bool(rate ** (most_frequent.count - conventional.count) < MIN_CHANCE_PROBABILITY)

    def _is_uniformly_distributed(self, source: CaseStyle, target: CaseStyle) -> bool:
        """Return whether the cells in style `source` have one rate across the values in style `target`."""
        has_target = self._cell_counts[target] > 0
        observed = self._cell_counts[source][has_target]
        sizes = observed + self._cell_counts[target][has_target]
        rate = observed.sum() / sizes.sum()
        is_affected = observed > 0
        if source is target or is_affected.sum() < 2 or rate > MAX_SYMBOL_VARIANT_FRACTION:
            return False
        dispersion = ((observed - rate * sizes) ** 2 / (rate * sizes)).sum() / (len(sizes) - 1)
        is_covered = sizes[is_affected].sum() >= MIN_SYMBOL_COVERAGE * sizes.sum()
        return bool(
            is_covered or (dispersion <= MAX_SYMBOL_DISPERSION and not self._is_standalone_style(source))
        )

    def _is_standalone_style(self, style: CaseStyle) -> bool:
        totals = sum(self._cell_counts.values(), np.zeros(1))
        is_exclusive = self._cell_counts[style] == totals
        return bool(totals.any() and is_exclusive[totals > 0].mean() >= MIN_STANDALONE_FRACTION)
