"""How many corrected rows move the probability of a class of proposals."""

import numpy as np
import pandas as pd
import pytest

from garf_spark.cocleaning.probability.selection import shift_log_odds
from garf_spark.corrections.calibration_learning import learn_calibrations
from garf_spark.corrections.examples import CorrectedRows


def calibrate_probability(probability, confirmed_count, refuted_count, rule_count=100):
    indices = range(confirmed_count + refuted_count)
    proposals = pd.DataFrame({"row_index": indices, "hash_high": indices}).assign(
        column_index=0,
        old="old",
        new="new",
        probability=probability,
        kind="swap",
        change_type="replace",
        rule=[f"[rule {index % rule_count}]" for index in indices],
    )
    corrected = pd.DataFrame({0: ["new"] * confirmed_count + ["old"] * refuted_count})
    offsets = [
        rule.log_odds_offset for rule in learn_calibrations(proposals, CorrectedRows(corrected, corrected))
    ]
    return float(shift_log_odds(np.array(probability), np.array(sum(offsets))))


@pytest.mark.parametrize(
    ("probability", "confirmed_count", "refuted_count"),
    [(0.99, 0, 2), (0.99, 18, 2), (0.45, 4, 0), (0.45, 9, 9)],
)
def test_few_or_consistent_rows_change_nothing(probability, confirmed_count, refuted_count):
    assert calibrate_probability(probability, confirmed_count, refuted_count) == pytest.approx(probability)


def test_confirmed_suggestions_become_changes():
    assert calibrate_probability(0.45, 10, 0) > 0.9


def test_refuted_changes_become_suggestions():
    assert calibrate_probability(0.99, 0, 3) < 0.5


def test_rows_of_one_entity_count_once():
    assert calibrate_probability(0.45, 20, 0, rule_count=2) == pytest.approx(0.45)
