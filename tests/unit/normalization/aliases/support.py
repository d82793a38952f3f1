"""Learns and applies the alias rules of generated tables."""

import random

from garf_spark.core.arrays import to_string_array
from garf_spark.normalization.aliases.learning import learn_alias_rules
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from tests.support.value_formats import apply_rules


def learn_rules(cells, *other_columns):
    """Return the rules for `cells`, in a table that also has `other_columns`."""
    rows = sorted(tuple(map(str, row)) for row in zip(*other_columns, cells, strict=True))
    columns = list(zip(*rows, strict=True))[::-1]
    profiles = [
        ColumnProfile(
            f"c{index}", "string", ColumnRole.CATEGORY, True, len(set(column)), column[0].isdigit(), False
        )
        for index, column in enumerate(columns)
    ]
    arrays = dict(enumerate(map(to_string_array, columns)))
    return learn_alias_rules(NormalizationSample(profiles, arrays, dict(arrays), True), 0)


def normalize_cells(cells, *other_columns):
    """Return `cells` after their own rules, and check that the result yields no further rule."""
    normalized = apply_rules(learn_rules(cells, *other_columns), cells)
    assert learn_rules(normalized, *other_columns) == []
    return normalized


def find_changes(cells, *other_columns):
    pairs = zip(cells, normalize_cells(cells, *other_columns), strict=True)
    return {old: new for old, new in pairs if old != new}


def replace_randomly(cells, replacements, rate, seed=0):
    """Return `cells`, in the fraction `rate` of which each key of `replacements` is replaced by its value."""
    generator = random.Random(seed)
    return [replace_all(cell, replacements) if generator.random() < rate else cell for cell in cells]


def replace_all(cell, replacements):
    for old, new in replacements.items():
        cell = cell.replace(old, new)
    return cell
