"""Detects pairs of values that are different amounts or dates, as opposed to a value and its typo."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.core.number_syntax import QUANTITY_PATTERN
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.text import compute_signatures, is_equal, matches_pattern, replace_pattern

# A currency, a fraction or a unit, which shows that a number is an amount and not an identifier.
_AMOUNT_INDICATOR = r"\p{Sc}|\d[.,]\d*[1-9]|\d[.,]00|^[A-Z]{3}\s|^\W*\d{1,4}\s?[A-Za-zµ°]|\d\s[A-Za-zµ°]"
# Signs, bounds, brackets and units around a number.
_NUMBER_SIGNS = r"^[\s(+\-−<>≤≥±~\p{Sc}]+|[\s)+\-%\p{Sc}]+$"
# The sign of a grade, or a question mark for uncertainty.
_GRADE_SIGNS = r"[+\-−]+$|\s*\(?\?\)?$"
_OUTER_PUNCTUATION = r"^\W|\W$"


def is_other_quantity(
    observed: pa.Array, new: pa.Array, deviation_type: Array, column: ColumnProfile
) -> Array:
    """Return whether `observed` is another amount or date than `new`, or differs only in a sign or a bound.

    Args:
        observed: The values in the table.
        new: The proposed values.
        deviation_type: The type of each pair by its edits alone.
        column: The profile of their column.
    """
    result: Array = matches_pattern(observed, _OUTER_PUNCTUATION) | matches_pattern(new, _OUTER_PUNCTUATION)
    result[result] = _has_other_sign(pc.filter(observed, result), pc.filter(new, result))
    is_amount = matches_pattern(new, QUANTITY_PATTERN)
    if column.role is not ColumnRole.MEASURE:
        is_amount[is_amount] = matches_pattern(pc.filter(new, is_amount), _AMOUNT_INDICATOR)
    result[is_amount] |= matches_pattern(pc.filter(observed, is_amount), QUANTITY_PATTERN) | (
        deviation_type[is_amount] != DeviationType.TYPO
    )
    # Two integers that differ by a power of ten are as likely amounts as codes.
    indices = np.flatnonzero(np.isin(deviation_type, (DeviationType.CODE_TYPO, DeviationType.NEARBY_CODE)))
    result[indices] |= is_equal(
        *(replace_pattern(side.take(indices), r"^(\d+?)0*$", r"\1") for side in (observed, new))
    )
    if column.is_temporal:
        has_same_signature = is_equal(compute_signatures(observed), compute_signatures(new))
        result |= (deviation_type != DeviationType.TYPO) | has_same_signature
    return result


def _has_other_sign(observed: pa.Array, new: pa.Array) -> Array:
    is_same_number = is_equal(*(replace_pattern(side, _NUMBER_SIGNS, "") for side in (observed, new)))
    is_same_grade = is_equal(*(replace_pattern(side, _GRADE_SIGNS, "") for side in (observed, new)))
    # The bracket of an area code is not a sign.
    is_number = matches_pattern(new, r"^\W*\d(.*\d)?\W*$") & ~matches_pattern(new, r"^\(.*\d$")
    return np.where(is_number, is_same_number, is_same_grade)
