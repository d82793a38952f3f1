"""The rule for misspelled host names in email addresses and URLs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, count_values, factorize_values, to_string_array
from garf_spark.value_rules.dictionary import classify_words
from garf_spark.value_rules.similarity import MAX_COMPARED_LENGTH, find_near_pairs, is_transposed_or_doubled
from garf_spark.value_rules.spell_checker import MAX_TARGETS, MAX_TOKENS, MIN_FREQUENCY_RATIO
from garf_spark.value_rules.text import get_lengths, matches_pattern
from garf_spark.value_rules.validity.base import (
    INVALID_VALUE_ODDS,
    SUGGESTION_ODDS,
    Corrections,
    ValidityRule,
)

# The fraction of the rows that has an email address or a URL.
MIN_ADDRESS_FRACTION = 0.8
# A misspelling that could be a registered name needs a host that is this many times as frequent.
MIN_NAME_FREQUENCY_RATIO = 10
# In a shorter name, only an exchanged or a doubled letter is a typo: aol, uol and bol are all real.
MIN_EDITED_NAME_LENGTH = 5
MIN_TRANSPOSED_NAME_LENGTH = 3
# The odds that such a misspelling is a real name, per ratio of the hosts far from any target to those near.
ISOLATED_HOST_ODDS = 0.002
# The odds that the true host is not the closest frequent one.
OTHER_HOST_ODDS = 0.005

# The generic top-level and second-level domains. All others of up to three letters are country codes.
_GENERIC_SUFFIXES = frozenset(["com", "net", "org", "edu", "gov", "mil", "int", "info", "biz"])
# Real suffixes that are one edit from one of those, or that ISO 3166 does not have.
_OTHER_SUFFIXES = frozenset(
    ["uk", "eu", "su", "ac", "or", "gob", "cam", "mom", "new", "pet", "vet", "bet", "ong"]
)
_ADDRESS = re.compile(
    r"^(?P<head>(?:[A-Za-z]+://)(?:[^/@]*@)?(?:www\.)?|www\.|[^@\s/]+@)(?P<host>[^/?#:\s>]+)(?P<tail>[/?#:]\S*|)$",
    re.ASCII,
)
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)+")


@cache
def _load_suffixes() -> frozenset[str]:
    import pycountry

    return _GENERIC_SUFFIXES | _OTHER_SUFFIXES | {country.alpha_2.lower() for country in pycountry.countries}


def _extract_hosts(values: pa.Array) -> pa.Array:
    """Return the host of each of `values` in lower case, or an empty string."""
    groups = pc.extract_regex(values, _ADDRESS.pattern)
    return pc.utf8_lower(pc.fill_null(pc.struct_field(groups, [1]), ""))


@dataclass(frozen=True)
class HostRule(ValidityRule):
    """A host name that is one edit from a much more frequent one, and no real name, is a typo of it."""

    name: ClassVar[str] = "domain"
    # The repeated hosts by descending count, and their numbers of distinct addresses.
    hosts: tuple[str, ...] = field(repr=False)
    counts: tuple[int, ...] = field(repr=False)
    has_email_addresses: bool
    # The odds that a well-formed non-word near a frequent name is a real name.
    name_odds: float
    # As in `ColumnVocabulary`.
    languages: tuple[str, ...]

    @classmethod
    def from_counts(
        cls, column: int, values: pa.Array, counts: Array, languages: Sequence[str]
    ) -> HostRule | None:
        """Learn the rule, or return None if the column has no addresses with a frequent host.

        Args:
            column: The index of the column.
            values: The distinct values of its sample.
            counts: Their counts.
            languages: The result of `detect_languages` for the column.
        """
        min_count = MIN_ADDRESS_FRACTION * counts.sum()
        if counts[matches_pattern(values, r"@|://|^www\.")].sum() < min_count:
            return None
        row_hosts = _extract_hosts(values)
        has_host = matches_pattern(row_hosts, r"\.") & (get_lengths(row_hosts) <= MAX_COMPARED_LENGTH)
        hosts, host_counts = count_values(pc.filter(row_hosts, has_host))
        targets = pc.filter(hosts, host_counts >= MIN_FREQUENCY_RATIO)[:MAX_TARGETS]
        if counts[has_host].sum() < min_count or not len(targets):
            return None
        rare_hosts = hosts[len(targets) :]
        near_count = len(np.unique(find_near_pairs(rare_hosts, targets)[0]))
        isolated_ratio = (len(rare_hosts) - near_count) / max(near_count, 1)
        stored_count = min(int((host_counts > 1).sum()), MAX_TOKENS)
        return cls(
            column=column,
            support=int(counts[has_host].sum()),
            hosts=tuple(hosts[:stored_count].to_pylist()),
            counts=tuple(host_counts[:stored_count].tolist()),
            has_email_addresses=bool(counts[matches_pattern(values, "^[^/]+@")].sum() >= min_count),
            name_odds=INVALID_VALUE_ODDS + ISOLATED_HOST_ODDS * isolated_ratio,
            languages=tuple(languages),
        )

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"domain in {column_names[self.column]}: a typo in the host name of an address is corrected"

    @cached_property
    def _count_by_host(self) -> dict[str, int]:
        return dict(zip(self.hosts, self.counts, strict=True))

    @cached_property
    def _targets(self) -> list[str]:
        """The frequent hosts that are not misspellings themselves."""
        hosts = [host for host, count in self._count_by_host.items() if count >= MIN_FREQUENCY_RATIO]
        hosts = hosts[:MAX_TARGETS]
        typos = {index for index, _, odds in self._find_typos(hosts, hosts) if odds < SUGGESTION_ODDS}
        return [host for index, host in enumerate(hosts) if index not in typos]

    def _find_typos(self, hosts: list[str], targets: list[str]) -> Iterator[tuple[int, str, float]]:
        """Yield the index of each of `hosts` that may be a typo, a target, and the odds that it is real."""
        pairs = find_near_pairs(to_string_array(hosts), to_string_array(targets))
        for index, target_index, edit_count in zip(*pairs, strict=True):
            host = hosts[index]
            target = targets[target_index]
            count_ratio = self._count_by_host[target] / self._count_by_host.get(host, 1)
            if edit_count == 1 and count_ratio >= MIN_FREQUENCY_RATIO:
                odds = self._compute_correct_odds(host, target, count_ratio)
                if np.isfinite(odds):
                    yield int(index), target, odds

    def _compute_correct_odds(self, host: str, target: str, count_ratio: float) -> float:
        """Return the odds that `host`, one edit from `target`, is real. They can be infinite."""
        if not _HOST_NAME.fullmatch(host):
            return INVALID_VALUE_ODDS
        labels = host.split(".")
        intended_labels = target.split(".")
        if len(labels) != len(intended_labels):
            return self.name_odds
        index = next(index for index, label in enumerate(labels) if label != intended_labels[index])
        label = labels[index]
        intended = intended_labels[index]
        if index == len(labels) - 1 or (index > 0 and intended in _GENERIC_SUFFIXES):
            if label not in _load_suffixes():
                return INVALID_VALUE_ODDS if intended in _load_suffixes() else self.name_odds
            # A country code such as .co or .cm is real, but is more often a truncated .com.
            return SUGGESTION_ODDS if len(label) < len(intended) else np.inf
        if self._is_real_name(label, intended):
            return np.inf
        if is_transposed_or_doubled(label, intended):
            return INVALID_VALUE_ODDS if len(intended) >= MIN_TRANSPOSED_NAME_LENGTH else np.inf
        if len(intended) < MIN_EDITED_NAME_LENGTH:
            return np.inf
        # Real names differ in an initial or a plural: gmail and ymail, market and markets.
        has_other_affix = label[1:] == intended[1:] or intended in (label[1:], label.removesuffix("s"))
        return self.name_odds + SUGGESTION_ODDS * (has_other_affix or count_ratio < MIN_NAME_FREQUENCY_RATIO)

    def _is_real_name(self, label: str, intended: str) -> bool:
        """Return whether `label` differs from `intended` by a number or by a real word."""
        if re.sub(r"\d", "", label) == re.sub(r"\d", "", intended):
            return True
        words = to_string_array(sorted(set(label.split("-")) - set(intended.split("-"))))
        # Compared with itself, a word is real if it is frequent enough for its length.
        return bool(len(words) == 1 and classify_words(words, words, self.languages)[0][0])

    def _correct_hosts(self, hosts: list[str]) -> dict[str, list[tuple[float, str]]]:
        """Map each possible typo in `hosts` to pairs of its correct odds and a target."""
        corrections: dict[str, list[tuple[float, str]]] = {}
        for index, target, odds in self._find_typos(hosts, self._targets):
            corrections.setdefault(hosts[index], []).append((odds, target))
        return corrections

    def _insert_at_sign(self, value: str) -> list[tuple[float, str]]:
        """Return the odds that `value` is correct, and the address, for each position of an at sign."""
        corrections = []
        for start in range(1, len(value)):
            if self._count_by_host.get(value[start:].lower(), 0) >= MIN_FREQUENCY_RATIO:
                # Another symbol replaced the at sign. After a period, the value may be a host name.
                mailbox = re.sub(r"\W$", "", value[:start])
                odds = INVALID_VALUE_ODDS + SUGGESTION_ODDS * (value[start - 1] == ".")
                if re.fullmatch(r"[\w.+'-]+", mailbox):
                    corrections.append((odds, f"{mailbox}@{value[start:]}"))
        return corrections

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` may have a misspelled host, or lacks only its at sign."""
        hosts, host_indices = factorize_values(_extract_hosts(values))
        host_list = hosts.to_pylist()
        corrections = self._correct_hosts(host_list)
        result: Array = np.array([host in corrections for host in host_list], bool)[host_indices]
        if self.has_email_addresses:
            is_short = get_lengths(values) <= MAX_COMPARED_LENGTH
            indices = np.flatnonzero(is_short & matches_pattern(values, r"^[^@/]+\.[^@/]+$"))
            result[indices] = [
                bool(self._insert_at_sign(value)) for value in values.take(indices).to_pylist()
            ]
        return result

    def correct_values(self, values: pa.Array) -> Corrections:
        """Return the corrections of `values`, which are distinct violations."""
        hosts = _extract_hosts(values).to_pylist()
        corrections_by_host = self._correct_hosts(list(dict.fromkeys(hosts)))
        new_values = []
        correct_odds = []
        for value, host in zip(values.to_pylist(), hosts, strict=True):
            if host in corrections_by_host:
                options = [(odds, _replace_host(value, new)) for odds, new in corrections_by_host[host]]
            else:
                options = self._insert_at_sign(value)
            odds, new_value = min(options)
            is_tie = sum(other_odds < odds + SUGGESTION_ODDS / 2 for other_odds, _ in options) > 1
            new_values.append(None if is_tie else new_value)
            correct_odds.append(odds)
        return Corrections(
            to_string_array(new_values), np.array(correct_odds), np.full(len(values), OTHER_HOST_ODDS)
        )


def _replace_host(address: str, host: str) -> str:
    def replace_match(match: re.Match[str]) -> str:
        return match["head"] + (host.upper() if match["host"].isupper() else host) + match["tail"]

    return _ADDRESS.sub(replace_match, address)
