"""The rules for code patterns, checksums and ISO codes."""

import random

import pytest

from tests.support.value_rules import find_invalid_values, select_applied

RNG = random.Random(4)
INVOICES = [f"INV-2024-{number:05}" for number in range(300, 700)]
ARTICLES = ["KX-48213", "KX-70956", "TR-33871", "MB-26504", "MB-26594"] * 40
COUNTRIES = ["US", "DE", "FR", "JP", "BR", "IN", "MX", "PL"] * 30
STATES = ["TX", "CA", "NY", "OH", "FL", "WA"] * 30
CURRENCIES = ["USD", "EUR", "GBP", "CNY"] * 30


def generate_digits(count):
    return "".join(RNG.choices("0123456789", k=count))


def generate_iban():
    account = generate_digits(18)
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


def generate_gtin():
    digits = "4" + generate_digits(11)
    return digits + str(-sum(int(digit) * (1, 3)[index % 2] for index, digit in enumerate(digits)) % 10)


def generate_card_number():
    digits = "5" + generate_digits(14)
    total = sum(sum(divmod(int(digit) * (2, 1)[index % 2], 10)) for index, digit in enumerate(digits))
    return digits + str(-total % 10)


def generate_isbn():
    digits = generate_digits(9)
    return digits + "0123456789X"[sum(int(digit) * (index + 1) for index, digit in enumerate(digits)) % 11]


def change_digit(code, index):
    return code[:index] + str((int(code[index]) + 3) % 10) + code[index + 1 :]


@pytest.mark.parametrize("has_tenants", [False, True])
def test_homoglyph_in_a_unique_code_is_corrected_and_other_violations_are_listed(has_tenants):
    expected = {"INV-2O24-OO812": "INV-2024-00812", "INV-2024-008l3": "INV-2024-00813"}
    expected |= {"INV-2024-008x4": None, "INV-2024-008155": None}
    assert find_invalid_values([*INVOICES, *expected], has_tenants=has_tenants) == expected


def test_malformed_code_is_corrected_to_the_one_close_code_of_the_column():
    expected = {"KX-4213": "KX-48213", "KX-709956": "KX-70956", "TR-33y71": "TR-33871", "MB-2654": None}
    assert find_invalid_values([*ARTICLES, *expected]) == expected
    assert select_applied(find_invalid_values([*ARTICLES, *expected], has_tenants=True)) == {}


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([*ARTICLES, "KX-48214", "ZZ-00001"], id="well-formed"),
        pytest.param([*ARTICLES, "KX-48213B", "CKX-48213", "KX-482131", "KX-4821"], id="affix or parent"),
        pytest.param([*ARTICLES, *["KX-4213"] * 9], id="frequent"),
        pytest.param([*map(str, range(99_000, 100_000, 7))] * 3 + ["100000", "100007"], id="sequence"),
        pytest.param(["2500", "4000", "7500"] * 30 + ["25000", "750", "40000"], id="amounts"),
        pytest.param(["2.4.1", "2.5.3", "3.0.2"] * 30 + ["2.45.1", "2.10.3"], id="versions"),
        pytest.param(["010104", "020315", "030452"] * 30 + ["01T104", "02T315", "03T452"], id="series"),
        pytest.param([*map(str, range(512_000, 512_300)), "I12345", "12345l"], id="prefix I"),
    ],
)
def test_real_codes_are_not_changed(values):
    assert select_applied(find_invalid_values(values)) == {}


@pytest.mark.parametrize("generate_code", [generate_iban, generate_gtin, generate_card_number, generate_isbn])
def test_failed_checksum_is_corrected_only_to_a_code_of_the_column(generate_code):
    repeated = [generate_code() for _ in range(12)]
    unique = [generate_code() for _ in range(60)]
    with_zero = next(code for code in unique if "0" in code[4:-1])
    unique.remove(with_zero)
    expected = {
        change_digit(repeated[0], 6): repeated[0],
        with_zero[:4] + with_zero[4:].replace("0", "O", 1): with_zero,
        change_digit(generate_code(), 6): None,
    }
    valid_values = ["cash", "************1234", "XXXXXXXXXXXX1234", ""]
    assert find_invalid_values([*repeated * 12, *unique, *expected, *valid_values]) == expected


def test_published_codes_pass_their_checksum():
    ibans = [generate_iban() for _ in range(30)]
    assert find_invalid_values(ibans, ["GB82 WEST 1234 5698 7654 32", "de89370400440532013000"]) == {}
    assert find_invalid_values(ibans, ["GB82 WEST 1234 5698 7654 33"]) == {
        "GB82 WEST 1234 5698 7654 33": None
    }


def test_numbers_without_a_check_digit_are_not_listed():
    assert find_invalid_values([generate_digits(13) for _ in range(300)]) == {}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (COUNTRIES, {"DEE": "DE", "XM": "MX", "PJ": None}),
        (STATES, {"XT": "TX", "0H": "OH", "NYY": "NY"}),
        (CURRENCIES, {"UDS": "USD", "EUT": "EUR", "GPB": "GBP"}),
    ],
)
def test_non_member_of_a_standard_is_corrected_to_the_one_close_member(values, expected):
    assert select_applied(find_invalid_values([*values, *expected])) == select_applied(expected)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([*COUNTRIES, "UK", "EU", "XK", "EL", "NA", "DK", "SU"], id="reserved countries"),
        pytest.param([*STATES, "ON", "NB", "AE", "PR", "NSW", "TN"], id="foreign states"),
        pytest.param([*CURRENCIES, "GBX", "CNH", "DEM", "USDT", "RMB"], id="unofficial currencies"),
        pytest.param(["AM", "PM"] * 60 + ["XM"], id="members by chance"),
        pytest.param(["HR", "IT", "PR", "QA"] * 60 + ["HQ"], id="departments"),
    ],
)
def test_real_codes_outside_the_standard_are_not_changed(values):
    assert select_applied(find_invalid_values(values)) == {}
