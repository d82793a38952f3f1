"""Assigns each final proposal to a finding.

An id depends only on the proposal and the model, never on other rows or on the threshold. Rules files store
ids, so a change to the keys or to their hash is a change of format.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    factorize_values,
    find_indices,
    replace_rows,
    to_numpy,
    to_string_array,
)
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.partitioning import hash_strings
from garf_spark.normalization.aliases.rules import AbbreviationRule, AliasRule
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.finding_types import FindingType
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES, RULE_NOTATION_PREFIX
from garf_spark.value_rules.protocol import ValueRule
from garf_spark.value_rules.rewrites import RewriteRule

if TYPE_CHECKING:
    from garf_spark.cocleaning.parameters import ModelParameters

Rule = NormalizationRule | ValueRule
# Only the user's input gives this probability. An estimate is always lower.
FORCED_PROBABILITY = 1.0
# The subject of a rewrite of which every cell with the old value is in the finding.
ALIAS_SUBJECT = "alias"
# The subject of the changes that `trust` entries force.
TRUST_SUBJECT = "trust"
# An alias with fewer sampled cells shares a finding with the column's other rare aliases.
MIN_ALIAS_SUPPORT = 10
# The top 4 of an id's 48 bits are set, so that it starts with a letter and YAML does not parse a number. One
# of a million other value pairs collides with one of 100 rewrites with a probability below 1e-5.
_ID_PREFIX = np.uint64(0xF << 44)
_DROPPED_HASH_BITS = np.uint64(20)
_KEY_SEPARATOR = "\x1f"
# Each rule of these types is a decision of its own. For the other types, a column's rules share a finding,
# whose id then does not depend on the details that a rule learns.
_SEPARATE_RULE_NAMES = frozenset(
    ("date", "number", "stray", "merged", "exchanged", "source", "arithmetic", "order", "part", "example")
)
# These rules propose the same changes as dependencies. The rule that a proposal cites can differ between
# batches, and if the id depended on it, a rejected change would return under another id.
_COMPETING_RULE_NAMES = frozenset(
    ("spelling", "variants", "words", "format", "calendar", "checksum", "standard", "domain")
)
# Replaces the change type of a proposal without a new value.
FLAGGED_LABEL = "flagged"
# These rules change two cells of a row, and applying only one change would lose a value.
_MOVE_RULE_NAMES = frozenset(("merged", "exchanged"))


class ProposalSource(NamedTuple):
    """What the proposals with one rule text have in common.

    Attributes:
        finding_type: The type of their findings.
        subject: Distinguishes the findings of one type and column.
        rule: The model's rule with this text, if there is one.
    """

    finding_type: FindingType
    subject: str
    rule: Rule | None = None


@dataclass(frozen=True)
class FindingClassifier:
    """The facts of a model on which finding ids depend.

    Attributes:
        plan: The columns, the dependencies and the decisions.
        source_by_text: The source of each normalization rule and value rule, by the rule's text.
        subject_by_rewrite: The subject of each pair of values that is a finding of its own, by numeric id.
    """

    plan: DependencyPlan
    source_by_text: Mapping[str, ProposalSource]
    subject_by_rewrite: Mapping[int, str]

    @classmethod
    def from_parameters(cls, parameters: ModelParameters, plan: DependencyPlan) -> FindingClassifier:
        """Return the classifier for the rules in `parameters`, and the run's `plan` with its decisions."""
        column_names = [column.name for column in plan.columns]
        normalizer = parameters.normalizer
        rule_by_text: dict[str, Rule] = {
            normalizer.describe_rule(index, column_names): rule for index, rule in enumerate(normalizer.rules)
        }
        rule_by_text |= {rule.describe_rule(column_names): rule for rule in parameters.value_rules.rules}
        # A decided pair stays a finding even if a later model does not see it repeat.
        subject_by_rewrite = {
            int(decision.finding_id, 16): ""
            for decision in plan.user_rules.decisions
            if len(decision.finding_id) == len(_format_id(int(_ID_PREFIX)))
        }
        pair_rules = [rule for rule in rule_by_text.values() if isinstance(rule, AliasRule | RewriteRule)]
        for rule, rewrite_id in zip(pair_rules, _hash_pair_rules(pair_rules, column_names), strict=True):
            if isinstance(rule, RewriteRule) and not rule.is_alias:
                subject_by_rewrite.setdefault(rewrite_id, "")
            elif isinstance(rule, RewriteRule) or rule.support >= MIN_ALIAS_SUPPORT:
                subject_by_rewrite[rewrite_id] = ALIAS_SUBJECT
        sources = {text: _create_source(rule, column_names) for text, rule in rule_by_text.items()}
        return cls(plan, sources, subject_by_rewrite)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.plan.columns]

    def classify_proposals(self, proposals: ColumnTable) -> ColumnTable:
        """Return the `finding_id`, `finding_type`, `finding_subject` and `finding_label` of `proposals`.

        `proposals` has the columns of PROPOSALS that the audit table has, before any decision is applied.
        """
        sources, source_codes = self._find_sources(proposals)
        column_indices = to_numpy(proposals["column_index"])
        labels = pc.if_else(proposals["new"].is_null(), FLAGGED_LABEL, proposals["change_type"])
        codes = columnar.combine_codes(
            columnar.combine_codes(source_codes, column_indices), factorize_values(labels)[1]
        )
        indices = columnar.select_representatives(codes)
        group_labels = labels.take(indices).to_pylist()
        group_sources = [
            _generalize_source(sources[code], label)
            for code, label in zip(source_codes[indices], group_labels, strict=True)
        ]
        column_names = self.column_names
        keys = [
            _create_key(source, column_names[column_index], label)
            for source, column_index, label in zip(
                group_sources, column_indices[indices], group_labels, strict=True
            )
        ]
        findings = _create_finding_columns(_hash_keys(to_string_array(keys)).tolist(), group_sources)
        rewrite_ids = list(self.subject_by_rewrite)
        rewrite_sources = [
            ProposalSource(FindingType.REWRITE, subject) for subject in self.subject_by_rewrite.values()
        ]
        rewrite_indices = self._find_rewrites(proposals, group_sources, codes)
        finding_columns = columnar.take_rows(
            columnar.concat_tables([findings, _create_finding_columns(rewrite_ids, rewrite_sources)]),
            np.where(rewrite_indices >= 0, len(keys) + rewrite_indices, codes),
        )
        return finding_columns | {"finding_label": labels}

    def _find_sources(self, proposals: ColumnTable) -> tuple[list[ProposalSource], Array]:
        """Return a list of sources, and the index in it of each proposal's source."""
        texts = proposals["rule"].fill_null(RULE_NOTATION_PREFIX)
        sources = list(self.source_by_text.values())
        codes = find_indices(texts, to_string_array(list(self.source_by_text))).astype(np.int64)

        def assign_source(indices: Array, finding_type: FindingType, subject: str) -> None:
            codes[indices] = len(sources)
            sources.append(ProposalSource(finding_type, subject))

        has_notation = (codes < 0) & to_numpy(pc.starts_with(texts, RULE_NOTATION_PREFIX))
        is_forced = has_notation & (to_numpy(proposals["probability"]) == FORCED_PROBABILITY)
        assign_source(np.flatnonzero(is_forced), FindingType.USER_INPUT, TRUST_SUBJECT)
        assign_source(np.flatnonzero(has_notation & ~is_forced), FindingType.SCATTERED, "")
        # The remaining texts come from reference tables and corrections, and contain no cell value.
        indices = np.flatnonzero(codes < 0)
        other_texts, other_codes = factorize_values(texts.take(indices))
        codes[indices] = len(sources) + other_codes
        sources += [ProposalSource(FindingType.USER_INPUT, text) for text in other_texts.to_pylist()]
        return sources, codes

    def _find_rewrites(self, proposals: ColumnTable, sources: list[ProposalSource], codes: Array) -> Array:
        """Return each proposal's index in `subject_by_rewrite`, or -1. `codes` index `sources`."""
        rewrite_indices = np.full(len(codes), -1)
        is_eligible = np.array([_can_join_rewrite(source) for source in sources], bool)[codes]
        indices = np.flatnonzero(is_eligible & to_numpy(proposals["new"].is_valid()))
        if not self.subject_by_rewrite or not len(indices):
            return rewrite_indices
        column_names = self.column_names
        names = to_string_array(column_names).take(proposals["column_index"].take(indices))
        pair_ids = pa.array(
            _hash_pairs(names, proposals["old"].take(indices), proposals["new"].take(indices))
        )
        # The observed value of an alias may also have been trimmed or recased, so its rule gives the pair.
        rule_by_code = {
            code: source.rule
            for code, source in enumerate(sources)
            if isinstance(source.rule, AliasRule | RewriteRule)
        }
        rule_indices = find_indices(
            pa.array(codes[indices], pa.int64()), pa.array(list(rule_by_code), pa.int64())
        )
        rule_ids = pa.array(_hash_pair_rules(list(rule_by_code.values()), column_names), pa.uint64())
        has_rule = np.flatnonzero(rule_indices >= 0)
        pair_ids = replace_rows(pair_ids, has_rule, rule_ids.take(rule_indices[has_rule]))
        rewrite_indices[indices] = find_indices(
            pair_ids, pa.array(list(self.subject_by_rewrite), pa.uint64())
        )
        # A wrong source explains its cells better than a pair of values that are both valid.
        is_alias = np.array([subject == ALIAS_SUBJECT for subject in self.subject_by_rewrite.values()])
        has_source = np.array([_get_rule_name(source) == "source" for source in sources])[codes]
        rewrite_indices[has_source & ~is_alias[rewrite_indices]] = -1
        return rewrite_indices


