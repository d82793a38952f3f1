"""The rule for columns of ISO country, subdivision or currency codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_string_array
from garf_spark.value_rules.text import get_lengths, is_placeholder, matches_pattern
from garf_spark.value_rules.validity.codes import CodeRule

# The fraction of the rows that has a member of the standard.
MIN_MEMBER_FRACTION = 0.9
MIN_MEMBER_ROWS = 20
# A column follows a standard if as many random codes would all be members with at most this probability.
# It is divided by the number of countries for subdivisions, since each country is a separate test.
MAX_CHANCE_PROBABILITY = 0.01

_CODE = r"^[A-Z]{2,3}$"
_CANDIDATE_CODE = r"^[A-Z0-9]{1,4}$"
_LETTER_COUNT = 26
_CURRENCIES = "ISO 4217"
_SUBDIVISIONS = "ISO 3166-2:"
# In use, but in no table of the libraries: the EU's code for Greece, the home nations and military post;
_UNOFFICIAL_REGIONS = frozenset(["EL", "XI", "XKX", "ENG", "SCO", "WAL", "NIR", "AA", "AE", "AP"])
# and the minor units of stock exchanges, local abbreviations and the largest cryptocurrencies.
_UNOFFICIAL_CURRENCIES = frozenset(["GBX", "ZAC", "ILA", "USX", "RMB", "NIS", "NTD", "BTC", "XBT", "ETH"])


@cache
def _load_standards() -> dict[str, frozenset[str]]:
    """Return the letter codes of each standard. Models store the keys."""
    import pycountry

    standards = {
        "ISO 3166-1 alpha-2": {country.alpha_2 for country in pycountry.countries},
        "ISO 3166-1 alpha-3": {country.alpha_3 for country in pycountry.countries},
        _CURRENCIES: {currency.alpha_3 for currency in pycountry.currencies},
    }
    for subdivision in pycountry.subdivisions:
        country, code = subdivision.code.split("-")
        if code.isalpha() and len(code) > 1:
            standards.setdefault(_SUBDIVISIONS + country, set()).add(code)
    return {name: frozenset(codes) for name, codes in sorted(standards.items())}


@cache
def _load_real_codes(standard: str) -> pa.Array:
    """Return the members of `standard`, with the former, reserved and foreign codes that may join them."""
    from babel.core import get_global

    if standard == _CURRENCIES:
        codes = {*_load_standards()[standard], *get_global("all_currencies"), *_UNOFFICIAL_CURRENCIES}
        return to_string_array(sorted(codes))
    codes = {*get_global("territory_aliases"), *get_global("territory_currencies"), *_UNOFFICIAL_REGIONS}
    for name, members in _load_standards().items():
        if name != _CURRENCIES and (standard.startswith(_SUBDIVISIONS) or not name.startswith(_SUBDIVISIONS)):
            codes |= members
    return to_string_array(sorted(codes))


@dataclass(frozen=True, kw_only=True)
class StandardCodeRule(CodeRule):
    """The values of `column` are among `members`, the codes of `standard`."""

    name: ClassVar[str] = "standard"
    standard: str
    members: tuple[str, ...]

    @classmethod
    def from_counts(
        cls, column: int, values: pa.Array, counts: Array, has_tenants: bool
    ) -> StandardCodeRule | None:
        """Learn the rule for `column`, or return None. The other parameters are those of `fit_codes`."""
        is_code = matches_pattern(values, _CODE)
        min_count = max(MIN_MEMBER_ROWS, MIN_MEMBER_FRACTION * counts.sum())
        if counts[is_code].sum() < min_count:
            return None
        count_by_code = dict(zip(pc.filter(values, is_code).to_pylist(), counts[is_code], strict=True))
        standards = _load_standards()
        matches = []
        for standard, members in standards.items():
            codes = members & count_by_code.keys()
            if sum(count_by_code[code] for code in codes) >= min_count:
                density = len(members) / _LETTER_COUNT ** min(map(len, codes))
                test_count = len(standards) if standard.startswith(_SUBDIVISIONS) else 1
                matches.append((test_count * density ** len(codes), standard))
        chance_probability, standard = min(matches, default=(1.0, ""))
        if chance_probability > MAX_CHANCE_PROBABILITY:
            return None
        rule = cls(column, 0, standard=standard, members=tuple(sorted(standards[standard])))
        return rule.fit_codes(values, counts, has_tenants)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"standard in {column_names[self.column]}: codes of {self.standard}"

    def estimate_space_size(self, values: list[str]) -> float:
        """Return the number of members, which does not depend on `values`."""
        return len(self.members)

    def is_valid(self, values: pa.Array) -> Array:
        """Return whether each of `values` is a member."""
        result: Array = find_indices(values, to_string_array(self.members)) >= 0
        return result

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` resembles a member, and is no real code of a related standard."""
        result: Array = ~self.is_valid(values)
        non_matching_values = pc.filter(values, result)
        lengths = {len(member) + difference for member in self.members for difference in (-1, 0, 1)}
        result[result] = (
            matches_pattern(non_matching_values, _CANDIDATE_CODE)
            & matches_pattern(non_matching_values, "[A-Z]")
            & np.isin(get_lengths(non_matching_values), list(lengths))
            & ~is_placeholder(non_matching_values)
        )
        if result.any():
            result[result] = find_indices(pc.filter(values, result), _load_real_codes(self.standard)) < 0
        return result
