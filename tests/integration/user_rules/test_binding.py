"""Casting the values of a rules file to the column types."""

import pytest

from garf_spark import GarfError
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.user_rules import ANY_COLUMN, ProtectedValue
from garf_spark.user_rules.binding import bind_rules_file
from tests.support.user_rules import write_rules_file

COLUMN_TYPES = {"n": "int", "price": "decimal(5,2)", "ratio": "double"}


def test_values_are_canonicalized_for_column_type(spark, tmp_path):
    path = write_rules_file(tmp_path, "- trust: {if: {n: 007, ratio: 1.50}, then: {price: 1.5}}")
    (statement,) = bind_rules_file(spark, path, COLUMN_TYPES)
    assert statement.entry == Rule(Dependency((0, 2), 1), ("7", "1.5"), "1.50")


def test_value_kept_in_every_column_is_canonicalized_for_each_type(spark, tmp_path):
    path = write_rules_file(tmp_path, "- keep: {values: 1.5}")
    entries = [statement.entry for statement in bind_rules_file(spark, path, COLUMN_TYPES)]
    assert entries == [ProtectedValue(ANY_COLUMN, "1.5"), ProtectedValue(1, "1.50"), ProtectedValue(2, "1.5")]


@pytest.mark.parametrize(("column", "value"), [("n", "1.5"), ("price", "1.234")])
def test_value_outside_column_type_raises(spark, tmp_path, column, value):
    path = write_rules_file(tmp_path, f"- column: {column}\n  keep: {value}")
    with pytest.raises(GarfError, match=f"line 2: '{value}' does not fit '{column}'"):
        bind_rules_file(spark, path, COLUMN_TYPES)
