"""Learns the rules for abbreviated tokens and aliases of whole values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from garf_spark.core.arrays import Array, look_up_values, to_string_array
from garf_spark.normalization.aliases.category_aliases import find_category_aliases, learn_batch_abbreviations
from garf_spark.normalization.aliases.pooled_aliases import PooledAliasLearner
from garf_spark.normalization.aliases.rules import AbbreviationRule, AliasRule
from garf_spark.normalization.aliases.standard_aliases import find_standard_aliases, interpret_column
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.value_rules.text import is_placeholder


def learn_alias_rules(sample: NormalizationSample, column: int) -> list[NormalizationRule]:
    """Return the rules for `column` of `sample`: the aliases, and then the abbreviations."""
    profile = sample.columns[column]
    if profile.is_numeric or profile.is_temporal or profile.role is ColumnRole.FREE_TEXT:
        return []
    values, counts = sample.count_values(column)
    # In a key column, a rewrite could create a duplicate key.
    interpretations = [] if profile.role is ColumnRole.KEY else interpret_column(values, counts)
    aliases, abbreviations = PooledAliasLearner(sample, column).learn_rewrites()
    aliases = find_category_aliases(sample, column) | aliases
    if interpretations and not interpretations[0].is_subdivision:
        # The standard overrides text relations for its values: `AUS` is not an alias of `Austria`.
        aliases = {old: new for old, new in aliases.items() if old not in interpretations[0].entity_by_value}
        abbreviations = []
    else:
        abbreviations = _merge_rules(abbreviations, learn_batch_abbreviations(sample, column))
    if interpretations:
        aliases |= find_standard_aliases(interpretations)
    return [
        *_create_alias_rules(column, _resolve_chains(aliases), values, counts),
        *(replace(rule, support=int(counts[rule.find_matches(values)].sum())) for rule in abbreviations),
    ]


def _create_alias_rules(
    column: int, aliases: Mapping[str, str], values: pa.Array, counts: Array
) -> list[AliasRule]:
    """Return a rule for each of `aliases` with no placeholder on either side: `NA` may be a missing value."""
    old_values = to_string_array(list(aliases))
    has_placeholder = is_placeholder(old_values) | is_placeholder(to_string_array(list(aliases.values())))
    supports = look_up_values(old_values, values, counts, 0).tolist()
    return [
        AliasRule(column, old, new, support)
        for (old, new), support, is_omitted in sorted(
            zip(aliases.items(), supports, has_placeholder, strict=True)
        )
        if not is_omitted
    ]


def _merge_rules(
    pooled_rules: list[AbbreviationRule], batch_rules: list[AbbreviationRule]
) -> list[AbbreviationRule]:
    """Merge `pooled_rules` and `batch_rules` into one rule per token and context, without inverses."""
    rules: dict[tuple[str, str, str], AbbreviationRule] = {}
    for rule in (*pooled_rules, *batch_rules):
        inverse = rules.get((rule.new_token, rule.preceded_by, rule.followed_by))
        if inverse is None or inverse.new_token != rule.old_token:
            rules.setdefault((rule.old_token, rule.preceded_by, rule.followed_by), rule)
    return list(rules.values())


def _resolve_chains(aliases: Mapping[str, str]) -> dict[str, str]:
    """Map each key of `aliases` to the end of its chain, and omit those that lead into a cycle."""
    resolved = {}
    for old, new in aliases.items():
        visited = {old}
        while new in aliases and new not in visited:
            visited.add(new)
            new = aliases[new]
        if new not in visited:
            resolved[old] = new
    return resolved
