"""The rule that resolves conflicts between sources by a vote, weighted by their accuracy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from garf_spark.core.arrays import Array
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates

# The weight of a source is the odds of its accuracy, times this factor and rounded.
WEIGHT_SCALE = 20
# The number of sources that the rule's text names.
MAX_NAMED_SOURCES = 3


@dataclass(frozen=True)
class VoteRule:
    """Proposes for `column` the value with the most weight among the rows of an entity.

    The votes are the counts of a dependency, so `cocleaning.votes` creates the candidates.

    Attributes:
        dependency_index: That dependency, which has an entry in `DependencyPlan.source_weights`.
        sources: The sources that reported on an entity of the corrected rows, by descending accuracy.
        correct_odds: For each of `sources`, the odds that a value that loses the vote is correct.
        default_correct_odds: The same for any other source.
        blank_odds: The odds that a blank is correct although other sources have a value.
        support: The number of corrected entities.
    """

    name: ClassVar[str] = "vote"
    column: int
    entity_columns: tuple[int, ...]
    source_column: int
    dependency_index: int
    sources: tuple[str, ...]
    correct_odds: tuple[float, ...]
    default_correct_odds: float
    blank_odds: float
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (*self.entity_columns, self.source_column, self.column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        entity = ", ".join(column_names[column] for column in self.entity_columns)
        best_sources = ", ".join(f'"{source}"' for source in self.sources[:-1][:MAX_NAMED_SOURCES])
        return (
            f"{self.name} in {column_names[self.column]}: the rows of one [{entity}] vote, weighted by the "
            f"accuracy of their {column_names[self.source_column]}, which is highest for {best_sources}"
        )

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())


def compute_wrong_winner_odds(winner_weights: Array, squared_weight_sums: Array) -> Array:
    """Return the odds that the winner of a vote is not the true value.

    Args:
        winner_weights: The weight of the winning value of each vote.
        squared_weight_sums: The sum of the squared weights of all its values. Sources that disagree with each
            other oppose the winner less than as many that agree.
    """
    result: Array = (squared_weight_sums / winner_weights**2 - 1).clip(0) + WEIGHT_SCALE / winner_weights
    return result
