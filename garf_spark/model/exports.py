"""Exports dependencies as SQL checks and dbt tests. Each is a query for the LHS groups with a violation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.model import stored_rules
from garf_spark.model.rule_listing import ACTIVE_STATUSES
from garf_spark.model.serialization import deserialize_dependency_plan
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES, VALUE_RULE_NAMES

MAX_EXCEPTIONS = 1_000
_UNEXPORTED_KINDS = (*VALUE_RULE_NAMES, *NORMALIZATION_RULE_NAMES)
# Bidirectional controls, and control characters other than tabs and line ends.
_CONTROL_CHARACTER = re.compile(
    r"[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)"
)
_SPARK_ADAPTERS = ["databricks", "spark"]
_STANDARD_ADAPTERS = ["athena", "duckdb", "postgres", "redshift", "snowflake", "trino"]


@dataclass(frozen=True)
class DependencyCheck:
    """A dependency to export.

    Attributes:
        lhs: The names of the left-hand columns.
        rhs: The name of the right-hand column.
        exceptions: The left-hand values of its withdrawn and rejected rules, which the check skips.
    """

    lhs: tuple[str, ...]
    rhs: str
    exceptions: list[list[str]]

    @property
    def title(self) -> str:
        """The dependency's text, with every character that is unsafe in a SQL comment replaced by `?`."""
        return re.sub(r"[^\w ,.()\[\]>-]", "?", f"[{', '.join(self.lhs)}] -> {self.rhs}")

    @property
    def is_exportable(self) -> bool:
        """Whether a query can list all exceptions. A dependency without a left-hand side may have none."""
        return len(self.exceptions) <= (MAX_EXCEPTIONS if self.lhs else 0)


def create_checks(manifest: dict[str, Any], rules: pa.Table) -> list[DependencyCheck]:
    """Return a check for each active dependency in a model's `manifest`, with exceptions from its `rules`."""
    exceptions = defaultdict(list)
    inactive_rules = rules.filter(stored_rules.IS_DEPENDENCY_RULE & ~pc.field("status").isin(ACTIVE_STATUSES))
    for rule in inactive_rules.select(["lhs", "rhs", "lhs_values"]).to_pylist():
        exceptions[tuple(rule["lhs"]), rule["rhs"]].append(rule["lhs_values"])
    if omitted_count := len(rules.filter(pc.field("kind").isin(_UNEXPORTED_KINDS))):
        logger.info(
            f"Only dependencies are exported, not the {omitted_count:,} value and normalization rules. "
            "The checks compare values as stored, so run them on the cleaned table."
        )
    plan = deserialize_dependency_plan(manifest)
    column_names = [column.name for column in plan.columns]
    # A check would hold a conditional dependency to all rows.
    dependencies = [
        plan.get_tenant_dependency(index)
        for index in plan.get_active_dependency_indices()
        if plan.dependencies[index] not in plan.lhs_conditions
    ]
    named_dependencies = [
        (tuple(column_names[column] for column in dependency.lhs), column_names[dependency.rhs])
        for dependency in dependencies
    ]
    return [DependencyCheck(lhs, rhs, sorted(exceptions[lhs, rhs])) for lhs, rhs in named_dependencies]


@dataclass(frozen=True)
class SqlDialect:
    quote_identifier: Callable[[str], str]
    quote_literal: Callable[[str], str]
    text_type: str


def _escape_character(character: str) -> str:
    """Return the escape sequence for `character` that both Spark SQL and Jinja read."""
    code_point = ord(character)
    return f"\\U{code_point:08x}" if code_point > 0xFFFF else f"\\u{code_point:04x}"


def _quote_spark_literal(value: str) -> str:
    # Spark expands ${...} before it parses, and its shells split at semicolons.
    def escape_if_unsafe(character: str) -> str:
        is_safe = character.isprintable() and character not in "'\\$;"
        return character if is_safe else _escape_character(character)

    return f"'{''.join(map(escape_if_unsafe, value))}'"


def _quote_spark_identifier(name: str) -> str:
    quoted = "`" + name.replace("`", "``") + "`"
    needs_escapes = "${" in name or ";" in name or not name.isprintable()
    return f"IDENTIFIER({_quote_spark_literal(quoted)})" if needs_escapes else quoted


def _quote_standard_literal(value: str) -> str:
    # Only some databases treat a backslash as an escape character.
    parts = (
        character if character.isprintable() and character != "\\" else f"' || chr({ord(character)}) || '"
        for character in value.replace("'", "''")
    )
    return f"'{''.join(parts)}'"


def _quote_standard_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


