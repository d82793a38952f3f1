"""Solves a violated identity for one column, and computes the evidence for each solution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.distributions import NumberDistribution
from garf_spark.row_rules.identity import Identity, Numbers
from garf_spark.row_rules.number_errors import SCALE_FACTORS, NumberErrorType, classify_number_errors
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.value_rules.protocol import GroupPrediction

# The probability that a wrong cell has a given error type. A number has about 40 substitutions and 4 of each
# other typing error.
ERROR_TYPE_PROBABILITIES = {
    NumberErrorType.OTHER: 0.0,
    NumberErrorType.SUBSTITUTED_DIGIT: 0.004,
    NumberErrorType.FACTOR_OF_TEN: 0.02,
    NumberErrorType.TRANSPOSED_DIGITS: 0.02,
    NumberErrorType.DOUBLED_DIGIT: 0.02,
    NumberErrorType.SCALED_DOWN: 0.02,
    NumberErrorType.SCALED_UP: 0.15,
    NumberErrorType.ZERO: 0.1,
    NumberErrorType.SIGN: 0.1,
}
# The probability that it has another value of its column; and again, that it has an arbitrary number,
RANDOM_VALUE_PROBABILITY = 0.1
# whose logarithm is uniform over eight decades.
_LOG_RANGE = 8 * np.log(10)
# The likelihood ratio of a second identity that the change would repair. Its inverse is for one that the
# change would break.
SECOND_IDENTITY_RATIO = 1_000
# An observed value counts as one of its group's values from this fraction of the group's other rows.
MIN_GROUP_FRACTION = 0.2


@dataclass(frozen=True)
class AmountColumn:
    """A column of an identity.

    Attributes:
        column: Its index.
        number_format: Its notation.
        distribution: Its values in the sample rows that meet the identity.
        inexact_fraction: The fraction of those rows in which solving for the column gives another value.
    """

    column: int
    number_format: NumberFormat
    distribution: NumberDistribution
    inexact_fraction: float

    def compute_probabilities(self, numbers: Array) -> Array:
        """Return the probability of each of the finite `numbers` in the column."""
        return self.distribution.compute_probabilities(numbers / self.number_format.step)


@dataclass(frozen=True)
class Solutions:
    """The hypothesis that one column is wrong. Each array has an entry for each violating row.

    Attributes:
        values: The value that meets the identity, or NaN if the column can hold none.
        is_exact: Whether the value follows from an error type or a dependency, and so has no rounding error.
        is_corroborated: Whether it is an operand's value in its group, or repairs a chained identity too.
        is_contradicted: Whether most rows of a group have neither it nor the observed value.
        error_types: The `NumberErrorType` from it to the observed value.
        probabilities: Its probability in the column, or 0.
        observed_probabilities: That of the observed value.
        emission_probabilities: The probability that an error turns it into the observed value.
        evidence_ratios: The likelihood ratio for it from dependencies and other identities.
    """

    values: Array
    is_exact: Array
    is_corroborated: Array
    is_contradicted: Array
    error_types: Array
    probabilities: Array
    observed_probabilities: Array
    emission_probabilities: Array
    evidence_ratios: Array


def find_solutions(
    identity: Identity,
    amount: AmountColumn,
    numbers: Numbers,
    predictions: Sequence[GroupPrediction] = (),
    other_identities: Sequence[Identity] = (),
) -> Solutions:
    """Solve `identity` for one column.

    Args:
        identity: The identity that each row of `numbers` violates.
        amount: The column.
        numbers: The rows, with the columns of all given identities.
        predictions: What dependencies predict for the column in those rows.
        other_identities: The identities that may share the column.
    """
    column = amount.column
    number_format = amount.number_format
    observed = identity.get_numbers(numbers, column)
    predicted = [number_format.parse_values(prediction.alternative_values) for prediction in predictions]
    scaled = [observed * factor**power for power in (-1, 1) for factor in SCALE_FACTORS]
    values = np.full(len(observed), np.nan)
    is_exact = np.zeros(len(observed), bool)
    solved = number_format.round_numbers(identity.solve_for_column(numbers, column))
    # A later option takes precedence.
    for option in (solved, *scaled, *predicted):
        is_valid = number_format.is_on_scale(option) & number_format.can_store(option)
        is_valid &= identity.is_met({**numbers, column: option})
        values[is_valid] = number_format.round_numbers(option[is_valid])
        is_exact[is_valid] = option is not solved

    has_value = np.isfinite(values)
    finite_values = np.nan_to_num(values)
    probabilities = amount.compute_probabilities(finite_values)
    observed_probabilities = amount.compute_probabilities(observed)
    error_types = classify_number_errors(observed / number_format.step, finite_values / number_format.step)
    arbitrary_probabilities = 1 / (_LOG_RANGE * np.maximum(np.abs(observed) / number_format.step, 1))
    emission_probabilities = np.array(
        [ERROR_TYPE_PROBABILITIES[error_type] for error_type in NumberErrorType]
    )[error_types]
    emission_probabilities += RANDOM_VALUE_PROBABILITY * (observed_probabilities + arbitrary_probabilities)

    solution_count, observed_count = _count_group_rows(predictions, predicted, values)
    group_ratios = (solution_count / probabilities + 1) / (observed_count / observed_probabilities + 1)
    has_alternative_majority = np.any(
        [np.zeros(len(values), bool), *(prediction.has_alternative_majority for prediction in predictions)],
        axis=0,
    )
    identity_ratios = _compute_identity_ratios(other_identities, numbers, column, values)
    # One discount violates every identity with `column` as an operand, and one fee every identity with it as
    # the result. Only an identity in which it has the other role is independent evidence.
    chained_identities = [
        other for other in other_identities if (other.result == column) != (identity.result == column)
    ]
    is_corroborated = _compute_identity_ratios(chained_identities, numbers, column, values) > 1
    if column != identity.result:
        is_corroborated |= (solution_count > 1) & (observed_count == 0)
    return Solutions(
        values=values,
        is_exact=is_exact,
        is_corroborated=has_value & is_corroborated,
        is_contradicted=has_alternative_majority & (solution_count == 0),
        error_types=error_types,
        probabilities=probabilities * has_value,
        observed_probabilities=observed_probabilities,
        emission_probabilities=emission_probabilities,
        # A group's majority result is no evidence against a discount, so its ratio is at most 1.
        evidence_ratios=identity_ratios
        * (np.minimum(group_ratios, 1) if column == identity.result else group_ratios),
    )


def _count_group_rows(
    predictions: Sequence[GroupPrediction], predicted: Sequence[Array], values: Array
) -> tuple[Array, Array]:
    """Return the maxima over `predictions` of the other rows with `values`, and with the observed value."""
    solution_count = np.zeros(len(values))
    observed_count = np.zeros(len(values))
    for prediction, alternatives in zip(predictions, predicted, strict=True):
        is_solution = np.isclose(alternatives, values, rtol=1e-12, atol=0)
        solution_count = np.maximum(solution_count, prediction.alternative_count * is_solution)
        # Errors repeat in a large group, so a small minority confirms nothing.
        other_count = np.maximum(prediction.observed_count - 1, 0)
        is_common = other_count >= MIN_GROUP_FRACTION * (prediction.non_blank_count - 1)
        observed_count = np.maximum(observed_count, other_count * is_common)
    return solution_count, observed_count


def _compute_identity_ratios(
    identities: Sequence[Identity], numbers: Numbers, column: int, values: Array
) -> Array:
    ratios = np.ones(len(values))
    changed_numbers = {**numbers, column: values}
    for identity in identities:
        if column in identity.columns:
            is_met_after = identity.is_met(changed_numbers) & np.isfinite(values)
            ratios[identity.is_violated(numbers) & is_met_after] *= SECOND_IDENTITY_RATIO
            ratios[identity.is_met(numbers) & ~is_met_after] /= SECOND_IDENTITY_RATIO
    return ratios
