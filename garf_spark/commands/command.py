"""The definition of a subcommand, and the options that several subcommands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection, Iterable
from dataclasses import Field, dataclass
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.setting_fields import parse_boolean, parse_names, parse_tables
from garf_spark.core.settings import read_config_file

# Separates settings from other options in the parsed namespace: --model is a path or a setting of prepare.
_SETTING_PREFIX = "setting:"


@dataclass(frozen=True)
class Command:
    """A subcommand of `garf`.

    Attributes:
        summary: Its line in `garf --help`.
        add_arguments: Adds its options to its subparser.
        handler: Runs it with the parsed options, and returns the text to print.
        starts_spark: Whether it accepts the options of spark-submit, as `options.spark_options`.
    """

    name: str
    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    handler: Callable[[argparse.Namespace], str]
    starts_spark: bool = False


def create_usage_error(program: str, message: str) -> GarfError:
    """Return the error for an invalid command line: `message`, and a pointer to the help of `program`."""
    return GarfError(f"{message[0].upper()}{message[1:]}. See {program} --help.")


def to_flag(name: str) -> str:
    """Return the flag of the setting or option `name`, such as --dry-run for dry_run."""
    return "--" + name.replace("_", "-")


def parse_positive_integer(text: str) -> int:
    """Return the value `text` of an option as an integer above zero."""
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def add_path_option(
    parser: argparse.ArgumentParser, flag: str, help_text: str, required: bool = True, metavar: str = "PATH"
) -> None:
    """Add to `parser` the option `flag`, which rejects an empty value such as an unset shell variable."""

    def parse_path(value: str) -> str:
        if not value:
            raise GarfError(f"{flag} is empty. Give a path.")
        return value

    parser.add_argument(flag, type=parse_path, required=required, metavar=metavar, help=help_text)


def add_setting_options(
    parser: argparse.ArgumentParser,
    settings: Iterable[Field[Any]],
    hidden_names: Collection[str] = (),
    inherits_from_model: bool = False,
) -> None:
    """Add --config, and one flag for each setting.

    Args:
        parser: The subcommand's parser.
        settings: Fields that `define_setting` created.
        hidden_names: The settings that are accepted but do not apply, and that --help therefore omits.
        inherits_from_model: Whether a saved model supplies the defaults, except the `per_run` ones.
    """
    parser.add_argument("--config", metavar="FILE", help="YAML file of settings, which flags override")
    group = parser.add_argument_group("settings")
    for setting in settings:
        keywords = _build_flag_keywords(setting, inherits_from_model)
        if setting.name in hidden_names:
            keywords["help"] = argparse.SUPPRESS
        destination = _SETTING_PREFIX + setting.name
        group.add_argument(to_flag(setting.name), dest=destination, default=argparse.SUPPRESS, **keywords)


def get_flag_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Return the settings in `options` that the user gave as flags."""
    return {
        name.removeprefix(_SETTING_PREFIX): value
        for name, value in vars(options).items()
        if name.startswith(_SETTING_PREFIX)
    }


def read_explicit_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Return the settings of the --config file in `options`, overridden by the flags."""
    file_settings = {} if options.config is None else read_config_file(options.config)
    return file_settings | get_flag_settings(options)


def _build_flag_keywords(setting: Field[Any], inherits_from_model: bool) -> dict[str, Any]:
    # argparse applies %-formatting to help texts.
    help_text = setting.metadata["help"].replace("%", "%%")
    if setting.metadata["parser"] in (parse_names, parse_tables):
        return {"nargs": "+", "action": "extend", "metavar": "NAME", "help": help_text}
    if setting.metadata["parser"] is parse_boolean:
        return {"action": argparse.BooleanOptionalAction, "help": help_text}
    default = "the model's" if inherits_from_model and not setting.metadata["per_run"] else setting.default
    if default is not None:
        help_text += f" (default: {default})"
    flag_type = setting.metadata["flag_type"]
    return {"type": flag_type, "metavar": "TEXT" if flag_type is str else "N", "help": help_text}
