"""`garf rules`: list a saved model's rules, or export its dependencies, without Spark."""

from __future__ import annotations

import argparse

from garf_spark.commands.command import Command, create_usage_error, parse_positive_integer, to_flag
from garf_spark.commands.rule_formats import FORMATTER_BY_NAME
from garf_spark.core.terminal_text import escape_control_characters

_PROGRAM = "garf rules"
_DEFAULT_TEXT_LIMIT = 50
_LISTING_OPTIONS = ("value", "kind", "status", "min_support", "search", "limit", "format")
_EXPORT_OPTIONS = ("table", "dialect", "to", "overwrite")
# By the value of --export. None is a listing.
_REQUIRED_OPTIONS = {None: (), "sql": ("table",), "dbt": ("table", "to")}
_OPTIONAL_OPTIONS = {None: _LISTING_OPTIONS, "sql": ("dialect",), "dbt": ("overwrite",)}


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="model, or output directory of garf clean")
    parser.add_argument("--model", "--output", dest="path_option", metavar="PATH", help="PATH as an option")
    filters = parser.add_argument_group(
        "filters (a rule must pass every filter, by matching one value of it)"
    )
    for name, help_text in (
        ("column", "rules with this column on either side"),
        ("value", "rules with exactly this value on either side"),
        ("kind", "dependency, refinement, given, or the name of a rule type, such as spelling or alias"),
        ("status", "trusted, unconfirmed, refined, dropped or rejected"),
    ):
        filters.add_argument(f"--{name}", nargs="+", action="extend", metavar=name.upper(), help=help_text)
    filters.add_argument(
        "--min-support", type=parse_positive_integer, metavar="N", help="rules that at least N rows match"
    )
    filters.add_argument("--search", metavar="TEXT", help="rules whose text contains this, ignoring case")
    listing = parser.add_argument_group("listing")
    listing.add_argument(
        "--limit",
        type=parse_positive_integer,
        metavar="N",
        help=f"maximum number of rules (default: {_DEFAULT_TEXT_LIMIT} for text, otherwise all)",
    )
    listing.add_argument(
        "--format", choices=list(FORMATTER_BY_NAME), help="reject and trust print entries for a --rules file"
    )
    export = parser.add_argument_group("export")
    export.add_argument("--export", choices=["sql", "dbt"], help="export one check per dependency")
    export.add_argument("--table", metavar="NAME", help="table or dbt model to check")
    export.add_argument("--dialect", choices=["spark", "standard"], help="SQL dialect (default: spark)")
    export.add_argument("--to", metavar="PATH", help="new directory for the dbt tests, such as tests/garf")
    export.add_argument("--overwrite", action="store_true", help="replace an earlier dbt export")


def _validate_options(options: argparse.Namespace) -> None:
    if bool(options.path) == bool(options.path_option):
        raise create_usage_error(_PROGRAM, "give one model or output directory")
    required_names = _REQUIRED_OPTIONS[options.export]
    allowed_names = (*required_names, *_OPTIONAL_OPTIONS[options.export])
    mode = f"--export {options.export}" if options.export else "a listing"
    for name in (*_LISTING_OPTIONS, *_EXPORT_OPTIONS):
        if name in required_names and not getattr(options, name):
            raise create_usage_error(_PROGRAM, f"{mode} needs {to_flag(name)}")
        if name not in allowed_names and getattr(options, name):
            raise create_usage_error(_PROGRAM, f"{to_flag(name)} cannot be combined with {mode}")


def _handle_rules(options: argparse.Namespace) -> str:
    _validate_options(options)
    path = options.path or options.path_option
    return _export_checks(path, options) if options.export else _list_rules(path, options)


def _list_rules(path: str, options: argparse.Namespace) -> str:
    from garf_spark.model.stored_rules import RuleFilters
    from garf_spark.workflows.saved_rules import SavedRules

    filters = RuleFilters(
        options.column, options.value, options.kind, options.status, options.min_support, options.search
    )
    format_name = options.format or "text"
    limit = options.limit or (_DEFAULT_TEXT_LIMIT if format_name == "text" else None)
    return FORMATTER_BY_NAME[format_name](SavedRules(path).find_rules(filters, limit))


def _export_checks(path: str, options: argparse.Namespace) -> str:
    from garf_spark.model.exports import DIALECTS, render_sql_checks
    from garf_spark.workflows.saved_rules import SavedRules, write_dbt_tests

    checks = SavedRules(path).create_checks(options.column)
    if options.export == "sql":
        return render_sql_checks(checks, options.table, DIALECTS[options.dialect or "spark"])
    test_count = write_dbt_tests(checks, options.table, options.to, options.overwrite)
    directory = escape_control_characters(options.to)
    return f"Wrote {test_count:,} dbt tests to {directory}. Run: dbt test --select tag:garf"


RULES_COMMAND = Command(
    "rules", "list a model's rules, or export them as checks", _add_arguments, _handle_rules
)
