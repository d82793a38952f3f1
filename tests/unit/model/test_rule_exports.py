"""Quoting in exported SQL checks and dbt tests."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.model.exports import (
    DIALECTS,
    MAX_EXCEPTIONS,
    DependencyCheck,
    render_dbt_tests,
    render_sql_checks,
)

SPECIAL_TEXT = st.text("'\"`\\{}%#$;-\r\n a\u202e\U000e0001", min_size=1, max_size=8)


def compile_dbt_test(template, adapter, dialect):
    """Render `template` as dbt does for `adapter`, which quotes identifiers as `dialect` does."""
    dbt_globals = {
        "config": lambda **_: "",
        "var": max,
        "ref": dialect.quote_identifier,
        "target": SimpleNamespace(type=adapter),
    }
    return jinja2.Template(template).render(dbt_globals).strip()


@settings(deadline=None, derandomize=True, max_examples=60)
@given(SPECIAL_TEXT, SPECIAL_TEXT)
def test_dbt_test_compiles_to_the_sql_check_with_names_and_values_quoted(column, value):
    checks = [DependencyCheck((column,), "b", [[value]])]
    (template,) = render_dbt_tests(checks, "t").values()
    spark_query = compile_dbt_test(template, "databricks", DIALECTS["spark"])
    assert render_sql_checks(checks, "t", DIALECTS["spark"]) == spark_query + ";"
    query = compile_dbt_test(template, "duckdb", DIALECTS["standard"])
    script = render_sql_checks(checks, "t", DIALECTS["standard"])
    assert script == query + ";" or (
        not column.isprintable() and "left out" in script and "HAVING" not in script
    )

    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("chr", 1, chr)
        escaped_column = column.replace('"', '""')
        database.execute(f'CREATE TABLE t ("{escaped_column}", b)')
        rows = [(lhs, rhs) for lhs in (value, "violating") for rhs in "xy"]
        database.executemany("INSERT INTO t VALUES (?, ?)", rows)
        assert database.execute(query).fetchall() == [("violating", 2, 2)]


@pytest.mark.parametrize("character", "\x1b\r\x9b\u200f\u202e\u2066\u2028")
def test_exports_contain_no_control_or_bidirectional_character(character):
    checks = [
        DependencyCheck(("a",), "b", [[f"x{character}\U000e0001"]]),
        DependencyCheck((f"c{character}d",), "b", []),
    ]
    scripts = [render_sql_checks(checks, "t", dialect) for dialect in DIALECTS.values()]
    for script in (*scripts, *render_dbt_tests(checks, "t").values()):
        assert script.replace("\n", "").isprintable()
        assert "HAVING" in script


def test_dependency_with_too_many_exceptions_is_not_exportable():
    assert DependencyCheck(("a",), "b", [["x"]] * MAX_EXCEPTIONS).is_exportable
    assert not DependencyCheck(("a",), "b", [["x"]] * (MAX_EXCEPTIONS + 1)).is_exportable
    assert not DependencyCheck((), "b", [[]]).is_exportable
