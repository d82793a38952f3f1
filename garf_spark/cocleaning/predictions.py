"""Presents the group statistics of a batch as the evidence that row rules weigh."""

from __future__ import annotations

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.row_rules.base import RowRule
from garf_spark.value_rules.protocol import GroupPrediction


def list_predictions(parameters: ModelParameters, evidence: Evidence) -> dict[int, list[GroupPrediction]]:
    """Return `TupleBatch.predictions` for the columns of the row rules.

    Args:
        parameters: The model. Its rejected and stale dependencies predict nothing.
        evidence: The tuples with their group statistics.
    """
    row_rules = [rule for rule in parameters.value_rules.rules if isinstance(rule, RowRule)]
    predictions: dict[int, list[GroupPrediction]] = {
        column: [] for rule in row_rules for column in rule.target_columns
    }
    usable_indices = set(parameters.plan.get_active_dependency_indices()) - parameters.stale_dependencies
    for local_index, dependency in enumerate(evidence.dependencies):
        if (
            dependency.lhs
            and dependency.rhs in predictions
            and evidence.dependency_indices[local_index] in usable_indices
        ):
            alternatives = evidence.alternative_values.take(evidence.alternative_index[:, local_index])
            predictions[dependency.rhs].append(
                GroupPrediction(
                    lhs=dependency.lhs,
                    non_blank_count=evidence.non_blank_count[:, local_index],
                    observed_count=evidence.observed_count[:, local_index],
                    alternative_count=evidence.top_alternative_count[:, local_index],
                    alternative_values=alternatives.fill_null(""),
                )
            )
    return predictions
