"""Which corrections become rewrites of other cells, and which stay corrections of one row."""

import json
import random
from decimal import Decimal

import pandas as pd
import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.corrections.rewrite_learning import learn_rewrites, merge_normalizers
from garf_spark.model.lexicon_serialization import deserialize_normalizer, serialize_lexicon
from garf_spark.normalization.aliases.rules import AliasRule
from garf_spark.normalization.examples.quantities import QuantityRule
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.value_rules.rule_set import ValueRuleSet
from tests.support.corrections import create_profiles, label_by_index, select_corrected_rows


def learn_all_rules(dirty, new_by_row, tenant_columns=()):
    """Learn from the rows `new_by_row`, whose values replace those of the first column of `dirty`."""
    truth = dirty.copy()
    truth.iloc[list(new_by_row), 0] = list(new_by_row.values())
    sample = TableSample(label_by_index(dirty), label_by_index(dirty), tenant_columns)
    rows = select_corrected_rows(dirty, truth, list(new_by_row))
    return learn_rewrites(rows, TableProfile(len(dirty), create_profiles(dirty)), sample)


def learn_from_table(*arguments, **keywords):
    """Return the normalizer of `learn_all_rules`, after storing and loading it."""
    normalizer, _ = learn_all_rules(*arguments, **keywords)
    stored = json.loads(json.dumps(serialize_lexicon(ValueRuleSet({}, []), normalizer)))
    assert all(rule.describe_rule(["value"]).startswith("example in value: ") for rule in normalizer.rules)
    return deserialize_normalizer(stored)


def rewrite_values(normalizer, values, tenant_values=()):
    cells = to_string_array(values)
    return normalizer.normalize_cells(0, cells, tenant_values).write_into(cells).to_pylist()


def generalize_pairs(pairs, other_values):
    """Return `other_values` after the rules that the corrected `pairs`, as "old>new|...", show."""
    old_values, new_values = zip(*(pair.split(">") for pair in pairs.split("|")), strict=True)
    dirty = pd.DataFrame({"value": [*old_values, *other_values]}, dtype=object)
    return rewrite_values(learn_from_table(dirty, dict(enumerate(new_values))), other_values)


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("12.0 oz>12|19.2 oz.>19.2|8.0 ounce>8", "16.0 OZ.>16|7.50 ounce>7.5|2.0 lb>2.0 lb|.5 oz>.5 oz"),
        ("$1,200.50>1200.50|$15.00>15.00", "-$3,000,000.10>-3000000.10|€4.00>€4.00"),
        ("1.200,5 €>1200.50|15 €>15.00", "7,25 €>7.25|12.000 €>12000.00"),
        ("5%>0.05|12.5%>0.125", "100%>1|0.5%>0.005|0.3>0.3"),
        ("500 g>0.5 kg|1250 g>1.25 kg|2 kg>2 kg", "30 g>0.03 kg|3 kg>3 kg|4 mg>4 mg"),
        ("500 g>0.5|20 g>0.02|1.234 kg>1.234|2.345 kg>2.345", "30 g>0.03|3 kg>3|1.5 kg>1.5"),
        ("1.5k>1500|20k>20000", "0.25k>250|7>7"),
        ("1200>$1,200.00|15.5>$15.50", "1234567>$1,234,567.00|123>$123.00"),
        ("03/04/2025>2025-04-03|05/06/2024>2024-06-05", "25/12/2023>2023-12-25|1/2/2020>2020-02-01"),
        ("03/04/2025>2025-03-04|05/06/2024>2024-05-06", "12/25/2023>2023-12-25"),
        ("Mar 4, 2025>2025-03-04|Dec 25, 2024>2024-12-25", "Jul 9, 2020>2020-07-09"),
        ("2025-03-04>4 March 2025|2024-12-25>25 December 2024", "2020-07-09>9 July 2020"),
        ("25.03.65>1965-03-25|14.07.02>2002-07-14", "30.01.50>1950-01-30"),
        ("7:10 p.m.>19:10|8:05 a.m.>08:05", "12:30 a.m.>00:30|11:59 p.m.>23:59"),
        (
            "(205) 868-2000>2058682000|(312) 555-0147>3125550147",
            "(415) 222-9000>4152229000|555-0100>555-0100",
        ),
        ("2058682000>(205) 868-2000|3125550147>(312) 555-0147", "4152229000>(415) 222-9000|55501>55501"),
        (
            "205-868-2000>+12058682000|312-555-0147>+13125550147|646-333-7788>+16463337788",
            "415-222-9000>+14152229000",
        ),
        (
            "Smith, John>John Smith|Okafor, Ada>Ada Okafor",
            "van der Berg, Anna Lee>Anna Lee van der Berg|Cher>Cher",
        ),
        ("ID-00123>123|ID-04711>4711|ID-00007>7", "ID-10000>10000|XX-00005>XX-00005"),
        ("1907>01907|8203>08203|35209>35209", "501>00501|60606>60606"),
        ("ab_123>AB-123|xy_9>XY-9", "qrs_45>QRS-45"),
        ("35209-1234>35209|60606-0001>60606|10001-7788>10001", "94105-2222>94105"),
        (
            "JOHN SMITH>John Smith|BANK OF OHIO>Bank of Ohio",
            "ISLE OF MAN>Isle of Man|JOE'S 5TH>Joe's 5th|IBM>IBM",
        ),
        ("ny>NY|Tx>TX|ca>CA", "oh>OH|FL>FL"),
        ("Ann@Mail.com>ann@mail.com|Bo@X.org>bo@x.org", "Cy@Y.net>cy@y.net"),
        ("1 Oak St>1 Oak Street|2 Elm Rd>2 Elm Road", "9 Fir St>9 Fir Street|3 St Paul Rd>3 St Paul Road"),
        ("Germany>DE|France>FR", "Japan>JP|Brazil>BR|IT>IT"),
        ("CA>California|TX>Texas", "NY>New York|OH>Ohio|Florida>Florida"),
        ("M>Male|F>Female", "M>Male|F>Female|X>X"),
        ("Y>true|Y>true|N>false|N>false", "Y>true|N>false"),
        ("N/A>|12>12|N/A>7", "N/A>|30>30"),
        ("-999>|-999>|4>4", "-999>|-9>-9"),
    ],
)
def test_format_generalizes_to_other_values(pairs, expected):
    old_values, new_values = zip(*(pair.split(">") for pair in expected.split("|")), strict=True)
    assert generalize_pairs(pairs, old_values) == list(new_values)


