"""Validates the SQL condition of a row check, and converts it to an expression that tolerates dirty text."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stdout

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.execution.expressions import find_volatile_function, generate_column_name, remove_quoted_text

# The type of a text column that is only ordered against another: numbers and dates by value, else as text.
NUMBER_OR_TEXT = "number or text"
_NUMERIC_TYPES = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_PARSED_TYPES = ("date", "timestamp", "timestamp_ntz", "boolean")
_MAX_CAUSE_LENGTH = 300
# The pattern of a padded date with the month first, and of one with the day first, each with its ISO form.
_DATE_REWRITES = (
    "'^(0[0-9]|1[0-2])[/.-]([0-9]{2})[/.-]([0-9]{4})', '$3-$1-$2'",
    "'^([0-9]{2})[/.-](0[0-9]|1[0-2])[/.-]([0-9]{4})', '$3-$2-$1'",
)


def find_condition_error(rows: DataFrame, condition: str) -> str | None:
    """Return why `condition` is not a valid row check for `rows`, with the remedy, or None. Runs no job."""
    if function_name := find_volatile_function(condition):
        return (
            f"the check {condition!r} uses {function_name}, which is non-deterministic, so a row could be "
            "both valid and quarantined. Use a literal, as in day <= '2024-05-01'."
        )
    if re.search(r"\bselect\b", remove_quoted_text(condition), re.IGNORECASE):
        return f"the check {condition!r} has a subquery. To compare with another table, use --reference."
    try:
        expression = F.expr(_parenthesize_condition(condition))
        # A filter alone would accept a dropped column. Reading the schema makes Spark Connect analyze both.
        _ = rows.where(expression).select(expression).schema
    except (PySparkException, Py4JError) as error:
        return (
            f"the check {condition!r} does not fit the table: {describe_spark_error(error)}. Write a boolean "
            "Spark SQL condition on one row, with CAST for arithmetic on text, or a dependency such as "
            "'[City] -> State'."
        )
    return None


def describe_spark_error(error: Exception) -> str:
    """Return the first line of the message of `error`, without its SQLSTATE."""
    return str(error).strip().split("\n")[0].partition(" SQLSTATE")[0][:_MAX_CAUSE_LENGTH].rstrip(".;: ")


def build_failure_condition(rows: DataFrame, condition: str) -> Column:
    """Return whether each of `rows` fails the valid check `condition`. A null result passes.

    Every column of a CSV file is text. Spark's own cast would raise for `12.5` in `price > 0`, and for every
    malformed value. Here a blank is null, and a text that cannot be converted fails the check.
    """
    expression = _parenthesize_condition(condition)
    text_columns = [name for name, type_name in rows.dtypes if type_name == "string"]
    types = _infer_text_types(_explain_expression(rows, expression), text_columns)
    # A row does not show whether its day or its month is first, so it must fail in both readings.
    readings = [_DATE_REWRITES, _DATE_REWRITES[::-1]] if NUMBER_OR_TEXT in types.values() else [()]
    return F.expr(" AND ".join(f"({_build_failure_sql(expression, types, order)})" for order in readings))


def _build_failure_sql(expression: str, types: Mapping[str, str], date_rewrites: Sequence[str]) -> str:
    """Return whether `expression` fails, with text read as `types`, and `date_rewrites` tried in order."""
    malformed_conditions = []
    for name, type_name in types.items():
        identifier = "`" + name.replace("`", "``") + "`"
        text = f"nullif(trim({identifier}), '')"
        if type_name == NUMBER_OR_TEXT:
            number = f"try_cast({text} AS double)"
            date = f"regexp_replace({text}, '(?<![0-9])([0-9])(?![0-9])', '0$1')"
            for rewrite in date_rewrites:
                date = f"regexp_replace({date}, {rewrite})"
            sort_text = f"if({text} RLIKE '^[0-9]{{1,2}}[/.-][0-9]{{1,2}}[/.-][0-9]{{4}}', {date}, {text})"
            sort_key = f"named_struct('number', {number}, 'text', if({number} IS NULL, {sort_text}, NULL))"
            value = f"if({text} IS NULL, NULL, {sort_key})"
        else:
            value = f"try_cast({text} AS {type_name})"
            malformed_conditions.append(f"{text} IS NOT NULL AND {value} IS NULL")
        # The lambda variable shadows the column.
        expression = f"transform(array({value}), {identifier} -> {expression})[0]"
    return " OR ".join([*malformed_conditions, f"{expression} <=> false"])


def _explain_expression(rows: DataFrame, expression: str) -> str:
    """Return `expression` on the schema of `rows` as Spark's optimizer prints it, with each cast explicit."""
    # The optimizer neither evaluates a generator nor merges a projection into it.
    source = rows.sparkSession.range(1).select(F.inline(F.array(F.lit(None).cast(rows.schema))))
    with redirect_stdout(io.StringIO()) as plans:
        source.select(F.expr(expression).alias(generate_column_name())).explain(extended=True)
    return plans.getvalue().partition("== Optimized")[2].partition("\nProject [")[2].split("+- Generate")[0]


def _infer_text_types(plan_text: str, text_columns: Collection[str]) -> dict[str, str]:
    """Return the type of each of `text_columns` that a condition converts, and never reads as text.

    Args:
        plan_text: The result of `_explain_expression`.
        text_columns: The names of the string columns.
    """
    name_by_lowercase = {name.lower(): name for name in text_columns}
    column = rf"(?<![^(,\s])({'|'.join(map(re.escape, name_by_lowercase))})#\d+"
    cast = rf"(?<!\w)cast\({column} as ({'|'.join((*_NUMERIC_TYPES, *_PARSED_TYPES))})\b"
    comparison = rf"\({column} [<>]=? {column}\)"
    text = plan_text.lower() if text_columns else ""
    types = {
        name: "double" if type_name in _NUMERIC_TYPES else type_name
        for name, type_name in re.findall(cast, text)
    }
    other_uses = re.sub(rf"{cast}|{comparison}|is(not)?null\({column}\)", "", text)
    types |= dict.fromkeys(re.findall(column, other_uses), "string")
    # Columns that are compared, directly or through others, need one type.
    pairs = re.findall(comparison, text)
    for pair in pairs * len(pairs):
        pair_types = {types.get(name, NUMBER_OR_TEXT) for name in pair} - {NUMBER_OR_TEXT}
        common_type = "string" if len(pair_types) > 1 else next(iter(pair_types), NUMBER_OR_TEXT)
        types |= dict.fromkeys(pair, common_type)
    return {name_by_lowercase[name]: type_name for name, type_name in types.items() if type_name != "string"}


def _parenthesize_condition(condition: str) -> str:
    """The line break ends a trailing comment, and the parentheses exclude a trailing alias."""
    return f"({condition}\n)"
