"""Variants in case."""

import random
import string
import uuid

import pytest

from tests.support.text_forms import (
    FULL_NAMES,
    NAMES,
    convert_batch,
    learn_text_rules,
    normalize_text_column,
    repeat_values,
)
from tests.support.value_formats import apply_rules, generate_codes

IRREGULAR_NAMES = ["Ronald McDonald", "IBM", "Piet van der Berg", "iPhone Case", "O'Neil GmbH"]


def to_turkish_upper(value):
    return value.replace("i", "İ").upper()


def to_greek_upper(value):
    return value.upper().translate(str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ"))


@pytest.mark.parametrize(
    ("values", "convert"),
    [
        (FULL_NAMES[:10] + IRREGULAR_NAMES, str.upper),
        (FULL_NAMES[:10] + IRREGULAR_NAMES, str.lower),
        (IRREGULAR_NAMES, str.title),
        (["open", "closed", "on hold"], str.upper),
        (["OPEN", "CLOSED", "ON HOLD"], str.title),
        (["DHL", "UPS", "FedEx", "USPS"], str.lower),
        (["DHL", "UPS", "FedEx", "USPS"], str.upper),
        (["Yes", "No"], str.upper),
        (["F", "M"], str.lower),
        (["CA", "NY", "MS", "MA", "TX"], str.lower),
        (["İzmir", "Diyarbakır", "Iğdır", "Şişli"], to_turkish_upper),
        (["İzmir", "Diyarbakır", "Iğdır", "Şişli"], str.upper),
        (["Gießen", "Große Straße", "Köln"], str.upper),
        (["Βόλος", "Αθήνα", "Άργος"], to_greek_upper),
        (["Москва", "Нижний Новгород", "Ростов-на-Дону"], str.upper),
    ],
)
def test_batch_in_another_case_takes_the_columns_forms(values, convert):
    cells = repeat_values(dict.fromkeys(values, 30))
    assert normalize_text_column(convert_batch(cells, convert)) == cells


def test_convention_overrules_the_most_frequent_form_of_one_value():
    cells = repeat_values(dict.fromkeys(FULL_NAMES[:10], 9))
    observed = convert_batch(cells, str.upper) + ["NEW VENDOR"] * 20 + ["New Vendor"]
    assert normalize_text_column(observed) == cells + ["New Vendor"] * 21


def test_acronym_keeps_its_case_against_the_convention():
    cells = repeat_values(dict.fromkeys(FULL_NAMES[:20], 9) | {"NASA": 40, "UNESCO": 40})
    assert normalize_text_column([*convert_batch(cells, str.upper), "Nasa"]) == [*cells, "NASA"]


def test_unique_values_are_restored_from_known_words():
    first_names = [*NAMES[:12], "LeRoy"]
    last_names = [*NAMES[20:30], "McDonald", "van der Berg", "DeVito", "Weiß"]
    cells = [f"{first} {last}" for first in first_names for last in last_names]
    assert normalize_text_column(convert_batch(cells, str.upper)) == cells


def test_possessive_is_a_part_of_its_word():
    cells = [f"{name}'s" for name in FULL_NAMES] + ["Harry S Truman"]
    assert normalize_text_column(convert_batch(cells, str.upper)) == cells


def test_unknown_words_follow_a_convention_without_exceptions():
    irregular = ["RONALD MCDONALD", "IBM", "NASA", "HENRY VIII", "KPMG UK", "SEAN O'BRIEN"]
    assert normalize_text_column(convert_batch(FULL_NAMES, str.upper) + irregular) == FULL_NAMES + irregular


@pytest.mark.parametrize(
    ("values", "unknown"),
    [
        ([f"{NAMES[index]} De{NAMES[index + 50]}" for index in range(20)], "MARIO DELUCA"),
        (["Diyarbakır Merkez"], "KADIR YILMAZ"),
        (["Große Allee"], "KLEINE STRASSE"),
    ],
)
def test_unknown_words_stay_if_their_case_is_ambiguous(values, unknown):
    cells = [*convert_batch(FULL_NAMES, str.upper), *values, unknown]
    assert normalize_text_column(cells)[-1] == unknown


@pytest.mark.parametrize(
    ("template", "convert"),
    [("user.{}@example.org", str.upper), ("user.{}@example.org", str.title), ("SKU-{}-B", str.lower)],
)
def test_emails_and_codes_are_converted_also_outside_the_sample(template, convert):
    cells = [template.format(number) for number in range(60)]
    rules = learn_text_rules(convert_batch(cells, convert))
    unseen = [template.format(999), "n/a", "N/A"]
    assert apply_rules(rules, convert_batch(cells + unseen, convert)) == cells + unseen


@pytest.mark.parametrize(
    "count_by_value",
    [
        {"mW": 50, "MW": 5, "mV": 50, "MV": 5, "kW": 9},
        {"100 Mb": 40, "100 MB": 9, "1 Gb": 40, "1 GB": 9},
        {"Laser 5 mW": 60, "Laser 5 MW": 2},
        {"Co": 60, "CO": 6, "No": 50, "NO": 9, "Fe": 70, "Cu": 60, "Zn": 60, "Mg": 80, "Pb": 50, "Na": 70},
        {"US": 80, "us": 3, "UK": 50, "we": 20, "it": 20},
        {"AA": 50, "Aa": 30, "aa": 10, "BB": 50, "Bb": 30, "bb": 10},
        {"K": 20, "k": 20, "Q": 19, "q": 18, "R": 40, "r": 39},
        {"Maße": 40, "Masse": 3, "MASSE": 2},
        {"ılık": 40, "ilik": 3},
        {"Polish": 20, "polish": 9, "German": 20, "table": 12, "chair": 11},
        {f"user{number}@example.org": 1 for number in range(20)} | {"Ann.Lee@example.org": 1},
        {"JoAnne": 2, "Joanne": 1, "Maria": 5},
        dict.fromkeys(FULL_NAMES[:30], 10) | {"IBM": 9, "UNESCO": 3, "BASF SE": 2, "ACME TOOLS": 4},
    ],
)
def test_case_that_has_a_meaning_stays(count_by_value):
    cells = repeat_values(count_by_value)
    assert normalize_text_column(cells) == cells


def test_random_identifiers_stay():
    rng = random.Random(2)
    identifiers = ["".join(rng.choices(string.ascii_letters, k=6)) + "7" for _ in range(40)]
    cells = identifiers * 10 + [value[0].swapcase() + value[1:] for value in identifiers[:8]]
    cells += [value.lower() for value in identifiers[8:12]]
    assert normalize_text_column(cells) == cells


def test_unique_codes_that_differ_only_in_case_stay():
    cells = [f"A{number}" for number in range(100)] + [f"a{number}" for number in range(20)]
    assert normalize_text_column(cells) == cells


def test_forms_that_another_column_distinguishes_are_kept():
    cells = repeat_values(dict.fromkeys(NAMES[:8], 9) | dict.fromkeys(map(str.lower, NAMES[:5]), 3))
    prices = [str(sorted(set(cells)).index(cell)) for cell in cells]
    assert normalize_text_column(cells, prices) == cells


def test_column_that_names_the_batch_does_not_distinguish_forms():
    cells = repeat_values(dict.fromkeys(NAMES[:8], 9))
    sources = convert_batch(["web"] * len(cells), lambda _: "mainframe")
    assert normalize_text_column(convert_batch(cells, str.upper), sources) == cells


def test_rules_do_not_depend_on_row_order():
    cells = convert_batch(FULL_NAMES * 2, str.upper)
    assert learn_text_rules(cells) == learn_text_rules(random.Random(3).sample(cells, len(cells)))


@pytest.mark.parametrize("template", ["@#@ #@#", "@@## #@@"])
def test_grouped_code_takes_the_case_of_its_column(template):
    clean = generate_codes(template)
    assert normalize_text_column(convert_batch(clean, str.lower, period=9)) == clean


def test_uuid_takes_the_case_of_its_column():
    generator = random.Random(0)
    clean = [str(uuid.UUID(int=generator.getrandbits(128))) for _ in range(60)]
    assert normalize_text_column(convert_batch(clean, str.upper, period=9)) == clean
