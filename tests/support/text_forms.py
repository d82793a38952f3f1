"""Runs the learners for characters, case and punctuation on columns of a test."""

import random

from garf_spark.normalization.characters.learning import learn_character_rules
from garf_spark.normalization.variants.learning import learn_variant_rules
from tests.support.tables.words import generate_names
from tests.support.value_formats import apply_rules, build_normalization_sample, round_trip_rules

NAMES = generate_names(random.Random(0), 400, syllable_count=3)
# Values of two words, none of which occurs in another value.
FULL_NAMES = [f"{first} {last}" for first, last in zip(NAMES[::2], NAMES[1::2], strict=True)]


def learn_text_rules(cells, *other_columns):
    """Return the rules for `cells` as a saved model loads them."""
    sample = build_normalization_sample(cells, *other_columns)
    character_rules = learn_character_rules(sample, 0)
    sample.apply_rules(0, character_rules)
    return round_trip_rules([*character_rules, *learn_variant_rules(sample, 0)])


def normalize_text_column(cells, *other_columns):
    """Return `cells` after their own rules, and assert that the rules of the result do not change it."""
    result = apply_rules(learn_text_rules(cells, *other_columns), cells)
    assert result == cells or apply_rules(learn_text_rules(result, *other_columns), result) == result
    return result


def repeat_values(count_by_value):
    return [value for value, count in count_by_value.items() for _ in range(count)]


def convert_batch(cells, convert, period=3):
    """Return `cells` with `convert` applied to one cell in each `period`."""
    return [convert(cell) if index % period == 0 else cell for index, cell in enumerate(cells)]
