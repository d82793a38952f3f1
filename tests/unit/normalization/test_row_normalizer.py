"""How tenants and the user's rules decide where normalization rules apply."""

from dataclasses import dataclass
from typing import ClassVar

import pyarrow.compute as pc
import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.normalization.rewrite_filter import add_normalized_selectors
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.rules.user_rules import NO_USER_RULES, UserRules, ValueRuleSelector
from garf_spark.user_rules.parsing import parse_rules_file
from tests.support.user_rules import write_rules_file

COLUMN_NAMES = ["country", "shop"]
COUNTRY, SHOP = range(2)


class Alias(ValueRewrite):
    name = "alias"


@dataclass(frozen=True)
class Padding:
    name: ClassVar[str] = "padding"
    column: int
    support: int = 0

    def describe_rule(self, column_names):
        return f"padding in {column_names[self.column]}: trim"

    def rewrite_values(self, values):
        return pc.utf8_trim_whitespace(values)


NORMALIZER = Normalizer(
    (Padding(COUNTRY), Alias(COUNTRY, "USA", "US", 1), Alias(COUNTRY, "UK", "GB", 1), Padding(SHOP))
)
COUNTRIES = ["USA", " USA", "UK", "FR ", "US", ""]
SHOPS = ["a", "b ", "a", "b", "c", "c"]
NORMALIZED_COUNTRIES = ["US", "US", "GB", "FR", "US", ""]


@pytest.fixture
def parse_user_rules(tmp_path):
    def parse(text):
        statements = parse_rules_file(write_rules_file(tmp_path, text), COLUMN_NAMES)
        return UserRules.from_entries((statement.action, statement.entry) for statement in statements)

    return parse


def normalize_countries(user_rules, counted_user_rules):
    """Return the countries as they are written, and as they are counted."""
    values = {COUNTRY: to_string_array(COUNTRIES), SHOP: to_string_array(SHOPS)}
    row_normalizer = RowNormalizer(NORMALIZER, COLUMN_NAMES, (), user_rules, counted_user_rules)
    rewrites = row_normalizer.find_rewrites(values)[COUNTRY]
    written = rewrites.cells.filter_cells(~rewrites.is_forbidden).write_into(values[COUNTRY])
    return written.to_pylist(), rewrites.write_evidence(values[COUNTRY]).to_pylist()


@pytest.mark.parametrize(
    ("entry", "unchanged_rows"),
    [
        ("reject: alias", [0, 1, 2]),
        ("{reject: alias, column: shop}", []),
        ("{reject: padding, column: country}", [1, 3]),
        ("{reject: variants, column: country}", [1, 3]),
        ("{reject: normalize, column: country}", [0, 1, 2, 3]),
        ("{reject: alias, column: country, old: USA, new: US}", [0, 1]),
        ("{reject: alias, column: country, old: ' USA', new: US}", [1]),
        ("""reject: 'alias in country: "UK" -> "GB"'""", [2]),
        ("{keep: USA, column: country}", [0]),
        ("keep: {values: [UK]}", [2]),
        ("trust: {if: {shop: z}, then: {country: UK}}", [2]),
    ],
)
def test_entry_exempts_cells_and_is_evidence_only_if_the_model_lacks_it(
    parse_user_rules, entry, unchanged_rows
):
    user_rules = parse_user_rules(f"- {entry}")
    expected = [
        (COUNTRIES if index in unchanged_rows else NORMALIZED_COUNTRIES)[index] for index in range(len(SHOPS))
    ]
    assert normalize_countries(user_rules, user_rules) == (expected, expected)
    assert normalize_countries(user_rules, NO_USER_RULES) == (expected, NORMALIZED_COUNTRIES)


def test_kept_column_is_normalized_only_as_evidence(parse_user_rules):
    user_rules = parse_user_rules("- keep: country")
    assert normalize_countries(user_rules, user_rules) == (COUNTRIES, NORMALIZED_COUNTRIES)


@pytest.mark.parametrize("shop", ["b", "b "])
def test_rejected_rule_matches_the_input_and_the_normalized_condition(parse_user_rules, shop):
    user_rules = parse_user_rules(f"- reject: {{if: {{shop: '{shop}'}}, then: {{country: US}}}}")
    written, _ = normalize_countries(user_rules, user_rules)
    assert written == ["US", " USA", "GB", "FR", "US", ""]


def test_cell_that_a_trusted_rule_names_is_scored_in_its_input_form(parse_user_rules):
    user_rules = parse_user_rules("- trust: {if: {shop: b, country: ' USA'}, then: {country: CA}}")
    _, counted = normalize_countries(user_rules, user_rules)
    assert counted == ["US", " USA", "GB", "FR", "US", ""]


def test_value_rule_selector_also_matches_the_normalized_value():
    user_rules = UserRules(trusted_value_rules=(ValueRuleSelector("spelling", COUNTRY, "Frnce ", "France"),))
    selectors = add_normalized_selectors(user_rules, NORMALIZER).trusted_value_rules
    assert [selector.old_value for selector in selectors] == ["Frnce ", "Frnce"]


def test_tenant_rule_rewrites_only_its_own_rows():
    rules = (Padding(COUNTRY), Alias(COUNTRY, "USA", "US", 1), Alias(COUNTRY, "US", "USA", 1))
    normalizer = Normalizer(rules, {1: ("a",), 2: ("b",)})
    values = to_string_array(["US ", "USA ", "USA ", "US", "US"])
    cells = normalizer.normalize_cells(COUNTRY, values, [to_string_array(["b", "a", "c", "a", "c"])])
    assert cells.write_into(values).to_pylist() == ["USA", "US", "USA", "US", "US"]
    assert sorted(cells.row_indices[cells.has_step(cells.steps.rule_indices == 1)]) == [1]
    assert normalizer.describe_rule(2, COLUMN_NAMES).endswith('"USA", for tenant "b"')


def test_value_in_a_cycle_of_rules_is_unchanged():
    rules = (Alias(COUNTRY, "a", "b", 1), Alias(COUNTRY, "b", "c", 1), Alias(COUNTRY, "c", "a", 1))
    assert not len(Normalizer(rules).normalize_cells(COUNTRY, to_string_array(["a", "b"])).row_indices)


def test_selecting_columns_keeps_the_tenant_of_each_rule():
    normalizer = Normalizer((Padding(SHOP), Padding(COUNTRY)), {1: ("a",)}).select_columns({COUNTRY})
    assert normalizer == Normalizer((Padding(COUNTRY),), {0: ("a",)})
