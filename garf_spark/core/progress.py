"""Stage timings and progress logging."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from garf_spark.core.progress_display import display_progress

logger = logging.getLogger("garf_spark")

# Stage names are stored keys of summary["seconds"]. A stage that is not listed is logged under its name.
_DESCRIPTION_BY_STAGE = {
    "check the key": "validate the key",
    "weigh the rules": "update rule confidences",
}


def describe_stage(name: str) -> str:
    """Return the text under which the stage `name` is shown."""
    return _DESCRIPTION_BY_STAGE.get(name, name)


def format_current_time() -> str:
    """Return the current time in UTC, in the format of ISO 8601."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Progress:
    """Logs the stages of a run, and accumulates their wall-clock time in `seconds_by_stage`."""

    def __init__(self) -> None:
        self.seconds_by_stage: dict[str, float] = {}
        self._started_at = format_current_time()

    def describe_run(self, run_id: str | None) -> dict[str, str]:
        """Return the summary's entries that identify a run that ends now. `run_id` is random by default."""
        return {
            "run_id": run_id or uuid.uuid4().hex[:16],
            "started_at": self._started_at,
            "finished_at": format_current_time(),
        }

    @contextmanager
    def time_stage(self, name: str) -> Iterator[list[str]]:
        """Time the stage `name`. Messages appended to the yielded list are logged when the stage ends."""
        messages: list[str] = []
        logger.info("%s ...", describe_stage(name))
        start_time = time.perf_counter()
        with display_progress(describe_stage(name), logger):
            yield messages
        elapsed_seconds = time.perf_counter() - start_time
        self.seconds_by_stage[name] = round(self.seconds_by_stage.get(name, 0.0) + elapsed_seconds, 3)
        logger.info("    %s", "; ".join([*messages, f"{elapsed_seconds:.1f} s"]))


class SilentProgress(Progress):
    """Neither logs nor times a stage, for a job that is one step of another."""

    @contextmanager
    def time_stage(self, name: str) -> Iterator[list[str]]:
        yield []
