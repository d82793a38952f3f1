"""The argument parser of `garf`, with one subparser for each command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from garf_spark.commands.cleaning import APPLY_COMMAND, CLEAN_COMMAND, LEARN_COMMAND, SCORE_COMMAND
from garf_spark.commands.command import create_usage_error
from garf_spark.commands.explain import EXPLAIN_COMMAND
from garf_spark.commands.findings import FINDINGS_COMMAND
from garf_spark.commands.history import HISTORY_COMMAND
from garf_spark.commands.prepare import PREPARE_COMMAND
from garf_spark.commands.review import REVIEW_COMMAND
from garf_spark.commands.rules import RULES_COMMAND
from garf_spark.commands.undo import UNDO_COMMAND
from garf_spark.commands.why import WHY_COMMAND
from garf_spark.launch.user_config import split_spark_options

COMMAND_BY_NAME = {
    command.name: command
    for command in (
        CLEAN_COMMAND,
        LEARN_COMMAND,
        APPLY_COMMAND,
        SCORE_COMMAND,
        UNDO_COMMAND,
        FINDINGS_COMMAND,
        REVIEW_COMMAND,
        HISTORY_COMMAND,
        WHY_COMMAND,
        RULES_COMMAND,
        PREPARE_COMMAND,
        EXPLAIN_COMMAND,
    )
}
_SPARK_EPILOG = "Options of spark-submit, such as --master and --conf, are passed on to Spark."


class _RaisingParser(argparse.ArgumentParser):
    """Raises GarfError instead of printing the usage and exiting."""

    def error(self, message: str) -> NoReturn:
        raise create_usage_error(self.prog, message)


class _VersionAction(argparse.Action):
    """Unlike argparse's own version action, it reads the package metadata only on request."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print(f"garf {version('garf-spark')}")
        parser.exit()


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse the command line `arguments` without reading any file.

    Returns:
        The command's options, its name as `command`, and the spark-submit options as `spark_options`.
    """
    leading_command = COMMAND_BY_NAME.get(arguments[0]) if arguments else None
    spark_options: list[str] = []
    if leading_command is None or leading_command.starts_spark:
        spark_options, arguments = split_spark_options(arguments)
    options, unknown_arguments = _build_parser().parse_known_args(arguments)
    if not COMMAND_BY_NAME[options.command].starts_spark:
        unknown_arguments += spark_options
    if unknown_arguments:
        message = f"unrecognized arguments: {' '.join(unknown_arguments)}"
        raise create_usage_error(f"garf {options.command}", message)
    options.spark_options = spark_options
    return options


def _build_parser() -> argparse.ArgumentParser:
    parser = _RaisingParser(
        prog="garf", description="Repair a dirty table without labels.", allow_abbrev=False
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, default=argparse.SUPPRESS, help="show the version"
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in COMMAND_BY_NAME.values():
        subparser = subparsers.add_parser(
            command.name,
            help=command.summary,
            description=f"{command.summary.capitalize()}.",
            epilog=_SPARK_EPILOG if command.starts_spark else None,
            allow_abbrev=False,
        )
        command.add_arguments(subparser)
        subparser.add_argument("--debug", action="store_true", help="show the stack trace of a failure")
    return parser
