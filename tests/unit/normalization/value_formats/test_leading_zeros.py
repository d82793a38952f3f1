import random

import pytest

from tests.support.value_formats import generate_codes, mix_formats, normalize_column


def drop_zeros(code):
    return code.lstrip("0")


def test_repeated_codes_regain_zeros_and_lose_the_fraction():
    codes = (generate_codes("0####", 20) + generate_codes("N####", 61)) * 4
    dirty, clean = mix_formats(codes, str, lambda code: f"{int(code)}.0")
    assert normalize_column(dirty) == clean


def test_unique_serial_numbers_regain_zeros():
    dirty, clean = mix_formats([f"{number:06d}" for number in range(1, 300)], str, drop_zeros)
    assert normalize_column(dirty) == clean


def test_unique_codes_regain_zeros_if_one_export_has_none():
    dirty, clean = mix_formats(generate_codes("#N###", 900), str, drop_zeros)
    assert normalize_column(dirty) == dirty
    assert normalize_column(dirty, ["old" if index % 5 == 0 else "new" for index in range(900)]) == clean


def test_unique_codes_regain_zeros_if_a_region_determines_the_first_digit():
    dirty, clean = mix_formats(generate_codes("#N###", 300), str, drop_zeros)
    assert normalize_column(dirty, [f"region {code[0]}" for code in clean]) == clean


@pytest.mark.parametrize("has_country", [False, True])
def test_postcodes_of_another_country_are_unchanged(has_country):
    cells = (generate_codes("#N###") + generate_codes("N###", 40, seed=1)) * 2
    countries = [["DE" if len(cell) == 5 else "AT" for cell in cells]] if has_country else []
    assert normalize_column(cells, *countries) == cells


def test_foreign_postcode_that_equals_a_padded_one_is_unchanged():
    padded = generate_codes("0N###", 30)
    cells = (padded + generate_codes("N####") + [code[1:] for code in padded]) * 2
    assert normalize_column(cells, ["US" if len(cell) == 5 else "AU" for cell in cells]) == cells


def test_only_confirmed_codes_are_padded_beside_foreign_ones():
    codes = (generate_codes("0N###", 20) + generate_codes("N####", 61)) * 4
    dirty, clean = mix_formats(codes, str, drop_zeros)
    foreign = generate_codes("N###", 20, seed=1) * 2
    cities = [f"city {code}" for code in clean + foreign]
    countries = ["US"] * len(clean) + ["AU"] * len(foreign)
    assert normalize_column(dirty + foreign, cities, countries) == clean + foreign


def test_deleted_digit_is_not_a_lost_zero():
    codes = (generate_codes("0N###", 20) + generate_codes("NN###", 61)) * 4
    dirty, _ = mix_formats(codes, str, lambda code: code if code[0] == "0" else code[1:])
    assert normalize_column(dirty, [f"city {code}" for code in codes]) == dirty


@pytest.mark.parametrize(
    "cells",
    [
        [str(number) for number in random.Random(0).sample(range(20_000), 300)] + ["007", "012", "099"],
        generate_codes("0#") + generate_codes("0###") + generate_codes("N#") + generate_codes("######"),
        generate_codes("#############") + generate_codes("N#######", 30),
        generate_codes("#####") + ["0", "1", "99"] * 5,
    ],
    ids=["plain integers", "hierarchical codes", "two barcode lengths", "sentinels"],
)
def test_other_integers_are_unchanged(cells):
    assert normalize_column(cells) == cells
