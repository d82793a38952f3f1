"""Formats the command that applies the decisions of a review to the input of the reviewed run."""

from __future__ import annotations

import shlex
import zlib
from collections.abc import Mapping
from typing import Any

from garf_spark.core.settings import TRAINING_SETTINGS, Settings

# The next run has other rules and a new output directory, and must not learn its rows again. With the same
# `run_id`, it would replace the metrics of the reviewed run.
_OMITTED_SETTINGS = ("rules", "overwrite", "update", "run_id")


def select_repeated_settings(settings: Settings, model_settings: Settings | None) -> dict[str, Any]:
    """Return the `settings` of a run that the next run must be given, by name.

    Args:
        settings: The settings of the reviewed run.
        model_settings: The settings of the model that the next run applies, or None if it learns one.
    """
    defaults = (model_settings.derive_run_settings() if model_settings else Settings()).to_keywords()
    omitted_names = {*_OMITTED_SETTINGS, *(TRAINING_SETTINGS if model_settings else ())}
    return {
        name: value
        for name, value in settings.to_keywords().items()
        if name not in omitted_names and value != defaults[name]
    }


def format_shell_command(command_name: str, options: Mapping[str, Any], reviewed_run_id: str) -> str:
    """Return the command line of `garf command_name` with `options` as flags, and a new output directory."""
    # The suffix keeps the output of a second review from colliding with that of the first.
    output_directory = f"reviewed-{zlib.crc32(reviewed_run_id.encode()):08x}"
    arguments = ["garf", command_name]
    for name, value in {**options, "output": output_directory}.items():
        arguments += _format_flag(name, value)
    return " ".join(map(_quote_argument, arguments))


def _format_flag(name: str, value: object) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    texts = list(map(str, value if isinstance(value, tuple) else [value]))
    # As a separate argument, such a value would be parsed as a flag.
    if any(text.startswith("-") for text in texts):
        return [f"--{flag}={text}" for text in texts]
    return [f"--{flag}", *texts]


def _quote_argument(argument: str) -> str:
    """Quote `argument` for a shell. Control characters need `$'...'`, since they are never displayed raw."""
    if argument.isprintable():
        return shlex.quote(argument)
    escaped = "".join(
        character
        if character.isprintable() and character not in "\\'"
        else "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
        for character in argument
    )
    return f"$'{escaped}'"
