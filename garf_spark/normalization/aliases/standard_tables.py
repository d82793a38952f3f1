"""The names and codes of countries, subdivisions, languages, currencies, months and weekdays."""

from __future__ import annotations

import gettext
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from garf_spark.normalization.aliases.text_relations import fold_text

if TYPE_CHECKING:
    from babel import Locale

ENGLISH = "en"
NAME_STYLE = "name"
# The languages whose names are recognized. Each adds to the load time of the tables.
LANGUAGES = (
    *(ENGLISH, "de", "fr", "es", "pt", "it", "nl", "pl", "cs", "hu", "ro", "sv", "da", "no", "fi", "tr"),
    *("el", "ru", "uk", "ar", "id", "ja", "ko", "zh"),
)
# Common names that neither ISO 3166 nor CLDR lists, as (country, style, text).
_OTHER_COUNTRY_FORMS = (("GB", "alpha_2", "UK"), ("AE", "alpha_3", "UAE"), ("TR", NAME_STYLE, "Turkey"))
# The libraries map each of these names to one country, although it can also denote another.
_AMBIGUOUS_NAMES = frozenset({"congo", "kongo", "korea", "macedonia", "virgin islands"})
# The tables have an earlier and a current name of these countries. Both can be correct in one column.
RENAMED_COUNTRIES = frozenset({"CI", "CV", "CZ", "MK", "MM", "SZ", "TL", "TR"})
_QUALIFIER = re.compile(r" \[.*\]$")
_SEPARATORS = re.compile(r"[\s,()-]+")


class Notation(NamedTuple):
    """One way to write the entities of a standard. A code has the language ""."""

    language: str
    style: str


class StandardTable:
    """The forms of the entities of one standard, from `rows` of (entity, notation, text)."""

    def __init__(self, rows: Iterable[tuple[str, Notation, str]]) -> None:
        # For each result of `create_key`, its entities in each notation.
        self.entities_by_key: dict[str, dict[Notation, set[str]]] = {}
        # The first text of each entity in each notation.
        self.texts: dict[tuple[str, Notation], str] = {}
        for entity, notation, text in rows:
            key = create_key(text)
            if key not in _AMBIGUOUS_NAMES:
                self.entities_by_key.setdefault(key, {}).setdefault(notation, set()).add(entity)
                self.texts.setdefault((entity, notation), text)


def create_key(text: str) -> str:
    """Return `text` without its case, accents and punctuation."""
    folded = fold_text(text).replace(".", "").replace("’", "'").replace(" & ", " and ")
    return _SEPARATORS.sub(" ", folded).strip()


@cache
def load_standard_tables() -> dict[str, StandardTable]:
    """Return the table of each standard except the subdivisions, by name."""
    from babel import Locale

    locales = [Locale(language) for language in LANGUAGES]
    return {
        "countries": StandardTable(_list_countries(locales)),
        "languages": StandardTable(_list_languages(locales)),
        "currencies": StandardTable(_list_currencies(locales)),
        "months": StandardTable(_list_calendar_names(locales, "months")),
        "weekdays": StandardTable(_list_calendar_names(locales, "days")),
    }


@cache
def load_subdivision_rows() -> dict[str, list[tuple[str, Notation, str]]]:
    """Return the rows of a `StandardTable` for each country whose subdivisions have alphabetic codes."""
    import pycountry

    translation = gettext.translation("iso3166-2", pycountry.LOCALES_DIR, [ENGLISH], fallback=True)
    rows: dict[str, list[tuple[str, Notation, str]]] = defaultdict(list)
    for subdivision in pycountry.subdivisions:
        country, code = subdivision.code.split("-")
        if code.isalpha():
            names = (_QUALIFIER.sub("", subdivision.name), translation.gettext(subdivision.name))
            rows[country] += [
                (subdivision.code, Notation("", "code"), code),
                (subdivision.code, Notation("", "full code"), subdivision.code),
                *((subdivision.code, Notation(ENGLISH, NAME_STYLE), name) for name in names),
            ]
    return dict(rows)


@cache
def load_subdivision_countries() -> dict[str, set[str]]:
    """Return, for each result of `create_key`, the countries with a subdivision of that name or code."""
    countries = defaultdict(set)
    for country, rows in load_subdivision_rows().items():
        for *_, text in rows:
            countries[create_key(text)].add(country)
    return dict(countries)


def _list_countries(locales: list[Locale]) -> Iterator[tuple[str, Notation, str]]:
    import pycountry

    codes = [country.alpha_2 for country in pycountry.countries]
    yield from _list_translations(codes, ((locale, locale.territories) for locale in locales))
    for country in pycountry.countries:
        fields = dict(country)
        yield from _list_fields(country.alpha_2, fields, ("alpha_2", "alpha_3"))
        for field in ("name", "common_name", "official_name"):
            if field in fields:
                yield country.alpha_2, Notation(ENGLISH, NAME_STYLE), fields[field]
    for code, style, text in _OTHER_COUNTRY_FORMS:
        yield code, Notation(ENGLISH if style == NAME_STYLE else "", style), text


def _list_languages(locales: list[Locale]) -> Iterator[tuple[str, Notation, str]]:
    """List the languages of ISO 639-1. The three-letter codes of the others match almost any text."""
    import pycountry

    records = [fields for fields in map(dict, pycountry.languages) if "alpha_2" in fields]
    codes = [fields["alpha_2"] for fields in records]
    yield from _list_translations(codes, ((locale, locale.languages) for locale in locales))
    for fields in records:
        yield from _list_fields(fields["alpha_2"], fields, ("alpha_2", "alpha_3", "bibliographic"))


def _list_currencies(locales: list[Locale]) -> Iterator[tuple[str, Notation, str]]:
    import pycountry
    from babel.numbers import get_currency_symbol

    names = {currency.alpha_3: currency.name for currency in pycountry.currencies}
    yield from _list_translations(list(names), ((locale, locale.currencies) for locale in locales))
    for code, name in names.items():
        yield code, Notation("", "code"), code
        yield code, Notation(ENGLISH, NAME_STYLE), name
        symbol = get_currency_symbol(code, ENGLISH)
        if symbol != code:
            yield code, Notation("", "symbol"), symbol
        # These symbols denote several currencies, and are resolved by the column's other values.
        for unit, shared_symbol in (("Dollar", "$"), ("Peso", "$"), ("Yuan", "¥"), ("Pound", "£")):
            if unit in name:
                yield code, Notation("", "symbol"), shared_symbol


def _list_calendar_names(locales: list[Locale], unit: str) -> Iterator[tuple[str, Notation, str]]:
    for locale in locales:
        for width in ("wide", "abbreviated"):
            for context in ("stand-alone", "format"):
                for number, text in getattr(locale, unit)[context][width].items():
                    # A number does not identify a column as one of months.
                    if not text.isdigit():
                        yield str(number), Notation(locale.language, width), text


def _list_translations(
    codes: list[str], names_by_locale: Iterable[tuple[Locale, Mapping[str, str]]]
) -> Iterator[tuple[str, Notation, str]]:
    for locale, names in names_by_locale:
        notation = Notation(locale.language, NAME_STYLE)
        yield from ((code, notation, name) for code in codes if (name := names.get(code)))


def _list_fields(
    entity: str, fields: dict[str, str], styles: Iterable[str]
) -> Iterator[tuple[str, Notation, str]]:
    return ((entity, Notation("", style), fields[style]) for style in styles if style in fields)
