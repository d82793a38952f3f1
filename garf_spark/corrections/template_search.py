"""Derives a `TemplateRule` from one pair of an observed and a corrected value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from garf_spark.corrections.examples import Candidate
from garf_spark.normalization.aliases.rules import LETTER
from garf_spark.normalization.examples.templates import TemplateField, TemplateRule

# The distinct examples that a template needs if it only moves the letters and digits of a value; if it adds
# or drops some; and if the change may be the wording of single values, as `York` -> `New York` is.
MIN_LOSSLESS_EXAMPLES = 2
MIN_LOSSY_EXAMPLES = 3
MIN_WORDING_EXAMPLES = 5
# A longer value is free text, which has no format.
MAX_VALUE_LENGTH = 100

_RUN_REGEX = re.compile(f"{LETTER}+|[0-9]+")
_NUMBER_REGEX = re.compile(r"(?:(?<![^\W_])-)?[0-9]+(?:\.[0-9]+)?")
_PHRASE_PATTERN = f"{LETTER}+(?:[ '.-]+{LETTER}+)*"


@dataclass
class _Span:
    """The `length` characters at `old_start` that the corrected value has at `new_start`."""

    old_start: int
    new_start: int
    length: int

    @property
    def old_end(self) -> int:
        return self.old_start + self.length

    @property
    def new_end(self) -> int:
        return self.new_start + self.length


def derive_templates(column: int, old: str, new: str) -> Iterator[Candidate]:
    """Yield the templates for `column` that rewrite `old` to `new`, unless the two are different values."""
    if max(len(old), len(new)) > MAX_VALUE_LENGTH or old.lower() == new.lower() or _changes_number(old, new):
        return
    # A spreadsheet drops the leading zeros of every code in a file that it saves.
    if old.isdigit() and old.lstrip("0") == new:
        return
    spans = _align_values(old, new)
    old_gaps = _list_gaps(old, [(span.old_start, span.old_end) for span in spans])
    new_gaps = _list_gaps(new, sorted((span.new_start, span.new_end) for span in spans))
    is_dropping, is_adding = (bool(re.search(r"[^\W_0]", "".join(gaps))) for gaps in (old_gaps, new_gaps))
    # `A-12` -> `B-12` replaces content.
    if not spans or (is_dropping and is_adding):
        return
    min_example_count = MIN_LOSSY_EXAMPLES if is_dropping or is_adding else MIN_LOSSLESS_EXAMPLES
    # The pattern of `Winston Salem` -> `Winston-Salem` matches every name of two words.
    is_punctuation = re.fullmatch(_PHRASE_PATTERN, old) and all(
        left.new_start < right.new_start for left, right in pairwise(spans)
    )
    # Unlike a calling code, an area code or a century may differ from row to row.
    adds_number = re.search("[1-9]", "".join(new_gaps)) and not new.startswith("+")
    if is_punctuation or adds_number or ((is_dropping or is_adding) and not re.search("[0-9]", new)):
        min_example_count = MIN_WORDING_EXAMPLES
    fields = _create_fields(old, new, spans, new_gaps)
    for pattern, pattern_text in dict.fromkeys(
        _build_pattern(old, new, spans, old_gaps, drops_any_digits) for drops_any_digits in (False, True)
    ):
        rule = TemplateRule(column, pattern, pattern_text, fields, new_gaps[-1])
        yield Candidate(rule, max(min_example_count, MIN_LOSSY_EXAMPLES * ("{}" in pattern_text)))


def _changes_number(old: str, new: str) -> bool:
    """Return whether `old` and `new` have one number each, and these differ. A calling code is no change."""
    old_numbers = _NUMBER_REGEX.findall(old)
    new_numbers = _NUMBER_REGEX.findall(new)
    if len(old_numbers) != 1 or len(new_numbers) != 1 or new.startswith("+"):
        return False
    return float(old_numbers[0]) != float(new_numbers[0])


def _align_values(old: str, new: str) -> list[_Span]:
    """Return the words and digit sequences of `old` that `new` has too, in the order of `old`."""
    spans: list[_Span] = []
    # Characters that a span covers are masked, with another character in each value.
    unmatched_new = re.sub(".", lambda match: match[0].lower()[0], new)
    unmatched_old = re.sub("[^0-9]", "\1", old)

    def add_span(span: _Span) -> None:
        nonlocal unmatched_old, unmatched_new
        spans.append(span)
        unmatched_old = unmatched_old[: span.old_start] + "\1" * span.length + unmatched_old[span.old_end :]
        unmatched_new = unmatched_new[: span.new_start] + "\2" * span.length + unmatched_new[span.new_end :]

    for run in sorted(_RUN_REGEX.finditer(old), key=lambda run: -len(run[0])):
        neighbor = "[0-9]" if run[0].isdigit() else LETTER
        if match := re.search(f"(?<!{neighbor}){run[0].lower()}(?!{neighbor})", unmatched_new):
            add_span(_Span(run.start(), match.start(), len(run[0])))
    # Digits can also be split or joined.
    while (common := SequenceMatcher(None, unmatched_old, unmatched_new, False).find_longest_match()).size:
        add_span(_Span(*common))
    return _merge_words(old, new, sorted(spans, key=lambda span: span.old_start))


def _merge_words(old: str, new: str, spans: list[_Span]) -> list[_Span]:
    """Merge consecutive `spans` that form the same phrase in `old` and in `new`."""
    merged = spans[:1]
    for span in spans[1:]:
        last = merged[-1]
        phrase = old[last.old_start : span.old_end]
        if (
            re.fullmatch(_PHRASE_PATTERN, phrase)
            and phrase.lower() == new[last.new_start : span.new_end].lower()
        ):
            last.length = len(phrase)
        else:
            merged.append(span)
    return merged


def _list_gaps(value: str, ranges: list[tuple[int, int]]) -> list[str]:
    """Return the text of `value` before each of the sorted `ranges`, and after the last one."""
    bounds = [0, *(bound for pair in ranges for bound in pair), len(value)]
    return [value[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]


def _create_fields(old: str, new: str, spans: list[_Span], new_gaps: list[str]) -> tuple[TemplateField, ...]:
    fields = []
    for span, gap in zip(sorted(spans, key=lambda span: span.new_start), new_gaps, strict=False):
        old_text = old[span.old_start : span.old_end]
        new_text = new[span.new_start : span.new_end]
        cases = (case for case in ("title", "upper", "lower") if getattr(old_text, case)() == new_text)
        prefix = gap.rstrip("0") if new_text.isdigit() else gap
        width = 0 if prefix == gap else len(gap) - len(prefix) + span.length
        case = "" if old_text == new_text else next(cases, "")
        fields.append(TemplateField(prefix, spans.index(span) + 1, case, width))
    return tuple(fields)


def _build_pattern(
    old: str, new: str, spans: list[_Span], old_gaps: list[str], drops_any_digits: bool
) -> tuple[str, str]:
    """Return `pattern` and `pattern_text`. Unless `drops_any_digits`, all of `old_gaps` is literal."""
    pattern = ""
    pattern_text = ""
    for group_number, (gap, span) in enumerate(zip(old_gaps, [*spans, None], strict=True), 1):
        text = old[span.old_start : span.old_end] if span else ""
        literal = gap.rstrip("0") if text.isdigit() else gap
        for part in re.split("([0-9]+)", literal):
            is_wildcard = drops_any_digits and part.isdigit()
            pattern += (
                f"[0-9]{{{len(part)}}}"
                if is_wildcard
                else "".join(rf"\x{{{ord(symbol):x}}}" for symbol in part)
            )
            pattern_text += "{}" if is_wildcard else part
        if span is None:
            break
        if text.isdigit():
            is_fixed = _adjoins_digit(old, span.old_start, span.old_end) or _adjoins_digit(
                new, span.new_start, span.new_end
            )
            group_pattern = f"[0-9]{{{span.length}}}" if is_fixed else "[0-9]+"
        else:
            # Where a space separates two groups, each must be one word.
            is_delimited = not any(re.fullmatch("[ '.-]+", inner_gap) for inner_gap in old_gaps[1:-1])
            group_pattern = _PHRASE_PATTERN if is_delimited or not text.isalpha() else f"{LETTER}+"
        pattern += f"{'0*' * (literal != gap)}(?P<g{group_number}>{group_pattern})"
        pattern_text += f"{'0' * (literal != gap)}{{{group_number}}}"
    return f"^{pattern}$", pattern_text


def _adjoins_digit(value: str, start: int, end: int) -> bool:
    """Return whether `value[start:end]` is a part of a longer number, apart from leading zeros."""
    return value[:start].rstrip("0")[-1:].isdigit() or value[end : end + 1].isdigit()
