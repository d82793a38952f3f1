"""The bar and the log lines of a long stage, with constructed task counts."""

import io
import logging
import sys
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from garf_spark.core import progress_display
from garf_spark.core.progress import Progress
from garf_spark.core.task_counts import TaskCounts

TIMEOUT_SECONDS = 10


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def polls(monkeypatch):
    """Records each request for the counts, which are 3 of 12 tasks."""
    requests = []

    def get_counts():
        requests.append(None)
        return TaskCounts.from_stages([(7, 3, 12)])

    monkeypatch.setattr(progress_display, "observe_tasks", lambda: nullcontext(get_counts))
    monkeypatch.setattr(progress_display, "has_spark_progress_bar", lambda: False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    return requests


def run_long_stage(monkeypatch, polls):
    for name in ("BAR_DELAY_SECONDS", "BAR_INTERVAL_SECONDS", "LOG_INTERVAL_SECONDS"):
        monkeypatch.setattr(progress_display, name, 0.001)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with Progress().time_stage("count"):
        while not polls and time.monotonic() < deadline:
            time.sleep(0.001)


@pytest.mark.parametrize("is_notebook", [False, True])
def test_long_stage_draws_and_erases_bar(monkeypatch, polls, capsys, is_notebook):
    stream = io.StringIO() if is_notebook else TerminalStream()
    if is_notebook:
        shell = SimpleNamespace(kernel=object())
        monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setattr(sys, "stderr", stream)
    run_long_stage(monkeypatch, polls)
    *_, bar, erased_line, remainder = stream.getvalue().split("\r")
    assert bar.startswith("count:  25% |#")
    assert "3/12 tasks" in bar
    assert (erased_line, remainder) == (" " * len(bar), "")
    assert not capsys.readouterr().out


def test_long_stage_logs_plain_lines_without_terminal(monkeypatch, polls, caplog, capsys):
    caplog.set_level(logging.INFO, "garf_spark")
    run_long_stage(monkeypatch, polls)
    assert "    count: 25% 3/12 tasks of Spark stage 7, 00:00 elapsed" in caplog.messages
    assert all(message.isprintable() for message in caplog.messages)
    assert capsys.readouterr() == ("", "")


def test_short_stage_neither_polls_nor_draws(monkeypatch, polls):
    monkeypatch.setattr(sys, "stderr", TerminalStream())
    with Progress().time_stage("read"):
        pass
    assert not polls
    assert not sys.stderr.getvalue()