def _create_source(rule: Rule, column_names: list[str]) -> ProposalSource:
    finding_type = FindingType.NORMALIZATION if rule.name in NORMALIZATION_RULE_NAMES else FindingType.RULE
    if isinstance(rule, AbbreviationRule):
        subject = f"{rule.name}: {rule.old_token.rstrip('.')} -> {rule.new_token.rstrip('.')}"
    else:
        subject = rule.describe_rule(column_names) if rule.name in _SEPARATE_RULE_NAMES else rule.name
    return ProposalSource(finding_type, subject, rule)


def _get_rule_name(source: ProposalSource) -> str | None:
    return source.rule.name if source.rule else None


def _generalize_source(source: ProposalSource, label: str) -> ProposalSource:
    """Return the source under which the proposals of `source` with the change type `label` are grouped."""
    # A rule on the text only suggests replacing a plausible value, so it cannot hide an applied change.
    is_specific = label in (FLAGGED_LABEL, ChangeType.REPLACE)
    if _get_rule_name(source) in _COMPETING_RULE_NAMES and not is_specific:
        return ProposalSource(FindingType.SCATTERED, "")
    return source


def _can_join_rewrite(source: ProposalSource) -> bool:
    """A row rule, a move and a vote depend on other cells, and the user's input is already decided."""
    return not (
        source.finding_type is FindingType.USER_INPUT
        or isinstance(source.rule, RowRule)
        or _get_rule_name(source) in (*_MOVE_RULE_NAMES, "vote")
    )


