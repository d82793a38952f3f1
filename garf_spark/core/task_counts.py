"""The task counts of the Spark stages that are running. This module never imports or starts Spark."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple


class TaskCounts(NamedTuple):
    """The `completed` and `total` tasks of the running Spark stages, which have `stage_ids`."""

    stage_ids: frozenset[int] = frozenset()
    completed: int = 0
    total: int = 0

    @classmethod
    def from_stages(cls, stages: Iterable[tuple[int, int, int]]) -> TaskCounts:
        """Sum `stages`, each of which is an id, a number of completed tasks, and a number of tasks."""
        stages = list(stages)
        # Spark counts a repeated task twice.
        completed = sum(min(completed, total) for _, completed, total in stages)
        return cls(frozenset(stage[0] for stage in stages), completed, sum(stage[2] for stage in stages))


@contextmanager
def observe_tasks() -> Iterator[Callable[[], TaskCounts]]:
    """Yield a function that any thread may call for the current counts. It sets no conf or property."""
    if context := _get_spark_context():
        yield partial(_poll_status_tracker, context, context.getLocalProperty("spark.jobGroup.id"))
        return
    session = _get_connect_session()
    # Before version 4, Spark Connect reports no progress.
    if not hasattr(type(session), "registerProgressHandler"):
        yield TaskCounts
        return
    latest_counts = TaskCounts()
    thread_id = threading.get_ident()

    def record_progress(stages: Iterable[Any] | None, done: bool, **_: object) -> None:
        nonlocal latest_counts
        # The client calls each handler in the thread that runs the query.
        if threading.get_ident() == thread_id:
            latest_counts = TaskCounts.from_stages(
                (stage.stage_id, stage.num_completed_tasks, stage.num_tasks)
                for stage in stages or ()
                if not (done or stage.done)
            )

    session.registerProgressHandler(record_progress)
    try:
        yield lambda: latest_counts
    finally:
        session.removeProgressHandler(record_progress)


def has_spark_progress_bar() -> bool:
    """Return whether the JVM draws a progress bar of its own on standard error."""
    context = _get_spark_context()
    return bool(context and context.getConf().get("spark.ui.showConsoleProgress") == "true")


def _get_spark_context() -> Any:
    context_class = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return getattr(context_class, "_active_spark_context", None)


def _get_connect_session() -> Any:
    session_class = getattr(sys.modules.get("pyspark.sql.connect.session"), "SparkSession", None)
    return session_class and (session_class.getActiveSession() or session_class._default_session)


def _poll_status_tracker(context: Any, job_group: str | None) -> TaskCounts:
    """Notebooks that share a `context` each have a `job_group`, and only its stages are counted."""
    tracker = context.statusTracker()
    stage_ids = set(tracker.getActiveStageIds())
    if job_group:
        job_ids = set(tracker.getActiveJobsIds()) & set(tracker.getJobIdsForGroup(job_group))
        jobs = filter(None, map(tracker.getJobInfo, job_ids))
        stage_ids &= {stage_id for job in jobs for stage_id in job.stageIds}
    stages = filter(None, map(tracker.getStageInfo, stage_ids))
    return TaskCounts.from_stages(
        (stage.stageId, stage.numCompletedTasks, stage.numTasks) for stage in stages
    )
