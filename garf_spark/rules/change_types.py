"""The four types of change, in ascending order of the information that each can destroy."""

from __future__ import annotations

from enum import StrEnum


class ChangeType(StrEnum):
    # The observed value is the new value in another form.
    NORMALIZE = "normalize"
    # The observed value is not a valid value of its column.
    CORRECT = "correct"
    # The observed value is blank or a placeholder.
    FILL = "fill"
    # The observed value is plausible.
    REPLACE = "replace"


# Keyed by the audit table's `kind`. A `typo` whose observed value is plausible is a REPLACE instead.
DEFAULT_CHANGE_TYPES = {
    "blank": ChangeType.FILL,
    "variant": ChangeType.NORMALIZE,
    "stray": ChangeType.NORMALIZE,
    "typo": ChangeType.CORRECT,
    "word": ChangeType.CORRECT,
    "format": ChangeType.CORRECT,
    "misplaced": ChangeType.CORRECT,
    "unknown": ChangeType.REPLACE,
    "swap": ChangeType.REPLACE,
    "arithmetic": ChangeType.REPLACE,
    "scale": ChangeType.REPLACE,
    "order": ChangeType.REPLACE,
    "part": ChangeType.REPLACE,
    "given": ChangeType.REPLACE,
}
