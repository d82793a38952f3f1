"""Learns abbreviations and aliases from related forms that occur in the same groups of a determinant."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices
from garf_spark.normalization.aliases.determinants import count_determinant_groups, encode_grouped_cells
from garf_spark.normalization.aliases.pooled_evidence import (
    GroupEvidence,
    ValuePair,
    find_confirmed_groups,
    find_related_pairs,
    pool_evidence,
)
from garf_spark.normalization.aliases.rules import WORD, AbbreviationRule
from garf_spark.normalization.aliases.text_relations import Relation
from garf_spark.normalization.aliases.token_rewrites import (
    TokenPair,
    find_next_words,
    is_initial,
    is_lossless,
    select_expansions,
)
from garf_spark.normalization.sample import NormalizationSample

# The number of token pairs that are evaluated for one column: those of the most values.
MAX_TOKEN_PAIRS = 300
# A rewrite must recur in this many groups, and a truncation, which may be a distinct name, in more.
MIN_GROUPS = 3
MIN_TRUNCATION_GROUPS = 10
# The largest probability that these groups have the new form by chance.
MAX_LOG_CHANCE = math.log(1e-3)
# A token rule also applies to unsampled values, so it must be confirmed in this many different ones.
MIN_CONFIRMED_VALUES = 3
# A short token is ambiguous if its other full forms have more than this fraction of its confirmed values.
MAX_ALTERNATIVE_FRACTION = 0.05
# A value with only the old form is excluded if the expected number of such values is below this.
MAX_EXPECTED_EXCLUSIONS = 0.05
# The minimum fraction of a determinant's conflicts that infrequent rewrites must cover in total.
MIN_CONFLICT_COVERAGE = 0.2


@dataclass(frozen=True)
class _Rewrite:
    """A token pair in its direction. `pairs` has the codes of (old value, new value)."""

    token: TokenPair
    rule: AbbreviationRule
    pairs: list[ValuePair]
    old_codes: Array
    new_codes: Array
    old_rate: float
    evidence: list[GroupEvidence]

    @property
    def best_evidence(self) -> GroupEvidence | None:
        """The accepted element of `evidence` with the highest `confirmed_count`, or None."""
        accepted_evidence = [
            item for item in self.evidence if item.is_confirmed and not item.has_excess_unanimity
        ]
        return max(accepted_evidence, key=lambda item: item.confirmed_count, default=None)


class PooledAliasLearner:
    """Learns the rewrites of `column` from the groups of its determinants in `sample`."""

    def __init__(self, sample: NormalizationSample, column: int) -> None:
        self._column = column
        self._determinants = count_determinant_groups(sample, column)
        self._values, codes = sample.compute_once(encode_grouped_cells, column)
        self._cell_counts = np.bincount(codes[codes >= 0], minlength=len(self._values))
        self._uniform_values, self._uniform_counts = sample.count_values(column)

    def learn_rewrites(self) -> tuple[dict[str, str], list[AbbreviationRule]]:
        """Return the new value of each alias, and the rules on tokens. The aliases apply first."""
        if not self._determinants:
            return {}, []
        rewrites = self._create_rewrites(find_related_pairs(self._values, self._determinants))
        rules = []
        pairs = self._select_rare_pairs(rewrites)
        for rewrite in _select_systematic_rewrites(rewrites):
            if len(rewrite.pairs) >= MIN_CONFIRMED_VALUES:
                rules.append(self._add_exclusions(rewrite))
            else:
                pairs.update(rewrite.pairs)
        return self._create_aliases(pairs, rules), rules

    def _create_rewrites(self, pairs_by_token: dict[TokenPair, list[ValuePair]]) -> list[_Rewrite]:
        token_pairs = sorted(
            pairs_by_token, key=lambda token_pair: (-len(pairs_by_token[token_pair]), token_pair[:4])
        )
        token_pairs = token_pairs[:MAX_TOKEN_PAIRS]
        counts = [
            (self._count_cells(token_pair, True), self._count_cells(token_pair, False))
            for token_pair in token_pairs
        ]
        rewrites = []
        for token_pair, is_expansion in zip(token_pairs, select_expansions(counts), strict=True):
            if not is_lossless(token_pair.short, token_pair.relation, is_expansion):
                continue
            rule = token_pair.create_rule(self._column, is_expansion)
            pairs = [
                (short, full) if is_expansion else (full, short) for short, full in pairs_by_token[token_pair]
            ]
            new_codes = token_pair.create_rule(self._column, not is_expansion).find_matches(self._values)
            if token_pair.context == (WORD, WORD):
                next_words = find_next_words(self._values.take(new_codes), rule.new_token)
                rule = replace(rule, next_words=next_words)
            old_codes = np.union1d(rule.find_matches(self._values), [old for old, _ in pairs])
            has_old_token = np.zeros(len(self._values), bool)
            has_old_token[old_codes] = True
            old_count = self._cell_counts[old_codes].sum()
            old_rate = float(old_count / (old_count + self._cell_counts[new_codes].sum()))
            evidence = [
                pool_evidence(groups, pairs, has_old_token, old_rate, self._cell_counts)
                for groups in self._determinants
            ]
            rewrites.append(_Rewrite(token_pair, rule, pairs, old_codes, new_codes, old_rate, evidence))
        return rewrites

    def _count_cells(self, token_pair: TokenPair, is_short: bool) -> int:
        matches = token_pair.create_rule(self._column, is_short).find_matches(self._uniform_values)
        return int(self._uniform_counts[matches].sum())

    def _add_exclusions(self, rewrite: _Rewrite) -> AbbreviationRule:
        """Return the rule of `rewrite`, excluding the values whose old form is improbable by chance."""
        codes = np.setdiff1d(rewrite.old_codes, [old for old, _ in rewrite.pairs])
        expected_counts = rewrite.old_rate ** self._cell_counts[codes] * len(rewrite.new_codes)
        is_improbable = (expected_counts < MAX_EXPECTED_EXCLUSIONS) & (self._cell_counts[codes] > 1)
        values = self._values.take(codes[is_improbable])
        is_unmatched = find_indices(rewrite.rule.rewrite_values(values), self._values) < 0
        return replace(
            rewrite.rule, excluded_values=tuple(sorted(pc.filter(values, is_unmatched).to_pylist()))
        )

    def _select_rare_pairs(self, rewrites: list[_Rewrite]) -> set[ValuePair]:
        """Return the value pairs of `rewrites` whose old value occurs only in groups with the new value."""
        rejected_pairs = {
            frozenset(pair)
            for rewrite in rewrites
            if rewrite.token.relation is Relation.TRUNCATION
            or is_initial(rewrite.token.short)
            or not _is_mostly_confirmed(rewrite)
            for pair in rewrite.pairs
        }
        pairs = {
            pair for rewrite in rewrites for pair in rewrite.pairs if frozenset(pair) not in rejected_pairs
        }
        # Two token pairs of one value can have opposite directions.
        pairs -= {(new, old) for old, new in pairs}
        selected_pairs: set[ValuePair] = set()
        for groups in self._determinants if pairs else ():
            conflicts = find_confirmed_groups(groups, len(self._values), sorted(pairs))
            related_count = len(np.unique(groups.groups[conflicts]))
            if related_count < max(MIN_GROUPS, MIN_CONFLICT_COVERAGE * len(groups.conflicts)):
                continue
            indices = np.union1d(conflicts, groups.top_indices[conflicts])
            confirmed_counts = np.bincount(groups.codes[indices], groups.counts[indices], len(self._values))
            selected_pairs |= {
                pair for pair in pairs if confirmed_counts[pair[0]] == self._cell_counts[pair[0]]
            }
        return selected_pairs

    def _create_aliases(self, pairs: set[ValuePair], rules: list[AbbreviationRule]) -> dict[str, str]:
        """Return the `pairs` that have one new value for their old value, unless `rules` rewrite it."""
        target_counts = Counter(old for old, _ in pairs)
        codes = np.array(sorted(pair for pair in pairs if target_counts[pair[0]] == 1), int).reshape(-1, 2)
        old_values, new_values = (self._values.take(side) for side in codes.T)
        texts = (old_values, _apply_rules(rules, old_values), new_values, _apply_rules(rules, new_values))
        return {
            old: new
            for old, rewritten_old, new, rewritten_new in zip(
                *(side.to_pylist() for side in texts), strict=True
            )
            if rewritten_old != rewritten_new
        }


def _apply_rules(rules: list[AbbreviationRule], values: pa.Array) -> pa.Array:
    for rule in rules:
        values = rule.rewrite_values(values)
    return values


def _is_mostly_confirmed(rewrite: _Rewrite) -> bool:
    """Return whether a determinant confirms `rewrite` in a majority of the groups with its old form."""
    return any(
        item.confirmed_count > item.contradicted_count + item.unanimous_count for item in rewrite.evidence
    )


def _select_systematic_rewrites(rewrites: list[_Rewrite]) -> list[_Rewrite]:
    """Return the `rewrites` whose forms are interchangeable wherever they occur in their context."""
    value_counts: dict[tuple[str, tuple[str, str]], Counter[str]] = defaultdict(Counter)
    evidence_by_tokens: dict[tuple[str, str], list[GroupEvidence]] = defaultdict(list)
    for rewrite in rewrites:
        token = rewrite.token
        value_counts[token.short, token.context][token.full] = len(rewrite.pairs)
        if evidence := rewrite.best_evidence:
            evidence_by_tokens[rewrite.rule.old_token, rewrite.rule.new_token].append(evidence)

    def is_supported(rewrite: _Rewrite, min_groups: int) -> bool:
        token = rewrite.token
        evidence = evidence_by_tokens[rewrite.rule.old_token, rewrite.rule.new_token]
        total_count = value_counts[token.short, token.context].total()
        return (
            rewrite.best_evidence is not None
            and total_count - len(rewrite.pairs) <= MAX_ALTERNATIVE_FRACTION * total_count
            and sum(item.confirmed_count for item in evidence) >= min_groups
            and sum(item.log_chance for item in evidence) <= MAX_LOG_CHANCE
        )

    supported_rewrites = [rewrite for rewrite in rewrites if is_supported(rewrite, MIN_GROUPS)]
    # A truncation such as `Ave` is accepted in the context of an accepted abbreviation such as `Rd`.
    contexts = {
        rewrite.token.context
        for rewrite in supported_rewrites
        if rewrite.token.relation is Relation.ABBREVIATION
    }
    return [
        rewrite
        for rewrite in supported_rewrites
        if rewrite.token.relation is not Relation.TRUNCATION
        or rewrite.token.context in contexts
        or (
            is_supported(rewrite, MIN_TRUNCATION_GROUPS)
            and not any(item.has_excess_unanimity for item in rewrite.evidence)
        )
    ]
