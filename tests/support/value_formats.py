"""Learns and applies the format rules of one column, without Spark."""

import json
import random

from garf_spark.core.arrays import to_string_array
from garf_spark.model.rule_codecs import NORMALIZATION_RULE_CODECS, STORED_TYPE_BY_CLASS
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.normalization.value_formats.learning import learn_format_rules
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole


def build_normalization_sample(*columns):
    """Return the sample of a table whose `columns` are lists of strings."""
    profiles = [
        ColumnProfile(f"column_{index}", "string", ColumnRole.CATEGORY, True, len(set(column)), False, False)
        for index, column in enumerate(columns)
    ]
    arrays = dict(enumerate(map(to_string_array, columns)))
    return NormalizationSample(profiles, arrays, dict(arrays), True)


def round_trip_rules(learned_rules):
    """Return `learned_rules` as a saved model loads them, and assert that their descriptions differ."""
    rules = []
    for rule in learned_rules:
        codec = NORMALIZATION_RULE_CODECS[STORED_TYPE_BY_CLASS[type(rule)]]
        rules.append(codec.deserialize(json.loads(json.dumps(codec.serialize(rule)))))
    assert len({rule.describe_rule(["column_0"]) for rule in rules}) == len(rules)
    return rules


def learn_rules(cells, *other_columns):
    """Return the rules for `cells`, after a round trip through their stored form."""
    return round_trip_rules(learn_format_rules(build_normalization_sample(cells, *other_columns), 0))


def apply_rules(rules, cells):
    values = to_string_array(cells)
    return Normalizer(rules).normalize_cells(0, values).write_into(values).to_pylist()


def normalize_column(cells, *other_columns):
    """Return `cells` after their own rules, and assert that the result yields no further rule."""
    result = apply_rules(learn_rules(cells, *other_columns), cells)
    assert result == cells or not learn_rules(result, *other_columns)
    return result


def mix_formats(items, format_majority, format_minority):
    """Return the dirty and the clean cells for `items`. Every fifth dirty cell is in the minority format."""
    clean = [format_majority(item) for item in items]
    dirty = [format_minority(item) if index % 5 == 0 else clean[index] for index, item in enumerate(items)]
    return dirty, clean


def generate_codes(template, count=200, seed=0):
    """Return `count` random strings: in `template`, # is a digit, N is one from 2 to 9, and @ is a letter."""
    generator = random.Random(seed)
    alphabets = {"#": "0123456789", "N": "23456789", "@": "ABCEGHJKLMPRSTVXY"}
    return [
        "".join(generator.choice(alphabets.get(symbol, symbol)) for symbol in template) for _ in range(count)
    ]
