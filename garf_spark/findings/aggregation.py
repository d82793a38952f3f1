"""Reduces FINDING_COUNTS to findings. The driver receives only each partition's totals and examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values, to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import FINDING_COUNTS, FINDING_TOTALS
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.findings.descriptions import FindingDescriber
from garf_spark.findings.finding import Finding, FindingExample, sort_findings
from garf_spark.repair.column_totals import PROBABILITY_SCALE
from garf_spark.repair.finding_counts import MAX_FINDING_PARTITIONS, sum_finding_counts
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.rules.finding_types import FindingType
from garf_spark.rules.rule_table import find_row_indices
from garf_spark.value_rules.text import is_equal

# For the applied and for the suggested cells of a finding: the largest pairs, and the least probable ones.
MAX_LARGEST_EXAMPLES = 20
MAX_LEAST_PROBABLE_EXAMPLES = 3


def collect_findings(
    audit_blocks: BlockDataset, task_count: int, classifier: FindingClassifier
) -> list[Finding]:
    """Return the findings of a job, in the order of `sort_findings`.

    Args:
        audit_blocks: The output of `aggregate_by_row`.
        task_count: The `partition_count` of its `AuditBuilder`.
        classifier: The classifier of that builder.
    """
    partition_count = min(task_count, MAX_FINDING_PARTITIONS)
    counts = audit_blocks.filter_by_type(FINDING_COUNTS)
    blocks = counts.shuffle_and_apply(_reduce_counts, [partition_count], partition_count).collect_blocks()
    if not blocks:
        return []
    examples = _select_examples(columnar.concat_tables(select_tables(blocks, FINDING_COUNTS)))
    example_rows_by_id = defaultdict(list)
    for row in pa.table(examples).to_pylist():
        example_rows_by_id[row["finding_id"]].append(row)
    totals = _sum_totals(columnar.concat_tables(select_tables(blocks, FINDING_TOTALS)))
    describer = FindingDescriber(classifier)
    return sort_findings(
        _create_finding(row, example_rows_by_id[row["finding_id"]], describer)
        for row in pa.table(totals).to_pylist()
    )


def _reduce_counts(blocks: list[Block]) -> Iterator[Block]:
    counts = sum_finding_counts(columnar.concat_tables(select_tables(blocks, FINDING_COUNTS)))
    cells = to_numpy(counts["cells"])
    is_applied = to_numpy(counts["applied"])
    scaled_probability = to_numpy(counts["scaled_probability"])
    totals = columnar.select_columns(counts, "finding_id", "forced", "changed_over_time", "min_probability")
    totals |= columnar.create_table(
        changed=cells * is_applied,
        suggested=cells * ~is_applied,
        flagged=cells * to_numpy(counts["new"].is_null()),
        mirrored=cells * _is_mirrored(counts),
        distinct_values=np.ones(len(cells), np.int64),
        scaled_changed_probability=scaled_probability * is_applied,
        scaled_suggested_probability=scaled_probability * ~is_applied,
    )
    yield Block(FINDING_TOTALS, *blocks[0].partition_key, _sum_totals(totals))
    yield Block(FINDING_COUNTS, *blocks[0].partition_key, _select_examples(counts))


def _is_mirrored(counts: ColumnTable) -> Array:
    """Whether each row of `counts` is a suggestion whose finding also suggests its reverse."""
    is_mirrored: Array = ~to_numpy(counts["applied"]) & to_numpy(counts["new"].is_valid())
    # The two changes that undo an exchange of columns do not contradict each other.
    is_mirrored &= ~is_equal(counts["kind"], "misplaced")
    pairs = columnar.filter_rows(columnar.select_columns(counts, "finding_id", "old", "new"), is_mirrored)
    reversed_pairs = [pairs["finding_id"], pairs["new"], pairs["old"]]
    is_mirrored[is_mirrored] = find_row_indices(reversed_pairs, list(pairs.values())) >= 0
    return is_mirrored


def _sum_totals(totals: ColumnTable) -> ColumnTable:
    """Combine the rows of the FINDING_TOTALS table `totals` that have the same finding."""
    finding_ids, codes = factorize_values(totals["finding_id"])
    reduced = {"finding_id": finding_ids}
    for name, values in columnar.drop_columns(totals, "finding_id").items():
        function, initial_value = (np.minimum, 1) if name == "min_probability" else (np.add, 0)
        reduced[name] = pa.array(
            columnar.reduce_by_code(function, codes, to_numpy(values), len(finding_ids), initial_value)
        )
    return reduced


def _select_examples(counts: ColumnTable) -> ColumnTable:
    """Return the rows of `counts` that are examples of their finding, by descending `cells`."""
    group_codes = 2 * factorize_values(counts["finding_id"])[1] + to_numpy(counts["applied"])
    cells = to_numpy(counts["cells"])
    probability = to_numpy(counts["scaled_probability"]) / cells
    row_order = to_numpy(counts["row_order"])
    # The two changes of a move have one row.
    tie_breakers = (to_numpy(counts["column_index"]), row_order)
    size_order = np.lexsort((*tie_breakers, -cells))
    probability_order = np.lexsort((*tie_breakers, probability))
    is_example = np.zeros(len(cells), bool)
    for order, limit in (size_order, MAX_LARGEST_EXAMPLES), (probability_order, MAX_LEAST_PROBABLE_EXAMPLES):
        grouped_order = order[np.argsort(group_codes[order], kind="stable")]
        sorted_codes = group_codes[grouped_order]
        ranks = np.arange(len(order)) - np.searchsorted(sorted_codes, sorted_codes)
        is_example[grouped_order[ranks < limit]] = True
    return columnar.take_rows(counts, size_order[is_example[size_order]])


def _create_finding(
    totals: dict[str, Any], example_rows: Sequence[dict[str, Any]], describer: FindingDescriber
) -> Finding:
    """Return the finding with a row of FINDING_TOTALS, and with `example_rows` of FINDING_COUNTS."""
    examples = tuple(_create_example(row, describer.column_names) for row in example_rows)
    first_row = example_rows[0]
    finding_type = FindingType(first_row["finding_type"])
    changed_sum = totals.pop("scaled_changed_probability")
    suggested_sum = totals.pop("scaled_suggested_probability")
    cell_count = totals["changed"] + totals["suggested"]
    description = describer.describe_finding(
        finding_type, first_row["finding_subject"], first_row["finding_label"], examples
    )
    return Finding(
        column=examples[0].column,
        description=description.text,
        redacted_description=description.redacted_text,
        cells=cell_count,
        probability=_compute_mean(changed_sum + suggested_sum, cell_count),
        suggestion_probability=_compute_mean(suggested_sum, totals["suggested"])
        if totals["suggested"]
        else None,
        finding_type=finding_type,
        change_type=first_row["change_type"],
        kind=first_row["kind"],
        expected_wrong=(totals["changed"] * PROBABILITY_SCALE - changed_sum) / PROBABILITY_SCALE,
        examples=examples,
        **totals,
    )


def _create_example(row: dict[str, Any], column_names: Sequence[str]) -> FindingExample:
    return FindingExample(
        column=column_names[row["column_index"]],
        old_value=row["old"],
        new_value=row["new"],
        probability=_compute_mean(row["scaled_probability"], row["cells"]),
        **{name: row[name] for name in ("applied", "cells", "rule", "kind", "support", "row", "position")},
    )


def _compute_mean(scaled_sum: int, count: int) -> float:
    return round(scaled_sum / count) / PROBABILITY_SCALE
