"""A generated table of European invoice lines, whose errors repeat and follow non-US conventions.

It has German, Polish, French and Czech text, day-first dates, decimal commas, IBANs and trunk prefixes. Its
correct cells include credit notes, rebates, relocations, four-digit Austrian postcodes and look-alike values.
"""

from __future__ import annotations

import random
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

Row = dict[str, str]

# The postcode prefix and the country of each town.
TOWNS = {
    "Köln": ("506", "Deutschland"),
    "Düsseldorf": ("402", "Deutschland"),
    "Leipzig": ("041", "Deutschland"),
    "Görlitz": ("028", "Deutschland"),
    "Frankfurt am Main": ("603", "Deutschland"),
    "Gießen": ("353", "Deutschland"),
    "Jena": ("077", "Deutschland"),
    "Würzburg": ("970", "Deutschland"),
    "Wien": ("10", "Österreich"),
    "Sankt Pölten": ("31", "Österreich"),
    "Besançon": ("250", "Frankreich"),
    "Orléans": ("450", "Frankreich"),
}
COUNTRY_CODES = {"Deutschland": "DEU", "Österreich": "AUT", "Frankreich": "FRA"}
SURNAMES = "Müller Meier Maier Weiß Wójcik Dvořák Lefèvre Öztürk Kowalski Schröder Černý Dubois Jäger Krause"
TRADES = "Bäckerei Getränke Elektro Bürobedarf Möbel Sanitär Gärtnerei Druckerei"
STREETS = "Haupt Bahnhof Goethe Schiller Garten Berg Wald Kirch Linden Mühlen Ring Schul"
PRODUCTS = "Schraube Dübel Kabel Rohr Ventil Dichtung Winkel Mutter Leuchte Schalter"
PRODUCT_SIZES = ("M4", "M5", "M6", "M8", "Typ A", "Typ B")
MONTHS = ("Januar", "Februar", "März", "April", "Mai", "Juni")
PAYMENT_CODES = {"Überweisung": "Überw.", "Lastschrift": "Lastschr.", "Kreditkarte": "Kreditk."}
MAIL_DOMAINS = ("firma.example.de", "post.example.at", "courrier.example.fr")
SYSTEMS = ("erp", "erp", "erp", "shop", "shop", "kasse", "altsystem")


@dataclass(frozen=True)
class ErrorKind:
    """`corrupt_value` receives a correct cell of `column`. It applies to `rate` of the rows of `system`."""

    name: str
    column: str
    corrupt_value: Callable[[str], str]
    rate: float
    system: str | None = None


