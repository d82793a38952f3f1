"""Shows the progress of a long stage: as a bar on a terminal or in a notebook, and otherwise as log lines."""

from __future__ import annotations

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from garf_spark.core.task_counts import TaskCounts, has_spark_progress_bar, observe_tasks

# A shorter stage shows nothing, and Spark is not polled.
BAR_DELAY_SECONDS = 2.0
BAR_INTERVAL_SECONDS = 0.5
LOG_INTERVAL_SECONDS = 15.0
_MAX_BAR_WIDTH = 100


@contextmanager
def display_progress(description: str, logger: logging.Logger) -> Iterator[None]:
    """Show, from another thread, the progress of the stage `description`, which is the `with` block.

    Args:
        description: The stage's name.
        logger: Receives the lines if standard error cannot show a bar.
    """
    bar = _ProgressBar() if _can_draw_bar() else None
    if not bar and not logger.isEnabledFor(logging.INFO):
        yield
        return
    is_finished = threading.Event()

    def update_display(get_counts: Callable[[], TaskCounts]) -> None:
        meter = _StageMeter(description)
        timeout = BAR_DELAY_SECONDS if bar else LOG_INTERVAL_SECONDS
        while not is_finished.wait(timeout):
            timeout = BAR_INTERVAL_SECONDS if bar else LOG_INTERVAL_SECONDS
            # The stage itself reports a lost session, and a closed stream must not fail it.
            with suppress(Exception):
                if bar:
                    bar.draw_text(meter.format_bar(get_counts()))
                else:
                    logger.info("    %s", meter.format_line(get_counts()))

    with observe_tasks() as get_counts:
        thread = threading.Thread(target=update_display, args=(get_counts,), daemon=True)
        thread.start()
        if bar:
            logger.addFilter(bar.erase_text)
        try:
            yield
        finally:
            is_finished.set()
            thread.join()
            if bar:
                logger.removeFilter(bar.erase_text)
                bar.erase_text()


def _can_draw_bar() -> bool:
    if os.environ.get("TQDM_DISABLE"):
        return False
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    if get_shell and hasattr(get_shell(), "kernel"):
        return True
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal and not has_spark_progress_bar()


class _ProgressBar:
    """One line of standard error that is redrawn in place."""

    def __init__(self) -> None:
        self._length = 0

    def draw_text(self, text: str) -> None:
        """Replace the line with `text`."""
        print("\r" + text.ljust(self._length), end="", file=sys.stderr, flush=True)
        self._length = len(text)

    def erase_text(self, _record: logging.LogRecord | None = None) -> bool:
        """Clear the line. As a logging filter, this precedes each record and accepts it."""
        if self._length:
            print("\r" + " " * self._length + "\r", end="", file=sys.stderr, flush=True)
            self._length = 0
        return True


class _StageMeter:
    """Formats the progress of the stage `description`, which runs a sequence of Spark stages.

    Spark plans each of them only when the previous one has ended, so the fraction refers to the current one.
    """

    def __init__(self, description: str) -> None:
        self._description = description
        self._start_time = time.perf_counter()

    def format_line(self, counts: TaskCounts) -> str:
        """Return `counts` and the elapsed time as plain text."""
        return self._format_meter(counts, "{percentage:.0f}%", None)

    def format_bar(self, counts: TaskCounts) -> str:
        """Return `counts` and the elapsed time with a bar, within the terminal's width."""
        width = min(shutil.get_terminal_size().columns - 1, _MAX_BAR_WIDTH)
        return self._format_meter(counts, "{percentage:3.0f}% |{bar}|", width)

    def _format_meter(self, counts: TaskCounts, fraction_format: str, width: int | None) -> str:
        from tqdm import tqdm

        tasks_format = ""
        if counts.total:
            tasks_format = f"{fraction_format} {{n}}/{{total}} tasks of Spark stage {max(counts.stage_ids)}, "
        return str(
            tqdm.format_meter(
                counts.completed,
                counts.total,
                time.perf_counter() - self._start_time,
                ncols=width,
                prefix=self._description,
                ascii="utf" not in str(sys.stderr.encoding).lower(),
                bar_format=f"{{desc}}: {tasks_format}{{elapsed}} elapsed",
            )
        )
