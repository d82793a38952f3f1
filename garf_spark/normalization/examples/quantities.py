"""The rule that rewrites a number with a unit or a currency. It shifts digits, and so never rounds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, find_indices, replace_rows, to_string_array
from garf_spark.normalization.examples.rules import EXAMPLE_RULE_NAME
from garf_spark.value_rules.text import UNIT_SYMBOL_PATTERN, is_equal, matches_pattern, replace_pattern

# Stands for the number in a unit: `$#`, `#kg`.
NUMBER_SYMBOL = "#"
GROUP_MARKS = {".": ",' \xa0\u202f", ",": ".' \xa0\u202f"}


@dataclass(frozen=True)
class ParsedQuantities:
    """The values that contain a number.

    Attributes:
        indices: The index of each among the parsed array.
        parts: Their `sign`, `prefix`, `inner_sign`, `integer`, `fraction` and `suffix`, as they are written.
    """

    indices: Array
    parts: pa.StructArray

    @classmethod
    def from_values(cls, values: pa.Array, decimal_mark: str) -> ParsedQuantities:
        """Parse the strings `values`, whose numbers have `decimal_mark`."""
        pattern = (
            r"^(?P<sign>-?)(?P<prefix>[^0-9-]*[^0-9.,-]|)(?P<inner_sign>-?)"
            rf"(?P<integer>[1-9][0-9]{{0,2}}(?:[{GROUP_MARKS[decimal_mark]}][0-9]{{3}})+|[0-9]+)"
            rf"(?:{re.escape(decimal_mark)}(?P<fraction>[0-9]+))?(?P<suffix>[^0-9]*(?:m[23])?)$"
        )
        # The hyphen of `ID-7` is no sign.
        indices = np.flatnonzero(
            matches_pattern(values, pattern) & ~matches_pattern(values, "[A-Za-z]-[0-9]")
        )
        return cls(indices, pc.extract_regex(values.take(indices), pattern))

    def compute_units(self) -> pa.Array:
        """Return the text around each number, without spaces, periods and insignificant case."""
        prefixes, suffixes = (
            replace_pattern(self.parts.field(name), "[ .\xa0\u202f]", "") for name in ("prefix", "suffix")
        )
        # The case of `mW` and `MW` is significant.
        is_symbol = matches_pattern(suffixes, f"^(?:{UNIT_SYMBOL_PATTERN})$")
        suffixes = pc.if_else(is_symbol, suffixes, pc.utf8_lower(suffixes))
        return concatenate_strings(pc.utf8_lower(prefixes), NUMBER_SYMBOL, suffixes)


@dataclass(frozen=True)
class QuantityRule:
    """Multiplies each number with one of `units` by 10 ** `exponent`, and writes it in the target format.

    Attributes:
        units: Results of `ParsedQuantities.compute_units`.
        source_mark: The decimal mark of the old values.
        prefix: The new text before the number.
        suffix: The new text after it.
        target_mark: The new decimal mark.
        group_mark: The new thousands separator, or "".
        min_decimals: The decimals up to which trailing zeros are written. With None, they stay as they are.
    """

    name: ClassVar[str] = EXAMPLE_RULE_NAME
    column: int
    units: tuple[str, ...]
    source_mark: str
    exponent: int
    prefix: str
    suffix: str
    target_mark: str
    group_mark: str
    min_decimals: int | None
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        units = ", ".join(f'"{unit}"' for unit in self.units)
        factor = f" times {10.0**self.exponent:.10g}" if self.exponent else ""
        decimals = "5".ljust(self.min_decimals or 0, "0")
        return (
            f"{self.name} in {column_names[self.column]}: numbers {units}{factor} are written like "
            f'"{self.prefix}1{self.group_mark}234{self.target_mark}{decimals}{self.suffix}"'
        )

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        quantities = ParsedQuantities.from_values(values, self.source_mark)
        is_selected = find_indices(quantities.compute_units(), to_string_array(self.units)) >= 0
        if not is_selected.any():
            return values
        parts = quantities.parts.filter(pa.array(is_selected))
        integers, fractions = self._shift_digits(
            replace_pattern(parts.field("integer"), "[^0-9]", ""), parts.field("fraction")
        )
        if self.min_decimals is not None:
            fractions = pc.utf8_rpad(pc.utf8_rtrim(fractions, characters="0"), self.min_decimals, "0")
        if self.group_mark:
            grouped = replace_pattern(pc.utf8_reverse(integers), "([0-9]{3})", rf"\1{self.group_mark}")
            integers = pc.utf8_ltrim(pc.utf8_reverse(grouped), characters=self.group_mark)
        marks = pc.if_else(is_equal(fractions, ""), "", self.target_mark)
        new_values = concatenate_strings(
            parts.field("sign"),
            parts.field("inner_sign"),
            self.prefix,
            integers,
            marks,
            fractions,
            self.suffix,
        )
        return replace_rows(values, quantities.indices[is_selected], new_values)

    def _shift_digits(self, integers: pa.Array, fractions: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Move the decimal mark between `integers` and `fractions` to the right by `exponent` digits."""
        shift = self.exponent
        if shift > 0:
            fractions = pc.utf8_rpad(fractions, shift, "0")
            integers = concatenate_strings(integers, pc.utf8_slice_codeunits(fractions, 0, shift))
            fractions = replace_pattern(fractions, f"^.{{{shift}}}(.*)$", r"\1")
        elif shift < 0:
            integers = pc.utf8_lpad(integers, -shift, "0")
            fractions = concatenate_strings(
                replace_pattern(integers, f"^.*(.{{{-shift}}})$", r"\1"), fractions
            )
            integers = pc.utf8_slice_codeunits(integers, 0, shift)
        return (
            pc.utf8_lpad(pc.utf8_ltrim(integers, characters="0"), 1, "0") if shift else integers
        ), fractions
