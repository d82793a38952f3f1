"""The dependencies that a model counts, their column groups, and the text of their rules."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from garf_spark.core.arrays import Array, concatenate_strings, to_numpy
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.rules.dependency import Dependency, LhsCondition, Rule
from garf_spark.rules.source_weights import SourceWeights
from garf_spark.rules.user_rules import NO_USER_RULES, UserRules


@dataclass(frozen=True)
class DependencyPlan:
    """The dependencies to count. Columns, column groups and dependencies are identified by their index here.

    Attributes:
        columns: The profile of each column.
        column_groups: The sorted columns of each group. Groups may overlap.
        owner_group_by_column: For each column, the only group that may change its cells, or -1.
        dependencies: The dependencies. A trivial one, [a] -> a, has no rules and only counts the values of a.
        group_by_dependency: The column group in which each dependency is counted.
        base_dependency_count: The dependencies from this index on were added as refinements.
        time_columns: The date columns, which can show that a value changed over time.
        refinements: For each dependency with distrusted rules, the dependency that refines them.
        user_rules: The entries of the user's rules file.
        tenant_columns: The `by` columns. Their values prefix every key, so no LHS group spans two tenants.
        tenant_fraction: The fraction of the table that belongs to the tenant of a typical row.
        source_weights: For each dependency that is a vote, the weights of its rows. It has no rules, and its
            counts are sums of weights.
        lhs_conditions: For each conditional dependency, the only tuples in which it is counted.
    """

    columns: tuple[ColumnProfile, ...]
    column_groups: tuple[tuple[int, ...], ...]
    owner_group_by_column: tuple[int, ...]
    dependencies: tuple[Dependency, ...]
    group_by_dependency: tuple[int, ...]
    base_dependency_count: int
    time_columns: tuple[int, ...] = ()
    refinements: Mapping[int, int] = field(default_factory=dict)
    user_rules: UserRules = NO_USER_RULES
    tenant_columns: tuple[int, ...] = ()
    tenant_fraction: float = 1.0
    source_weights: Mapping[int, SourceWeights] = field(default_factory=dict)
    lhs_conditions: Mapping[Dependency, LhsCondition] = field(default_factory=dict)

    @classmethod
    def from_dependencies(
        cls,
        columns: Sequence[ColumnProfile],
        column_groups: Sequence[set[int]],
        dependencies: Sequence[Dependency],
        time_columns: Sequence[int] = (),
        user_rules: UserRules = NO_USER_RULES,
        pinned_groups: Mapping[int, set[int]] | None = None,
    ) -> DependencyPlan:
        """Assign each dependency and each column to a group, and add the trivial dependencies.

        Args:
            columns: The profile of each column.
            column_groups: The groups. For each dependency, one of them must contain all its columns.
            dependencies: The dependencies. The first one into a column selects the group that owns it.
            time_columns: The date columns.
            user_rules: The user's rules, which add dependencies and extend groups.
            pinned_groups: For some columns, the element of `column_groups` that must own them. It contains
                every dependency into them.
        """
        groups = sorted(
            (tuple(sorted(group)) for group in column_groups), key=lambda group: (-len(group), group)
        )

        def find_group(*members: int) -> int:
            return next((index for index, group in enumerate(groups) if set(members) <= set(group)), -1)

        pinned = {
            column: groups.index(tuple(sorted(group))) for column, group in (pinned_groups or {}).items()
        }
        assigned = {
            dependency: pinned.get(dependency.rhs, find_group(*dependency.lhs, dependency.rhs))
            for dependency in dependencies
        }
        owners = {column: pinned.get(column, find_group(column)) for column in range(len(columns))}
        owners |= {dependency.rhs: assigned[dependency] for dependency in reversed(dependencies)}
        # A user rule must be evaluated in the group that changes its right-hand column.
        for column, required_columns in user_rules.required_columns_by_rhs.items():
            groups[owners[column]] = tuple(sorted({*groups[owners[column]], *required_columns}))
        assigned |= {dependency: owners[dependency.rhs] for dependency in user_rules.required_dependencies}
        # The group sizes of [a] -> b are the value counts of a, so only the other columns need [a] -> a.
        counted = {
            (assigned[dependency], dependency.lhs[0])
            for dependency in dependencies
            if len(dependency.lhs) == 1
        }
        assignments = sorted(assigned.items()) + [
            (Dependency((column,), column), group_index)
            for group_index, group in enumerate(groups)
            for column in group
            if (group_index, column) not in counted
        ]
        all_dependencies = tuple(dependency for dependency, _ in assignments)
        return cls(
            columns=tuple(columns),
            column_groups=tuple(groups),
            owner_group_by_column=tuple(owners.values()),
            dependencies=all_dependencies,
            group_by_dependency=tuple(group_index for _, group_index in assignments),
            base_dependency_count=len(assignments),
            time_columns=tuple(time_columns),
            refinements={
                all_dependencies.index(parent): all_dependencies.index(child)
                for parent, child in user_rules.refinements
            },
            user_rules=user_rules,
        )

    @property
    def parent_by_refinement(self) -> dict[int, int]:
        """For each dependency that is counted only as a refinement, the dependency that it refines."""
        return {
            child: parent for parent, child in self.refinements.items() if child >= self.base_dependency_count
        }

    def get_dependency_indices(self, column_group: int) -> list[int]:
        """Return the dependencies that are counted in `column_group`."""
        return [index for index, group in enumerate(self.group_by_dependency) if group == column_group]

    def get_active_dependency_indices(self) -> list[int]:
        """Return the dependencies that are not trivial, not a vote, and not rejected by the user.

        A rejected dependency is counted only to identify the changes that it would make.
        """
        rejected = self.user_rules.rejected_dependencies
        return [
            index
            for index, dependency in enumerate(self.dependencies)
            if dependency.rhs not in dependency.lhs
            and dependency not in rejected
            and index not in self.source_weights
        ]

    def get_used_columns(self) -> list[int]:
        """Return the tenant columns and the columns of all groups, sorted."""
        return sorted(set(self.tenant_columns).union(*self.column_groups))

    def weigh_tuples(self, dependency_index: int, tuples: Mapping[str, pa.Array]) -> Array:
        """Return what each of `tuples` adds to its count of the dependency at `dependency_index`."""
        row_counts = to_numpy(tuples["n"])
        weights = self.source_weights.get(dependency_index)
        if weights is None:
            return row_counts
        values = tuples[str(self.dependencies[dependency_index].rhs)]
        result: Array = row_counts * weights.look_up_weights(tuples[str(weights.source_column)], values)
        return result

    def add_vote(self, dependency: Dependency, weights: SourceWeights) -> DependencyPlan:
        """Return a plan that also counts `dependency` with `weights`, in the group that may change it."""
        owner_group = self.owner_group_by_column[dependency.rhs]
        groups = list(self.column_groups)
        groups[owner_group] = tuple(sorted({*groups[owner_group], *dependency.lhs, weights.source_column}))
        return replace(
            self,
            column_groups=tuple(groups),
            dependencies=(*self.dependencies, dependency),
            group_by_dependency=(*self.group_by_dependency, owner_group),
            base_dependency_count=len(self.dependencies) + 1,
            source_weights={**self.source_weights, len(self.dependencies): weights},
        )

    def get_tenant_dependency(self, dependency_index: int) -> Dependency:
        """Return the dependency at `dependency_index` with the tenant columns added to its left-hand side."""
        dependency = self.dependencies[dependency_index]
        return Dependency(tuple(sorted({*self.tenant_columns, *dependency.lhs})), dependency.rhs)

    def estimate_tenant_rows(self, table_row_count: int) -> int:
        """Return how many of `table_row_count` rows belong to the tenant of a typical row."""
        return max(round(table_row_count * self.tenant_fraction), 1)

    def add_refinements(self, refinements: Mapping[Dependency, Dependency]) -> DependencyPlan:
        """Return a plan that also counts each value of `refinements`, in the column group of its key."""
        dependencies = [*self.dependencies, *sorted(set(refinements.values()) - set(self.dependencies))]
        added = {
            dependencies.index(parent): dependencies.index(child) for parent, child in refinements.items()
        }
        group_by_child = {child: self.group_by_dependency[parent] for parent, child in added.items()}
        new_groups = (group_by_child[index] for index in range(len(self.dependencies), len(dependencies)))
        conditions = self.lhs_conditions
        inherited = {
            child: conditions[parent] for parent, child in refinements.items() if parent in conditions
        }
        return replace(
            self,
            lhs_conditions={**inherited, **conditions},
            dependencies=tuple(dependencies),
            group_by_dependency=(*self.group_by_dependency, *new_groups),
            refinements={**self.refinements, **added},
        )

    def select_column_groups(self, indices: Collection[int]) -> DependencyPlan:
        """Return a plan in which only the column groups at `indices` have columns. All keep their index."""
        groups = (group if index in indices else () for index, group in enumerate(self.column_groups))
        return replace(self, column_groups=tuple(groups))

    def promote_refinements(self) -> DependencyPlan:
        """Return the plan for new rows, with refinements as base dependencies: a model has their counts."""
        return replace(self, base_dependency_count=len(self.dependencies))

    def format_dependency(self, dependency_index: int) -> str:
        """Return the dependency at `dependency_index` as text: [Zip] -> City."""
        dependency = self.dependencies[dependency_index]
        lhs_names = ", ".join(self.columns[column].name for column in dependency.lhs)
        return f"[{lhs_names}] -> {self.columns[dependency.rhs].name}"

    def format_rule(self, rule: Rule) -> str:
        """Return `rule` in the paper's notation: [Zip = "36301"] -> [City = "Dothan"]."""
        values = (*rule.lhs_values, rule.rhs_value, "")
        template = self.get_rule_template(rule.dependency)
        return "".join(literal + value for literal, value in zip(template, values, strict=True))

    def get_rule_template(self, dependency: Dependency) -> list[str]:
        """Return the text before each value of a rule of `dependency`, and the text after the last value."""
        labels = [f'{self.columns[column].name} = "' for column in (*dependency.lhs, dependency.rhs)]
        separators = ["[", *['", '] * (len(dependency.lhs) - 1), '"] -> ['] if dependency.lhs else ["[] -> ["]
        return [*(separator + label for separator, label in zip(separators, labels, strict=True)), '"]']


def format_rules(
    plan: DependencyPlan, lhs_values: Mapping[int, pa.Array], rhs: int, rhs_values: pa.Array
) -> pa.Array:
    """Vectorized `DependencyPlan.format_rule`.

    Args:
        plan: Supplies the column names.
        lhs_values: The values of the tenant columns and of the left-hand side, by column index.
        rhs: The index of the right-hand column.
        rhs_values: The right-hand value of each rule.
    """
    lhs = tuple(sorted(lhs_values))
    *prefixes, suffix = plan.get_rule_template(Dependency(lhs, rhs))
    pairs = zip(prefixes, [*(lhs_values[column] for column in lhs), rhs_values], strict=True)
    return concatenate_strings(*(segment for pair in pairs for segment in pair), suffix)
