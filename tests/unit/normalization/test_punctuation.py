"""Variants in punctuation and in the shape of characters."""

import pytest

from tests.support.text_forms import (
    FULL_NAMES,
    NAMES,
    convert_batch,
    learn_text_rules,
    normalize_text_column,
    repeat_values,
)
from tests.support.value_formats import apply_rules


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("Orbis Ltd.", "Orbis Ltd"),
        ("Orbis Ltd", "Orbis Ltd."),
        ("Orbis Inc.", "Orbis, Inc."),
        ("Orbis S.A.", "Orbis SA"),
        ("U.S.A.", "USA"),
        ("St.Gallen", "St. Gallen"),
        ("Saint Denis", "Saint-Denis"),
        ("Bakers Row", "Baker's Row"),
        ("Baker’s Row", "Baker's Row"),
        ("l'Hôpital", "l’Hôpital"),
        ("Salt/Pepper", "Salt / Pepper"),
        ("North – East", "North - East"),
        ("ООО «Вектор».", "ООО «Вектор»"),
        ('ООО "Вектор"', "ООО «Вектор»"),
        ("ＡＢＣ商事", "ABC商事"),
        ("ﾄｳｷｮｳ ｶﾞｽ", "トウキョウ ガス"),
        ("山田 太郎", "山田\u3000太郎"),
    ],
)
def test_variant_takes_the_more_frequent_form(variant, expected):
    assert normalize_text_column([expected] * 20 + [variant] * 6) == [expected] * 26


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("C++", "C"),
        ("C#", "C"),
        ("A-", "A"),
        ("A- stable", "A stable"),
        ("1.2", "12"),
        ("Model 1.2", "Model 12"),
        ("Size 1,5", "Size 1.5"),
        ("Offset -5", "Offset 5"),
        ("Dose .5 mg", "Dose 5 mg"),
        ("Rooms 1-2", "Rooms 12"),
        ("Pipe 5'", "Pipe 5"),
        (".NET", "NET"),
        ("re-sign", "resign"),
        ("we'll go", "well go"),
        ("Ann Marie", "AnnMarie"),
        ("ann.lee@example.org", "annlee@example.org"),
        ("data-set.csv", "data.set.csv"),
        ("j.smith", "jsmith"),
        ("Wait...", "Wait"),
        ("Ready?", "Ready"),
        ("m²", "m2"),
    ],
)
def test_punctuation_that_has_a_meaning_stays(rare, common):
    cells = [common] * 30 + [rare] * 2
    assert normalize_text_column(cells) == cells


def test_final_comma_is_removed_however_frequent():
    assert normalize_text_column(["Diuretics,"] * 9 + ["Diuretics"]) == ["Diuretics"] * 10


def test_final_token_is_replaced_also_outside_the_sample():
    cells = repeat_values({f"{name} Ltd": 6 for name in NAMES[:5]})
    rules = learn_text_rules(convert_batch(cells, "{}.".format))
    assert apply_rules(rules, ["Société Ltd.", "Ltd. Edition"]) == ["Société Ltd", "Ltd. Edition"]


def test_direction_of_other_values_overrules_a_narrow_majority():
    cells = repeat_values(dict.fromkeys(FULL_NAMES[:5], 6))
    observed = convert_batch(cells, lambda cell: cell.replace(" ", "-")) + ["Red-Oak"] * 3 + ["Red Oak"] * 2
    assert normalize_text_column(observed) == cells + ["Red Oak"] * 5


def test_forms_that_another_column_distinguishes_are_kept():
    cells = repeat_values({"Saint-Cloud": 3, "Saint Cloud": 9, "Lyon": 9})
    regions = repeat_values({"Paris": 3, "Minnesota": 9, "Rhône": 9})
    assert normalize_text_column(cells, regions) == cells


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [("{}'s", "'", "’"), ("d’{}", "’", "'"), ("{}-7", "-", "–"), ("{} 12", "12", "１２")],
)
def test_characters_of_unique_values_follow_the_column(template, old, new):
    cells = [template.format(name) for name in NAMES[:30]]
    assert normalize_text_column(convert_batch(cells, lambda cell: cell.replace(old, new))) == cells


@pytest.mark.parametrize(
    "cells",
    [
        [f"{name} Mid-West" for name in NAMES[:20]] + [f"{name} 1850–1900" for name in NAMES[:5]],
        [f"{name} (Ltd), 北京" for name in NAMES[:20]] + [f"北京，{name}" for name in NAMES[:5]],
    ],
)
def test_characters_with_a_distinct_function_are_kept(cells):
    assert normalize_text_column(cells) == cells
