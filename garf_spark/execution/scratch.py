"""Storage for the intermediate tables of a job, and their lifetime."""

from __future__ import annotations

import atexit
import uuid
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.execution.spark_compat import IS_SPARK_4, has_checkpoints, write_block_frame
from garf_spark.storage.files import create_spark_reader
from garf_spark.storage.paths import join_path, to_spark_path
from garf_spark.storage.scratch_directory import create_scratch_directory
from garf_spark.storage.spark_session import is_spark_connect

# Scratch spaces that no result closes, each with a predicate for whether its data is still referenced.
_pending_cleanup: dict[ScratchSpace, Callable[[], bool]] = {}
_retained_frames: dict[int, DataFrame] = {}


def retain_dataframe(frame: DataFrame | None) -> None:
    """On Spark Connect, keep `frame` and its scratch data alive until Python exits.

    Call this when the user receives a DataFrame derived from `frame`. Spark Connect cannot detect when the
    last derived DataFrame is released.
    """
    if frame is not None and is_spark_connect(frame.sparkSession):
        _retained_frames[id(frame)] = frame


class ScratchSpace:
    """Holds the intermediate tables of a job until it is closed, at the latest when Python exits.

    With a location, the tables are Parquet files, which work on every type of compute and survive the loss of
    an executor. Without one they are local checkpoints, which Spark also frees with the last reference.

    Attributes:
        location: The parent directory of the Parquet files, or None.
        is_closed: Whether the tables have been deleted.
    """

    def __init__(self, spark: SparkSession, location: str | None) -> None:
        """Create an empty space in `spark` at `location`, and close earlier ones that are unreferenced."""
        self._spark = spark
        self.location = location
        self.is_closed = False
        self._directory: str | None = None
        self._cleanup_stack = ExitStack()
        # On a classic session: a JVM weak reference to each table.
        self._tracked_tables: list[Any] = []
        for scratch, is_referenced in list(_pending_cleanup.items()):
            if not is_referenced():
                scratch.close()

    def validate_available(self) -> None:
        """Raise GarfError now if `materialize` would have nowhere to store a table."""
        if not self.location and not has_checkpoints(self._spark):
            raise GarfError(
                "The input is too large to process on the driver, and this session has no checkpoints. "
                'Set scratch="directory" to storage that both Spark and this process can reach, '
                "such as a volume."
            )
        if self.location and not self._directory:
            self._directory = self._cleanup_stack.enter_context(create_scratch_directory(self.location))
            atexit.register(self.close)

    def materialize(self, frame: DataFrame) -> DataFrame:
        """Compute `frame` now, and return it without its lineage."""
        if not self.location:
            return self._checkpoint_stage(frame)
        return self._write_files(frame, write_block_frame)

    def materialize_input(self, frame: DataFrame) -> DataFrame:
        """Like `materialize`, for a `frame` with the rows of the caller's table."""
        if self.location:
            return self._write_files(frame, lambda rows, path: rows.write.parquet(to_spark_path(path)))
        checkpoint = self._create_checkpoint(frame)
        if not is_spark_connect(self._spark):
            rdd_id = checkpoint._jdf.queryExecution().analyzed().rdd().id()
            self._cleanup_stack.callback(self._free_large_input, rdd_id)
        return checkpoint

    def close_when_unreferenced(self, frame: DataFrame | None) -> None:
        """Let a later job close this space once nothing derived from `frame` exists; for None, close now."""
        if frame is None:
            self.close()
        elif self._directory and is_spark_connect(self._spark):
            reference = weakref.ref(frame)
            _pending_cleanup[self] = lambda: reference() is not None
        elif self._directory:
            _pending_cleanup[self] = self._is_referenced

    def close(self) -> None:
        """Delete all tables. This is idempotent."""
        self.is_closed = True
        _pending_cleanup.pop(self, None)
        atexit.unregister(self.close)
        # A stopped session has already freed its checkpoints.
        with suppress(Py4JError, ConnectionError):
            self._cleanup_stack.close()

    def _free_large_input(self, rdd_id: int) -> None:
        """A small input is left to Spark's garbage collection: its result needs no other scratch data."""
        if self._tracked_tables:
            self._spark.sparkContext._jsc.sc().unpersistRDD(rdd_id, False)

    def _write_files(self, frame: DataFrame, write: Callable[[DataFrame, str], None]) -> DataFrame:
        self.validate_available()
        path = join_path(str(self._directory), uuid.uuid4().hex)
        write(frame, path)
        materialized = create_spark_reader(self._spark).schema(frame.schema).parquet(to_spark_path(path))
        if not is_spark_connect(self._spark):
            # The file relation, which every plan derived from `materialized` shares.
            self._track_table(materialized._jdf.queryExecution().analyzed().productElement(0))
        return materialized

    def _create_checkpoint(self, frame: DataFrame) -> DataFrame:
        # On disk, which only Spark 4 offers: the heap is needed for the broadcast of the row updates.
        options = {"storageLevel": StorageLevel.DISK_ONLY} if IS_SPARK_4 else {}
        try:
            return frame.localCheckpoint(**options)  # type: ignore[arg-type]
        except Exception:
            self.validate_available()
            raise

    def _checkpoint_stage(self, frame: DataFrame) -> DataFrame:
        checkpoint = self._create_checkpoint(frame)
        if not is_spark_connect(self._spark):
            rdd = checkpoint._jdf.queryExecution().analyzed().rdd()
            self._cleanup_stack.callback(self._spark.sparkContext._jsc.sc().unpersistRDD, rdd.id(), False)
            self._track_table(rdd)
        return checkpoint

    def _track_table(self, java_table: Any) -> None:
        reference = self._spark._jvm.java.lang.ref.WeakReference(java_table)  # type: ignore[union-attr]
        self._tracked_tables.append(reference)

    def _is_referenced(self) -> bool:
        """Whether any table is still referenced."""
        is_running = self._spark.sparkContext._jsc is not None
        return is_running and any(reference.get() is not None for reference in self._tracked_tables)