@pytest.mark.parametrize(
    ("pairs", "other_values"),
    [
        pytest.param("12.0 oz>12", "16.0 oz", id="one example"),
        pytest.param("1200>12.00|3400>34.00|5600>56.00", "7800|15", id="amounts in cents"),
        pytest.param("$1200>$12|$3400>$34|$5600>$56", "$7800", id="amounts with a currency"),
        pytest.param("-5>5|-17>17|-8.5>8.5", "-3|-5", id="signs"),
        pytest.param("-5 kg>5 kg|-17 kg>17 kg|-8 kg>8 kg", "-3 kg", id="signs with a unit"),
        pytest.param("5 kg>5 lb|7 kg>7 lb", "9 kg", id="wrong units"),
        pytest.param("5 m>5 mm|7 m>7 mm", "9 m", id="wrong unit prefixes"),
        pytest.param("Ibm>IBM|Bmw>BMW", "Siemens|General Motors|Ford", id="acronyms"),
        pytest.param("Winston Salem>Winston-Salem|Wilkes Barre>Wilkes-Barre", "New York", id="hyphens"),
        pytest.param("Acme Inc>Acme Inc.|Apex Ltd>Apex Ltd.", "Siemens|General Motors", id="periods"),
        pytest.param(
            "868-2000>205-868-2000|555-0147>205-555-0147|333-7788>205-333-7788", "222-9000", id="area codes"
        ),
        pytest.param(
            "03/04/2025>04/03/2025|05/06/2025>06/05/2025", "01/02/2025", id="exchanged day and month"
        ),
        pytest.param(
            "2024-01-05>2025-01-05|2024-03-09>2025-03-09|2024-04-01>2025-04-01", "2024-02-02", id="years"
        ),
        pytest.param(
            "03/04/2025>2025-04-03|05/06/2024>2024-06-05",
            "25/12/2023|12/25/2023|01/02/2020",
            id="mixed orders",
        ),
        pytest.param(
            "7:10 a.m.>7:10 p.m.|8:15 a.m.>8:15 p.m.|9:20 a.m.>9:20 p.m.", "6:00 a.m.", id="meridiem"
        ),
        pytest.param("A-12>B-12|A-57>B-57|A-9>B-9", "A-30", id="another prefix"),
        pytest.param("Smith John>John Smith|Okafor Ada>Ada Okafor", "Mary Lee", id="exchanged names"),
        pytest.param("York>New York|Jersey>New Jersey", "Boston|York", id="an added word"),
        pytest.param("Jon>Jonathan", "Jon|Mary", id="one first name"),
        pytest.param("Bern>Berlin", "Bern|Berlin|Berlin|Berlin", id="a move to a similar name"),
        pytest.param("A->A|B+>B", "A-|B+", id="grades"),
        pytest.param("01907>1907|08203>8203|00501>501", "02134", id="zeros that a spreadsheet dropped"),
        pytest.param("5 kg>5|7 kg>7|8 kg>8 kg|9 kg>9 kg", "6 kg", id="confirmed rows"),
        pytest.param("Paris>Lyon|Paris>Lyon", "Paris|Lyon|Nice", id="two moves"),
        pytest.param("open>closed|" * 5 + "open>closed", "open|open|closed|new|new", id="selected statuses"),
        pytest.param("None>", "None|Mild|Severe", id="one placeholder among words"),
    ],
)
def test_correction_of_content_changes_no_other_cell(pairs, other_values):
    assert generalize_pairs(pairs, other_values.split("|")) == other_values.split("|")


