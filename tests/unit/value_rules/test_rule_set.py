import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.value_rules import learn_rule_set, propose_repairs

TEXT = st.text(max_size=12) | st.text("aA1 .,'\"\\*%-\n\0名é١", max_size=8)
HYPOTHESIS_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=25)


@pytest.fixture(scope="module")
def rule_set():
    """A rule set with every rule type that proposes repairs."""
    cities = ["Portland", "San Diego", "Austin", "Chicago"] * 50
    states = ["OR", "CA", "TX", "IL"] * 50
    result = learn_rule_set(
        [*cities, "OR", "TX", *["Austin TX"] * 3, '"Austin"', "O''Fallon"],
        [*states, "Portland", "Austin", "", "", "", "TX", "IL"],
        [f"{index} Harbour Street" for index in range(207)],
        [f"0.{index}" for index in range(206)] + ["0.5%"],
    )
    expected_names = {"spelling", "variants", "words", "format", "stray", "escapes", "merged", "exchanged"}
    assert {rule.name for rule in result.rules} >= expected_names
    return result


def assert_valid_proposals(proposals):
    for proposal in proposals:
        assert proposal.old_value != proposal.new_value
        assert 0 < proposal.probability < 1


@HYPOTHESIS_SETTINGS
@given(st.lists(st.tuples(TEXT, TEXT, TEXT.map("{} Harbor Street".format), TEXT), max_size=8))
def test_rules_apply_to_arbitrary_text_and_empty_batches(rule_set, rows):
    columns = [[row[index] for row in rows] for index in range(4)]
    assert_valid_proposals(propose_repairs(rule_set, *columns))


@HYPOTHESIS_SETTINGS
@given(st.lists(st.tuples(TEXT, TEXT, st.sampled_from([1, 2, 30])), max_size=8))
def test_rules_are_learned_from_arbitrary_text_and_empty_samples(counted_rows):
    rows = [values for *values, count in counted_rows for _ in range(count)]
    columns = [[row[index] for row in rows] for index in range(2)]
    assert_valid_proposals(propose_repairs(learn_rule_set(*columns), *columns))


def test_oversized_cell_gets_no_new_value(rule_set):
    column = ["Harbour Streex " * 100_000]
    assert not any(proposal.new_value for proposal in propose_repairs(rule_set, *[column] * 4))
