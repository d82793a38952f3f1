"""Fingerprints and key hashes of the rows that a model has learned."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from garf_spark.counting import distinct_tuples
from garf_spark.counting.distinct_tuples import KEY_HASH
from garf_spark.execution import spark_compat
from garf_spark.execution.dataset import BlockDataset

KEYS_SCHEMA = f"{KEY_HASH} bigint"


@dataclass(frozen=True)
class LearnedBatch:
    """One batch of learned rows.

    Attributes:
        row_count: The number of rows.
        fingerprint: A checksum of the columns that rules read.
        id_fingerprint: A checksum of the identifier columns. It is None in a model of an earlier release.
    """

    row_count: int
    fingerprint: str
    id_fingerprint: str | None = None

    @classmethod
    def from_distinct_tuples(cls, tuples: BlockDataset, row_count: int) -> LearnedBatch:
        """Read the checksums in `tuples`, which `aggregate_distinct_tuples` built from `row_count` rows."""
        return cls(row_count, *distinct_tuples.collect_fingerprints(tuples))

    def is_retry_of(self, earlier_batch: LearnedBatch) -> bool:
        """Whether this batch equals `earlier_batch` in every field that the latter has stored."""
        return earlier_batch in (self, replace(self, id_fingerprint=None))


@dataclass(frozen=True)
class LearnedKeys:
    """The distinct 64-bit hashes of the keys that a model has learned."""

    columns: tuple[str, ...]
    # A numpy array on the driver, or a DataFrame of KEYS_SCHEMA for a large model.
    hashes: Any

    def to_frame(self, spark: SparkSession) -> DataFrame:
        """Return the hashes as a DataFrame of KEYS_SCHEMA in the session `spark`."""
        if not isinstance(self.hashes, np.ndarray):
            return self.hashes
        return spark_compat.create_dataframe_from_arrow(
            spark, [pa.RecordBatch.from_pydict({KEY_HASH: self.hashes})], KEYS_SCHEMA
        )

    def collect_to_driver(self) -> LearnedKeys:
        """Return a copy with the hashes on the driver. The caller must have bounded their number."""
        if isinstance(self.hashes, np.ndarray):
            return self
        return replace(self, hashes=spark_compat.collect_arrow(self.hashes)[KEY_HASH].to_numpy())
