"""Looks up month names in the Unicode CLDR, through babel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

# Languages whose month names are single words. Each takes milliseconds to load, so English is tried alone
# first. An earlier one wins a tie.
LANGUAGES = (
    *("en", "de", "fr", "es", "pt", "it", "nl", "sv", "da", "nb", "fi", "is", "pl", "cs", "sk", "sl", "hr"),
    *("hu", "ro", "bg", "ru", "uk", "sr", "el", "tr", "et", "lv", "lt", "ca", "id", "ms", "sw", "ar", "he"),
    *("hi", "bn"),
)
# A language or a style must explain this fraction of the rows. The others may have typos.
MIN_EXPLAINED_FRACTION = 0.95
# Many programs abbreviate a month to this many letters, whatever the CLDR says.
ABBREVIATION_LENGTH = 3


def find_month_numbers(word_counts: Mapping[str, int]) -> dict[str, int]:
    """Return the month of each name in the languages of `word_counts`, in lower case and without a period.

    A name is omitted if these languages disagree on it: `listopad` is October in Croatian, November in Czech.
    """
    counts = [(_fold_name(word), count) for word, count in word_counts.items()]

    def count_explained_rows(language: str) -> int:
        return sum(count for word, count in counts if word in _load_month_numbers(language))

    if count_explained_rows("en") >= MIN_EXPLAINED_FRACTION * sum(word_counts.values()):
        return dict(_load_month_numbers("en"))
    explained_counts = {language: count_explained_rows(language) for language in LANGUAGES}
    max_count = max(explained_counts.values())
    if not max_count:
        return {}
    result = _merge_languages([language for language in LANGUAGES if explained_counts[language] == max_count])
    if max_count < sum(word_counts.values()):
        unanimous_numbers = _merge_languages(list(LANGUAGES))
        result |= {word: unanimous_numbers[word] for word, _ in counts if word in unanimous_numbers}
    return result


def find_month_names(word_counts: Mapping[str, int], month_numbers: Mapping[str, int]) -> list[str]:
    """Return the 12 names in the language, length and case that most of `word_counts` have, or none.

    Args:
        word_counts: The row count of each month name, as it is written.
        month_numbers: The result of `find_month_numbers`.
    """
    months = {word: month_numbers.get(_fold_name(word), 0) for word in word_counts}
    total_count = sum(count for word, count in word_counts.items() if months[word])
    best_names: list[str] = []
    best_count = total_count // 2
    for language in LANGUAGES:
        for names in _generate_styles(language):
            count = sum(
                word_counts.get(name, 0) for index, name in enumerate(names) if months.get(name) == index + 1
            )
            if count > best_count:
                best_names = names
                best_count = count
        if best_count >= MIN_EXPLAINED_FRACTION * total_count:
            break
    return best_names


def _fold_name(name: str) -> str:
    # Arrow lowers the Turkish İ to one character, and Python to two.
    return name.rstrip(".").replace("İ", "i").lower()


@cache
def _load_name_lists(language: str) -> list[list[str]]:
    from babel.dates import get_month_names

    name_lists = [
        [get_month_names(width, context, language)[month] for month in range(1, 13)]
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
    ]
    prefixes = [name[:ABBREVIATION_LENGTH] for name in name_lists[-1]]
    return [*name_lists, prefixes] if len(set(prefixes)) == len(prefixes) else name_lists


@cache
def _load_month_numbers(language: str) -> dict[str, int]:
    name_lists = _load_name_lists(language) + (_load_name_lists("en_GB") if language == "en" else [])
    return {_fold_name(name): index + 1 for names in name_lists for index, name in enumerate(names)}


def _merge_languages(languages: list[str]) -> dict[str, int]:
    months_by_name: dict[str, set[int]] = {}
    for language in languages:
        for name, month in _load_month_numbers(language).items():
            months_by_name.setdefault(name, set()).add(month)
    return {name: min(months) for name, months in months_by_name.items() if len(months) == 1}


def _generate_styles(language: str) -> Iterator[list[str]]:
    name_lists = _load_name_lists(language)
    full_names = {name for names in name_lists[2:4] for name in names}
    for names in name_lists:
        stems = [name.rstrip(".") for name in names]
        abbreviations = [stem if stem in full_names else f"{stem}." for stem in stems]
        for spellings in (names, stems, abbreviations, [f"{stem}." for stem in stems]):
            for convert_case in (str, str.capitalize, str.upper, str.lower):
                yield [convert_case(spelling) for spelling in spellings]
