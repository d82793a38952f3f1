"""What a report needs from the audit table besides the findings. One scan computes it, in bounded memory."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from garf_spark.cleanex.thresholds import ThresholdComparison, list_thresholds
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.formats.arrow_reader import open_parquet, read_parquet_batches
from garf_spark.repair.audit import FORCED_PROBABILITY
from garf_spark.repair.column_totals import PROBABILITY_SCALE
from garf_spark.report.row_preview import RowPreview
from garf_spark.storage import files
from garf_spark.storage.paths import is_local_path, join_path

# Lower bounds of the probability bands, in descending order. One more band lies below the last bound.
BAND_LOWER_BOUNDS = (0.999, 0.99, 0.95, 0.9)
# Up to this size, reading the audit table on the driver is cheaper than starting Python workers on it.
MAX_COLLECTED_ROWS = 20_000
# A key that repeats can match any number of audit rows.
_MAX_PREVIEW_CHANGES = 10_000
# The driver receives one digest from each task.
_MAX_TASKS = 32
_MAX_THREADS = 4
_AUDIT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("row", "row_after", "column", "old_value", "new_value", "kind", "rule")]
    + [("position", pa.int64()), ("copies", pa.int64()), ("probability", pa.float64())]
    + [("applied", pa.bool_()), ("change_type", pa.string()), ("changed_over_time", pa.bool_())]
)
# Defaults for the columns that the audit table of an earlier release lacks.
_COLUMN_DEFAULTS = {"change_type": "", "changed_over_time": False}
_TOTAL_KEYS = ["column", "kind", "change_type", "changed_over_time", "applied", "has_value", "level"]
_SUMS = ["cells", "millionths"]
# One row of a table, by column name.
Record = dict[str, Any]


@dataclass(frozen=True)
class AuditDigest:
    """Aggregates of audit rows. `cells` counts their cells, and `millionths` sums the scaled probabilities.

    Attributes:
        totals: All rows by `_TOTAL_KEYS`. `level` is the highest bound or threshold that they reach.
        rule_totals: The applied changes by `rule_index`, which refers to `AuditScan.rule_texts`.
        preview_changes: The applied changes of the rows in the `RowPreview`.
    """

    totals: pa.Table
    rule_totals: pa.Table
    preview_changes: pa.Table

    def __add__(self, other: AuditDigest) -> AuditDigest:
        return AuditDigest(
            _sum_by_keys(pa.concat_tables([self.totals, other.totals]), _TOTAL_KEYS),
            _sum_by_keys(pa.concat_tables([self.rule_totals, other.rule_totals]), ["rule_index"]),
            pa.concat_tables([self.preview_changes, other.preview_changes])[:_MAX_PREVIEW_CHANGES],
        )

    def compare_thresholds(self, min_probability: float) -> ThresholdComparison:
        """Compare the run's `min_probability` with other thresholds."""
        totals = self.totals.to_pylist()
        forced_count = sum(total["cells"] for total in totals if is_forced(total))
        estimates = (total for total in totals if total["level"] < FORCED_PROBABILITY)
        return ThresholdComparison(estimates, min_probability, forced_count)


def is_forced(total: Record) -> bool:
    """Whether the user's own input forces the changes in `total`, a row of `AuditDigest.totals`."""
    return bool(total["applied"] and total["level"] == FORCED_PROBABILITY)


@dataclass(frozen=True)
class AuditScan:
    """The parameters of a scan of the audit table.

    Attributes:
        min_probability: The run's threshold.
        rule_texts: The rules whose changes are counted.
        preview: The rows whose changes are listed.
    """

    min_probability: float
    rule_texts: pa.Array
    preview: RowPreview

    def scan_table(self, audit: DataFrame, row_count: int, directory: str | None = None) -> AuditDigest:
        """Compute the digest of an audit table. A large one on remote storage is read by the executors.

        Args:
            audit: The audit table.
            row_count: An upper bound of its size.
            directory: Where `audit` is stored as Parquet, if it is.
        """
        if directory and (is_local_path(directory) or row_count <= MAX_COLLECTED_ROWS):
            return self._scan_files(directory)
        audit = audit.select(*(name for name in _AUDIT_SCHEMA.names if name in audit.columns))
        if row_count <= MAX_COLLECTED_ROWS:
            return self.scan_batches(collect_arrow(audit).to_batches())
        # The executors need only the identifiers of the preview's rows.
        scan = AuditScan(
            self.min_probability, self.rule_texts, RowPreview(self.preview.id_column, self.preview.row_ids)
        )

        def scan_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield pa.RecordBatch.from_pydict({"digest": [pickle.dumps(scan.scan_batches(batches))]})

        rows = audit.coalesce(_MAX_TASKS).mapInArrow(scan_partition, "digest binary").collect()
        return sum((pickle.loads(row.digest) for row in rows), self.scan_batches([]))

    def scan_batches(self, batches: Iterable[pa.RecordBatch]) -> AuditDigest:
        """Compute the digest of the audit rows in `batches`."""
        digests = (self._aggregate_rows(pa.Table.from_batches([batch])) for batch in batches)
        return sum(digests, self._aggregate_rows(_AUDIT_SCHEMA.empty_table()))

    def _scan_files(self, directory: str) -> AuditDigest:
        def scan_file(name: str) -> AuditDigest:
            file = open_parquet(join_path(directory, name))
            return self.scan_batches(read_parquet_batches(file, _MAX_THREADS))

        names = [name for name in files.list_file_sizes(directory) if name.endswith(".parquet")]
        with ThreadPoolExecutor(min(pa.cpu_count(), _MAX_THREADS)) as pool:
            return reduce(AuditDigest.__add__, pool.map(scan_file, names), self.scan_batches([]))

    def _aggregate_rows(self, rows: pa.Table) -> AuditDigest:
        for name in _COLUMN_DEFAULTS.keys() - rows.column_names:
            rows = rows.append_column(name, pa.repeat(_COLUMN_DEFAULTS[name], len(rows)))
        rows = rows.select(_AUDIT_SCHEMA.names).cast(_AUDIT_SCHEMA)
        probability = rows["probability"].to_numpy()
        levels = np.unique(
            [0, *list_thresholds(self.min_probability), *BAND_LOWER_BOUNDS, FORCED_PROBABILITY]
        )
        derived_columns = {
            "has_value": rows["new_value"].is_valid(),
            "level": levels[np.searchsorted(levels, probability, side="right") - 1],
            "rule_index": pc.index_in(rows["rule"], self.rule_texts),
            "cells": rows["copies"],
            "millionths": np.rint(probability * PROBABILITY_SCALE).astype(np.int64)
            * rows["copies"].to_numpy(),
        }
        measures = pa.table({name: rows[name] for name in rows.column_names} | derived_columns)
        is_counted = pc.and_(rows["applied"], measures["rule_index"].is_valid())
        is_previewed = pc.and_(rows["applied"], pc.is_in(rows[self.preview.id_column], self.preview.row_ids))
        return AuditDigest(
            _sum_by_keys(measures, _TOTAL_KEYS),
            _sum_by_keys(measures.select(["rule_index", *_SUMS]).filter(is_counted), ["rule_index"]),
            rows.filter(is_previewed),
        )


def _sum_by_keys(rows: pa.Table, keys: list[str]) -> pa.Table:
    groups = rows.group_by(keys).aggregate([(name, "sum") for name in _SUMS])
    return groups.select([*keys, *(f"{name}_sum" for name in _SUMS)]).rename_columns([*keys, *_SUMS])
