"""The names of the rule types, as the rules file, `garf rules --kind` and the rule table use them."""

from __future__ import annotations

import re

VALUE_RULE_NAMES: tuple[str, ...] = (
    "spelling",
    "variants",
    "words",
    "format",
    "stray",
    "escapes",
    "merged",
    "exchanged",
    "composite",
    "condition",
    # Invalid values.
    "calendar",
    "checksum",
    "standard",
    "domain",
    "spreadsheet",
    # Rules within a row.
    "arithmetic",
    "scale",
    "order",
    "part",
    # Rules for a part of the table.
    "source",
    "added",
    # A pair of values that repeatedly stand in for each other.
    "rewrite",
    # Learned from corrections.
    "vote",
    "calibration",
)
# Each is also the `kind` of its audit rows.
NORMALIZATION_RULE_NAMES: tuple[str, ...] = (
    # Characters, case and punctuation.
    "mojibake",
    "encoding",
    "entity",
    "invisible",
    "unicode",
    "padding",
    "nbsp",
    "spacing",
    "typography",
    "case",
    "punctuation",
    # Formats.
    "date",
    "digits",
    "integer",
    "number",
    "boolean",
    "layout",
    "phone",
    "zeros",
    # Aliases.
    "alias",
    "abbreviation",
    # Learned from corrections.
    "example",
)
# In the rules file, it selects the normalization rules of every type.
ALL_NORMALIZATION_RULES = "normalize"
# The normalization rules that an entry of the rules file selects besides those of its own name. They run
# before the value rule of that name, and would otherwise make the changes that the user has rejected.
IMPLIED_RULE_NAMES: dict[str, tuple[str, ...]] = {
    ALL_NORMALIZATION_RULES: NORMALIZATION_RULE_NAMES,
    "variants": ("case", "padding", "spacing", "nbsp", "punctuation"),
    "format": ("padding", "layout", "zeros"),
    "stray": ("integer", "number"),
    "escapes": ("entity",),
}
# The text of a rule with a left-hand and a right-hand side starts with this.
RULE_NOTATION_PREFIX = "["
_LEADING_NAME = re.compile(r"([a-z]+)(?::| in) ")


def find_rule_name(rule_text: str) -> str | None:
    """Return the name in `rule_text` if it has the form `NAME: ...` or `NAME in COLUMN: ...`."""
    match = _LEADING_NAME.match(rule_text)
    return match[1] if match and match[1] in (*VALUE_RULE_NAMES, *NORMALIZATION_RULE_NAMES) else None
