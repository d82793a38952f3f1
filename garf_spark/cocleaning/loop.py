"""Algorithm 2, repeated until the data is stable: count, run a round, and refine the distrusted rules.

The first round scores every distinct tuple. A later round scores only the unresolved tuples, against new
counts of their LHS groups.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add

from garf_spark.cocleaning.initial_counts import InitialCounts, compute_sample_fraction
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.round import MAX_DISTRUSTED_RULES, RoundResult, run_round
from garf_spark.cocleaning.row_rule_verification import verify_row_rules
from garf_spark.cocleaning.totals import RepairTotals, collect_totals
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.counting.count_index import CountIndex
from garf_spark.counting.count_mapper import CountMapper
from garf_spark.counting.count_reducer import CountReducer
from garf_spark.counting.drift import DriftBaseline
from garf_spark.counting.lhs_keys import decode_lhs_keys
from garf_spark.counting.prior_counts import (
    GroupFilter,
    build_group_filter,
    collect_group_filter,
    partition_prior_counts,
)
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.execution import block_types as types
from garf_spark.execution.blocks import Block
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset
from garf_spark.profiling.tenants import prefix_with_tenant
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency, Rule
from garf_spark.rules.plan import DependencyPlan

# Receives the distrusted rules and, for each right-hand column, the columns that may extend a left-hand side.
# Returns the refinement of each dependency for which it found one.
RefinementFunction = Callable[[Sequence[Rule], Mapping[int, Sequence[int]]], dict[Dependency, Dependency]]
MAX_REFINEMENTS = 8
# The data is stable after a round that contributes at most this fraction of all changed cells.
MAX_STABLE_FRACTION = 0.05


@dataclass
class CocleaningLoop:
    """The state of one job's rounds.

    Attributes:
        context: Runs the stages.
        settings: The job's settings.
        progress: Receives the duration and the totals of each round.
        prior_counts: The RULE_COUNTS of a saved model. Without a model, the first round sets it.
        merge_mode: How `prior_counts` combines with the counts of the tuples.
        refine_rules: Implements lines 5 to 11. If None, no dependency is refined.
        drift_baseline: If given, the tuples are compared with `prior_counts` to detect drift.
        rounds: The results so far.
        input_tuples: The tuples of the first round.
        has_normalizations: Whether normalization rules may have rewritten some of them.
    """

    context: ExecutionContext
    settings: Settings
    progress: Progress
    prior_counts: BlockDataset | CountIndex | None = None
    merge_mode: CountMergeMode = CountMergeMode.BATCH_ONLY
    refine_rules: RefinementFunction | None = None
    drift_baseline: DriftBaseline | None = None
    rounds: list[RoundResult] = field(default_factory=list)
    input_tuples: BlockDataset | None = None
    has_normalizations: bool = False

    def compute_initial_counts(
        self,
        plan: DependencyPlan,
        tuples: BlockDataset,
        row_count: int,
        group_filter: GroupFilter | None = None,
    ) -> InitialCounts:
        """Run the counting stages for the first round.

        Args:
            plan: The dependencies to count.
            tuples: The output of `aggregate_distinct_tuples`.
            row_count: The number of rows behind `tuples`.
            group_filter: If given, only these LHS groups are counted and read from the prior counts.
        """
        is_model_only = self.merge_mode is CountMergeMode.MODEL_ONLY
        sample_fraction = 0.0 if is_model_only else compute_sample_fraction(plan, row_count)
        counts = self._count_groups(plan, tuples, group_filter or {}, sample_fraction)
        return InitialCounts(plan, tuples, counts, sample_fraction)

    def run_rounds(self, parameters: ModelParameters, initial_counts: InitialCounts) -> ModelParameters:
        """Run the rounds from `initial_counts`. Return `parameters` with the refinements that were added."""
        # With only the model's counts, a row's repairs must not depend on the other rows.
        if self.merge_mode is not CountMergeMode.MODEL_ONLY:
            parameters = verify_row_rules(parameters, initial_counts.tuples)
        # Where equal errors confirm each other, a second round would only treat guesses as evidence.
        can_repeat = parameters.uses_probabilities and not parameters.is_noisy
        max_rounds = self.settings.max_rounds if can_repeat else 1
        # Less probable changes are applied after the last round, so that they never become evidence.
        threshold = max(self.settings.min_probability, Settings().min_probability)
        tuples = initial_counts.tuples
        counts = initial_counts.counts
        self.input_tuples = tuples
        self.has_normalizations = bool(parameters.normalizer.rules)
        while True:
            with self.progress.time_stage(f"co-clean {len(self.rounds) + 1}") as details:
                if self.rounds:
                    tuples, counts = self._recount_unresolved(parameters.plan)
                updates_confidences = self.prior_counts is None
                result = run_round(self.context, parameters, tuples, counts, threshold, updates_confidences)
                self.rounds.append(result)
                if updates_confidences:
                    self.prior_counts = result.rule_blocks.filter_by_type(types.RULE_COUNTS)
                details.append(
                    f"{result.totals.changed_cell_count:,} cells repaired, "
                    f"{result.unresolved_count:,} distinct tuples unresolved"
                )
                is_stable = self._is_stable()
                if len(self.rounds) == max_rounds or (is_stable and len(self.rounds) > 1):
                    return parameters
                refinements = self._find_refinements(result, parameters.plan)
                if is_stable and not refinements:
                    return parameters
                if refinements:
                    details.append(f"{len(refinements)} dependencies refined")
                    parameters = parameters.add_refinements(refinements)

    def get_rule_counts(self) -> BlockDataset:
        """Return the RULE_COUNTS of the first round, and those of the refinements from the last round."""
        results = [self.rounds[0], *self.rounds[1:][-1:]]
        return reduce(add, (result.rule_blocks.filter_by_type(types.RULE_COUNTS) for result in results))

    def get_proposals(self) -> BlockDataset:
        """Return the normalizations and the proposals of all rounds. Their hashes are of the input values."""
        *earlier_results, last_result = self.rounds
        datasets = [result.applied_blocks.filter_by_type(types.FINAL_PROPOSALS) for result in earlier_results]
        if self.input_tuples and self.has_normalizations:
            datasets.append(self.input_tuples.filter_by_type(types.NORMALIZATIONS))
        return reduce(
            add,
            datasets,
            last_result.applied_blocks.filter_by_type(types.FINAL_PROPOSALS, types.PENDING_PROPOSALS),
        )

    @cached_property
    def totals(self) -> RepairTotals:
        """The totals of `get_proposals`, once all rounds have run."""
        totals = reduce(add, (result.totals for result in self.rounds))
        if self.input_tuples and self.has_normalizations:
            totals += collect_totals(self.input_tuples)[0]
        return totals

    def _count_groups(
        self,
        plan: DependencyPlan,
        tuples: BlockDataset,
        group_filter: GroupFilter,
        sample_fraction: float = 0.0,
    ) -> BlockDataset:
        """Run `map_partial_counts` and `reduce_counts`, which count the matches and violations of line 2."""
        get_group_filter = tuples.broadcast_value(group_filter)
        mapper = CountMapper(
            plan, self.context.partition_counts, get_group_filter, sample_fraction, self.settings.seed
        )
        tuple_blocks = tuples.filter_by_type(types.UNRESOLVED_TUPLES, types.RESOLVED_TUPLES)
        blocks = tuple_blocks.map_blocks(mapper.map_partial_counts)
        blocks = self._add_prior_counts(blocks, group_filter)
        is_learning = self.prior_counts is None or self.merge_mode is CountMergeMode.SUM
        reducer = CountReducer(plan, self.merge_mode, is_learning, self.drift_baseline)
        return self.context.run_stage(blocks, reducer.reduce_counts)

    def _add_prior_counts(self, partial_counts: BlockDataset, group_filter: GroupFilter) -> BlockDataset:
        """Return `partial_counts` together with the prior counts of at least their LHS groups."""
        if self.prior_counts is None:
            return partial_counts
        if isinstance(self.prior_counts, CountIndex):
            return partial_counts.map_blocks(self.prior_counts.join_prior_counts)
        return partial_counts + partition_prior_counts(self.prior_counts, self.context, group_filter)

    def _is_stable(self) -> bool:
        last_result = self.rounds[-1]
        # With only the model's counts, a row's repairs must not depend on how many other rows have changed.
        max_fraction = 0 if self.merge_mode is CountMergeMode.MODEL_ONLY else MAX_STABLE_FRACTION
        max_changed_cells = max_fraction * sum(result.totals.changed_cell_count for result in self.rounds)
        return not last_result.unresolved_count or last_result.totals.changed_cell_count <= max_changed_cells

    def _recount_unresolved(self, plan: DependencyPlan) -> tuple[BlockDataset, BlockDataset]:
        """Return the unresolved tuples, and new counts of their groups and of the refined groups."""
        last_result = self.rounds[-1]
        unresolved_tuples = last_result.applied_blocks.filter_by_type(types.UNRESOLVED_TUPLES)
        if isinstance(self.prior_counts, CountIndex):
            # Only the model's counts are evidence, so the resolved tuples contribute nothing.
            return unresolved_tuples, self._count_groups(plan, unresolved_tuples, {})
        group_filter = dict(build_group_filter(unresolved_tuples, plan, last_result.unresolved_count))
        if parent_by_refinement := plan.parent_by_refinement:
            parents = list(parent_by_refinement.values())
            distrusted_groups = reduce(
                add, (result.rule_blocks.filter_by_type(types.GROUP_HASHES) for result in self.rounds)
            )
            parent_filter = collect_group_filter(distrusted_groups.filter_by_dependency(parents), parents)
            group_filter |= {child: parent_filter[parent] for child, parent in parent_by_refinement.items()}
        all_tuples = reduce(add, (result.resolved_tuples for result in self.rounds), unresolved_tuples)
        return unresolved_tuples, self._count_groups(plan, all_tuples, group_filter)

    def _find_refinements(self, result: RoundResult, plan: DependencyPlan) -> dict[Dependency, Dependency]:
        """Algorithm 2, lines 5 to 11: update the generator, and extend the distrusted left-hand sides."""
        remaining_count = MAX_REFINEMENTS - len(plan.refinements)
        if not self.refine_rules or remaining_count <= 0:
            return {}
        distrusted_rules = _sample_distrusted_rules(result, plan)
        if not distrusted_rules:
            return {}
        candidate_columns = {
            rhs: [
                column
                for column in plan.column_groups[plan.owner_group_by_column[rhs]]
                if column != rhs and plan.columns[column].role is ColumnRole.CATEGORY
            ]
            for rhs in dict.fromkeys(rule.dependency.rhs for rule in distrusted_rules)
        }
        return dict(sorted(self.refine_rules(distrusted_rules, candidate_columns).items())[:remaining_count])


def _sample_distrusted_rules(result: RoundResult, plan: DependencyPlan) -> list[Rule]:
    """Return the distrusted rules with the largest hashes, among those whose dependency can be refined."""
    refined_indices = {*plan.refinements, *plan.refinements.values()}
    hashed_rules: list[tuple[int, Rule]] = []
    for block in result.rule_blocks.filter_by_type(types.DISTRUSTED_RULES).collect_blocks():
        dependency = plan.dependencies[block.dependency_index]
        if (
            0 < len(dependency.lhs) < MAX_LHS_COLUMNS
            and block.dependency_index not in refined_indices
            and block.column_group == plan.owner_group_by_column[dependency.rhs]
        ):
            hashed_rules += zip(block.table["lhs_hash"].to_pylist(), _decode_rules(block, plan), strict=True)
    return sorted({rule for _, rule in sorted(hashed_rules)[-MAX_DISTRUSTED_RULES:]})


def _decode_rules(block: Block, plan: DependencyPlan) -> list[Rule]:
    """Return the rules of `block`, with each value prefixed by its tenant as in the generator's sample."""
    dependency = plan.dependencies[block.dependency_index]
    key_values = decode_lhs_keys(block.table["key"], plan, block.dependency_index)
    tenant_values = [key_values[column] for column in plan.tenant_columns]
    columns = [block.table["value"], *(key_values[column] for column in dependency.lhs)]
    rows = zip(*(prefix_with_tenant(tenant_values, values).to_pylist() for values in columns), strict=True)
    return [Rule(dependency, tuple(lhs_values), rhs_value) for rhs_value, *lhs_values in rows]
