"""`garf prepare`: search for a cleaning pipeline, or apply a saved one."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from garf_spark.commands.command import (
    Command,
    add_path_option,
    add_setting_options,
    get_flag_settings,
    read_explicit_settings,
    to_flag,
)
from garf_spark.commands.run_summary import format_result_paths
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.core.terminal_text import escape_control_characters, format_section
from garf_spark.preparing.options import SHARED_SETTINGS, SearchOptions
from garf_spark.storage.output_layout import REPORT_FILE
from garf_spark.storage.paths import join_path

_SEARCH_ONLY_SETTINGS = {
    "key",
    "exclude",
    "normalize",
    "seed",
    *(option.name for option in fields(SearchOptions)),
}


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--input", "input table, as for garf clean")
    add_path_option(parser, "--output", "new directory for the results")
    add_path_option(parser, "--pipeline", "apply the pipeline of this earlier output", required=False)
    parser.add_argument("--drop-rows", action="store_true", help="allow a saved pipeline to drop rows")
    add_path_option(
        parser, "--tasks", "Python file that defines your own tasks in TASKS", required=False, metavar="FILE"
    )
    shared_settings = [setting for setting in fields(Settings) if setting.name in SHARED_SETTINGS]
    add_setting_options(parser, [*fields(SearchOptions), *shared_settings])


def _validate_flags(options: argparse.Namespace) -> None:
    if options.pipeline and (names := _SEARCH_ONLY_SETTINGS.intersection(get_flag_settings(options))):
        raise GarfError(f"{to_flag(min(names))} is for a search, and --pipeline runs none. Omit it.")
    if options.drop_rows and not options.pipeline:
        raise GarfError("--drop-rows needs --pipeline. Omit it: a search always lets its tasks drop rows.")


def _handle_prepare(options: argparse.Namespace) -> str:
    _validate_flags(options)
    keywords = read_explicit_settings(options)
    from garf_spark.workflows.job import JobArguments
    from garf_spark.workflows.prepare import run_pipeline_search, run_saved_pipeline

    settings = {name: value for name, value in keywords.items() if name in SHARED_SETTINGS}
    arguments = JobArguments(options.input, options.output, settings, options.pipeline, options.spark_options)
    if options.pipeline:
        summary = run_saved_pipeline(arguments, options.drop_rows, options.tasks)
    else:
        search_keywords = {name: value for name, value in keywords.items() if name not in SHARED_SETTINGS}
        summary = run_pipeline_search(arguments, search_keywords, options.tasks)
    return _format_summary(summary, options.output)


def _format_summary(summary: Mapping[str, Any], output_directory: str) -> str:
    from garf_spark.preparing.output_format import DROPPED_ROWS_FILE
    from garf_spark.preparing.pipeline_format import PIPELINE_DIRECTORY

    lines = ["", f"Prepared {summary['prepared_rows']:,} of {summary['rows']:,} rows."]
    steps = [f"{step['task']}: {step['description']}".removesuffix(": ") for step in summary["steps"]]
    lines += format_section("Pipeline", steps)
    entry_by_label = {"Prepared table": summary["prepared"], "Dropped rows": DROPPED_ROWS_FILE}
    if "test_score" in summary:
        lines += _format_test_score(summary)
        entry_by_label |= {"Pipeline": PIPELINE_DIRECTORY, "Report": REPORT_FILE}
    lines += format_section("Dropped", _describe_dropped_data(summary))
    lines += format_section("Notes", summary["notes"])
    paths = {label: join_path(output_directory, entry) for label, entry in entry_by_label.items()}
    return "\n".join(lines + format_result_paths(paths))


def _format_test_score(summary: Mapping[str, Any]) -> list[str]:
    comparison = f"baseline: {summary['baseline_test_score']:.4f}"
    if summary["pipeline"]:
        comparison += f"; standard error of the difference: {summary['gain_standard_error']:.4f}"
    title = f"{summary['metric']} on {summary['test_rows']:,} test rows"
    return format_section(title, [f"{summary['test_score']:.4f} ({comparison})", summary["reason"]])


def _describe_dropped_data(summary: Mapping[str, Any]) -> list[str]:
    lines = [f"{row_count:,} rows by {task}" for task, row_count in summary["dropped_rows"].items()]
    task_by_column = summary["dropped_columns"]
    for task in dict.fromkeys(task_by_column.values()):
        names = [repr(name) for name in task_by_column if task_by_column[name] == task]
        lines.append(f"{len(names):,} columns by {task}: {escape_control_characters(', '.join(names), 200)}")
    return lines


PREPARE_COMMAND = Command(
    "prepare",
    "search for the cleaning pipeline that trains the best model, or apply a saved one",
    _add_arguments,
    _handle_prepare,
    starts_spark=True,
)
