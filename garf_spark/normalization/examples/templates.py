"""The rule that rearranges the parts of a value, and changes the text between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import concatenate_strings, replace_rows
from garf_spark.normalization.examples.rules import EXAMPLE_RULE_NAME
from garf_spark.value_rules.text import matches_pattern


@dataclass(frozen=True)
class TemplateField:
    """A part of the new value: `prefix`, and then the capture group `group_number` of the old value.

    Attributes:
        case: "upper", "lower", "title", or "" for the case of the old value.
        width: The length to which the group is padded with zeros.
    """

    prefix: str
    group_number: int
    case: str = ""
    width: int = 0


@dataclass(frozen=True)
class TemplateRule:
    """Replaces each value that matches `pattern` by `fields`, followed by `suffix`.

    Attributes:
        pattern: A regular expression with the capture groups `g1`, `g2` and so on.
        pattern_text: The same for users, with `{1}` for a group and `{}` for digits that are dropped.
    """

    name: ClassVar[str] = EXAMPLE_RULE_NAME
    column: int
    pattern: str
    pattern_text: str
    fields: tuple[TemplateField, ...]
    suffix: str
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        target = ""
        for field in self.fields:
            style = f":0{field.width}" if field.width else field.case and f":{field.case}"
            target += f"{field.prefix}{{{field.group_number}{style}}}"
        return f'{self.name} in {column_names[self.column]}: "{self.pattern_text}" -> "{target}{self.suffix}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices = np.flatnonzero(matches_pattern(values, self.pattern))
        if not len(indices):
            return values
        groups = pc.extract_regex(values.take(indices), self.pattern)
        parts = []
        for field in self.fields:
            texts = pc.utf8_lpad(groups.field(f"g{field.group_number}"), field.width, "0")
            parts += [field.prefix, pc.call_function(f"utf8_{field.case}", [texts]) if field.case else texts]
        return replace_rows(values, indices, concatenate_strings(*parts, self.suffix))
