import random

import pytest
from babel.numbers import format_decimal

from tests.support.value_formats import apply_rules, learn_rules, mix_formats, normalize_column


def generate_amounts(count=150):
    generator = random.Random(2)
    return [generator.choice([1, 1, -1]) * 10 ** generator.uniform(0, 7) for _ in range(count)]


def create_formatter(style):
    locale, pattern = style.split("|")
    return lambda amount: format_decimal(amount, pattern, locale=locale)


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        ("en|0.00", "de|0.00"),
        ("en|0.00", "de|#,##0.00"),
        ("en|0.00", "en|#,##0.00"),
        ("en|0.00", "fr|#,##0.00"),
        ("en|0.00", "de_CH|#,##0.00"),
        ("en|0.00", "en_IN|#,##,##0.00"),
        ("en|0.000", "de|0.000"),
        ("de|#,##0.00", "en|0.00"),
        ("de|#,##0.00 €", "en|#,##0.00 €"),
        ("en|$#,##0.00", "en|$0.00"),
        ("en_IN|#,##,##0.00", "en|0.00"),
        ("en|0", "en|#,##0"),
        ("en|0", "de|#,##0"),
        ("en|#,##0", "en|0"),
        ("en|0", "en|0'.0'"),
    ],
)
def test_minority_punctuation_is_rewritten(majority, minority):
    dirty, clean = mix_formats(generate_amounts(), create_formatter(majority), create_formatter(minority))
    assert normalize_column(dirty) == clean


@pytest.mark.parametrize(
    ("majority", "minority"),
    [("en|0.00", "en|0.#"), ("en|0.00", "en|0"), ("en|$#,##0.00", "de|#,##0.00 €"), ("en|0.0", "en|0.0 kg")],
)
def test_precision_and_units_are_unchanged(majority, minority):
    dirty, _ = mix_formats(generate_amounts(), create_formatter(majority), create_formatter(minority))
    assert normalize_column(dirty) == dirty


@pytest.mark.parametrize(
    "cells",
    [
        ["1.9", "1.10", "1.1", "2.0", "2", "1.100"],
        ["250", "401", "272", "311", "486", "250.0", "250.00", "401.9"],
        ["12", "7", "980", "1500", "1,234"],
        ["1", "2", "3", "4", "5", "1,2", "2,4"],
        ["978", "840", "826", "392", "222,840", "356,064", "426,710", "516,710", "590,840"],
        ["1234", "2500", "9999", "12 345", "250 000", "1 000 000", "77 000", "81 500"],
        ["10.0.0.1", "192.168.100.200", "192.168.1.10", "192.168.11.0"],
        ["3.0", "4.0", "5.0", "4"],
    ],
)
def test_other_numeric_values_are_unchanged(cells):
    assert normalize_column(cells * 10) == cells * 10


def test_ambiguous_number_is_never_guessed():
    dirty, _ = mix_formats(generate_amounts(), create_formatter("en|0.00"), create_formatter("de|0.00"))
    rules = learn_rules([*dirty, "1,234"])
    assert apply_rules(rules, ["1,234", "-0,125", "1234,5"]) == ["1,234", "-0.125", "1234.5"]


@pytest.mark.parametrize("digits", ["٠١٢٣٤٥٦٧٨٩", "०१२३४५६७८९"])
def test_digits_of_another_script_are_rewritten(digits):
    translation = str.maketrans("0123456789", digits)
    dirty, clean = mix_formats(range(100, 200), str, lambda number: str(number).translate(translation))
    address = "شارع " + digits[3]
    assert normalize_column([*dirty, address]) == [*clean, address]


def test_integers_lose_both_separators_and_zero_fractions():
    dirty, clean = mix_formats(generate_amounts(), create_formatter("en|0"), create_formatter("en|#,##0"))
    assert normalize_column([*dirty, "12.0"]) == [*clean, "12"]
