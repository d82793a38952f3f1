"""The confidence of rules and tuples: equations 2 to 5, and the conditions in lines 4 and 14 of Algorithm 2.

Matrices are indexed by [tuple, dependency]. An entry describes tuple t and the rule r of its LHS group under
that dependency. An outcome is 1 if t matches r, -1 if t violates r, and 0 if r does not apply.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.rules.dependency import Dependency

# The paper's initial confidence T_0 and punish weight w.
T0 = 1.0
PUNISH_WEIGHT = 1.0
# Equation 5 is summed in fixed point, so that the order of summation cannot change a decision.
FIXED_POINT_SCALE = 2**10


def compute_initial_confidence(match_count: Array, violation_count: Array) -> Array:
    """Equation 2: T_r = T_0 + |t+| - w |t-|, where |t+| is `match_count` and |t-| is `violation_count`."""
    result: Array = T0 + match_count - PUNISH_WEIGHT * violation_count
    return result


@dataclass(frozen=True)
class TupleConfidence:
    """The confidence of the cells that each rule reads (Algorithm 2, line 13).

    Attributes:
        lhs: T_LHS, the minimum confidence of the left-hand cells.
        rhs: T_RHS, the confidence of the right-hand cell.
        rhs_penalty: The total confidence of the violated rules that have that cell on their left-hand side.
    """

    lhs: Array
    rhs: Array
    rhs_penalty: Array

    @classmethod
    def from_outcomes(
        cls, dependencies: Sequence[Dependency], outcome: Array, rule_confidence: Array
    ) -> TupleConfidence:
        """Equation 3: add T_r' to a cell for each other rule r' that it matches; subtract it for a violation.

        Args:
            dependencies: The dependency of each matrix column. Each r' belongs to another dependency.
            outcome: Whether each tuple matches or violates each rule.
            rule_confidence: T_r of equation 2.
        """
        # A rule with negative confidence counts as 0. Otherwise violating it would raise a cell's confidence.
        terms = outcome * np.maximum(rule_confidence, 0)
        sum_by_column: dict[int, Array] = {}
        penalty_by_column: dict[int, Array] = {}
        for index, dependency in enumerate(dependencies):
            sum_by_column[dependency.rhs] = sum_by_column.get(dependency.rhs, 0) + terms[:, index]
            for column in dependency.lhs:
                penalty_by_column[column] = penalty_by_column.get(column, 0) - np.minimum(terms[:, index], 0)
        lhs = np.full_like(terms, np.inf)
        rhs = np.empty_like(terms)
        rhs_penalty = np.empty_like(terms)
        for index, dependency in enumerate(dependencies):
            same_indices = [
                other_index for other_index, other in enumerate(dependencies) if other == dependency
            ]
            rhs[:, index] = T0 + sum_by_column[dependency.rhs] - terms[:, same_indices].sum(axis=1)
            rhs_penalty[:, index] = penalty_by_column.get(dependency.rhs, 0)
            for column in dependency.lhs:
                lhs[:, index] = np.minimum(lhs[:, index], T0 + sum_by_column.get(column, 0))
        return cls(lhs, rhs, rhs_penalty)

    @property
    def minimum(self) -> Array:
        """Equation 4: T_t+r, the minimum confidence of all cells that the rule reads."""
        result: Array = np.minimum(self.lhs, self.rhs)
        return result


def compute_confidence_updates(outcome: Array, tuple_confidence: Array) -> Array:
    """Equation 5: the term that each tuple adds to T_r, which restarts from T_0.

    `round.RoundStages.aggregate_confidences` sums the terms over all tuples. When a model is updated, the
    sum starts from the stored T_r instead: that is T_0 plus the terms of the earlier rows, which are not read
    again.

        match,     T_t+r >= 0:  log(1 + T_t+r)
        match,     T_t+r <  0:  T_t+r
        violation, T_t+r >= 0:  -w T_t+r
        violation, T_t+r <  0:  log(1 + |T_t+r|)

    Args:
        outcome: Whether each tuple matches or violates each rule.
        tuple_confidence: T_t+r of equation 4.
    """
    agreement = np.where(outcome > 0, tuple_confidence, -tuple_confidence)
    decrease = np.where(outcome > 0, agreement, PUNISH_WEIGHT * agreement)
    result: Array = np.abs(outcome) * np.where(agreement >= 0, np.log1p(np.abs(agreement)), decrease)
    return result


def is_tuple_more_confident(violator_confidence: Array, rule_confidence: Array) -> Array:
    """Algorithm 2, line 4: T_t+r > T_r, for `violator_confidence` and `rule_confidence`.

    The tuple's confidence must also be positive. The result is false if `rule_confidence` is NaN.
    """
    result: Array = violator_confidence > np.maximum(rule_confidence, 0)
    return result


def is_rhs_least_confident(lhs_confidence: Array, rhs_confidence: Array, rhs_penalty: Array) -> Array:
    """Algorithm 2, line 14: T_LHS >= T_RHS, for `lhs_confidence` and `rhs_confidence`.

    It departs from the paper in two ways. `rhs_penalty` is subtracted from T_RHS, since equation 3 alone
    cannot tell which of two mutually dependent columns is wrong. And the condition always holds if
    T_LHS >= 0: only a left-hand cell with negative confidence prevents the repair of the right-hand cell.
    """
    result: Array = lhs_confidence >= np.minimum(rhs_confidence - rhs_penalty, 0)
    return result
