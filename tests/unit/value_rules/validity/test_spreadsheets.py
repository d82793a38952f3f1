import random

import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.rules.column_profile import ColumnRole
from tests.support.value_rules import find_invalid_values, learn_rule_set

RNG = random.Random(2)
IDS = [str(RNG.randrange(10**8, 10**9)) for _ in range(100)]
GENES = ["TP53", "BRCA1", "EGFR", "KRAS", "C1orf43", "HLA-A", "MYC", "AKT1", "OCT-4", "PTEN", "CDK4"] * 3


@pytest.mark.parametrize(
    ("unconverted", "converted"),
    [
        (IDS, [f"{RNG.randrange(10**11, 10**12):.5E}" for _ in range(300)]),
        (IDS, ["4,00638E+12", "5E+11"]),
        ([f"AB{number}" for number in IDS], ["2.31E+19"]),
        (GENES, ["1-Mar", "2-Sep", "Sep-15", "01. Mrz", "2-sept.", "2006-12-01"]),
        (["15-19", "20-24", "25-29", "30-34", "35-39", "0-4"] * 9, ["9-May", "Oct-14"]),
    ],
)
def test_converted_values_are_listed_also_where_they_are_frequent(unconverted, converted):
    assert find_invalid_values(unconverted + converted * 3) == dict.fromkeys(converted)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([f"{RNG.uniform(1e9, 1e13):.3E}" for _ in range(100)] + ["0"], id="measurements"),
        pytest.param([f"{RNG.uniform(1e4, 1e6):.2f}" for _ in range(100)] + ["1.2E+11"], id="decimals"),
        pytest.param([str(int(10 ** RNG.uniform(5, 11))) for _ in range(200)] + ["1.2E+11"], id="amounts"),
        pytest.param([f"{number}000" for number in IDS] + ["1.2E+12"], id="round amounts"),
        pytest.param([f"{day}-{month}" for day in range(1, 29) for month in ("Mar", "Sep")], id="dates"),
        pytest.param(["1-Mar", "2-Mar", "open", "closed", "late", "sent", "lost"], id="dates and words"),
        pytest.param(["Mar-24", "Q1-24", "Q2-24", "Q3-24", "Q4-24", "FY24", "FY23"], id="periods"),
    ],
)
def test_real_numbers_and_dates_are_not_listed(values):
    assert find_invalid_values(values, role=ColumnRole.MEASURE) == {}


@pytest.mark.parametrize(
    ("unconverted", "converted", "originals"),
    [(IDS, "1.00023E+11", ["100022987654", "100024000000"]), (GENES, "2-Sep", ["SEPT2", "SEPT9"])],
)
def test_only_the_original_of_a_converted_value_can_restore_it(unconverted, converted, originals):
    rule_set = learn_rule_set([*unconverted, converted])
    values = to_string_array([converted] * 2)
    assert rule_set.is_converted_value(0, values, to_string_array(originals)).tolist() == [True, False]
    assert rule_set.is_invalid_replacement(0, values).all()
