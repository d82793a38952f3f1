"""Launch ranks in Spark tasks with horovod.spark. They communicate over NCCL, or Gloo on CPUs."""

from __future__ import annotations

import io
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.seqgan.process_group import ProcessGroup, create_horovod_group, select_task_device
from garf_spark.training.errors import build_rank_error

T = TypeVar("T")
START_TIMEOUT_SECONDS = 120
RANK_ENVIRONMENT = {
    "HOROVOD_CYCLE_TIME": "0.5",  # the polling interval for tensors to reduce, in milliseconds
    "HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": "300",  # by default, ranks wait for a stalled one indefinitely
    "OMP_NUM_THREADS": "1",
}


def launch_ranks(job: Callable[[ProcessGroup], T], workers: int, use_gpus: bool) -> T:
    """Call `job` on every rank, and return the result of rank 0.

    Args:
        job: A picklable function of the rank's `ProcessGroup`.
        workers: The number of ranks.
        use_gpus: Whether each rank uses the GPU of its Spark task.

    Raises:
        GarfError: If the ranks do not start in time, or the caller is not the main thread.
        TrainingError: If a rank fails.
    """
    import horovod.spark
    from horovod.runner.common.util.timeout import TimeoutException
    from horovod.runner.util.network import get_local_intfs

    if threading.current_thread() is not threading.main_thread():
        raise GarfError("Horovod starts only from the main thread. Call garf there, or use trainer='torch'.")
    spark = SparkSession.active()
    output = io.StringIO()
    try:
        with _isolate_process_hooks():
            return horovod.spark.run(
                _run_rank,
                args=(job, use_gpus),
                num_proc=workers,
                use_gloo=True,
                start_timeout=START_TIMEOUT_SECONDS,
                nics=get_local_intfs()
                if spark.conf.get("spark.driver.host") in ("127.0.0.1", "localhost")
                else None,
                executable=spark.sparkContext.pythonExec,
                env=RANK_ENVIRONMENT,
                stdout=output,
                stderr=output,
                verbose=0,
            )[0]
    except TimeoutException as error:
        raise GarfError(
            f"Horovod's {workers} ranks did not all start within {START_TIMEOUT_SECONDS} s. "
            "Free task slots, or lower --workers."
        ) from error
    except RuntimeError as error:
        error.args = (*error.args, output.getvalue())
        raise build_rank_error("Horovod", output.getvalue()) from error


@contextmanager
def _isolate_process_hooks() -> Iterator[None]:
    """Restore the signal handlers that Horovod replaces, and hide its traceback on cancelling its own job."""
    handlers = {signum: signal.getsignal(signum) for signum in (signal.SIGINT, signal.SIGTERM)}
    original_hook = threading.excepthook
    threading.excepthook = lambda hook_arguments: (
        None if "horovod.spark.run" in str(hook_arguments.exc_value) else original_hook(hook_arguments)
    )
    try:
        yield
    finally:
        threading.excepthook = original_hook
        for signum, handler in handlers.items():
            signal.signal(signum, handler)


def _run_rank(job: Callable[[ProcessGroup], T], use_gpus: bool) -> T | None:
    import horovod.torch as hvd
    from horovod.spark.task import get_available_devices

    hvd.init()
    process_group = create_horovod_group(select_task_device(get_available_devices() if use_gpus else []))
    result = job(process_group)
    process_group.all_reduce_and(True)  # a barrier: the first rank to shut down aborts all pending operations
    hvd.shutdown()
    return None if process_group.rank else result
