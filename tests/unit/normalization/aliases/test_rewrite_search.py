"""Pairs of unrelated values that are listed as one finding."""

import random

import pandas as pd

from garf_spark.normalization.aliases.rewrite_search import learn_rewrite_rules
from garf_spark.normalization.aliases.rules import AliasRule
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from tests.unit.normalization.aliases.support import replace_randomly

LABELS = ["gold", "silver", "bronze", "iron"]
ENTITY_IDS = [f"e{index // 8}" for index in range(1600)]
ENTITY_LABELS = [LABELS[index // 8 % 4] for index in range(1600)]


def learn_rewrites(cells, other_cells, has_dependency=True, aliases=(), tenant_columns=()):
    """Return (old value, new value, is_alias) of each rule for `cells`, in a table with `other_cells`."""
    rows = pd.DataFrame({0: cells, 1: other_cells})
    columns = tuple(
        ColumnProfile(f"c{index}", "string", ColumnRole.CATEGORY, True, rows[index].nunique(), False, False)
        for index in rows
    )
    plan = DependencyPlan.from_dependencies(columns, [{0, 1}], [Dependency((1,), 0)] * has_dependency)
    sample = TableSample(rows, rows, tenant_columns)
    rules = learn_rewrite_rules(TableProfile(len(rows), columns), sample, plan, Normalizer(aliases))
    return [(rule.old_value, rule.new_value, rule.is_alias) for rule in rules]


def draw_labels(weights, count=6000):
    return random.Random(0).choices(list(weights), list(weights.values()), k=count)


def test_value_that_occurs_only_in_the_groups_of_another_is_an_alias():
    cells = replace_randomly(ENTITY_LABELS, {"gold": "premium"}, 0.3)
    assert learn_rewrites(cells, ENTITY_IDS) == [("premium", "gold", True)]
    assert learn_rewrites(cells, ENTITY_IDS, tenant_columns=(1,)) == []


def test_value_with_groups_of_its_own_is_no_alias():
    cells = replace_randomly(ENTITY_LABELS, {"gold": "iron"}, 0.1)
    assert learn_rewrites(cells, ENTITY_IDS) == [("gold", "iron", False)]


def test_scattered_errors_and_weak_dependencies_give_no_rule():
    generator = random.Random(0)
    for rate in (0.04, 0.5):
        cells = [generator.choice(LABELS) if generator.random() < rate else cell for cell in ENTITY_LABELS]
        assert learn_rewrites(cells, ENTITY_IDS) == []


def test_label_that_one_source_writes_instead_of_another_is_an_alias():
    labels = draw_labels({"gold": 10, "silver": 4, "bronze": 1})
    sources = [("web", "app", "shop", "edi")[index % 4] for index in range(len(labels))]
    cells = ["plus" if row == ("silver", "edi") else row[0] for row in zip(labels, sources, strict=True)]
    assert learn_rewrites(cells, sources, has_dependency=False) == [("plus", "silver", True)]
    # A further label of one source replaces none.
    cells = [
        "plus" if source == "edi" and index % 3 == 0 else labels[index]
        for index, source in enumerate(sources)
    ]
    assert learn_rewrites(cells, sources, has_dependency=False) == []


def test_label_at_the_rate_of_the_known_aliases_is_an_alias():
    labels = draw_labels({"gold": 3, "silver": 2, "bronze": 4})
    other_cells = [str(index % 2) for index in range(len(labels))]
    aliases = [AliasRule(0, label[:3], label, labels.count(label) // 20) for label in ("gold", "silver")]
    cells = replace_randomly(labels, {"bronze": "basic"}, 0.05, seed=1)
    assert learn_rewrites(cells, other_cells, False, aliases) == [("basic", "bronze", True)]
    assert learn_rewrites(cells, other_cells, False, aliases[:1]) == []
    cells = replace_randomly(labels, {"bronze": "basic"}, 0.15, seed=1)
    assert learn_rewrites(cells, other_cells, False, aliases) == []
