"""Reads the I/O totals of a job from Spark's event log."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from garf_spark.launch.user_config import format_conf_options


@dataclass(frozen=True)
class IoTotals:
    """The bytes written over a whole job, which need not all exist at the same time."""

    shuffle_bytes: int
    spill_bytes: int
    # The intermediate data of a job without a scratch directory.
    checkpoint_bytes: int
    # The output, and the intermediate data of a job with a scratch directory.
    output_bytes: int
    # After compression.
    max_broadcast_bytes: int

    def __str__(self) -> str:
        return ", ".join(
            f"{name.removesuffix('_bytes').replace('_', ' ')} {size / 1e6:,.0f} MB"
            for name, size in vars(self).items()
        )


def configure_event_log(directory: Path) -> list[str]:
    """Create `directory`, and return the spark-submit options that write the event log to it."""
    directory.mkdir()
    return format_conf_options(
        {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": directory.resolve().as_uri(),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.eventLog.logBlockUpdates.enabled": "true",
        }
    )


def read_events(directory: Path, event_type: str) -> Iterator[dict[str, Any]]:
    """Yield the events of `event_type`, such as "TaskEnd", from the only log in `directory`."""
    (log_path,) = directory.glob("[!.]*")
    # Filtering before parsing skips the query plans, which are most of the log.
    prefix = f'{{"Event":"SparkListener{event_type}"'
    with log_path.open(encoding="utf-8") as lines:
        yield from (json.loads(line) for line in lines if line.startswith(prefix))


def measure_io(directory: Path) -> IoTotals:
    """Sum the task metrics and block sizes of the event log in `directory`."""
    tasks = [event["Task Metrics"] for event in read_events(directory, "TaskEnd") if "Task Metrics" in event]
    size_by_block: dict[str, int] = {}
    for event in read_events(directory, "BlockUpdated"):
        # A block is reported again when it is copied, moved or removed.
        block = event["Block Updated Info"]
        block_id = block["Block ID"]
        size_by_block[block_id] = max(
            size_by_block.get(block_id, 0), block["Memory Size"], block["Disk Size"]
        )
    size_by_broadcast: Counter[str] = Counter()
    for block_id, size in size_by_block.items():
        if block_id.startswith("broadcast_"):
            size_by_broadcast[block_id.split("_")[1]] += size
    return IoTotals(
        shuffle_bytes=sum(task["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks),
        spill_bytes=sum(task["Disk Bytes Spilled"] for task in tasks),
        checkpoint_bytes=sum(size for block_id, size in size_by_block.items() if block_id.startswith("rdd_")),
        output_bytes=sum(task["Output Metrics"]["Bytes Written"] for task in tasks),
        max_broadcast_bytes=max(size_by_broadcast.values(), default=0),
    )
