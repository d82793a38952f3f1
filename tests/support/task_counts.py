"""Observes the task counts of a Spark job of known duration."""

import threading

from garf_spark.core.task_counts import observe_tasks

POLL_INTERVAL_SECONDS = 0.02


def sample_task_counts(spark, task_milliseconds):
    """Run three tasks of `task_milliseconds` each, and return the distinct (completed, total) counts."""
    samples = set()
    is_finished = threading.Event()

    def poll_counts(get_counts):
        while not is_finished.wait(POLL_INTERVAL_SECONDS):
            samples.add(get_counts()[1:])

    rows = spark.range(3, numPartitions=3)
    with observe_tasks() as get_counts:
        thread = threading.Thread(target=poll_counts, args=(get_counts,))
        thread.start()
        try:
            rows.selectExpr(f"reflect('java.lang.Thread', 'sleep', {task_milliseconds}L)").collect()
        finally:
            is_finished.set()
            thread.join()
    return sorted(samples)