DIALECTS = {
    "spark": SqlDialect(_quote_spark_identifier, _quote_spark_literal, "STRING"),
    "standard": SqlDialect(_quote_standard_identifier, _quote_standard_literal, "VARCHAR"),
}


def render_sql_checks(checks: Sequence[DependencyCheck], table_name: str, dialect: SqlDialect) -> str:
    """Return a query in `dialect` for each of `checks`, on the dot-separated `table_name`."""
    if (
        not all(parts := table_name.split("."))
        or re.search(r"[;$]", table_name)
        or not table_name.isprintable()
    ):
        raise GarfError(f"{table_name!r} is no table name. Give one such as catalog.schema.table.")
    quoted_table_name = ".".join(map(dialect.quote_identifier, parts))
    queries = []
    for check in checks:
        query = quoted_table_name.join(_render_query(check, dialect)) + ";"
        if _CONTROL_CHARACTER.search(query):
            reason = "a column name has a control character, which this dialect cannot escape"
            logger.warning(f"{check.title} is left out: {reason}. Rename the column, or use --export dbt.")
            query = f"-- {check.title} is left out: {reason}."
        queries.append(query)
    return "\n\n".join(queries)


def render_dbt_tests(checks: Sequence[DependencyCheck], dbt_model: str) -> dict[str, str]:
    """Return a singular test on `dbt_model` for each of `checks`, by file name. No dbt package is needed."""
    if not re.fullmatch(r"\w+", dbt_model, re.ASCII):
        raise GarfError(
            f"Invalid dbt model name {dbt_model!r}: use only ASCII letters, digits and underscores."
        )
    tests = {}
    for check_number, check in enumerate(checks, start=1):
        spark_sql, standard_sql = (
            f"{{{{ ref('{dbt_model}') }}}}".join(map(_escape_for_jinja, _render_query(check, dialect)))
            for dialect in (DIALECTS["spark"], DIALECTS["standard"])
        )
        words = re.findall(r"[a-z0-9]+", f"{' '.join(check.lhs)} determines {check.rhs}".lower())
        # Other adapters may read a quoted identifier as a string, and the test would pass on any data.
        tests[f"garf_{dbt_model}_{check_number:03}_{'_'.join(words)[:60]}.sql"] = (
            "{{ config(severity=var('garf_severity', 'warn'), tags=['garf']) }}\n"
            f"{{% if target.type in {_SPARK_ADAPTERS} %}}\n{spark_sql}\n"
            f"{{% elif target.type in {_STANDARD_ADAPTERS} %}}\n{standard_sql}\n"
            "{% else %}\n"
            "{{ exceptions.raise_compiler_error('The tests of garf do not support ' ~ target.type) }}\n"
            "{% endif %}\n"
        )
    return tests


def _escape_for_jinja(sql: str) -> str:
    """Escape braces, with which every tag starts, and non-printable characters other than line feeds."""
    return "".join(
        character
        if character == "\n" or (character.isprintable() and character != "{")
        else f"{{{{ '{_escape_character(character)}' }}}}"
        for character in sql
    )


def _render_query(check: DependencyCheck, dialect: SqlDialect) -> tuple[str, str]:
    """Return the parts of the query for `check` before and after the table name."""
    lhs = [dialect.quote_identifier(name) for name in check.lhs]
    rhs = dialect.quote_identifier(check.rhs)
    # As in the rules, a blank violates nothing.
    conditions = [f"CAST({name} AS {dialect.text_type}) <> ''" for name in (*lhs, rhs)]
    if check.exceptions:
        # Untyped literals take the type of their column, which those in a tuple do not.
        if len(lhs) == 1:
            literals = ", ".join(dialect.quote_literal(value) for (value,) in check.exceptions)
            conditions.append(f"{lhs[0]} NOT IN ({literals})")
        else:
            cases = (
                " AND ".join(
                    f"{name} = {dialect.quote_literal(value)}"
                    for name, value in zip(lhs, values, strict=True)
                )
                for values in check.exceptions
            )
            conditions.append(
                "CASE" + "".join(f"\n    WHEN {case} THEN 0" for case in cases) + "\n    ELSE 1 END = 1"
            )
    distinct_count = f"count(DISTINCT {rhs})"
    columns = ", ".join([*lhs, f"{distinct_count} AS garf_values", "count(*) AS garf_rows"])
    lines = ["", "WHERE " + "\n  AND ".join(conditions), *([f"GROUP BY {', '.join(lhs)}"] if lhs else [])]
    return f"-- {check.title}\nSELECT {columns}\nFROM ", "\n".join([*lines, f"HAVING {distinct_count} > 1"])
