"""`garf clean`, `learn`, `apply` and `score`: the commands that take the run settings."""

from __future__ import annotations

import argparse
import json
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from garf_spark.commands.command import Command, add_path_option, add_setting_options, read_explicit_settings
from garf_spark.commands.run_summary import format_learning_summary, format_run_summary
from garf_spark.core.settings import CSV_SETTINGS, REPAIR_SETTINGS, TRAINING_SETTINGS, Settings
from garf_spark.core.terminal_text import escape_control_characters

if TYPE_CHECKING:
    from garf_spark.workflows.job import JobArguments

_INPUT_HELP = "CSV, JSON Lines, Parquet or ORC file or directory; Delta or Iceberg directory; or db.table"
_OUTPUT_HELP = "new directory for the cleaned table, the audit table and the report"
_SCORE_SETTINGS = ("key", "exclude", "scratch", "snapshot", *CSV_SETTINGS)
# `learn` and `score` write no table. They ignore these in a --config file that is shared with `apply`.
_TABLE_WRITE_SETTINGS = ("in_place", "single_writer", "dry_run", "max_changes", *REPAIR_SETTINGS)


def build_job_arguments(options: argparse.Namespace) -> JobArguments:
    """Return the workflow arguments for the parsed `options` of `clean`, `learn` or `apply`."""
    settings = _read_valid_settings(options)
    from garf_spark.workflows.job import JobArguments

    output_path = options.model if options.command == "learn" else options.output
    model_path = options.model if options.command == "apply" else None
    return JobArguments(options.input, output_path, settings, model_path, options.spark_options)


def _read_valid_settings(options: argparse.Namespace) -> dict[str, Any]:
    settings = read_explicit_settings(options)
    Settings.from_keywords(**settings)
    ignored_names = _TABLE_WRITE_SETTINGS if options.command in ("learn", "score") else ()
    return {name: value for name, value in settings.items() if name not in ignored_names}


def _add_clean_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--input", _INPUT_HELP)
    add_path_option(parser, "--output", _OUTPUT_HELP)
    add_setting_options(parser, fields(Settings), hidden_names=["update"])


def _add_learn_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--input", _INPUT_HELP)
    add_path_option(parser, "--model", "new directory for the model")
    add_setting_options(
        parser, [field for field in fields(Settings) if field.name not in _TABLE_WRITE_SETTINGS]
    )


def _add_apply_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--input", _INPUT_HELP)
    add_path_option(parser, "--model", "directory of a saved model")
    add_path_option(parser, "--output", _OUTPUT_HELP)
    add_setting_options(parser, fields(Settings), ["update", *TRAINING_SETTINGS], inherits_from_model=True)


def _add_score_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--input", "dirty table")
    add_path_option(parser, "--output", "output directory of a run, or a cleaned table")
    add_path_option(parser, "--truth", "ground-truth table")
    parser.add_argument("--json", action="store_true", help="print the score as JSON")
    add_setting_options(parser, [field for field in fields(Settings) if field.name in _SCORE_SETTINGS])


def _handle_repair(options: argparse.Namespace) -> str:
    arguments = build_job_arguments(options)
    from garf_spark.workflows.repair import run_repair
    from garf_spark.workflows.run_output import list_result_paths

    summary = run_repair(arguments)
    return format_run_summary(summary, list_result_paths(arguments.output_path))


def _handle_learn(options: argparse.Namespace) -> str:
    arguments = build_job_arguments(options)
    from garf_spark.workflows.learn import run_learning

    result = run_learning(arguments)
    return format_learning_summary(result.rule_descriptions, result.notes, arguments.output_path)


def _handle_score(options: argparse.Namespace) -> str:
    settings = _read_valid_settings(options)
    from garf_spark.workflows.score_output import score_output

    score = score_output(options.input, options.output, options.truth, settings, options.spark_options)
    if options.json:
        return json.dumps(score.to_dict(), indent=2)
    return "\n".join(map(escape_control_characters, str(score).split("\n")))


CLEAN_COMMAND = Command(
    "clean", "learn a table's rules, then repair it", _add_clean_arguments, _handle_repair, starts_spark=True
)
LEARN_COMMAND = Command(
    "learn",
    "learn a table's rules and save the model",
    _add_learn_arguments,
    _handle_learn,
    starts_spark=True,
)
APPLY_COMMAND = Command(
    "apply", "repair rows with a saved model", _add_apply_arguments, _handle_repair, starts_spark=True
)
SCORE_COMMAND = Command(
    "score",
    "compare repairs with a ground-truth table",
    _add_score_arguments,
    _handle_score,
    starts_spark=True,
)
