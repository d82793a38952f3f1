"""Padding, invisible characters, Unicode forms, mojibake and HTML entities."""

import random
import unicodedata

import ftfy.bad_codecs  # noqa: F401 (registers the encodings that define every byte)
import pytest

from tests.support.text_forms import FULL_NAMES, convert_batch, learn_text_rules, normalize_text_column
from tests.support.value_formats import apply_rules

PLAIN_CELLS = ["North Road", "South Road", "Mill Lane", "Old Quay 4", "The Green"]


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (" Elm Row\t", "Elm Row"),
        ("Elm Row\r\n", "Elm Row"),
        ("\xa0Elm Row\u3000", "Elm Row"),
        ("Elm Row\x00\x00", "Elm Row"),
        ("Elm   Row", "Elm Row"),
        ("Elm\xa0Row", "Elm Row"),
        ("Elm \u202fRow", "Elm Row"),
        ("\ufeffElm Row\u200b ", "Elm Row"),
        ("Elm Ave\xadnue", "Elm Avenue"),
        ("Elm\u200d Row\u200c", "Elm Row"),
        ("\u202a+44 20 7946 0000\u202c", "+44 20 7946 0000"),
        (unicodedata.normalize("NFD", "Đường Nguyễn Huệ"), "Đường Nguyễn Huệ"),
        (unicodedata.normalize("NFD", "서울 がっこう"), "서울 がっこう"),
        ("voilÃ  tout", "voilà tout"),
        ("UniversitÃ", "Università"),
        ("Zoë and RenÃ©", "Zoë and René"),
        ("Baker\x92s Row", "Baker’s Row"),
    ],
)
def test_rules_with_support_zero_repair_a_later_batch(observed, expected):
    rules = learn_text_rules(PLAIN_CELLS)
    assert not any(rule.support for rule in rules)
    assert apply_rules(rules, [observed]) == [expected]


@pytest.mark.parametrize(
    "value",
    [
        " ",
        "\xa0\u200b",
        "می\u200cخواهم",
        "क्\u200dष",
        "അവന്\u200d",
        "👩\u200d💻",
        "❤️\u200d🔥",
        "שלום\u200f (1)",
        "ภาษา\u200bไทย",
        "山田\u3000太郎",
        "\ufa19田",
        "\u095bरा",
        "10 k\u2126",
        "  if ready:\n      start()",
        "First line\n\nSecond  line",
        '{"name": "a  b"}',
        "left\tright",
        "SÃO PAULO",
        "AÇÃO",
        "IRMÃ E IRMÃO",
        "AMANHÃ…",
        "NESTLÉ®",
        "„Fuß“",
        "Ві",
        "Ніна",
        "TĚŽKÝ",
        "Caf\ufffd",
        "R&D; AT&T",
        "?a=1&copy=2",
    ],
)
def test_meaningful_characters_stay(value):
    cells = [*PLAIN_CELLS, value]
    assert normalize_text_column(cells) == cells


@pytest.mark.parametrize(
    ("encoding", "values"),
    [
        (
            "sloppy-cp1252",
            ["José Núñez", "Köln", "Straße", "L’Oréal", "5 €", "UMEÅ", "Åre", "Škoda", "Città"],
        ),
        (
            "latin-1",
            ["María", "Łódź", "İstanbul", "Москва", "Αθήνα", "東京", "서울", "القاهرة", "Hà Nội", "🙂"],
        ),
        ("cp1251", ["Москва", "Київ", "Нижний Новгород"]),
        ("sloppy-cp1250", ["Kraków", "Plzeň", "Győr", "Poznań"]),
        ("macroman", ["Zürich", "Montréal", "Málaga"]),
        ("cp437", ["Zürich", "Montréal", "Málaga"]),
    ],
)
@pytest.mark.parametrize("depth", [1, 2])
def test_mojibake_is_restored_however_frequent(encoding, values, depth):
    misdecoded = values
    for _ in range(depth):
        misdecoded = [value.encode().decode(encoding) for value in misdecoded]
    assert normalize_text_column(values + misdecoded * 3) == values * 4


