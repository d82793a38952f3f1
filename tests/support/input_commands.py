"""Running the command line in this process, with or without SeqGAN training."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from garf_spark.cli import main
from garf_spark.engine import jobs
from garf_spark.engine.learning import fit_model
from tests.support.cleaning_runs import WITHOUT_TRAINING


@contextmanager
def disable_training():
    """Enumerate dependencies in the `with` block. The command line and the public API have no such option."""

    def fit_without_training(table, settings, progress, scratch, config, ablation, *arguments):
        return fit_model(table, settings, progress, scratch, config, WITHOUT_TRAINING, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "fit_model", fit_without_training)
        yield


def run_garf_command(command, **flags):
    """Run `command` with `flags`, and return the summary of its output, if there is one."""
    arguments = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
    ]
    assert main([command, *arguments]) == 0
    summary_path = Path(str(flags["output"]), "summary.json")
    return json.loads(summary_path.read_text()) if summary_path.exists() else {}


def capture_error_line(capsys, command, exit_status=2, **flags):
    """Run a `command` that must fail with `exit_status`, and return the last line of its standard error."""
    with pytest.raises(SystemExit) as exit_info:
        run_garf_command(command, **flags)
    assert exit_info.value.code == exit_status
    return capsys.readouterr().err.splitlines()[-1]
