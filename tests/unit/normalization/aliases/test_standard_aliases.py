"""Aliases by the table of a standard."""

import pytest

from tests.support.text_forms import repeat_values
from tests.unit.normalization.aliases.support import find_changes


@pytest.mark.parametrize(
    ("canonical_values", "expected"),
    [
        ("US|DE|JP", {"USA": "US", "United States": "US", "U.S.": "US", "Deutschland": "DE", "日本": "JP"}),
        ("FRA|ESP", {"FR": "FRA", "Spain": "ESP", "Italy": "ITA"}),
        ("Österreich|Frankreich|Schweiz", {"AT": "Österreich", "France": "Frankreich"}),
        ("UK|IE", {"United Kingdom": "UK", "GB": "UK"}),
        ("FR|GE|AM", {"Georgia": "GE"}),
        ("CA|GA|IN", {"Georgia": "GA"}),
        ("CA|TX|ON|BY", {"California": "CA", "Ontario": "ON", "Bayern": "BY"}),
        ("CA|DE|IN", {"Canada": "CA"}),
        ("São Paulo|Bahia", {"SP": "São Paulo", "BA": "Bahia"}),
        ("en|de|fr", {"English": "en", "Deutsch": "de", "fre": "fr", "Polish": "pl"}),
        ("EUR|USD", {"Euro": "EUR", "€": "EUR", "$": "USD", "US Dollar": "USD"}),
        ("Montag|Dienstag|Freitag", {"Di": "Dienstag", "Friday": "Freitag"}),
        ("Jan|Feb|May", {"January": "Jan", "March": "Mar"}),
    ],
)
def test_aliases_are_rewritten_to_the_notation_of_the_column(canonical_values, expected):
    cells = repeat_values(dict.fromkeys(canonical_values.split("|"), 40) | dict.fromkeys(expected, 6))
    assert find_changes(cells) == expected


@pytest.mark.parametrize(
    "count_by_value",
    [
        {"ZA": 50, "BW": 50, "NA": 50, "Namibia": 5},
        {"Namibia": 50, "Kenya": 50, "NA": 5},
        {"Niger": 10, "Nigeria": 90, "Guinea": 20, "Guinea-Bissau": 20, "Sudan": 20, "South Sudan": 20},
        {"Czechia": 50, "Czech Republic": 20, "Eswatini": 50, "Swaziland": 9, "Türkiye": 50, "Turkey": 9},
        {"CD": 50, "CG": 50, "KR": 50, "Congo": 4, "Korea": 4},
        {"GB": 90, "RU": 90, "Scotland": 6, "Soviet Union": 6},
        {"China": 50, "Switzerland": 50, "Ch": 2},
        {"USD": 50, "CAD": 50, "$": 9},
        {"IT": 50, "HR": 50, "FIN": 20},
        {"IT": 50, "Sales": 50, "Italy": 6},
        {"North": 50, "South": 50, "East": 50, "West": 50, "NW": 4, "SW": 4},
        {"USA": 30, "France": 50, "Japan": 50, "Peru": 50, "Chile": 50, "Mali": 50},
        {"nb": 50, "nn": 9, "no": 9, "en": 90, "en-GB": 5},
    ],
)
def test_distinct_or_ambiguous_values_are_unchanged(count_by_value):
    assert find_changes(repeat_values(count_by_value)) == {}


def test_dominant_code_among_names_is_the_target():
    cells = repeat_values({"Japan": 200, "Taiwan": 100, "USA": 100, "United States": 1})
    assert find_changes(cells) == {"United States": "USA"}
