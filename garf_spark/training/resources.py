"""The resources that a Spark session offers for training."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from importlib.util import find_spec

from pyspark.sql import SparkSession

from garf_spark.execution.spark_compat import get_conf
from garf_spark.storage.spark_session import has_local_master, is_spark_connect

EXECUTOR_TIMEOUT_SECONDS = 30
GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")  # of NVIDIA's driver on Linux, and under WSL


@dataclass(frozen=True)
class ClusterResources:
    task_slots: int | None  # the limit on concurrent tasks; None on Spark Connect, which has no SparkContext
    has_gpus: bool = False  # each task has exactly one GPU
    has_dynamic_allocation: bool = False
    has_horovod: bool = False

    @staticmethod
    def from_session(spark: SparkSession, workers: int | None) -> ClusterResources:
        """Inspect `spark`, waiting up to `EXECUTOR_TIMEOUT_SECONDS` for `workers` task slots to register."""
        has_gpus = float(get_conf(spark, "spark.task.resource.gpu.amount") or 0) == 1
        if is_spark_connect(spark):
            return ClusterResources(None, has_gpus)
        is_dynamic = str(get_conf(spark, "spark.dynamicAllocation.enabled")).lower() == "true"
        timeout = 0 if is_dynamic or has_local_master(spark) else EXECUTOR_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout
        # Without `workers`, a GPU cluster is expected to start the configured number of executors.
        expected_slots = workers or has_gpus * max(int(get_conf(spark, "spark.executor.instances") or 0), 2)
        while (slots := _count_task_slots(spark)) < max(expected_slots, 1) and time.monotonic() < deadline:
            time.sleep(0.5)
        return ClusterResources(slots, has_gpus, is_dynamic, find_spec("horovod") is not None)


def has_local_gpu() -> bool:
    """Return whether torch can use a GPU in this process. Without a GPU driver, torch is not imported."""
    if not any(map(os.path.exists, GPU_DEVICE_FILES)):
        return False
    import torch

    return torch.cuda.is_available()


def _count_task_slots(spark: SparkSession) -> int:
    """Return Spark's own count, which accounts for spark.task.cpus and GPUs."""
    context = spark.sparkContext._jsc.sc()
    return int(context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile()))
