"""The syntaxes of numbers in text cells, and the parser for all of them.

A caller selects the syntax by how strict it must be. The patterns are valid in RE2 (Arrow).
"""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy

# ASCII digits only.
UNSIGNED_INTEGER_PATTERN = r"^[0-9]+$"
# No plus sign, exponent or separator: a value rule treats those as formatting.
PLAIN_DECIMAL_PATTERN = r"^-?(\d{1,30}\.?\d{0,30}|\.\d{1,30})$"
# Every finite floating-point literal.
FLOAT_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# For comparing by value: no trailing point, and an exponent that cannot overflow. Also valid in Java.
COMPARABLE_NUMBER_PATTERN = r"^[-+]?([0-9]+|[0-9]*\.[0-9]+)([eE][-+]?[0-9]{1,2})?\z"
# As in a report: with optional padding and thousands separators.
FORMATTED_NUMBER_PATTERN = (
    r"^ *[-+]?(?:(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})? *\n?$"
)
# With any sign, bound, currency and unit. For recognition only: `parse_numbers` does not accept it.
QUANTITY_PATTERN = r"^([A-Z]{3}\s)?[\s(+\-−<>≤≥~\p{Sc}]*\d[\d.,' ]*[\s)%\-\p{Sc}]*([A-Za-zµ°/²³]{1,4}\.?)?$"


def parse_numbers(values: pa.Array, pattern: str) -> Array:
    """Parse an array of strings into float64.

    Args:
        values: The strings.
        pattern: The accepted syntax, one of this module's patterns.

    Returns:
        The numbers, with NaN where a value is null or does not match `pattern`.
    """
    literals = pc.if_else(pc.match_substring_regex(values, pattern), values, pa.scalar(None, values.type))
    if pattern == FORMATTED_NUMBER_PATTERN:
        literals = pc.replace_substring_regex(literals, r"[ ,\n]", "")
    return to_numpy(pc.cast(literals, pa.float64()))
