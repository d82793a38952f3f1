"""Detects the rules of a model that no longer hold for a new batch. Their repairs become suggestions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.counting.lhs_keys import decode_lhs_keys
from garf_spark.counting.value_counts import ValueCounts
from garf_spark.execution import columnar
from garf_spark.execution.block_types import DRIFT_TOTALS, DRIFTED_RULES
from garf_spark.execution.blocks import Block, select_blocks
from garf_spark.rules.plan import DependencyPlan, format_rules

# A repeated value has drifted in if it has this fraction of its group's new rows, and if that is this many
# times its fraction in the model.
MIN_DRIFT_FRACTION = 0.2
MIN_DRIFT_RATIO = 4
# A dependency is stale if more than this fraction of enough new rows violates it, and if that is more than
# this many times the model's violation rate.
MIN_STALE_FRACTION = 0.3
MIN_STALE_RATIO = 3
MIN_STALE_ROWS = 20
MAX_LISTED_RULES = 50


@dataclass(frozen=True)
class DriftBaseline:
    """The sizes that are needed to compare a batch with a model.

    Attributes:
        batch_row_count: The rows of the batch.
        model_row_count: The rows that the model has learned.
        base_dependency_count: Only dependencies below this index are compared. The others are refinements,
            which were counted after the first repairs, so their counts differ even for the same rows.
    """

    batch_row_count: int
    model_row_count: int
    base_dependency_count: int

    def compute_novelty(self, counts: ValueCounts) -> Array:
        """Return the fraction of the batch that each LHS group of `counts` has.

        The result is 0 unless the group has several new rows and was much rarer in the model.
        """
        batch_rows = counts.sum_by_group(counts.batch_count)
        model_rows = counts.sum_by_group(counts.prior_count)
        has_grown = batch_rows / self.batch_row_count >= MIN_DRIFT_RATIO * model_rows / self.model_row_count
        is_novel = (batch_rows > 1) & has_grown
        return (is_novel * batch_rows / self.batch_row_count).astype(np.float32)


class DriftDetector:
    """Compares the batch with the model, for one dependency in one key partition.

    Attributes:
        has_group_drifted: Per LHS group, whether a value other than its rule's has drifted in.
    """

    def __init__(self, counts: ValueCounts) -> None:
        self._counts = counts
        group_index = counts.group_index
        model_rows = counts.prior_count * ~counts.is_blank
        batch_rows = counts.batch_count * ~counts.is_blank
        self._rule_index = counts.find_majorities(model_rows)[0]
        self._model_group_sizes = counts.sum_by_group(model_rows)
        self._batch_group_sizes = counts.sum_by_group(batch_rows)
        # A rule needs two matching rows.
        has_rule = (self._rule_index >= 0) & (model_rows[self._rule_index] > 1)
        self._is_group_compared = has_rule & (self._batch_group_sizes > 0)

        fraction = batch_rows / np.maximum(self._batch_group_sizes, 1)[group_index]
        min_fraction = MIN_DRIFT_RATIO * model_rows / np.maximum(self._model_group_sizes, 1)[group_index]
        has_grown = (fraction >= MIN_DRIFT_FRACTION) & (fraction >= min_fraction) & (batch_rows > 1)
        violates_rule = self._rule_index[group_index] != np.arange(len(group_index))
        self._has_value_drifted = has_grown & self._is_group_compared[group_index] & violates_rule
        self.has_group_drifted = counts.sum_by_group(self._has_value_drifted) > 0

    def create_blocks(self, partition_key: tuple[int, int], dependency_index: int) -> Iterator[Block]:
        """Yield a DRIFT_TOTALS and a DRIFTED_RULES block with `partition_key` and `dependency_index`."""
        counts = self._counts
        rule_indices = self._rule_index[self._is_group_compared]
        model_sizes = self._model_group_sizes[self._is_group_compared]
        batch_sizes = self._batch_group_sizes[self._is_group_compared]
        model_violation_rates = 1 - counts.prior_count[rule_indices] / model_sizes
        totals = {
            "group_count": len(rule_indices),
            "drifted_group_count": self.has_group_drifted.sum(),
            "row_count": batch_sizes.sum(),
            "violation_count": (batch_sizes - counts.batch_count[rule_indices]).sum(),
            "expected_violation_count": (batch_sizes * model_violation_rates).sum().round(),
        }
        totals_table = columnar.create_table(
            **{name: np.array([int(total)]) for name, total in totals.items()}
        )
        yield Block(DRIFT_TOTALS, *partition_key, totals_table, dependency_index)

        drifted = np.flatnonzero(self._has_value_drifted)
        rules = columnar.create_table(
            key=counts.keys.take(counts.group_index[drifted]),
            value=counts.values.take(self._rule_index[counts.group_index[drifted]]),
            new_value=counts.values.take(drifted),
            row_count=counts.batch_count[drifted],
        )
        top_rules = columnar.select_top_rows(rules, "row_count", ("key", "new_value"), MAX_LISTED_RULES)
        yield Block(DRIFTED_RULES, *partition_key, top_rules, dependency_index)


def summarize_drift(blocks: Sequence[Block], plan: DependencyPlan) -> tuple[dict[str, Any], frozenset[int]]:
    """Combine the DRIFT_TOTALS and DRIFTED_RULES among `blocks`, for the dependencies of `plan`.

    Returns:
        The `drift` entry of the summary, and the indices of the stale dependencies.
    """
    totals_blocks = select_blocks(blocks, DRIFT_TOTALS)
    dependencies = []
    stale_dependencies = set()
    for dependency_index in plan.get_active_dependency_indices():
        tables = [block.table for block in totals_blocks if block.dependency_index == dependency_index]
        totals = {
            field.name: sum(table[field.name][0].as_py() for table in tables) for field in DRIFT_TOTALS.fields
        }
        row_count = totals["row_count"]
        max_violations = max(
            MIN_STALE_FRACTION * row_count, MIN_STALE_RATIO * totals["expected_violation_count"]
        )
        is_stale = row_count >= MIN_STALE_ROWS and totals["violation_count"] > max_violations
        if is_stale:
            stale_dependencies.add(dependency_index)
        if totals["drifted_group_count"] or is_stale:
            dependencies.append(
                {
                    "dependency": plan.format_dependency(dependency_index),
                    "groups": totals["group_count"],
                    "drifted": totals["drifted_group_count"],
                    "violations_before": round(totals["expected_violation_count"] / row_count, 4),
                    "violations_now": round(totals["violation_count"] / row_count, 4),
                    "stopped_holding": is_stale,
                }
            )
    rules = [
        rule for block in select_blocks(blocks, DRIFTED_RULES) for rule in _list_drifted_rules(block, plan)
    ]
    rules.sort(key=lambda rule: (-rule["rows"], rule["rule"], rule["new_value"]))
    return {"dependencies": dependencies, "rules": rules[:MAX_LISTED_RULES]}, frozenset(stale_dependencies)


def _list_drifted_rules(block: Block, plan: DependencyPlan) -> list[dict[str, Any]]:
    table = block.table
    rhs = plan.dependencies[block.dependency_index].rhs
    lhs_values = decode_lhs_keys(table["key"], plan, block.dependency_index)
    rule_texts = format_rules(plan, lhs_values, rhs, table["value"])
    columns = (column.to_pylist() for column in (rule_texts, table["new_value"], table["row_count"]))
    return [
        {"rule": rule_text, "column": plan.columns[rhs].name, "new_value": new_value, "rows": row_count}
        for rule_text, new_value, row_count in zip(*columns, strict=True)
    ]
