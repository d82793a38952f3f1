"""Verifies the row rules, which are learned from a sample, on all distinct tuples of the input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.arrays import to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import ROW_RULE_TOTALS, UNRESOLVED_TUPLES
from garf_spark.execution.blocks import Block
from garf_spark.execution.dataset import BlockDataset
from garf_spark.row_rules.base import RowRule


def verify_row_rules(parameters: ModelParameters, tuples: BlockDataset) -> ModelParameters:
    """Suspend each row rule that the input violates far more often than its sample did.

    Args:
        parameters: The model. If it has no row rule, no job runs.
        tuples: The output of `aggregate_distinct_tuples`.
    """
    rules = parameters.value_rules.rules
    if not any(isinstance(rule, RowRule) for rule in rules):
        return parameters
    count_violations = partial(_count_violations, tuples.broadcast_value(parameters))
    totals = np.zeros((len(rules), 2), np.int64)
    for block in tuples.filter_by_type(UNRESOLVED_TUPLES).map_blocks(count_violations).collect_blocks():
        counts = np.column_stack(
            [to_numpy(block.table[name]) for name in ("tested_count", "violation_count")]
        )
        totals[to_numpy(block.table["rule_index"])] += counts
    verified_rules = [
        rule.verify_counts(*counts) if isinstance(rule, RowRule) else rule
        for rule, counts in zip(rules, totals.tolist(), strict=True)
    ]
    return replace(parameters, value_rules=replace(parameters.value_rules, rules=verified_rules))


def _count_violations(
    get_parameters: Callable[[], ModelParameters], blocks: Iterable[Block]
) -> Iterator[Block]:
    parameters = get_parameters()
    for block in blocks:
        for rule_index, rule in enumerate(parameters.value_rules.rules):
            if (
                isinstance(rule, RowRule)
                and parameters.plan.owner_group_by_column[rule.columns[-1]] == block.column_group
            ):
                values = {column: block.table[str(column)] for column in rule.columns}
                tested_count, violation_count = rule.count_violations(values, to_numpy(block.table["n"]))
                table = columnar.create_table(
                    rule_index=np.array([rule_index]),
                    tested_count=np.array([tested_count]),
                    violation_count=np.array([violation_count]),
                )
                yield Block(ROW_RULE_TOTALS, *block.partition_key, table)
