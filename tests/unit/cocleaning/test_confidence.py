"""Equations 2 to 5 and the conditions of Algorithm 2, on the examples of the paper."""

import math

import numpy as np
import pytest

from garf_spark.cocleaning.confidence import (
    T0,
    TupleConfidence,
    compute_confidence_updates,
    compute_initial_confidence,
    is_rhs_least_confident,
    is_tuple_more_confident,
)
from garf_spark.rules.dependency import Dependency

CITY = 0
STATE = 1
ZIP = 2


def test_equations_2_to_5_reproduce_example_9():
    # r1 is Dothan -> AL, r2 is Dothan -> AR and r3 is Zip -> AL. t1 has AL, and t2 has AR.
    dependencies = [Dependency((CITY,), STATE), Dependency((CITY,), STATE), Dependency((ZIP,), STATE)]
    outcome = np.array([[1.0, -1, 1], [-1, 1, -1]])
    initial_confidence = compute_initial_confidence((outcome > 0).sum(axis=0), (outcome < 0).sum(axis=0))
    assert initial_confidence.tolist() == [1, 1, 1]

    tuple_confidence = TupleConfidence.from_outcomes(dependencies, outcome, initial_confidence)
    assert tuple_confidence.lhs[:, 0].tolist() == [1, 1]
    assert tuple_confidence.rhs[:, 0].tolist() == [2, 0]
    assert tuple_confidence.minimum[:, 0].tolist() == [1, 0]

    rule_confidence = T0 + compute_confidence_updates(outcome, tuple_confidence.minimum).sum(axis=0)
    assert rule_confidence[:2] == pytest.approx([1 + math.log(2), 0])


@pytest.mark.parametrize(
    ("outcome", "tuple_confidence", "expected_update"),
    [(1, 3, math.log(4)), (1, -3, -3), (-1, 3, -3), (-1, -3, math.log(4)), (0, 3, 0)],
)
def test_confidence_update_follows_each_case_of_equation_5(outcome, tuple_confidence, expected_update):
    updates = compute_confidence_updates(np.array([outcome]), np.array([tuple_confidence]))
    assert updates[0] == pytest.approx(expected_update)


@pytest.mark.parametrize(
    ("violator_confidence", "rule_confidence", "expected"),
    [(3, 2, True), (2, 2, False), (1, -5, True), (0, -5, False), (3, math.nan, False)],
)
def test_line_4_requires_a_positive_confidence_above_the_rules(
    violator_confidence, rule_confidence, expected
):
    assert (
        is_tuple_more_confident(np.array([violator_confidence]), np.array([rule_confidence]))[0] == expected
    )


def test_line_14_selects_the_lhs_cell_that_violates_another_rule():
    # Figure 4 (a): Dothan, CA, with the zip code of Downey. The city is repaired, and the state is not.
    dependencies = [Dependency((CITY,), STATE), Dependency((ZIP,), CITY)]
    confidence = TupleConfidence.from_outcomes(dependencies, np.array([[-1.0, -1]]), np.array([2.0, 2]))
    assert confidence.lhs[0, 0] == -1
    assert confidence.rhs[0, 0] == 1
    should_repair_rhs = is_rhs_least_confident(confidence.lhs, confidence.rhs, confidence.rhs_penalty)
    assert should_repair_rhs.tolist() == [[False, True]]
