"""Recognizes the formats that a spreadsheet gives to the cells of a CSV file when it saves them.

Such a cell is no correction. Taken as one, it would change a correct cell, and its format could be learned.
"""

from __future__ import annotations

import re
from decimal import Decimal

import pandas as pd

from garf_spark.corrections.examples import MIN_AGREEMENT

_ISO_DATE_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [0-9:.]+)?"
# A user is unlikely to choose a format without zero padding and seconds.
_SHORT_DATE_PATTERN = r"([1-9][0-9]?)/([1-9][0-9]?)/([0-9]{4})(?: ([0-9]{1,2}:[0-9]{2}))?"


def revert_spreadsheet_changes(corrected: pd.Series, observed: pd.Series) -> pd.Series:
    """Return the cells `corrected` of one column without a spreadsheet's changes to the cells `observed`."""
    pairs = zip(corrected, observed, strict=True)
    is_reformatted = pd.Series([_is_rounded_code(*pair) for pair in pairs], corrected.index, bool)
    filled = observed[observed != ""]
    if len(filled) > 1 and _has_fixed_digit_count(filled):
        is_reformatted |= observed.map(_strip_zeros) == corrected
    restored = corrected.mask(is_reformatted, observed)
    if len(filled) and filled.str.fullmatch(_ISO_DATE_PATTERN).mean() >= MIN_AGREEMENT:
        return _restore_iso_dates(restored, observed)
    return restored


def _is_rounded_code(corrected: str, observed: str) -> bool:
    """Return whether `corrected` is the long code `observed` in scientific notation."""
    if not re.fullmatch(r"[1-9]([.,][0-9]+)?E\+[0-9]{2}", corrected) or not re.fullmatch("[0-9]+", observed):
        return False
    number = Decimal(corrected.replace(",", "."))
    return bool(abs(number - Decimal(observed)) <= Decimal(1).scaleb(int(number.as_tuple().exponent)))


def _has_fixed_digit_count(values: pd.Series) -> bool:
    """Return whether `values` are codes of one width, or amounts with the same two or more decimals."""
    codes = values[values.str.fullmatch("[0-9]{3,}")]
    fractions = values.str.extract(r"^-?[0-9]+\.([0-9]{2,})$")[0].dropna()
    # Decimals that are all zero are a format that a user may want to remove.
    groups = (codes, fractions) if fractions.str.contains("[1-9]").any() else (codes,)
    return any(group.str.len().value_counts().max() >= MIN_AGREEMENT * len(values) for group in groups)


def _strip_zeros(value: str) -> str:
    """Return the number `value` without its leading and trailing zeros, and any other text as it is."""
    return (
        f"{Decimal(value).normalize():f}" if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,9})?", value) else value
    )


def _restore_iso_dates(corrected: pd.Series, observed: pd.Series) -> pd.Series:
    """Convert the dates `corrected` back if all are like 3/4/2025, and most are those of `observed`."""
    parts = corrected.str.extract(f"^{_SHORT_DATE_PATTERN}$").dropna(subset=[0])
    if (
        parts.empty
        or len(parts) < MIN_AGREEMENT * (corrected != "").sum()
        or corrected.str.contains("(?:^|/)0").any()
    ):
        return corrected
    times = parts[3].map(lambda time: f" {time:0>5}" if isinstance(time, str) else "")
    for month_group, day_group in ((0, 1), (1, 0)):
        dates = parts[2] + "-" + parts[month_group].str.zfill(2) + "-" + parts[day_group].str.zfill(2)
        dates += times
        is_same = pd.Series(list(map(str.startswith, observed[dates.index], dates)), dates.index)
        if 2 * is_same.sum() > len(dates):
            dates = dates.mask(times != "", dates + ":00").mask(is_same, observed)
            return dates.reindex(corrected.index).fillna(corrected).astype(object)
    return corrected
