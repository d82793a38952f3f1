"""Find the sampled tuples that violate distrusted rules, and LHS columns that would resolve the conflicts.

A *conflict* is an LHS group in which a value other than the RHS mode occurs more than once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.profiling.encoding import NO_CODE, EncodedSample
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency, Rule
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import interleave_groups
from garf_spark.seqgan.row_groups import RowGroups

MAX_CONFLICT_ROWS = 2000  # per dependency
MAX_EXTENSIONS = 2  # per dependency
MIN_MAJORITY_FRACTION = 2 / 3


@dataclass(frozen=True)
class LhsExtension:
    """An additional LHS `column` for the dependency `parent`, and the tuples on which to evaluate it."""

    parent: Dependency
    column: int
    real_codes: np.ndarray  # [groups, rows per group, columns]
    rewritten_codes: np.ndarray  # the same tuples, with the RHS values of the distrusted rules


def find_lhs_extensions(
    sample: EncodedSample, rules: Sequence[Rule], candidate_columns: Sequence[int], config: TrainingConfig
) -> list[LhsExtension]:
    """Find the columns that split the conflicting groups into the purest subgroups.

    Args:
        sample: The encoded sample.
        rules: Distrusted rules, all of one dependency.
        candidate_columns: The columns that may be added to its LHS.
        config: Gives the number of example tuples per extension.

    Returns:
        Up to `MAX_EXTENSIONS` extensions, best first. Each resolves at least half of the minority tuples.
    """
    parent = rules[0].dependency
    if len(parent.lhs) >= MAX_LHS_COLUMNS:
        return []
    rows, group_ids, mode_rhs, rule_rhs = _find_conflicting_tuples(sample, rules)
    real_rhs = sample.codes[rows, parent.rhs]
    is_minority = _is_repeated_in_group(group_ids, real_rhs) & (real_rhs != mode_rhs)
    ranked = []
    for column in sorted(set(candidate_columns) - {*parent.lhs, parent.rhs}):
        subgroups = RowGroups(np.column_stack([group_ids, sample.codes[rows, column]]), [0, 1])
        modes, mode_counts = subgroups.compute_modes(real_rhs)
        has_majority = (mode_counts > 1) & (mode_counts >= MIN_MAJORITY_FRACTION * subgroups.sizes)
        is_mode = np.repeat(modes, subgroups.sizes) == real_rhs[subgroups.sorted_rows]
        resolved = subgroups.sorted_rows[is_mode & has_majority.repeat(subgroups.sizes)]
        resolved.sort()
        if 2 * is_minority[resolved].sum() < max(is_minority.sum(), 1):
            continue
        selected_groups = interleave_groups(
            subgroups,
            resolved[is_minority[resolved]],
            resolved[~is_minority[resolved]],
            config.groups_per_candidate,
        )
        examples = subgroups.take_rows(selected_groups, config.rows_per_group)
        real_codes = sample.codes[rows[examples]]
        rewritten_codes = real_codes.copy()
        rewritten_codes[:, :, parent.rhs] = rule_rhs[examples]
        # A penalty of one tuple per rule ranks a coarse column (state) above a fine one (street address)
        # that resolves as many tuples.
        sort_key = (has_majority.sum() - len(resolved), len(sample.values[column]), column)
        ranked.append((sort_key, LhsExtension(parent, column, real_codes, rewritten_codes)))
    return [extension for _, extension in sorted(ranked, key=lambda item: item[0])[:MAX_EXTENSIONS]]


def _find_conflicting_tuples(sample: EncodedSample, rules: Sequence[Rule]) -> tuple[np.ndarray, ...]:
    """Return row indices and, for each row, its group, the group's RHS mode and the rule's RHS code.

    If no group of `rules` has a conflict in `sample`, the dependency's other conflicts are used instead.
    """
    lhs = rules[0].dependency.lhs
    rhs = rules[0].dependency.rhs
    rows = np.flatnonzero((sample.codes[:, [*lhs, rhs]] != NO_CODE).all(axis=1))
    lhs_codes = sample.codes[:, lhs][rows]
    rhs_codes = sample.codes[rows, rhs]
    groups = RowGroups(lhs_codes, range(len(lhs)))
    group_by_row = groups.group_by_row
    modes, _ = groups.compute_modes(rhs_codes)
    is_minority = _is_repeated_in_group(group_by_row, rhs_codes) & (rhs_codes != modes[group_by_row])
    conflict_groups = np.unique(group_by_row[is_minority])

    conflict_keys = lhs_codes[groups.sorted_rows[groups.starts[conflict_groups]]].tolist()
    group_by_key = dict(zip(map(tuple, conflict_keys), conflict_groups, strict=True))
    rule_rhs = modes.copy()
    rule_groups = []
    for rule in sorted(rules):
        key = tuple(map(sample.get_code, lhs, rule.lhs_values))
        if key in group_by_key:
            rule_groups.append(group_by_key[key])
            rule_rhs[group_by_key[key]] = sample.get_code(rhs, rule.rhs_value)

    # Take whole groups up to the limit, but let no group use more than a quarter of it.
    positions = np.flatnonzero(np.isin(group_by_row[groups.sorted_rows], rule_groups or conflict_groups))
    index_in_group = positions - groups.starts[group_by_row[groups.sorted_rows[positions]]]
    positions = positions[index_in_group < MAX_CONFLICT_ROWS // 4][:MAX_CONFLICT_ROWS]
    selected = np.sort(groups.sorted_rows[positions])
    group_ids = group_by_row[selected]
    return rows[selected], group_ids, modes[group_ids], rule_rhs[group_ids]


def _is_repeated_in_group(group_ids: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, return whether another row has the same group and the same code."""
    value_groups = RowGroups(np.column_stack([group_ids, codes]), [0, 1])
    return value_groups.sizes[value_groups.group_by_row] > 1
