"""Runs the stages of a reference table without Spark, on rows of strings."""

from collections import namedtuple
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.settings import Settings
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.reference import keys, loading
from garf_spark.reference.hash_join import HashJoin, partition_by_hash
from garf_spark.reference.proposer import ReferenceProposer
from garf_spark.reference.signatures import SignatureScheme
from garf_spark.repair.match_revision import drop_confirmations, revise_matches
from garf_spark.repair.row_proposals import ProposalFactory
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import NO_USER_RULES
from garf_spark.value_rules.rule_set import ValueRuleSet

THRESHOLD = Settings().min_probability
# A proposal of co-cleaning for the cell at `row` and `column`.
Learned = namedtuple("Learned", "row column new probability change_type", defaults=(0.99, "replace"))


@dataclass
class Outcome:
    """The audit rows of one run. A cell is a pair of a row index and a column index."""

    audit_rows: list[dict]

    @property
    def changes(self):
        return {cell: row["new"] for cell, row in self._select_rows(is_applied=True).items()}

    @property
    def suggestions(self):
        return self._select_rows(is_applied=False)

    def _select_rows(self, is_applied):
        return {
            (row["position"], row["column_index"]): row
            for row in self.audit_rows
            if is_applied == (row["new"] is not None and row["probability"] >= THRESHOLD)
        }


def to_columns(rows):
    return [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]


def to_microseconds(days, default):
    return pa.array([default if day is None else day * keys.DAY_MICROSECONDS for day in days], pa.int64())


def hash_rows(columns):
    return pa.array(keys.hash_columns(columns).view(np.int64))


def create_reference_rows(rows, validity=None):
    """Return REFERENCE_ROWS, without `_key_hash`. `validity` has the first and last day of each row."""
    columns = to_columns(rows)
    first_days, last_days = zip(*(validity or [(None, None)] * len(rows)), strict=True)
    return {f"_reference{number}": values for number, values in enumerate(columns)} | {
        "hash_high": hash_rows(columns),
        "valid_from": to_microseconds(first_days, keys.MIN_TIME),
        "valid_to": to_microseconds(last_days, keys.MAX_TIME),
    }


class DriverProposer(ReferenceProposer):
    """Reads the input from the Arrow table `rows`, in place of the two Spark scans."""

    def _resize_context(self, *_):
        return self._reference.context

    def _join_hashes(self):
        context = self._reference.context
        join = HashJoin(context.task_count)
        hashes = join.aggregate_rows({"hash_high": self._rows["_hash"], "time": self._rows["_time"]})
        blocks = DriverBlockDataset(None, list(hashes)) + self._reference.blocks.map_blocks(
            join.project_reference
        )
        return context.run_stage(blocks, join.join_partition)

    def _select_unmatched_rows(self, scope):
        blocks = self._hashes.filter_by_type(types.UNMATCHED_HASHES).collect_blocks()
        hashes = np.concatenate([block.table["hash_high"].to_numpy() for block in blocks])
        rows = columnar.filter_rows(self._rows, np.isin(self._rows["_hash"].to_numpy(), hashes))
        rows = columnar.drop_columns(rows, "_hash") | {"_time": rows["_time"].fill_null(keys.MIN_TIME)}
        blocks = partition_by_hash(types.UNMATCHED_ROWS, rows, "identity_hash", scope.context.task_count)
        return DriverBlockDataset(None, list(blocks))


def repair_rows(
    rows, reference_rows, days=None, validity=None, key_count=1, learned=(), partition_count=1, **options
):
    """Return the `Outcome` of repairing `rows`, whose columns are those of `reference_rows`.

    `days` has the day of each row. `options` may have `user_rules` and `repairable_columns`.
    """
    columns = to_columns(rows)
    indices = tuple(range(len(columns)))
    names = tuple(f"column{index}" for index in indices)
    profiles = tuple(
        ColumnProfile(name, "string", ColumnRole.CATEGORY, True, 0, False, False) for name in names
    )
    plan = DependencyPlan(
        profiles, (indices,), (), (), (), 0, user_rules=options.get("user_rules", NO_USER_RULES)
    )
    context = ExecutionContext(None, None, ExecutionConfig(), True, (partition_count,), partition_count)
    chunks = loading._partition_rows(
        key_count, {}, partition_count, create_reference_rows(reference_rows, validity)
    )
    blocks = context.run_stage(
        DriverBlockDataset(None, list(chunks)),
        partial(loading._validate_partition, key_count, bool(validity)),
    )
    scheme = SignatureScheme.from_sample(to_columns(reference_rows), key_count, len(reference_rows))
    reference = loading.ReferenceTable(
        "reference", names, None, bool(validity), scheme, len(reference_rows), context, blocks
    )

    positions = pa.array(range(len(rows)), pa.int64())
    row_numbers = positions.cast(pa.string())
    table = dict.fromkeys(("position", "row_hash_0", "row_hash_1", "content_high", "content_low"), positions)
    table |= {str(index): values for index, values in enumerate(columns)} | {
        "row": row_numbers,
        "copies": pa.repeat(1, len(rows)),
        "null_flags": pa.repeat("0" * len(columns), len(rows)),
        "identity_hash": hash_rows([row_numbers]),
        "_hash": hash_rows(columns),
        "_time": to_microseconds(days or [None] * len(rows), None),
    }
    factory = ProposalFactory(plan, options.get("repairable_columns", indices), {}, partition_count)
    learned_blocks = [
        block
        for row, column, new, probability, change_type in learned
        for block in factory.create_blocks(
            columnar.slice_rows(table, row, row + 1),
            column,
            pa.array([new]),
            rule="learned",
            probability=probability,
            change_type=change_type,
        )
    ]
    matches = context.run_stage(DriverBlockDataset(None, learned_blocks), partial(revise_matches, THRESHOLD))
    model = SimpleNamespace(parameters=ModelParameters(plan, ValueRuleSet({}, []), None, len(rows)))
    scope = SimpleNamespace(
        context=context, factory=factory, column_indices=dict(zip(names, indices, strict=True))
    )
    proposals = DriverProposer(reference, table, len(rows), model, Settings()).propose_changes(scope, matches)
    revised = context.run_stage(proposals + matches, partial(revise_matches, THRESHOLD)).map_blocks(
        drop_confirmations
    )
    return Outcome([row for block in revised.collect_blocks() for row in pa.table(block.table).to_pylist()])
