import random

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat

from tests.support.value_formats import (
    apply_rules,
    generate_codes,
    learn_rules,
    mix_formats,
    normalize_column,
)


def create_formatter(layout):
    return lambda code: layout.replace("_", "{}").format(*code)


def create_phone_formatter(region, number_format):
    return lambda number: phonenumbers.format_number(phonenumbers.parse(number, region), number_format)


@pytest.mark.parametrize(
    ("template", "majority", "minority"),
    [
        ("#########", "___-__-____", "_________"),
        ("#########", "_________", "___ __ ____"),
        ("###########", "___.___.___-__", "___________"),
        ("DE####################", "____ ____ ____ ____ ____ __", "______________________"),
        ("@#@#@#", "___ ___", "______"),
        ("@@####", "__-____", "__ ____"),
        ("#######", "___-____", "_______"),
        ("N##N######", "(___) ___-____", "___.___.____"),
        ("N##N######", "___-___-____", "+1__________"),
        ("N##N######", "___-___-____", "1-___-___-____"),
        ("N##N######", "+1__________", "(___) ___-____"),
        ("61#######", "0_ __ __ __ __", "+33 _ __ __ __ __"),
        ("61#######", "0_ __ __ __ __", "+33 (0)_________"),
        ("61#######", "0_________", "0033 _________"),
        ("61#######", "+34 ___ ___ ___", "_________"),
        ("91########", "+7 ___ ___-__-__", "8 (___) ___-__-__"),
        ("0236######", "__ ____ ____", "+39 __________"),
    ],
)
def test_minority_layout_is_rewritten(template, majority, minority):
    dirty, clean = mix_formats(
        generate_codes(template), create_formatter(majority), create_formatter(minority)
    )
    assert normalize_column(dirty) == clean


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        (PhoneNumberFormat.NATIONAL, PhoneNumberFormat.E164),
        (PhoneNumberFormat.INTERNATIONAL, PhoneNumberFormat.NATIONAL),
        (PhoneNumberFormat.E164, PhoneNumberFormat.NATIONAL),
    ],
)
def test_phone_groups_follow_the_area_code(majority, minority):
    templates = ["030N#######", "0221N######", "06221N#####", "089N######"]
    numbers = [number for template in templates for number in generate_codes(template, 40)]
    dirty, clean = mix_formats(
        numbers, *(create_phone_formatter("DE", form) for form in (majority, minority))
    )
    assert normalize_column(dirty) == clean


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        ("N##-N##-####", "+44 20 7### ####"),
        ("N##-N##-####", "+91 9#### #####"),
        ("N##-N##-####", "+52 N## ### ####"),
        ("N##-N##-####", "N##-N##-#### x##"),
        ("N##-N##-####", "N##-####"),
        ("0N ## ## ## ##", "+49 30 N######"),
        ("+1 N## N## ####", "+336########"),
        ("020 7### ####", "0161 ### ####"),
        ("030/N#######", "0221/N######"),
        ("#####", "### ##"),
        ("#####", "##-###"),
        ("###-####", "####-###"),
        ("@#@ #@#", "####@@"),
        ("192.168.#.##", "192.168.##.#"),
        ("#########", "N######.##"),
        ("N###", "N#-N#"),
        ("@###", "@##.#"),
        ("N##mg", "N#/Nmg"),
        ("N######", "-N######"),
    ],
)
def test_other_systems_of_codes_are_unchanged(majority, minority):
    cells = generate_codes(majority) + generate_codes(minority, 40, seed=1)
    assert normalize_column(cells) == cells


def test_short_code_is_rewritten_if_it_occurs_in_the_target_layout():
    dirty, clean = mix_formats(generate_codes("#####", 41) * 4, *map(create_formatter, ("__-___", "_____")))
    assert normalize_column(dirty) == clean


def test_layout_of_another_country_is_unchanged():
    cells = generate_codes("###-####") + generate_codes("#######", 40, seed=1)
    assert normalize_column(cells, ["JP"] * 200 + ["IL"] * 40) == cells


def test_layout_rule_is_independent_of_row_order_and_keeps_foreign_numbers():
    codes = generate_codes("N##N######")
    dirty, _ = mix_formats(codes, *map(create_formatter, ("___-___-____", "+1 __________")))
    rules = learn_rules(dirty)
    assert learn_rules(random.Random(0).sample(dirty, len(dirty))) == rules
    assert apply_rules(rules, ["+1 2125550100", "+7 9125550100"]) == ["212-555-0100", "+7 9125550100"]


@pytest.mark.parametrize(
    ("template", "majority", "minority"),
    [("SK####", "__-____", "______"), ("61#######", "0_ __ __ __ __", "+33_________")],
)
def test_layout_of_one_export_is_rewritten(template, majority, minority):
    dirty, clean = mix_formats(
        generate_codes(template), create_formatter(majority), create_formatter(minority)
    )
    assert normalize_column(dirty, ["old" if index % 5 == 0 else "new" for index in range(200)]) == clean


def test_typo_is_not_rewritten_to_a_new_code():
    cells = ["ABC_1", "XYZ_2", "KL_5"] * 50 + ["KLQ5"]
    assert normalize_column(cells) == cells


def test_mac_address_takes_the_majority_separator():
    generator = random.Random(0)
    addresses = [generator.randbytes(6) for _ in range(100)]
    dirty, clean = mix_formats(addresses, lambda item: item.hex(":"), lambda item: item.hex("-"))
    assert normalize_column(dirty) == clean


def test_amount_in_a_currency_without_decimals_is_unchanged():
    rows = [
        (f"{price}00" if index < 2 else f"{price}.00", "KRW" if index < 2 else "CHF", f"item {price}")
        for price in range(20, 40)
        for index in range(10)
    ]
    amounts, currencies, items = map(list, zip(*rows, strict=True))
    assert normalize_column(amounts, currencies, items) == amounts