def test_legacy_encoding_is_restored_to_a_more_frequent_value():
    values = ["Москва", "Казань"]
    misdecoded = [value.encode("cp1251").decode("cp1252") for value in values]
    assert normalize_text_column(values * 3 + misdecoded) == values * 4


def test_padding_of_most_cells_is_removed():
    cells = [f"{name}  " for name in FULL_NAMES[:5]] * 40 + FULL_NAMES[:5]
    assert normalize_text_column(cells) == FULL_NAMES[:5] * 41


def test_padding_that_every_value_has_stays_on_its_side():
    cells = [f" {name}" for name in FULL_NAMES]
    assert normalize_text_column(convert_batch(cells, "{} ".format)) == cells


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param([f"{name} " for name in FULL_NAMES] + ["Misplaced"], id="padding of all but an error"),
        pytest.param([f"K{number}".ljust(4) for number in range(120)], id="fixed-width join key"),
        pytest.param(["Assets", "  Current", "    Cash", "    Stock", "  Fixed", "Equity"], id="levels"),
        pytest.param(["\u3000本日は晴れ。", "\u3000明日は雨。", "見出し"], id="paragraph indent"),
        pytest.param([f"Jan {day:2} 10:00" for day in range(1, 29)], id="aligned field"),
        pytest.param([name.replace(" ", "  ") for name in FULL_NAMES], id="two spaces throughout"),
        pytest.param(["Unit  7 East"] * 5 + PLAIN_CELLS, id="only form of a value"),
        pytest.param(["1\u202f200 euros", "3\u202f400 euros", "Prix\xa0: bas"], id="French typography"),
        pytest.param([unicodedata.normalize("NFD", name) for name in ("Léa", "Zoë", "Inès")], id="NFD"),
        pytest.param(["<p>Salt &amp; pepper</p>", "Oil & vinegar", "Fish &amp; chips"], id="markup"),
        pytest.param(["Salt &amp; pepper", "Fish &amp; chips", "Bread"], id="escaped throughout"),
    ],
)
def test_convention_of_the_column_stays(cells):
    assert normalize_text_column(cells) == cells


def test_entities_of_characters_in_the_column_are_decoded():
    cells = ["Salt & pepper", "Baker's café", "Oil & vinegar"]
    escaped = ["Fish &amp;amp; chips", "Chef&#39;s&nbsp;caf&eacute;"]
    assert normalize_text_column(cells + escaped) == [*cells, "Fish & chips", "Chef's café"]


def test_rules_are_idempotent_and_never_give_a_blank():
    rng = random.Random(1)
    pieces = [*"ae É.\t\n\xa0\xad\u200b\u200c\u200f\u0301\u3000ÃÂ©ש", "&amp;", "Ã©", "â€™"]
    values = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(500)]
    rules = learn_text_rules([*PLAIN_CELLS, "Café & bar"])
    result = apply_rules(rules, values)
    assert all(result)
    assert apply_rules(rules, result) == result


@pytest.mark.parametrize(("variant", "expected"), [("Тв\x65рь", "Тверь"), ("B\u043eston", "Boston")])
def test_homoglyph_takes_the_script_of_the_more_frequent_form(variant, expected):
    assert normalize_text_column([expected] * 9 + [variant] * 3) == [expected] * 12


@pytest.mark.parametrize(("rare", "common"), [("\u0421\u041e\u0420", "COP"), ("Тверь", "Тв\x65рь")])
def test_word_in_one_script_is_unchanged(rare, common):
    cells = [common] * 9 + [rare] * 3
    assert normalize_text_column(cells) == cells


def test_directional_mark_around_right_to_left_words_is_removed():
    cells = ["חיפה", "\u200fחיפה", "תל אביב\u200e", "\u200fחיפה 12"]
    assert normalize_text_column(cells) == ["חיפה", "חיפה", "תל אביב", "\u200fחיפה 12"]
