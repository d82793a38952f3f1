"""The rule for an identity such as `total = quantity * price`: which cell of a violating row is wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array
from garf_spark.row_rules.adjustments import AdjustmentModel, Deviations
from garf_spark.row_rules.base import LISTED_ODDS, PROVEN_ERROR_ODDS, SUGGESTED_ODDS, RowRule
from garf_spark.row_rules.distributions import NumberDistribution
from garf_spark.row_rules.identity import Identity, Numbers, take_numbers
from garf_spark.row_rules.number_errors import FACTOR_TOLERANCE, NumberErrorType
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.row_rules.sample import RowSample
from garf_spark.row_rules.solutions import AmountColumn, Solutions, find_solutions
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import is_placeholder

# An identity is kept if at most this fraction of the rows that no column exempts violate it.
MAX_VIOLATION_RATE = 0.2
# The probability that a wrong result was computed from another value of an operand, as after an edit;
STALE_RESULT_PROBABILITY = 0.15
# and that it differs by one given round amount or percentage.
ADJUSTED_RESULT_PROBABILITY = 0.002
# An operand is no valid value of its column if its solution is this many times as probable.
MIN_INVALID_OPERAND_RATIO = 1_000
# Within this ratio of the expected result, such an operand may be real: 13 for the price of 12.
MAX_PROMOTION_RATIO = 2
# The odds that the cell is correct in spite of weaker evidence: transposed digits, or an invalid operand.
LIKELY_ERROR_ODDS = 0.04
# The lower bound of the selected cell's posterior, so that a row with many ambiguous cells is still listed.
MIN_SELECTED_PROBABILITY = 0.25
# A solution is not proposed if the `inexact_fraction` of its column exceeds this.
MAX_INEXACT_FRACTION = 0.5
# The most neighbouring values of an operand that are assumed to give one rounded result.
MAX_NEIGHBOR_COUNT = 100


@dataclass(frozen=True, kw_only=True)
class ArithmeticRule(RowRule):
    """Proposes one cell of each row that violates `identity`.

    Attributes:
        identity: The equation.
        amounts: Its columns, in the order of `identity.columns`.
        adjustments: The sample's deviations.
        other_identities: The table's other identities that share a column with it.
        other_amounts: Their further columns.
    """

    name: ClassVar[str] = "arithmetic"
    identity: Identity
    amounts: tuple[AmountColumn, ...]
    adjustments: AdjustmentModel
    other_identities: tuple[Identity, ...] = ()
    other_amounts: tuple[AmountColumn, ...] = ()

    @classmethod
    def learn_rules(
        cls, sample: RowSample, identities: Sequence[Identity], formats: Mapping[int, NumberFormat]
    ) -> list[ArithmeticRule]:
        """Return a rule for each of `identities` that holds in `sample`, whose columns have `formats`."""
        rules = [cls._from_identity(sample, identity, formats) for identity in identities]
        rules = [rule for rule in rules if rule.violation_rate <= MAX_VIOLATION_RATE]
        return [rule._add_other_identities(rules) for rule in rules]

    @classmethod
    def _from_identity(
        cls, sample: RowSample, identity: Identity, formats: Mapping[int, NumberFormat]
    ) -> ArithmeticRule:
        numbers = {
            column: formats[column].parse_values(sample.get_values(column)) for column in identity.columns
        }
        met_numbers = take_numbers(numbers, np.flatnonzero(identity.is_met(numbers)))
        amounts = tuple(
            _describe_column(identity, met_numbers, column, formats[column]) for column in identity.columns
        )
        rule = cls(identity=identity, amounts=amounts, adjustments=AdjustmentModel())
        rule = rule.add_exemptions(sample).measure_support(sample)

        values = sample.select_values(rule.columns)
        is_violated = rule.find_violations(values)[1] & ~rule.find_exempt_rows(values, len(sample))
        violating_numbers = take_numbers(numbers, np.flatnonzero(is_violated))
        is_error = [
            rule._is_unambiguous_error(amount.column, find_solutions(identity, amount, violating_numbers))
            for amount in amounts
        ]
        deviations = rule._measure_deviations(
            take_numbers(violating_numbers, np.flatnonzero(~np.any(is_error, axis=0)))
        )
        tested_count = max(rule.support + int(is_violated.sum()), 1)
        return replace(rule, adjustments=AdjustmentModel.from_sample(deviations, tested_count))

    def _add_other_identities(self, rules: Sequence[ArithmeticRule]) -> ArithmeticRule:
        target_columns = set(self.target_columns)
        other_rules = [
            rule for rule in rules if rule is not self and target_columns.intersection(rule.target_columns)
        ]
        amounts = {
            amount.column: amount
            for rule in other_rules
            for amount in rule.amounts
            if amount.column not in target_columns
        }
        return replace(
            self,
            other_identities=tuple(rule.identity for rule in other_rules),
            other_amounts=tuple(amounts.values()),
        )

    @property
    def target_columns(self) -> tuple[int, ...]:
        return self.identity.columns

    @property
    def evidence_columns(self) -> tuple[int, ...]:
        return (*super().evidence_columns, *(amount.column for amount in self.other_amounts))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"{self.name}: {self.identity.format_equation(column_names)}"

    def find_violations(self, values: Mapping[int, pa.Array]) -> tuple[Array, Array]:
        return self._test_rows(values, _parse_amounts(self.amounts, values))

    def _test_rows(self, values: Mapping[int, pa.Array], numbers: Numbers) -> tuple[Array, Array]:
        is_tested = np.isfinite(self.identity.compute_residuals(numbers))
        # Only a blank means zero. Any other text is an amount that could not be read.
        for column in self.identity.optional_columns:
            unparsed_indices = np.flatnonzero(np.isnan(numbers[column]))
            is_tested[unparsed_indices] &= is_placeholder(values[column].take(unparsed_indices))
        return is_tested, is_tested & self.identity.is_violated(numbers)

    def score_cells(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        all_numbers = _parse_amounts(self.amounts, batch.values)
        row_indices = np.flatnonzero(self._test_rows(batch.values, all_numbers)[1])
        if not len(row_indices):
            return
        other_values = {
            amount.column: batch.values[amount.column].take(row_indices) for amount in self.other_amounts
        }
        numbers = take_numbers(all_numbers, row_indices) | _parse_amounts(self.other_amounts, other_values)
        solutions = [
            find_solutions(
                self.identity,
                amount,
                numbers,
                self.select_predictions(batch, amount.column, row_indices),
                self.other_identities,
            )
            for amount in self.amounts
        ]
        deviations = self._measure_deviations(numbers)
        posteriors = self._compute_posteriors(solutions, deviations)
        is_blank = np.array([np.isnan(numbers[column]) for column in self.target_columns])
        # A blank term is never selected: the rule does not fill cells.
        selected_positions = np.where(is_blank, -1, posteriors).argmax(axis=0)
        for position, (amount, solution) in enumerate(zip(self.amounts, solutions, strict=True)):
            indices = np.flatnonzero(selected_positions == position)
            if not len(indices):
                continue
            exception_odds = self._compute_exception_odds(
                amount.column, solution, deviations, is_blank.any(axis=0)
            )
            posterior = np.maximum(posteriors[position], MIN_SELECTED_PROBABILITY)
            correct_odds = (1 + exception_odds) / posterior - 1
            inexact_fraction = np.where(solution.is_exact, 0, amount.inexact_fraction)
            has_value = np.isfinite(solution.values) & (inexact_fraction <= MAX_INEXACT_FRACTION)
            # A candidate with a null value is listed only at LISTED_ODDS or lower.
            correct_odds[~has_value & np.isfinite(correct_odds)] = LISTED_ODDS
            old_values = batch.values[amount.column].take(row_indices[indices])
            new_values = amount.number_format.format_numbers(
                np.where(has_value, solution.values, np.nan)[indices], old_values
            )
            inexact_fraction = np.minimum(inexact_fraction[indices], MAX_INEXACT_FRACTION)
            yield self.create_candidates(
                amount.column,
                row_indices[indices],
                new_values,
                correct_odds[indices],
                inexact_fraction / (1 - inexact_fraction),
            )

    def _measure_deviations(self, numbers: Numbers) -> Deviations:
        step = self.amounts[-1].number_format.step
        return Deviations(
            observed=numbers[self.identity.result] / step,
            expected=self.identity.compute_result(numbers) / step,
            slack=self.identity.compute_slack(numbers) / step,
        )

    def _compute_posteriors(self, solutions: Sequence[Solutions], deviations: Deviations) -> Array:
        """Return [column, row]: the posterior probability of each of `solutions`, given one wrong cell.

        The operands are drawn from their columns, the result is computed, and then one cell is corrupted.
        """
        *operands, result = solutions
        weights = []
        result_weight = (
            result.emission_probabilities
            + ADJUSTED_RESULT_PROBABILITY * self.adjustments.is_adjustment(deviations)
        )
        for amount, operand in zip(self.amounts, operands, strict=False):
            # Where the result is rounded, several neighbouring values of the operand give it.
            probabilities = np.minimum(
                operand.probabilities / max(1 - amount.inexact_fraction, 1 / MAX_NEIGHBOR_COUNT), 1
            )
            weights.append(
                probabilities
                / operand.observed_probabilities
                * operand.emission_probabilities
                * operand.evidence_ratios
            )
            result_weight += STALE_RESULT_PROBABILITY * probabilities
        likelihoods = np.array([*weights, result_weight * result.evidence_ratios])
        posteriors: Array = likelihoods / likelihoods.sum(axis=0)
        return posteriors

    def _is_unambiguous_error(self, column: int, solution: Solutions) -> Array:
        """Return where `solution` is likelier than the observed value, and no adjustment gives that value."""
        error_types = [NumberErrorType.SCALED_UP, NumberErrorType.SCALED_DOWN, NumberErrorType.DOUBLED_DIGIT]
        # Zero is a valid result (a free item) and a valid term, but not a factor of a nonzero result.
        error_types += [NumberErrorType.ZERO] * (column in self.identity.factors)
        result: Array = np.isin(solution.error_types, error_types) & (
            solution.probabilities > solution.observed_probabilities
        )
        return result

    def _compute_exception_odds(
        self, column: int, solution: Solutions, deviations: Deviations, has_blank: Array
    ) -> Array:
        """Return the odds that each of `deviations` is valid, given the `solution` for `column`."""
        odds = self.adjustments.compute_correct_odds(deviations)
        is_proven = self._is_unambiguous_error(column, solution) | solution.is_corroborated
        is_likely = (
            solution.error_types == NumberErrorType.TRANSPOSED_DIGITS
        ) & ~self.adjustments.is_adjustment(deviations)
        if column != self.identity.result:
            is_invalid = solution.probabilities >= MIN_INVALID_OPERAND_RATIO * solution.observed_probabilities
            is_large_deviation = (deviations.ratios > MAX_PROMOTION_RATIO) | (
                deviations.ratios < 1 / MAX_PROMOTION_RATIO
            )
            is_likely |= is_invalid & is_large_deviation & ~solution.is_contradicted
        else:
            # A fee of 20.00 turns 2.49 into 22.49.
            is_fee = np.isin(deviations.differences, self.adjustments.recurring_differences)
            is_proven &= ~(is_fee & (solution.error_types == NumberErrorType.DOUBLED_DIGIT))
        odds = np.where(is_likely, np.minimum(odds, LIKELY_ERROR_ODDS), odds)
        odds = np.where(has_blank, np.maximum(odds, SUGGESTED_ODDS), odds)
        odds = np.where(is_proven, np.minimum(odds, PROVEN_ERROR_ODDS), odds)
        # An opposite sign may denote a refund, and a result of zero a free item.
        is_protected = (
            (solution.error_types == NumberErrorType.SIGN)
            | (deviations.observed == 0)
            | (deviations.ratios < 0)
        )
        return np.where(is_protected, np.maximum(odds, SUGGESTED_ODDS), odds)


def _describe_column(
    identity: Identity, met_numbers: Numbers, column: int, number_format: NumberFormat
) -> AmountColumn:
    observed = identity.get_numbers(met_numbers, column)
    solved = number_format.round_numbers(identity.solve_for_column(met_numbers, column))
    is_inexact = np.abs(solved - observed) > number_format.step / 2 + FACTOR_TOLERANCE * np.abs(observed)
    distribution = NumberDistribution.from_sample(observed / number_format.step)
    return AmountColumn(column, number_format, distribution, float(is_inexact.mean()))


def _parse_amounts(amounts: Sequence[AmountColumn], values: Mapping[int, pa.Array]) -> dict[int, Array]:
    return {amount.column: amount.number_format.parse_values(values[amount.column]) for amount in amounts}
