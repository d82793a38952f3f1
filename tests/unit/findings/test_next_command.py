"""The command that applies the decisions of a review."""

import subprocess
from dataclasses import replace

from garf_spark.commands.cleaning import build_job_arguments
from garf_spark.commands.parser import parse_arguments
from garf_spark.core.settings import Settings
from garf_spark.findings.next_command import format_shell_command, select_repeated_settings


def test_apply_repeats_only_the_settings_that_the_model_does_not_supply():
    settings = Settings(key=("id",), quarantine=True, trainer="torch", run_id="nightly", overwrite=True)
    assert select_repeated_settings(settings, settings) == {"quarantine": True}
    assert select_repeated_settings(settings, replace(settings, normalize=False))["normalize"] is True
    assert select_repeated_settings(settings, None) == {
        "key": ("id",),
        "quarantine": True,
        "trainer": "torch",
    }


def test_shell_passes_every_value_unchanged():
    settings = {
        "key": ("-id", "order no"),
        "where": "town = 'é\\'\n\tAND price > 0",
        "delimiter": "\x01",
        "escape": "\\",
        "header": False,
    }
    paths = {"model": "Ann's run/model", "input": "$HOME *.csv"}
    command = format_shell_command("apply", paths | settings, "3f9a1c2e")

    output = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"], encoding="utf-8")
    arguments = build_job_arguments(parse_arguments(output.split("\0")[1:-1]))

    assert command.isprintable()
    assert (arguments.model_path, arguments.input_path) == (paths["model"], paths["input"])
    assert arguments.output_path == "reviewed-d38fd1ab"
    assert arguments.settings == Settings(**settings)


def test_run_ids_with_one_prefix_get_different_output_directories():
    assert len({format_shell_command("apply", {}, f"scheduled__2025-01-0{day}") for day in (1, 2)}) == 2
