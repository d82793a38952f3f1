"""`garf undo`: revert an in-place run."""

from __future__ import annotations

import argparse
import json

from garf_spark.commands.command import Command, add_path_option
from garf_spark.commands.run_summary import format_undo_summary


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_option(parser, "--output", "output directory of the in-place run")
    parser.add_argument(
        "--single-writer", action="store_true", help="declare that the table has no concurrent writer"
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def _handle_undo(options: argparse.Namespace) -> str:
    from garf_spark.workflows.undo import run_undo

    counts = run_undo(options.output, options.single_writer, options.spark_options)
    return json.dumps(counts, indent=2) if options.json else format_undo_summary(counts, options.output)


UNDO_COMMAND = Command(
    "undo",
    "restore the cells that an in-place run changed, and keep later writes",
    _add_arguments,
    _handle_undo,
    starts_spark=True,
)