def _create_key(source: ProposalSource, column_name: str, label: str) -> str:
    """`label` is a change type, or FLAGGED_LABEL."""
    fields = [source.finding_type.value, source.subject]
    if _get_rule_name(source) not in _MOVE_RULE_NAMES:
        fields += [column_name, label]
    return _KEY_SEPARATOR.join(fields)


def _create_finding_columns(numeric_ids: list[int], sources: list[ProposalSource]) -> ColumnTable:
    return {
        "finding_id": to_string_array([_format_id(numeric_id) for numeric_id in numeric_ids]),
        "finding_type": to_string_array([source.finding_type.value for source in sources]),
        "finding_subject": to_string_array([source.subject for source in sources]),
    }


def _hash_pair_rules(rules: list[AliasRule | RewriteRule], column_names: list[str]) -> list[int]:
    numeric_ids: list[int] = _hash_pairs(
        to_string_array([column_names[rule.column] for rule in rules]),
        to_string_array([rule.old_value for rule in rules]),
        to_string_array([rule.new_value for rule in rules]),
    ).tolist()
    return numeric_ids


def _hash_pairs(column_names: pa.Array, old_values: pa.Array, new_values: pa.Array) -> Array:
    """Return the numeric id of each pair of values in its column, which is the same in both directions."""
    is_ascending = pc.less(old_values, new_values)
    first_values = pc.if_else(is_ascending, old_values, new_values)
    second_values = pc.if_else(is_ascending, new_values, old_values)
    return _hash_keys(
        pc.binary_join_element_wise(
            FindingType.REWRITE.value, column_names, first_values, second_values, _KEY_SEPARATOR
        )
    )


def _hash_keys(keys: pa.Array) -> Array:
    numeric_ids: Array = (hash_strings(keys) >> _DROPPED_HASH_BITS) | _ID_PREFIX
    return numeric_ids


def _format_id(numeric_id: int) -> str:
    return f"{numeric_id:x}"