def generate_invoices(row_count: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the dirty table, the clean table, and the `row`, `column` and `kind` of each wrong cell."""
    rng = random.Random(seed)
    customers = [_generate_customer(rng, index) for index in range(max(row_count // 12, 20))]
    prices = {
        f"{name} {size}": rng.randrange(19, 9_000) for name in PRODUCTS.split() for size in PRODUCT_SIZES
    }
    clean_rows = []
    for index in range(row_count):
        customer = rng.choice(customers)
        if rng.random() < 0.002:
            customer.update(_generate_address(rng))
        day = date(2025, 1, 2) + timedelta(days=170 * index // row_count)
        clean_rows.append({"beleg": f"RE-{index + 1:06}", **customer, **_generate_line(rng, prices, day)})
    dirty_rows = [dict(row) for row in clean_rows]
    errors = []
    for kind in _list_error_kinds(rng):
        for index, (row, clean_row) in enumerate(zip(dirty_rows, clean_rows, strict=True)):
            is_eligible = kind.system in (None, row["system"]) and row[kind.column] == clean_row[kind.column]
            if is_eligible and rng.random() < kind.rate:
                row[kind.column] = kind.corrupt_value(row[kind.column])
                if row[kind.column] != clean_row[kind.column]:
                    errors.append((index, kind.column, kind.name))
    error_table = pd.DataFrame(errors, columns=["row", "column", "kind"])
    return pd.DataFrame(dirty_rows), pd.DataFrame(clean_rows), error_table


def _generate_customer(rng: random.Random, index: int) -> Row:
    surname = rng.choice(SURNAMES.split())
    mailbox = unicodedata.normalize("NFKD", surname).encode("ascii", "ignore").decode().lower()
    account = f"{rng.randrange(10**17, 10**18)}"
    iban = f"DE{98 - int(account + '131400') % 97:02}{account}"
    legal_form = rng.choice(["GmbH", "KG", "GmbH & Co. KG", "e.K."])
    return {
        "kunde": f"{7 * index + 11:06}",
        "firma": f"{rng.choice(TRADES.split())} {surname} {legal_form}",
        "mail": f"{mailbox}{index}@{rng.choice(MAIL_DOMAINS)}",
        "telefon": f"+49 {rng.choice(['221', '211', '341', '931'])} {rng.randrange(2_000_000, 9_999_999)}",
        "iban": " ".join(iban[start : start + 4] for start in range(0, len(iban), 4)),
        **_generate_address(rng),
    }


def _generate_address(rng: random.Random) -> Row:
    town = rng.choice(list(TOWNS))
    prefix, country = TOWNS[town]
    street = rng.choice(STREETS.split()) + rng.choice(["straße", "straße", "weg"])
    return {
        "strasse": f"{street} {rng.randint(1, 140)}",
        "plz": f"{prefix}{rng.randrange(1, 9)}0",
        "ort": town,
        "land": country,
    }


def _generate_line(rng: random.Random, prices: dict[str, int], day: date) -> Row:
    product = rng.choice(list(prices))
    document_type = rng.choices(["Rechnung", "Gutschrift", "Rabatt"], [94, 3, 3])[0]
    quantity = rng.choice([1, 1, 2, 3, 4, 5, 10, 12, 20]) * (-1 if document_type == "Gutschrift" else 1)
    price = round(prices[product] * (0.9 if document_type == "Rabatt" else 1))
    net = price * quantity
    tax = round(net * 0.19)
    return {
        "system": rng.choice(SYSTEMS),
        "art": document_type,
        "datum": f"{day:%d.%m.%Y}",
        "faellig": f"{day + timedelta(days=rng.choice([0, 14, 14, 30])):%d.%m.%Y}",
        "artikel": product,
        "menge": str(quantity),
        "preis": _format_cents(price),
        "netto": _format_cents(net),
        "steuer": _format_cents(tax),
        "brutto": _format_cents(net + tax),
        "zahlung": rng.choice(list(PAYMENT_CODES)),
        "bezahlt": rng.choice(["ja", "ja", "nein"]),
    }


def _format_cents(cents: int) -> str:
    return f"{cents / 100:.2f}".replace(".", ",")


def _parse_cents(text: str) -> int:
    return int(text.replace(",", ""))


def _list_error_kinds(rng: random.Random) -> list[ErrorKind]:
    def delete_letter(text: str) -> str:
        index = rng.randrange(1, min(len(text), 6))
        return text[:index] + text[index + 1 :]

    def spell_month(text: str) -> str:
        day, month, year = text.split(".")
        return f"{int(day)}. {MONTHS[int(month) - 1]} {year}"

    def transliterate_umlauts(text: str) -> str:
        return text.translate({ord("ä"): "ae", ord("ö"): "oe", ord("ü"): "ue", ord("ß"): "ss"})

    return [
        ErrorKind("iso date", "datum", lambda text: "-".join(reversed(text.split("."))), 0.6, "shop"),
        ErrorKind("month name", "datum", spell_month, 0.5, "kasse"),
        ErrorKind("short year", "faellig", lambda text: text[:6] + text[8:], 1, "altsystem"),
        ErrorKind(
            "decimal point", "brutto", lambda text: text.replace(".", "").replace(",", "."), 0.7, "shop"
        ),
        ErrorKind("trailing .0", "menge", lambda text: f"{text}.0", 0.5, "kasse"),
        ErrorKind("lost zeros", "kunde", lambda text: text.lstrip("0"), 0.8, "kasse"),
        ErrorKind("lost zeros", "plz", lambda text: text.lstrip("0"), 0.8, "kasse"),
        ErrorKind(
            "national phone", "telefon", lambda text: "0" + text[4:].replace(" ", "/"), 0.7, "altsystem"
        ),
        ErrorKind("ungrouped IBAN", "iban", lambda text: text.replace(" ", ""), 0.6, "shop"),
        ErrorKind("boolean", "bezahlt", {"ja": "TRUE", "nein": "FALSE"}.__getitem__, 1, "shop"),
        ErrorKind("country code", "land", COUNTRY_CODES.__getitem__, 1, "altsystem"),
        ErrorKind("abbreviation", "strasse", lambda text: text.replace("straße", "str."), 0.15),
        ErrorKind("abbreviation", "zahlung", PAYMENT_CODES.__getitem__, 1, "altsystem"),
        ErrorKind("transliteration", "ort", transliterate_umlauts, 0.8, "altsystem"),
        ErrorKind("capitals", "firma", str.upper, 0.8, "altsystem"),
        ErrorKind("punctuation", "firma", lambda text: text.replace("Co.", "Co").replace("e.K.", "eK"), 0.1),
        ErrorKind("mojibake", "firma", lambda text: text.encode().decode("latin-1"), 0.4, "kasse"),
        ErrorKind("decomposed", "artikel", lambda text: unicodedata.normalize("NFD", text), 0.5, "shop"),
        ErrorKind("invisible", "mail", lambda text: rng.choice([f"\ufeff{text}", f"{text}\xa0"]), 0.02),
        ErrorKind("padding", "artikel", lambda text: text.ljust(20), 1, "altsystem"),
        ErrorKind("mail domain", "mail", lambda text: text.replace("example", "exmaple"), 0.005),
        ErrorKind("typo", "ort", delete_letter, 0.005),
        ErrorKind("blank", "ort", lambda text: rng.choice(["", "k.A."]), 0.005),
        ErrorKind("factor 100", "preis", lambda text: _format_cents(100 * _parse_cents(text)), 0.003),
        ErrorKind("wrong sum", "netto", lambda text: _format_cents(_parse_cents(text) + 700), 0.003),
        ErrorKind("due before issue", "faellig", lambda text: text.replace(".2025", ".2024"), 0.003),
    ]
