"""Operations that the rules for characters, case and punctuation share."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, replace_rows, to_numpy, to_string_array
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.value_rules.text import matches_pattern

IDEOGRAPHIC_SPACE = "\u3000"
# The non-breaking and fixed-width spaces.
SPECIAL_SPACES = "\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f"
# NUL fills fixed-width fields, and SUB ends a DOS file.
PADDING_CHARACTERS = f" \t\n\r\v\f\x00\x1a\u2028\u2029{SPECIAL_SPACES}{IDEOGRAPHIC_SPACE}"
DIRECTIONAL_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u2066\u2067\u2068\u2069"
INVISIBLE_CHARACTERS = f"\xad\u200b\u200c\u200d\u2060\ufeff{DIRECTIONAL_MARKS}"
# A value that has only these characters is never rewritten.
BLANK_CHARACTERS = PADDING_CHARACTERS + INVISIBLE_CHARACTERS

# Short groups in upper case, the first with a digit, as in a postcode or an IBAN.
_GROUPED_CODE = r"[A-Z]{0,2}\d[A-Z\d]{0,3}(?: [A-Z\d]{2,4})+"
# One token with a digit, unless it is an email address; a short token in one case; or a grouped code.
_CODE = rf"^\s*(?:[^\s@]*\d[^\s@]*|[A-Z_-]{{1,8}}|[a-z]{{2,3}}|{_GROUPED_CODE})\s*$"


def rewrite_selected(values: pa.Array, is_selected: Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Return `values` with `rewrite` applied where `is_selected`, unless the result is blank."""
    indices = np.flatnonzero(is_selected)
    if not len(indices):
        return values
    old_values = values.take(indices).to_pylist()
    new_values = [new if (new := rewrite(old)).strip(BLANK_CHARACTERS) else old for old in old_values]
    return replace_rows(values, indices, to_string_array(new_values))


def matches_non_ascii(values: pa.Array, pattern: str) -> Array:
    """Return whether each of `values` is non-ASCII and matches `pattern`. The first test is much cheaper."""
    result: Array = ~to_numpy(pc.string_is_ascii(values))
    if result.any():
        result[np.flatnonzero(result)] = matches_pattern(pc.filter(values, result), pattern)
    return result


def is_possible_join_key(profile: ColumnProfile, values: pa.Array, counts: Array) -> bool:
    """Return whether the column with `profile`, distinct `values` and their `counts` holds codes or ids."""
    if profile.role is ColumnRole.MEASURE:
        return False
    return bool(2 * counts[matches_pattern(values, _CODE)].sum() > counts.sum())
