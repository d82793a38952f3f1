import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.cocleaning.probability.selection import RepairCandidates, select_repairs
from garf_spark.core.arrays import to_string_array
from garf_spark.rules.dependency import Dependency

# Each of two columns determines the other. Dependency i proposes values for column i.
DEPENDENCIES = [Dependency((1,), 0), Dependency((0,), 1)]


def select_from_candidates(*candidate_tuples, is_allowed=True):
    """Map (row, column, new value, correct odds) tuples to {(row, column): (new value, probability)}."""
    count = len(candidate_tuples)
    rows = np.array([candidate[0] for candidate in candidate_tuples], int)
    columns = np.array([candidate[1] for candidate in candidate_tuples], int)
    new_values = to_string_array([candidate[2] for candidate in candidate_tuples])
    odds = np.array([candidate[3] for candidate in candidate_tuples], float)
    kinds = to_string_array(["typo"] * count)
    zeros = np.zeros(count)
    candidates = RepairCandidates(
        rows, columns, new_values, odds, zeros, zeros, kinds, zeros > 0, columns, columns
    )
    repairs = select_repairs(candidates, np.full(count, is_allowed), DEPENDENCIES)
    cells = list(
        zip(repairs.candidates.tuple_index.tolist(), repairs.candidates.column_index.tolist(), strict=True)
    )
    assert cells == sorted(set(cells))
    return dict(zip(cells, zip(repairs.new_value.to_pylist(), repairs.probability, strict=True), strict=True))


def test_odds_become_probability_below_one():
    assert select_from_candidates((0, 0, "a", 0.25))[0, 0] == ("a", pytest.approx(0.8, abs=0.001))
    assert 0.999 < select_from_candidates((0, 0, "a", 0))[0, 0][1] < 1


def test_duplicate_candidates_count_once():
    assert select_from_candidates(*[(0, 0, "a", 0.25)] * 3) == select_from_candidates((0, 0, "a", 0.25))


def test_equally_likely_values_split_probability():
    assert select_from_candidates((0, 0, "a", 0), (0, 0, "b", 0))[0, 0][1] == pytest.approx(0.5, abs=0.001)


def test_most_likely_candidate_is_selected():
    new_value, probability = select_from_candidates((0, 0, "a", 20), (0, 0, "b", 0.01))[0, 0]
    assert new_value == "b" and probability > 0.9


def test_wrong_cell_without_replacement_is_listed():
    assert select_from_candidates((0, 0, None, 0.05))[0, 0] == (None, pytest.approx(1 / 1.05))


def test_unlikely_and_forbidden_changes_are_not_listed():
    assert select_from_candidates((0, 0, "a", 100), (1, 0, None, 1)) == {}
    assert select_from_candidates((0, 0, "a", 0), is_allowed=False) == {}


@pytest.mark.parametrize("correct_odds", [0.01, 0.05])
def test_mutually_dependent_cells_are_not_both_changed(correct_odds):
    assert list(select_from_candidates((0, 0, "a", 0.01), (0, 1, "b", correct_odds))) == [(0, 0)]


def select_move_repairs(column, new_value, is_allowed=(True, True, True)):
    """Select among the move of "Austin TX" and a stronger dependency's `new_value` for `column`."""
    zeros = np.zeros(3, int)
    candidates = RepairCandidates(
        tuple_index=zeros,
        column_index=np.array([0, 1, column]),
        new_value=to_string_array(["Austin", "TX", new_value]),
        correct_odds=np.array([0.1, 0.1, 0.001]),
        wrong_replacement_odds=np.array([0.05, 0.05, 0.001]),
        support=zeros,
        kind=to_string_array(["misplaced", "misplaced", "typo"]),
        is_plausible=zeros > 0,
        local_dependency_index=np.array([-1, -1, column]),
        source_index=np.array([0, 0, column]),
    )
    return select_repairs(candidates, np.array(is_allowed), DEPENDENCIES)


@pytest.mark.parametrize(("column", "new_value"), [(0, "Austin"), (1, "TX")])
def test_both_cells_of_a_move_have_one_rule_and_one_probability(column, new_value):
    repairs = select_move_repairs(column, new_value)
    assert repairs.candidates.kind.to_pylist() == ["misplaced", "misplaced"]
    assert repairs.new_value.to_pylist() == ["Austin", "TX"]
    assert repairs.probability[0] == repairs.probability[1]


def test_move_is_omitted_if_one_cell_must_not_change():
    assert not select_move_repairs(1, "TX", (True, False, False)).new_value.to_pylist()


def test_move_is_omitted_if_another_rule_wins_one_cell():
    assert select_move_repairs(1, "OK").new_value.to_pylist() == ["OK"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.integers(0, 1),
            st.sampled_from(["a", "b", "名", None]),
            st.floats(0, 1e6) | st.just(np.inf),
        )
    )
)
def test_repair_is_a_candidate_of_its_cell_with_valid_probability(candidate_tuples):
    for (row, column), (new_value, probability) in select_from_candidates(*candidate_tuples).items():
        assert 0 < probability < 1
        assert new_value is None or (row, column, new_value) in [
            candidate[:3] for candidate in candidate_tuples
        ]
