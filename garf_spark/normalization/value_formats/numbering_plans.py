"""Looks up the numbering plans of countries, through phonenumbers.

A national number is a string of digits without a calling code or a trunk prefix.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import to_string_array

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

# The formats that phonenumbers writes. They serve countries whose groups depend on the area code.
STANDARD_FORMATS = ("NATIONAL", "INTERNATIONAL")


def find_calling_code(digits: str) -> int:
    """Return the calling code with which `digits` begin, or 0. No code is a prefix of another."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    prefixes = (int(digits[:length]) for length in range(1, len(digits) + 1))
    return next((prefix for prefix in prefixes if prefix in COUNTRY_CODE_TO_REGION_CODE), 0)


def get_trunk_prefix(calling_code: int) -> str:
    """Return the digits that precede a national number within the country of `calling_code`."""
    from phonenumbers import ndd_prefix_for_region, region_code_for_country_code

    return ndd_prefix_for_region(region_code_for_country_code(calling_code), True) or ""


def compute_valid_fraction(national_numbers: pa.Array, calling_code: int) -> float:
    """Return the fraction of `national_numbers` that are in an assigned range of `calling_code`."""
    from phonenumbers import is_valid_number

    numbers = (_create_number(digits, calling_code) for digits in national_numbers.to_pylist())
    return float(np.mean([is_valid_number(number) for number in numbers]))


def is_possible_length(length: int, calling_code: int) -> bool:
    """Return whether a national number of `calling_code` can have `length` digits."""
    from phonenumbers import is_possible_number

    return is_possible_number(_create_number("2" * length, calling_code))


def format_numbers(national_numbers: pa.Array, calling_code: int, standard_format: str) -> pa.Array:
    """Return `national_numbers` in one of STANDARD_FORMATS, with "" for a number of impossible length."""
    import phonenumbers

    number_format = getattr(phonenumbers.PhoneNumberFormat, standard_format)
    numbers = (_create_number(digits, calling_code) for digits in national_numbers.to_pylist())
    return to_string_array(
        [
            phonenumbers.format_number(number, number_format)
            if phonenumbers.is_possible_number(number)
            else ""
            for number in numbers
        ]
    )


def _create_number(digits: str, calling_code: int) -> PhoneNumber:
    from phonenumbers import PhoneNumber

    zero_count = len(digits) - len(digits.lstrip("0"))
    return PhoneNumber(calling_code, int(digits or 0), None, zero_count > 0, zero_count or None)
