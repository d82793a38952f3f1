"""Reduce the output of failed ranks to a one-line error."""

from __future__ import annotations

import re

# The errors that the remaining ranks raise after one has exited.
_SECONDARY_ERROR = re.compile(
    r"HorovodInternalError|Horovod has been shut down|Connection (closed|reset)|ECONNRESET"
)


class TrainingError(RuntimeError):
    """A rank of a distributed training failed."""


def build_rank_error(launcher: str, output: str) -> TrainingError:
    """Name the first primary exception in `output`, the log of the ranks that `launcher` started."""
    exceptions = re.findall(r"(?m)^(?:\S*[:\]] ?)?([\w.]*(?:Error|Exception)(?:: .*)?)$", output)
    causes = [line for line in exceptions if not _SECONDARY_ERROR.search(line)]
    # A rank that stalled or was killed has raised no exception.
    fallback = "it stalled" if "stalled" in output else "it was killed or lost, possibly out of memory"
    cause = causes[0] if causes else fallback
    return TrainingError(f"A rank of {launcher} failed: {cause}")
