"""Decides whether the correction of a whole value holds for every cell with that value.

`Paris` -> `Lyon` is one customer's move, and `Bombay` -> `Mumbai` an alias. The fewer signs of an alias the
two texts and the table show, the more corrected rows are required.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from scipy.stats import binomtest

from garf_spark.core.arrays import Array, to_object_array, to_string_array
from garf_spark.corrections.examples import MIN_AGREEMENT, ColumnExamples
from garf_spark.normalization.aliases.standard_tables import create_key
from garf_spark.normalization.aliases.text_relations import Relation, classify_relation
from garf_spark.normalization.examples.rules import ExampleAliasRule
from garf_spark.value_rules.rewrites import RewriteRule
from garf_spark.value_rules.text import is_placeholder

# The independent rows that an alias needs if its texts are related, and if they are not. An unrelated value
# that the column already has needs one more.
MIN_RELATED_ROWS = 2
MIN_UNRELATED_ROWS = 3
# The same if each entity has only one of the two values, as after a move.
MIN_CONTRADICTED_ROWS = 7
# In a column with at most this many distinct values, a truncation such as `M` is a code and not a name.
MAX_ENUMERATION_VALUES = 50
# Another column determines this one if at least this fraction of the rows have the mode of their group.
MIN_DETERMINED_FRACTION = 0.9
# The table corroborates an alias if at least this many groups, and half of those with it, have both values.
MIN_SHARED_GROUPS = 3
# Below this p-value, the user has selected the rows by their value, so they do not represent its other rows.
MIN_SELECTION_P_VALUE = 0.05
# If the values of this fraction of the cells all get new names, the user is recoding the column.
MIN_RECODED_FRACTION = 0.9
# Bounds the search for determinants, which groups the sample once for each column and alias.
MAX_ALIASES = 50

_SENTINEL_REGEX = re.compile(
    r"-9+(\.0+)?|-1|9{4,}|0{3,}|(0000|0001|1900|9999)-\d\d-\d\d.*|(?i:x{2,}|empty|blank)"
)


@dataclass(frozen=True)
class AliasSearch:
    """The evidence about one column.

    Attributes:
        examples: Its corrected cells.
        observed_rows: All cells of the rows of `examples`, labeled by column index.
        sample: The grouped sample of the table.
    """

    examples: ColumnExamples
    observed_rows: pd.DataFrame
    sample: pd.DataFrame

    def find_aliases(self) -> Iterator[ExampleAliasRule | RewriteRule]:
        """Yield a rule for each correction that generalizes, and a suggestion for each that repeats."""
        column = self.examples.column
        old_values = to_object_array(self.examples.old_values)
        new_values = to_object_array(self.examples.new_values)
        pairs = Counter(
            (old, new) for old, new in zip(old_values, new_values, strict=True) if old and old != new
        )
        related_pairs = set(filter(self._is_related_pair, pairs))
        recoded_values = {old for old, new in pairs if new and not self._counts[new]}
        recoded_count = sum(self._counts[old] for old in recoded_values)
        is_recoding = len(recoded_values) > 1 and recoded_count >= MIN_RECODED_FRACTION * self._counts.total()
        for (old, new), _ in pairs.most_common(MAX_ALIASES):
            is_example = (old_values == old) & (new_values == new)
            is_marker = _is_missing_marker(old)
            # That the user knows the value of one missing cell says nothing about the marker. A third value
            # is otherwise half a contradiction, since it does not show that `old` can be correct.
            third_value_count = ((old_values == old) & (new_values != old) & ~is_example).sum() * (
                not is_marker
            )
            contradiction_count = (new_values == old).sum() + third_value_count / 2
            if is_example.sum() < MIN_AGREEMENT * (is_example.sum() + contradiction_count) or (
                is_marker and new
            ):
                continue
            if _has_digit(old) and _has_digit(new):
                continue
            entity_count = self._count_entities(old, is_example)
            if is_marker:
                # Among words, `None` and `NA` can be values.
                digit_count = sum(map(_has_digit, self._counts))
                min_count = MIN_RELATED_ROWS - (
                    2 * digit_count >= len(self._counts) - 1 and not _has_digit(old)
                )
            elif (old, new) in related_pairs:
                is_pooled = len(self._counts) <= MAX_ENUMERATION_VALUES and len(related_pairs) > 1
                min_count = MIN_RELATED_ROWS - (self._counts[new] > self._counts[old] or is_pooled)
            elif entity_count < MIN_RELATED_ROWS:
                continue
            elif is_recoding:
                min_count = MIN_RELATED_ROWS
            else:
                min_count = self._count_required_rows(old, new, is_example)
            if entity_count >= min_count:
                yield ExampleAliasRule(column, old, new, 0)
            elif new and entity_count >= MIN_RELATED_ROWS:
                yield RewriteRule(column, old, new, True, max(self._counts[old], 1))

    @cached_property
    def _counts(self) -> Counter[str]:
        """The number of sampled cells with each non-blank value."""
        return Counter(filter(None, self.examples.sampled_values.to_pylist()))

    def _is_related_pair(self, pair: tuple[str, str]) -> bool:
        """Return whether one value of `pair` is a spelling or an abbreviation of the other."""
        old, new = pair
        relation = classify_relation(old, new) or classify_relation(new, old)
        if relation is Relation.TRUNCATION:
            # `M` is a code for `Male`, but `Bern` is no form of `Berlin`.
            is_code = min(pair, key=len).isupper() or not self._counts[new]
            return is_code and len(self._counts) <= MAX_ENUMERATION_VALUES
        # The hyphen of `A-` is a sign.
        is_same_text = create_key(old) == create_key(new) and old.endswith("-") == new.endswith("-")
        return bool(new and (relation or is_same_text))

    def _count_required_rows(self, old: str, new: str, is_example: Array) -> int:
        """Return the entities that the unrelated alias `old` -> `new`, of the rows `is_example`, needs."""
        is_known = self._counts[new] > 0
        shared_groups = self._list_shared_groups(old, new) if is_known else []
        if any(is_shared.sum() >= max(MIN_SHARED_GROUPS, len(is_shared) / 2) for is_shared in shared_groups):
            return MIN_RELATED_ROWS
        frequency = self._counts[old] / max(len(self.examples.sampled_values), 1)
        p_value = binomtest(int(is_example.sum()), len(is_example), frequency).pvalue
        if p_value < MIN_SELECTION_P_VALUE or is_example.all():
            return len(is_example) + 1
        return MIN_CONTRADICTED_ROWS if shared_groups else MIN_UNRELATED_ROWS + is_known

    def _count_entities(self, alias: str, is_example: Array) -> int:
        """Count the entities of the rows `is_example`, which have the value `alias`."""
        rows = self.observed_rows[is_example]
        value_fraction = self._counts[alias] / max(len(self.examples.sampled_values), 1)
        entity_count = len(rows)
        for column in rows.columns.drop(self.examples.column):
            values = rows[column]
            if (values == "").any() or values.is_unique:
                continue
            # A shared value that is rarer than the alias, and occurs mostly with it, identifies an entity.
            sampled_rows = self.sample[self.sample[column].isin(values[values.duplicated()])]
            is_rare = len(sampled_rows) < value_fraction * len(self.sample)
            if is_rare and 2 * (sampled_rows[self.examples.column] == alias).sum() >= len(sampled_rows):
                entity_count = min(entity_count, values.nunique())
        return entity_count

    def _list_shared_groups(self, old: str, new: str) -> list[Array]:
        """For each determinant of the column, return whether each of its groups with `old` also has `new`."""
        result = []
        for determinant in self.sample.columns.drop(self.examples.column):
            rows = pd.DataFrame({"key": self.sample[determinant], "value": self.sample[self.examples.column]})
            rows = rows[(rows != "").all(axis=1) & rows["key"].duplicated(keep=False)]
            is_pair = rows["value"].isin([old, new])
            other_rows = rows[~rows["key"].isin(rows["key"][is_pair])]
            group_count = other_rows["key"].nunique()
            mode_count = other_rows.value_counts().groupby(level="key").max().sum() if group_count else 0
            # The first row of a group always has its mode.
            is_determined = mode_count - group_count >= MIN_DETERMINED_FRACTION * (
                len(other_rows) - group_count
            )
            keys = rows["key"][rows["value"] == old].drop_duplicates()
            if group_count >= MIN_SHARED_GROUPS and is_determined and len(keys):
                result.append(keys.isin(rows["key"][rows["value"] == new]).to_numpy())
        return result


def _is_missing_marker(value: str) -> bool:
    return bool(is_placeholder(to_string_array([value]))[0] or _SENTINEL_REGEX.fullmatch(value))


def _has_digit(value: str) -> bool:
    return bool(re.search("[0-9]", value))
