"""Running a function on each file of a directory: on the driver or, for a large input, on the executors."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.storage import files, hadoop
from garf_spark.storage.paths import is_local_path, join_path

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def map_file_pairs(
    spark: SparkSession,
    function: Callable[[str, str], Any],
    pairs: list[tuple[str, str]],
    size_bytes: int,
    config: IoConfig = DEFAULT_IO_CONFIG,
) -> list[Any]:
    """Call `function(source, target)` for each pair of paths.

    Args:
        spark: The session that runs the calls for a large input.
        function: Must be idempotent, because Spark may retry it. Its result must be small and JSON-encodable.
        pairs: The source and target paths.
        size_bytes: The total size of the source files.
        config: The size up to which the driver makes the calls.

    Returns:
        The results, in the order of `pairs`.
    """
    results: dict[int, Any] = {}
    if len(pairs) > 1 and size_bytes > config.max_driver_bytes:
        task_count = min(len(pairs), size_bytes // max(config.max_driver_bytes // 2, 1))
        with _create_probes(*pairs[0]) as size_by_probe:
            run_task = partial(_run_task, function, pairs, size_by_probe)
            rows = spark.range(0, len(pairs), 1, task_count).mapInArrow(run_task, "outcome string").collect()
        for index, error_message, result in sorted(json.loads(row.outcome) for row in rows):
            if error_message:
                raise GarfError(error_message)
            results[index] = result
        if len(results) < len(pairs):
            logger.info("    pyarrow on the executors cannot open %s or %s, so the driver does.", *pairs[0])
    return [results[index] if index in results else function(*pair) for index, pair in enumerate(pairs)]


@contextmanager
def _create_probes(source: str, target: str) -> Iterator[dict[str, int]]:
    """Yield the sizes of files that an executor must find before it opens `source` and `target`.

    The driver opens a URI through Hadoop. Python on an executor has no JVM, so it uses pyarrow, which may
    lack the scheme or the credentials, or have another endpoint.
    """
    if hadoop.get_driver_jvm() is None or (is_local_path(source) and is_local_path(target)):
        yield {}
        return
    size_by_probe = {source: files.get_file_info(source).size}
    if target == source:
        yield size_by_probe
        return
    probe_path = join_path(target.rpartition("/")[0], files.UNFINISHED_PREFIX + uuid.uuid4().hex)
    files.write_bytes(probe_path, b"")
    try:
        yield size_by_probe | {probe_path: 0}
    finally:
        files.delete_path(probe_path)


def _run_task(
    function: Callable[[str, str], Any],
    pairs: list[tuple[str, str]],
    size_by_probe: dict[str, int],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Yield the outcome for each index in `batches`. Omit those that only the driver can process."""
    for index in chain.from_iterable(batch.column(0).to_pylist() for batch in batches):
        try:
            if any(files.get_file_info(path).size != size for path, size in size_by_probe.items()):
                return
            outcome = [index, None, function(*pairs[index])]
        except (GarfError, OSError) as error:
            if size_by_probe:
                return
            if isinstance(error, OSError):
                raise
            # Returned, not raised: Spark would retry the task and wrap the message in a stack trace.
            outcome = [index, str(error), None]
        yield pa.RecordBatch.from_pydict({"outcome": [json.dumps(outcome)]})
        if outcome[1]:
            return
