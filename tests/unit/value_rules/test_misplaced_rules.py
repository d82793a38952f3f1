import numpy as np

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.composites import CompositeRule
from tests.support.value_rules import compute_repairs, learn_rule_set

CITIES = ["Portland", "San Diego", "Austin", "Chicago"] * 50
STATES = ["OR", "CA", "TX", "IL"] * 50


def test_merged_values_are_split_into_their_columns():
    repairs = compute_repairs([*CITIES, *["San Diego CA", "Austin, TX"] * 3], STATES + [""] * 6)
    assert repairs.pop("") in ("CA", "TX")
    assert repairs == {"San Diego CA": "San Diego", "Austin, TX": "Austin"}


def test_last_word_that_is_frequent_in_its_column_is_not_split():
    products = ["Shirt Blue", "Shirt Red", "Shirt", "Cap Red"] * 50 + ["Shirt Blue"] * 6
    colors = ["Blue", "Red", "Red", "Red"] * 50 + [""] * 6
    assert compute_repairs(products, colors) == {}


def test_swapped_values_are_restored():
    repairs = compute_repairs([*CITIES, "OR", "TX"], [*STATES, "Portland", "Austin"])
    assert repairs == {"OR": "Portland", "Portland": "OR", "TX": "Austin", "Austin": "TX"}


def test_values_that_are_frequent_in_both_orders_are_not_swapped():
    origins = ["London", "Leeds"] * 100
    destinations = ["Malaga", "Palma"] * 100
    assert compute_repairs(origins + destinations[:100], destinations + origins[:100]) == {}


def test_composite_rule_blocks_only_repairs_that_violate_it():
    codes = [f"{state}_{index % 7}" for index, state in enumerate(STATES)]
    (rule,) = [rule for rule in learn_rule_set(codes, STATES).rules if isinstance(rule, CompositeRule)]
    values = {0: to_string_array(["OR_1", "OR_x", "XR_1"]), 1: to_string_array(["OR"] * 3)}
    new_values = to_string_array(["CA_1", "OR_1", "OR_1"])
    assert rule.is_violated_by(values, np.arange(3), new_values).tolist() == [True, False, False]
