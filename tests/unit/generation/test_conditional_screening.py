import numpy as np
import pandas as pd
import pytest

from garf_spark.generation.conditional_screening import select_conditional_dependencies
from garf_spark.generation.screening import CandidateFilter
from garf_spark.rules.dependency import Dependency, LhsCondition
from tests.support.value_rules import TEXT_COLUMN

ROW_COUNT = 2000
CHANNEL, PRODUCT, NOISE, RANDOM_FEE = np.random.default_rng(0).integers([4, 30, 3, 10], size=(ROW_COUNT, 4)).T
MINIMAL = Dependency((0, 1), 3)


def select_conditions(fee, proposed=(MINIMAL,)):
    sample = pd.DataFrame(dict(enumerate([CHANNEL, PRODUCT, NOISE, fee]))).astype(str)
    candidate_filter = CandidateFilter(sample, [TEXT_COLUMN] * 4)
    selected = candidate_filter.select_dependencies(proposed, is_large_table=False)
    conditional = select_conditional_dependencies(candidate_filter, proposed, selected)
    return {measured.dependency: measured.condition for measured in conditional}


def test_condition_has_values_under_which_minimal_dependency_holds():
    fee = np.where(np.isin(CHANNEL, [1, 3]), PRODUCT % 10, RANDOM_FEE)
    proposed = [MINIMAL, Dependency((0, 1, 2), 3)]
    assert select_conditions(fee, proposed) == {MINIMAL: LhsCondition(0, ("1", "3"))}


@pytest.mark.parametrize(
    "fee",
    [
        pytest.param(RANDOM_FEE, id="independent"),
        pytest.param((PRODUCT + CHANNEL) % 10, id="unconditional"),
        pytest.param(np.where(NOISE == 0, RANDOM_FEE, PRODUCT % 10), id="approximate everywhere"),
        pytest.param(np.where(CHANNEL == 1, 3, RANDOM_FEE), id="constant under the condition"),
    ],
)
def test_no_condition_is_selected(fee):
    assert select_conditions(fee) == {}
