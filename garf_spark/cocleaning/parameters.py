"""The parameters of a model that are broadcast to the workers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.probability.features import compute_noise_weights
from garf_spark.cocleaning.probability.scoring import ScoredViolations, score_violations
from garf_spark.cocleaning.probability.selection import MIN_LISTED_PROBABILITY
from garf_spark.core.arrays import Array
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import NO_USER_RULES, UserRules
from garf_spark.value_rules.rule_set import ValueRuleSet


@dataclass(frozen=True)
class ModelParameters:
    """Everything except the counts that is needed to score a tuple.

    Attributes:
        plan: The dependencies and the user's rules.
        value_rules: The vocabularies and the rules on single cells.
        error_model: The table's counts of errors and exceptions.
        table_row_count: The number of rows behind the counts.
        uses_probabilities: False only in the ablation benchmark, where every violated rule rewrites its
            right-hand cell.
        stale_dependencies: The indices of the dependencies that no longer hold for the current batch.
        normalizer: The rewrites that precede counting. All counts and other rules hold normalized values.
        counted_user_rules: The entries of `plan.user_rules` that are not of this run only.
        min_listed_probability: A less probable proposal is omitted. It is 0 while corrected rows are scored.
    """

    plan: DependencyPlan
    value_rules: ValueRuleSet
    error_model: ErrorModel
    table_row_count: int
    uses_probabilities: bool = True
    stale_dependencies: frozenset[int] = frozenset()
    normalizer: Normalizer = field(default_factory=Normalizer)
    counted_user_rules: UserRules = NO_USER_RULES
    min_listed_probability: float = MIN_LISTED_PROBABILITY

    def create_row_normalizer(self) -> RowNormalizer:
        """Return `normalizer` with the tenants and the user's rules of `plan`."""
        plan = self.plan
        column_names = [column.name for column in plan.columns]
        return RowNormalizer(
            self.normalizer, column_names, plan.tenant_columns, plan.user_rules, self.counted_user_rules
        )

    @property
    def is_noisy(self) -> bool:
        """Whether some column has so many errors that equal errors confirm each other."""
        noise_weights = compute_noise_weights(self.error_model, self.value_rules)
        return bool((noise_weights >= priors.MIN_NOISE_WEIGHT).any())

    def add_refinements(self, refinements: Mapping[Dependency, Dependency]) -> ModelParameters:
        """Add `refinements` to the plan. Each inherits the error model of the dependency that it refines."""
        plan = self.plan.add_refinements(refinements)
        previous_count = len(self.plan.dependencies)
        parents = [
            plan.parent_by_refinement[index] for index in range(previous_count, len(plan.dependencies))
        ]
        error_model = self.error_model.select_dependencies([*range(previous_count), *parents])
        return replace(self, plan=plan, error_model=error_model)

    def score_violations(self, evidence: Evidence, donor_counts: Array | None = None) -> ScoredViolations:
        """Call `probability.scoring.score_violations` with `evidence`, `donor_counts` and this model."""
        return score_violations(
            evidence, self.plan, self.value_rules, self.error_model, self.table_row_count, donor_counts
        )
