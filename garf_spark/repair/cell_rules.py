"""Applies the trusted rules in `UserRules.cell_rules`, which act on the rows after scoring."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.core.settings import Settings
from garf_spark.execution import columnar
from garf_spark.execution.block_types import ROW_MATCHES, ROW_PROPOSALS
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.column_selection import is_column_repairable
from garf_spark.repair.audit import FORCED_PROBABILITY
from garf_spark.repair.row_proposals import RowScope
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import ANY_COLUMN
from garf_spark.value_rules.text import is_equal

# Joins the values of a condition. It is the ASCII unit separator, which text does not contain.
_VALUE_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class CellRuleProposer:
    """The `RowProposer` of the cell rules in `plan`."""

    plan: DependencyPlan

    @property
    def column_names(self) -> set[str]:
        dependencies = {rule.dependency for rule in self.plan.user_rules.cell_rules}
        return {
            self.plan.columns[column].name
            for dependency in dependencies
            for column in (*dependency.lhs, dependency.rhs)
        }

    @property
    def estimated_row_count(self) -> int:
        return len(self.plan.user_rules.cell_rules)

    def propose_changes(self, scope: RowScope, matches: BlockDataset) -> BlockDataset:
        """Return the rules' proposals for `scope`, and withdraw the `matches` that read a changed cell."""
        factory = scope.factory
        rules = self.plan.user_rules.cell_rules
        rule_texts = to_string_array(list(map(self.plan.format_rule, rules)))
        new_values = to_string_array([rule.rhs_value for rule in rules])
        rule_indices = _look_up_rules(factory.plan, str)
        columns = list(rule_indices)

        def create_proposals(chunk: ColumnTable) -> Iterator[Block]:
            for column in columns:
                rows = columnar.filter_rows(chunk, to_numpy(chunk[f"_{column}"].is_valid()))
                indices = rows[f"_{column}"].cast(pa.int64())
                kinds = pc.if_else(pc.equal(rows[str(column)], ""), "blank", "given")
                yield from factory.create_blocks(
                    rows,
                    column,
                    new_values.take(indices),
                    rule=rule_texts.take(indices),
                    kind=kinds,
                    support=0,
                )

        matched_rows = scope.rows.where(F.coalesce(*rule_indices.values()).isNotNull())
        index_columns = {f"_{column}": index for column, index in rule_indices.items()}
        proposals = scope.map_rows(matched_rows, create_proposals, **index_columns)
        column_names = {column: self.plan.columns[column].name for column in columns}
        return scope.context.run_stage(proposals + matches, partial(withdraw_dependent_matches, column_names))


def withdraw_dependent_matches(column_names: Mapping[int, str], blocks: list[Block]) -> Iterator[Block]:
    """Yield a row partition's ROW_PROPOSALS, and confirm each cell whose match rests on a changed cell.

    A learned rule that read a wrong cell may have attributed the violation to a correct one.

    Args:
        column_names: The name of each column that the proposals change, by index.
        blocks: ROW_PROPOSALS and ROW_MATCHES.
    """
    proposal_tables = select_tables(blocks, ROW_PROPOSALS)
    if not proposal_tables:
        return
    proposals = columnar.concat_tables(proposal_tables)
    yield Block(ROW_PROPOSALS, *blocks[0].partition_key, proposals)
    changes = columnar.filter_rows(proposals, to_numpy(pc.not_equal(proposals["old"], proposals["new"])))
    if not (match_tables := select_tables(blocks, ROW_MATCHES)):
        return
    matches = columnar.concat_tables(match_tables)
    row_hashes = to_numpy(matches["identity_hash"])
    is_dependent = np.zeros(len(row_hashes), bool)
    for column, name in column_names.items():
        changed_rows = to_numpy(changes["identity_hash"])[to_numpy(changes["column_index"]) == column]
        indices = np.flatnonzero(np.isin(row_hashes, changed_rows))
        pattern = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        texts = matches["rule"].take(indices).to_pylist()
        is_dependent[indices] |= np.array([bool(pattern.search(text)) for text in texts], bool)
    is_dependent &= to_numpy(matches["probability"]) < FORCED_PROBABILITY
    # A dependency may give one cell of a move another value, and the other change alone would lose the first.
    is_dependent |= is_equal(matches["kind"], "misplaced") & np.isin(row_hashes, row_hashes[is_dependent])
    if is_dependent.any():
        withdrawn = columnar.filter_rows(matches, is_dependent)
        yield Block(ROW_PROPOSALS, *blocks[0].partition_key, withdrawn | {"new": withdrawn["old"]})


def create_cell_rule_values(table: SparkTable, plan: DependencyPlan, settings: Settings) -> dict[str, Column]:
    """Return, by column name, the text that the cell rules of `plan` write in each row of `table`, or null.

    A column that `settings` or a `keep` entry protect is omitted.
    """
    user_rules = plan.user_rules
    new_texts = {}
    for column, text in _look_up_rules(plan, lambda index: user_rules.cell_rules[index].rhs_value).items():
        name = plan.columns[column].name
        kept_values = [
            entry.value for entry in user_rules.protected_values if entry.column in (column, ANY_COLUMN)
        ]
        if (
            None not in kept_values
            and name not in settings.exclude
            and is_column_repairable(name, table, settings)
        ):
            new_texts[name] = F.when(~_create_text_column(plan, column).isin(kept_values), text)
    return new_texts


def _look_up_rules(plan: DependencyPlan, get_output: Callable[[int], str]) -> dict[int, Column]:
    """Return, by right-hand column, `get_output` of the index of each row's cell rule, or null.

    Of two rules that match a row, the one with more conditions is taken.
    """
    outputs_by_dependency: dict[Dependency, dict[str, str]] = defaultdict(dict)
    for index, rule in enumerate(plan.user_rules.cell_rules):
        outputs_by_dependency[rule.dependency][_VALUE_SEPARATOR.join(rule.lhs_values)] = get_output(index)
    lookups_by_rhs: dict[int, list[Column]] = defaultdict(list)
    for dependency, outputs in sorted(outputs_by_dependency.items(), key=lambda item: -len(item[0].lhs)):
        key = F.concat_ws(_VALUE_SEPARATOR, *(_create_text_column(plan, column) for column in dependency.lhs))
        # Spark searches a map linearly, so a hash lookup with `isin` precedes it.
        output = F.element_at(F.from_json(F.lit(json.dumps(outputs)), "map<string,string>"), key)
        lookups_by_rhs[dependency.rhs].append(F.when(key.isin(list(outputs)), output))
    return {rhs: F.coalesce(*lookups) for rhs, lookups in lookups_by_rhs.items()}


def _create_text_column(plan: DependencyPlan, column: int) -> Column:
    return to_text_column(plan.columns[column].name, plan.columns[column].data_type)
