"""The ways in which an observed value can deviate from a proposed value."""

from __future__ import annotations

from enum import IntEnum


class DeviationType(IntEnum):
    """Stored models index their counts by these numbers."""

    BLANK = 0
    # The same value in another case, spacing or Unicode form.
    VARIANT = 1
    # A non-word or a malformed code, within a few edits of the proposed value.
    TYPO = 2
    # A spreadsheet error, such as #REF!, or a code in a column of words, or a word in a column of codes.
    INVALID = 3
    # Not in the column's format, and unrelated to the proposed value.
    MALFORMED = 4
    # All further members are plausible values.
    # A well-formed code or number that is a few edits away, but not numerically near.
    CODE_TYPO = 5
    # A numerically near number, or the same code with another prefix or suffix.
    NEARBY_CODE = 6
    # Another value of the column.
    OTHER_VALUE = 7
    # A value that occurs in no other group.
    NEW_VALUE = 8
    # A real word, name or label that resembles the proposed value; a code in another case or with a prefix.
    LOOKALIKE = 9
    # Another amount, sign or date, or the next number of a sequence.
    QUANTITY = 10


FIRST_PLAUSIBLE_TYPE = DeviationType.CODE_TYPO
