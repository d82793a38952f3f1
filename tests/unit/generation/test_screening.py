from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from garf_spark.generation.screening import CandidateFilter
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import Dependency
from tests.support.value_rules import TEXT_COLUMN

ROW_COUNT = 1000
UNARY = Dependency((0,), 1)
BINARY = Dependency((0, 2), 1)


def select_dependencies(columns, proposed, role=ColumnRole.CATEGORY):
    sample = pd.DataFrame({index: list(map(str, values)) for index, values in enumerate(columns)})
    profiles = [replace(TEXT_COLUMN, name=str(index), role=role) for index in sample]
    selected = CandidateFilter(sample, profiles).select_dependencies(proposed, is_large_table=True)
    return [measured.dependency for measured in selected]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def add_noise(rng, values, fraction):
    return np.where(rng.random(ROW_COUNT) < fraction, rng.permutation(values), values)


def test_dependency_with_errors_is_selected(rng):
    zip_codes = rng.integers(80, size=ROW_COUNT)
    assert select_dependencies([zip_codes, add_noise(rng, zip_codes // 4, 0.1)], [UNARY]) == [UNARY]


def test_independent_skewed_unique_and_blank_columns_have_no_dependency(rng):
    groups = rng.integers(80, size=ROW_COUNT)
    assert select_dependencies([groups, rng.integers(3, size=ROW_COUNT)], [UNARY]) == []
    assert select_dependencies([groups, rng.random(ROW_COUNT) < 0.05], [UNARY]) == []
    assert select_dependencies([range(ROW_COUNT), groups], [UNARY]) == []
    assert select_dependencies([[""] * ROW_COUNT, groups], [UNARY]) == []
    assert select_dependencies([[], []], [UNARY]) == []


def test_measure_requires_a_nearly_exact_dependency(rng):
    items = rng.integers(50, size=ROW_COUNT)
    prices = items * 7
    assert select_dependencies([items, prices], [UNARY], ColumnRole.MEASURE) == [UNARY]
    assert select_dependencies([items, add_noise(rng, prices, 0.25)], [UNARY], ColumnRole.MEASURE) == []


def test_larger_lhs_is_selected_only_if_its_subsets_are_insufficient(rng):
    left, right = rng.integers(10, size=(2, ROW_COUNT))
    assert select_dependencies([left, (left + right) % 10, right], [UNARY, BINARY]) == [BINARY]
    assert select_dependencies([left, left // 2, right], [UNARY, BINARY]) == [UNARY]


def test_strongest_dependency_is_selected_in_any_proposal_order(rng):
    zip_codes = rng.integers(80, size=ROW_COUNT)
    columns = [add_noise(rng, zip_codes, 0.2), zip_codes // 4, zip_codes]
    exact = Dependency((2,), 1)
    assert select_dependencies(columns, [UNARY, exact]) == [exact]
    assert select_dependencies(columns, [exact, UNARY]) == [exact]


def test_approximate_dependency_is_added_only_for_blanks_that_others_cannot_fill():
    counties = np.arange(ROW_COUNT) // 25
    zip_codes = np.arange(ROW_COUNT) // 5
    states = ((counties + (counties % 2) * (zip_codes % 3)) % 10).astype(object)
    proposed = [UNARY, Dependency((2,), 1)]
    states[0] = ""
    assert select_dependencies([counties, states, zip_codes], proposed) == [proposed[1]]
    zip_codes[0] = ROW_COUNT
    assert UNARY in select_dependencies([counties, states, zip_codes], proposed)


def test_subset_is_kept_if_one_value_accounts_for_its_violations(rng):
    groups = rng.integers(20, size=ROW_COUNT)
    sources = rng.integers(4, size=ROW_COUNT)
    values = np.where(sources == 0, (groups + 1) % 10, groups % 10)
    assert select_dependencies([groups, values, sources], [UNARY, BINARY]) == [BINARY, UNARY]
