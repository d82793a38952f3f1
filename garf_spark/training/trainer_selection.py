"""Select where the SeqGAN trains: on the driver, or on ranks that Horovod or TorchDistributor launches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import MAX_SAMPLE_ROWS, Settings
from garf_spark.seqgan.config import compute_hardware_scale
from garf_spark.storage.spark_session import is_spark_connect
from garf_spark.training.install_horovod import INSTALL_COMMAND
from garf_spark.training.resources import ClusterResources, has_local_gpu

if TYPE_CHECKING:
    from garf_spark.seqgan.process_group import ProcessGroup

T = TypeVar("T")
MAX_DEFAULT_WORKERS = 8  # applies only if `workers` is not set
# The driver holds the samples as Python strings, so more hardware enlarges them only up to this size.
MAX_SCALED_SAMPLE_CELLS = 20_000_000


@dataclass(frozen=True)
class TrainerConfig:
    trainer: str = "local"  # or "horovod" or "torch"
    workers: int = 1
    use_gpus: bool = False  # whether each rank uses the GPU of its Spark task

    @property
    def has_gpus(self) -> bool:
        """Whether training runs on GPUs: those of the Spark tasks, or the driver's own."""
        return has_local_gpu() if self.trainer == "local" else self.use_gpus

    def __str__(self) -> str:
        if self.trainer == "local":
            return "in this process" + ", on its GPU" * self.has_gpus
        launcher = "Horovod" if self.trainer == "horovod" else "TorchDistributor"
        device = "GPU" if self.use_gpus else "CPU core"
        return f"{launcher} on {self.workers} {device}{'s' * (self.workers > 1)}"

    def scale_sample(self, settings: Settings, column_count: int) -> Settings:
        """Return `settings` with `sample_rows` enlarged for this hardware and `column_count` columns."""
        scaled_rows = settings.sample_rows * compute_hardware_scale(self.workers, self.has_gpus)
        max_rows = min(MAX_SCALED_SAMPLE_CELLS // max(column_count, 1), MAX_SAMPLE_ROWS)
        return replace(settings, sample_rows=max(settings.sample_rows, min(scaled_rows, max_rows)))

    def run_on_ranks(self, job: Callable[[ProcessGroup], T]) -> T:
        """Call `job` with each rank's process group, and return the result of rank 0."""
        # These modules import torch or pyspark.ml, which takes seconds.
        if self.trainer == "horovod":
            from garf_spark.training import horovod_launcher

            return horovod_launcher.launch_ranks(job, self.workers, self.use_gpus)
        if self.trainer == "torch":
            from garf_spark.training import distributor_launcher

            return distributor_launcher.launch_ranks(job, self.workers, self.use_gpus)
        from garf_spark.seqgan.process_group import create_local_group

        return job(create_local_group())


LOCAL_TRAINER = TrainerConfig()


def select_trainer(spark: SparkSession, settings: Settings) -> TrainerConfig:
    """Resolve `settings.trainer` and `settings.workers` against the resources of `spark`."""
    is_default_request = settings.trainer == "auto" and not settings.workers
    # Spark Connect does not expose the task slots from which the default is derived.
    if settings.trainer == "local" or (is_default_request and is_spark_connect(spark)):
        return LOCAL_TRAINER
    resources = ClusterResources.from_session(spark, settings.workers)
    return resolve_trainer(settings.trainer, settings.workers, resources)


def resolve_trainer(trainer: str, workers: int | None, resources: ClusterResources) -> TrainerConfig:
    """Fill in the defaults of a request and validate it.

    Args:
        trainer: "auto", "horovod" or "torch". Only "auto" is ever replaced by another trainer.
        workers: The requested number of ranks, or None for one per task slot.
        resources: The resources of the session.

    Raises:
        GarfError: If `resources` cannot satisfy the request.
    """
    default_workers = min(resources.task_slots or 0, MAX_DEFAULT_WORKERS)
    if trainer == "auto":
        can_use_gpus = resources.has_gpus and (resources.has_horovod or not resources.has_dynamic_allocation)
        if (workers or default_workers * can_use_gpus) < 2:
            return LOCAL_TRAINER
        trainer = "horovod" if resources.has_horovod else "torch"
    if trainer == "horovod" and resources.task_slots is None:
        raise GarfError("Horovod does not run on Spark Connect. Use --trainer torch or --trainer local.")
    if trainer == "horovod" and not resources.has_horovod:
        raise GarfError(
            f"Horovod is not installed. Run `{INSTALL_COMMAND}` on every node, or use --trainer torch."
        )
    if trainer == "torch" and resources.has_dynamic_allocation:
        raise GarfError(
            "TorchDistributor cannot use dynamic allocation. Set spark.dynamicAllocation.enabled=false."
        )
    workers = workers or default_workers
    if not workers:
        raise GarfError("Spark reports no task slots from which to derive the worker count. Set --workers.")
    slots = resources.task_slots
    if slots is not None and not resources.has_dynamic_allocation and workers > slots:
        raise GarfError(
            f"Training on {workers} workers needs as many task slots, and Spark has {slots}. "
            f"Lower --workers, or give Spark more {'GPUs' if resources.has_gpus else 'cores'}."
        )
    return TrainerConfig(trainer, workers, resources.has_gpus)