def test_format_is_learned_despite_two_wrong_rows():
    pairs = "|".join(f"{number} kg>{number}" for number in range(10, 28))
    assert generalize_pairs(f"{pairs}|3 kg>3 kg|4 kg>77", ["99 kg"]) == ["99"]


def build_order_table():
    """Return 6 orders for each of 40 customers, whose cities are in turn Mumbai, Paris, Lyon and Nice."""
    customers = [index // 6 for index in range(240)]
    cities = [("Mumbai", "Paris", "Lyon", "Nice")[customer % 4] for customer in customers]
    return pd.DataFrame(
        {"city": cities, "customer": [f"C{customer}" for customer in customers]}, dtype=object
    )


def test_unrelated_alias_generalizes_if_its_entities_have_both_names():
    dirty = build_order_table()
    dirty.loc[range(0, 240, 24), "city"] = "Bombay"
    normalizer = learn_from_table(dirty, {0: "Mumbai", 24: "Mumbai"})
    assert rewrite_values(normalizer, ["Bombay", "Paris"]) == ["Mumbai", "Paris"]


@pytest.mark.parametrize("new_city", ["Lyon", "Rome"])
def test_all_orders_of_a_moved_customer_are_no_alias(new_city):
    others = {index: ("Mumbai", "", "Lyon", "Nice")[index // 6 % 4] for index in range(12, 240, 12)}
    normalizer, suggestions = learn_all_rules(
        build_order_table(), dict.fromkeys(range(6, 12), new_city) | others
    )
    assert not normalizer.rules and not suggestions


def test_several_moved_customers_only_suggest_an_alias():
    others = {index: ("Mumbai", "", "Lyon")[index // 6 % 4] for index in range(0, 144, 12)}
    normalizer, suggestions = learn_all_rules(
        build_order_table(), dict.fromkeys([6, 30, 54, 78], "Lyon") | others
    )
    assert not normalizer.rules
    assert [(rule.old_value, rule.new_value) for rule in suggestions] == [("Paris", "Lyon")]


def test_unrelated_name_generalizes_from_random_rows():
    dirty = pd.DataFrame({"payment": ["wire", "card", "cash"] * 30}, dtype=object)
    new_by_row = {
        index: "bank transfer" if index % 3 == 0 else dirty["payment"][index] for index in range(12)
    }
    assert rewrite_values(learn_from_table(dirty, new_by_row), ["wire", "card"]) == ["bank transfer", "card"]


def test_format_holds_for_the_tenant_of_its_examples():
    dirty = pd.DataFrame({"weight": ["1 kg", "2 kg", "3 kg", "4 kg"], "tenant": list("aaab")}, dtype=object)
    normalizer = learn_from_table(dirty, {0: "1", 1: "2"}, tenant_columns=(1,))
    assert rewrite_values(normalizer, ["3 kg", "4 kg"], [to_string_array(["a", "b"])]) == ["3", "4 kg"]


@pytest.mark.parametrize(("confirmed_count", "is_retained"), [(2, True), (3, False)])
def test_confirmed_values_drop_a_rule_that_was_learned_without_labels(confirmed_count, is_retained):
    table = pd.DataFrame({"country": ["USA"] * confirmed_count})
    rows = select_corrected_rows(table, table, list(range(confirmed_count)))
    merged = merge_normalizers(Normalizer(), Normalizer((AliasRule(0, "USA", "US", 9),)), rows)
    assert bool(merged.rules) == is_retained


def test_quantity_rule_scales_exactly():
    generator = random.Random(0)
    for exponent in range(-6, 7):
        numbers = [
            Decimal(generator.randint(-(10**9), 10**9)).scaleb(-generator.randint(0, 5)) for _ in range(50)
        ]
        rule = QuantityRule(0, ("#u",), ".", exponent, "", "", ".", ",", 0)
        results = rule.rewrite_values(to_string_array([f"{number:,f} u" for number in numbers])).to_pylist()
        assert results == [f"{number.scaleb(exponent).normalize():,f}" for number in numbers]
