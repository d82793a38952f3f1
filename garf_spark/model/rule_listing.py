"""Lists the rules of a model as a DataFrame: the rows of `GarfModel.rules` and of rules.parquet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.cocleaning.confidence import T0, is_tuple_more_confident
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.counting import time_ranges
from garf_spark.counting.lhs_keys import decode_lhs_keys
from garf_spark.execution import columnar, spark_compat
from garf_spark.execution.block_types import LISTED_RULES
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.plan import DependencyPlan, format_rules
from garf_spark.rules.user_rules import ValueRuleSelector

TRUSTED = "trusted"
UNCONFIRMED = "unconfirmed"
# The statuses of a rule that neither co-cleaning withdrew nor the user rejected.
ACTIVE_STATUSES = (TRUSTED, UNCONFIRMED)
MIN_LISTED_SUPPORT = 2
_CELL_RULES_SCHEMA = "rule string, kind string, status string, lhs array<string>, rhs string, support bigint"
_USER_RULES_SCHEMA = f"{_CELL_RULES_SCHEMA}, lhs_values array<string>, rhs_value string"
_RULES_SCHEMA = f"{_USER_RULES_SCHEMA}, violations bigint, confidence double"


def list_rules(parameters: ModelParameters, rule_counts: BlockDataset, limit: int | None = None) -> DataFrame:
    """Return the dependency rules with MIN_LISTED_SUPPORT, and all other rules.

    Args:
        parameters: The model's dependencies, value rules, normalization rules and user rules.
        rule_counts: The model's RULE_COUNTS blocks.
        limit: The maximum number of dependency rules. Those with the most support are listed, and up to a
            tenth of the limit each is reserved for withdrawn rules and for refinements.
    """
    plan = parameters.plan
    filter_rules = partial(_filter_supported_rules, plan)
    format_blocks = partial(_format_blocks, plan)
    if limit:
        select_top = partial(_select_top_rules, plan, limit)
        partial_results = rule_counts.map_blocks(lambda blocks: select_top(filter_rules(blocks)))
        rules = partial_results.shuffle_and_apply(select_top, [1], 1).to_dataframe(
            format_blocks, _RULES_SCHEMA
        )
    else:
        rules = rule_counts.to_dataframe(lambda blocks: format_blocks(filter_rules(blocks)), _RULES_SCHEMA)
    disabled_selectors = [
        selector for selector in plan.user_rules.rejected_value_rules if selector.old_value is None
    ]
    rows = [
        (
            rule.text,
            rule.name,
            "rejected" if is_rejected else rule.status,
            rule.lhs,
            rule.lhs[-1],
            rule.support,
        )
        for rule, is_rejected in _mark_selected(list_cell_rules(parameters), disabled_selectors)
    ]
    cell_rules = spark_compat.create_literal_dataframe(rule_counts.spark, rows, _CELL_RULES_SCHEMA)
    rules = _mark_rejected_rules(rules, plan).unionByName(cell_rules, allowMissingColumns=True)
    return _add_trusted_rules(rules, plan)


class CellRule(NamedTuple):
    """A value rule or a normalization rule. `lhs` has the names of its `columns`."""

    text: str
    name: str
    columns: tuple[int, ...]
    lhs: list[str]
    support: int
    status: str = TRUSTED


def list_cell_rules(parameters: ModelParameters) -> Iterator[CellRule]:
    """Yield the value rules and the normalization rules of `parameters`."""
    names = [column.name for column in parameters.plan.columns]
    for rule in parameters.value_rules.rules:
        lhs = [names[column] for column in rule.columns]
        status = UNCONFIRMED if isinstance(rule, RowRule) and rule.is_suspended else TRUSTED
        yield CellRule(rule.describe_rule(names), rule.name, rule.columns, lhs, rule.support, status)
    for index, rewrite in enumerate(parameters.normalizer.rules):
        text = parameters.normalizer.describe_rule(index, names)
        yield CellRule(text, rewrite.name, (rewrite.column,), [names[rewrite.column]], rewrite.support)


def _mark_selected(
    rules: Iterable[CellRule], selectors: Iterable[ValueRuleSelector]
) -> Iterator[tuple[CellRule, bool]]:
    """Yield each of `rules` with whether one of `selectors` selects it."""
    selectors_by_text = defaultdict(list)
    for selector in selectors:
        selectors_by_text[selector.rule_text].append(selector)
    for rule in rules:
        pairs = product([*selectors_by_text[None], *selectors_by_text[rule.text]], rule.columns)
        yield rule, any(selector.selects_rule(rule.name, column, rule.text) for selector, column in pairs)


def mark_unconfirmed(statuses: pa.Array, confidences: pa.Array) -> pa.Array:
    """Return `statuses` with TRUSTED replaced by UNCONFIRMED where `confidences` is negative."""
    is_negative = pc.less(confidences, 0).fill_null(False)
    return pc.if_else(pc.and_(pc.equal(statuses, TRUSTED), is_negative), UNCONFIRMED, statuses)


def _filter_supported_rules(plan: DependencyPlan, blocks: Iterable[Block]) -> Iterator[Block]:
    """Convert RULE_COUNTS `blocks` to LISTED_RULES: the majority values with MIN_LISTED_SUPPORT."""
    active_indices = set(plan.get_active_dependency_indices())
    for block in blocks:
        if block.dependency_index in active_indices:
            table = columnar.drop_columns(block.table, *time_ranges.select_time_ranges(block.table))
            is_listed = to_numpy(table["leads"]) & (to_numpy(table["n"]) >= MIN_LISTED_SUPPORT)
            table = columnar.filter_rows(table, is_listed)
            dependency_indices = np.full(columnar.count_rows(table), block.dependency_index, np.int32)
            yield Block(
                LISTED_RULES, 0, 0, table | columnar.create_table(dependency_index=dependency_indices)
            )


def _select_top_rules(plan: DependencyPlan, limit: int, blocks: Iterable[Block]) -> Iterator[Block]:
    """Reduce LISTED_RULES `blocks` to one block of at most `limit` rules, in bounded memory."""

    def select_top(table: ColumnTable) -> ColumnTable:
        is_withdrawn = _is_withdrawn(table)
        is_refinement = (
            np.isin(to_numpy(table["dependency_index"]), list(plan.refinements.values())) & ~is_withdrawn
        )
        quotas = (
            (is_withdrawn, limit // 10),
            (is_refinement, limit // 10),
            (~is_withdrawn & ~is_refinement, limit),
        )
        selections = []
        remaining_count = limit
        for mask, quota in quotas:
            selection = columnar.select_top_rows(
                columnar.filter_rows(table, mask),
                "n",
                ("dependency_index", "key"),
                min(quota, remaining_count),
            )
            selections.append(selection)
            remaining_count -= columnar.count_rows(selection)
        return columnar.concat_tables(selections)

    buffered_tables: list[ColumnTable] = []
    for block in blocks:
        buffered_tables.append(block.table)
        if sum(map(columnar.count_rows, buffered_tables)) > 10 * limit:
            buffered_tables = [select_top(columnar.concat_tables(buffered_tables))]
    if buffered_tables:
        yield Block(LISTED_RULES, 0, 0, select_top(columnar.concat_tables(buffered_tables)))


def _is_withdrawn(table: ColumnTable) -> Array:
    """Whether each rule in `table` has a violating tuple with a higher confidence than its own."""
    return is_tuple_more_confident(to_numpy(table["objection"]), to_numpy(table["confidence"]))


def _format_blocks(plan: DependencyPlan, blocks: Iterable[Block]) -> Iterator[ColumnTable]:
    """Convert LISTED_RULES `blocks` to tables of _RULES_SCHEMA."""
    for block in blocks:
        dependency_indices = to_numpy(block.table["dependency_index"])
        for dependency_index in np.unique(dependency_indices).tolist():
            table = columnar.filter_rows(block.table, dependency_indices == dependency_index)
            yield _format_dependency_rules(plan, dependency_index, table)


def _format_dependency_rules(plan: DependencyPlan, dependency_index: int, table: ColumnTable) -> ColumnTable:
    dependency = plan.dependencies[dependency_index]
    rule_count = columnar.count_rows(table)
    lhs_values_by_column = decode_lhs_keys(table["key"], plan, dependency_index)
    lhs_names = [plan.columns[column].name for column in lhs_values_by_column]
    lhs_size = len(lhs_names)
    # The list array needs the values ordered by rule, and `decode_lhs_keys` returns them by column.
    column_major_values = pa.concat_arrays([to_string_array([]), *lhs_values_by_column.values()])
    row_major_indices = np.arange(rule_count * lhs_size).reshape(lhs_size, rule_count).ravel(order="F")
    offsets = np.arange(rule_count + 1, dtype=np.int32) * lhs_size
    statuses = to_string_array([TRUSTED, "refined" if dependency_index in plan.refinements else "dropped"])
    support = to_numpy(table["n"])
    confidence = to_numpy(table["confidence"])
    violations = to_numpy(table["total"]) - support
    # Equation 5 is not applied to a refinement, which keeps the confidence of equation 2.
    confidence = np.where(np.isnan(confidence), T0 + support - violations, confidence)
    return columnar.create_table(
        rule=format_rules(plan, lhs_values_by_column, dependency.rhs, table["value"]),
        kind=pa.repeat(
            "refinement" if dependency_index in plan.refinements.values() else "dependency", rule_count
        ),
        status=mark_unconfirmed(statuses.take(_is_withdrawn(table).astype(np.int8)), pa.array(confidence)),
        lhs=pa.repeat(pa.scalar(lhs_names, pa.list_(pa.string())), rule_count),
        rhs=pa.repeat(plan.columns[dependency.rhs].name, rule_count),
        support=support,
        lhs_values=pa.ListArray.from_arrays(offsets, column_major_values.take(row_major_indices)),
        rhs_value=table["value"],
        violations=violations,
        confidence=confidence,
    )


def _mark_rejected_rules(rules: DataFrame, plan: DependencyPlan) -> DataFrame:
    """Set the status "rejected" on those of `rules` that a `reject` entry of `plan` names."""
    rejected_texts = {plan.format_rule(rule) for rule in plan.user_rules.rejected_rules}
    if not rejected_texts:
        return rules
    new_statuses = spark_compat.create_literal_dataframe(
        rules.sparkSession, [(text, "rejected") for text in rejected_texts], "rule string, new_status string"
    )
    joined = rules.join(F.broadcast(new_statuses), "rule", "left")
    return joined.withColumn("status", F.coalesce("new_status", "status")).select(rules.columns)


def _add_trusted_rules(rules: DataFrame, plan: DependencyPlan) -> DataFrame:
    """Append the trusted user rules of `plan` to `rules`. They are not counted, so their support is 0."""
    rows = []
    for rule in (*plan.user_rules.trusted_rules, *plan.user_rules.cell_rules):
        lhs = [plan.columns[column].name for column in rule.dependency.lhs]
        rhs = plan.columns[rule.dependency.rhs].name
        rows.append((plan.format_rule(rule), "given", TRUSTED, lhs, rhs, 0, rule.lhs_values, rule.rhs_value))
    if not rows:
        return rules
    trusted_rules = spark_compat.create_literal_dataframe(rules.sparkSession, rows, _USER_RULES_SCHEMA)
    return rules.unionByName(trusted_rules, allowMissingColumns=True)
