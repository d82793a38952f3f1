"""Element-wise operations on Arrow string arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy, to_string_array

PLACEHOLDERS = to_string_array(
    [
        "",
        "n/a",
        "na",
        "n.a.",
        "#n/a",
        "null",
        "\\n",
        "none",
        "nil",
        "nan",
        "unknown",
        "missing",
        "tbd",
        "not available",
        "not applicable",
        "undefined",
    ]
)
# An SI prefix with a unit, or a multiple of bits or bytes.
UNIT_SYMBOL_PATTERN = r"[pnµμmkMGTP](?:Wh?|V|Ah?|Hz|Pa|J|N|Ω|g|m|s)|[mµμn][SM]|[kKMGT][bB](?:ps)?"


def get_lengths(values: pa.Array) -> Array:
    """Return the length of each of `values`, in characters."""
    return to_numpy(pc.utf8_length(values))


def is_equal(left: pa.Array, right: pa.Array | str) -> Array:
    """Return whether `left` equals `right`, element-wise."""
    return to_numpy(pc.equal(left, right))


def matches_pattern(values: pa.Array, pattern: str) -> Array:
    """Return whether each of `values` contains a match of the regular expression `pattern`."""
    # Arrow compiles the pattern on each call, also for an empty array.
    return to_numpy(pc.match_substring_regex(values, pattern)) if len(values) else np.zeros(0, bool)


def simplify_pattern(pattern: str, values: pa.Array) -> str:
    """Replace the Unicode classes in `pattern` by ASCII ranges if all `values` are ASCII.

    A Unicode class takes milliseconds to compile. In `pattern`, each must be inside brackets.
    """
    if r"\p" not in pattern or pc.all(pc.string_is_ascii(values)).as_py() is False:
        return pattern
    return pattern.replace(r"\pL", "A-Za-z").replace(r"\pN", "0-9").replace(r"\pM", "")


def replace_pattern(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace each match of `pattern` in `values` by `replacement`. See `simplify_pattern` for the syntax."""
    if not len(values):
        return values
    return pc.replace_substring_regex(values, simplify_pattern(pattern, values), replacement)


def is_placeholder(values: pa.Array) -> Array:
    """Return whether each of `values` is blank or a conventional marker of a missing value."""
    trimmed_values = pc.utf8_lower(pc.utf8_trim(values, characters=" \t\xa0?-_.*"))
    return to_numpy(pc.is_in(trimmed_values, value_set=PLACEHOLDERS))


def normalize_text(values: pa.Array) -> pa.Array:
    """Return `values` in lower case and without whitespace."""
    return pc.utf8_lower(pc.replace_substring_regex(values, r"[\s\x{a0}]+", ""))


def compute_signatures(values: pa.Array) -> pa.Array:
    """Return the format signature of each of `values`: `(205) 868-2000 ext` has `(9) 9-9 a`."""
    return replace_pattern(replace_pattern(values, r"[\pL]+", "a"), r"\d+", "9")


def compute_code_patterns(values: pa.Array) -> pa.Array:
    """Replace each ASCII letter of `values` by `a` and each digit by `9`: `01T104` gives `99a999`."""
    return pc.replace_substring_regex(pc.replace_substring_regex(values, "[A-Za-z]", "a"), "[0-8]", "9")


def build_signature_pattern(signatures: Sequence[str]) -> str:
    """Return a regular expression for the values with one of `signatures` whose letters are ASCII."""
    pattern_by_symbol = {"a": "[A-Za-z]+", "9": "[0-9]+"}
    alternatives = (
        "".join(pattern_by_symbol.get(symbol, rf"\x{{{ord(symbol):x}}}") for symbol in signature)
        for signature in signatures
    )
    return f"^(?:{'|'.join(alternatives)})$"


def extract_digits(values: pa.Array) -> pa.Array:
    """Return `values` without any character that is not a digit."""
    return pc.replace_substring_regex(values, r"\D+", "")


def split_words(values: pa.Array) -> pa.ListArray:
    """Split `values` into runs of letters. A leading or trailing non-letter gives an empty word."""
    return pc.split_pattern_regex(values, simplify_pattern(r"[^\pL\pM]+", values))
