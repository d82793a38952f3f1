"""Scores the cleaning of a generated table, by recomputing its truth instead of joining with it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.synthetic_table import TableGenerator
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.workflows.scoring import RepairCounts

# An error is repairable if at least this many clean rows have the same value of one of its determinants.
MIN_SUPPORTING_ROWS = 2
CUSTOMER_COLUMNS = ("customer", "customer_name")


@dataclass(frozen=True)
class RepairQuality:
    counts: RepairCounts
    repairable_count: int
    # The number of repairable errors that were repaired.
    repaired_count: int

    def __str__(self) -> str:
        counts = self.counts
        repairable_recall = self.repaired_count / max(self.repairable_count, 1)
        return (
            f"precision {counts.precision:.4f}, recall {counts.recall:.4f} of {counts.error_count:,} errors, "
            f"{repairable_recall:.4f} of the {self.repairable_count:,} repairable ones, "
            f"harm {counts.harm_count:,}"
        )


@dataclass(frozen=True)
class QualityReport:
    overall: RepairQuality
    # In the rows of customers whose number and name are both absent from the sample. Their other values,
    # such as a state, may be in it. Its `cell_count` is 0.
    unsampled: RepairQuality

    def __str__(self) -> str:
        unsampled = self.unsampled if self.unsampled.counts.error_count else "no errors"
        return f"{self.overall}\n  among customers that are not in the sample: {unsampled}"


def list_sampled_customers(dirty: DataFrame) -> set[str]:
    """Return the customer numbers and names in the samples that default settings draw from `dirty`."""
    profile, sample = profile_and_sample_table(SparkTable(dirty), Settings())
    indices = [index for index, column in enumerate(profile.columns) if column.name in CUSTOMER_COLUMNS]
    return {value for rows in (sample.uniform, sample.grouped) for index in indices for value in rows[index]}


def score_cleaned_table(
    generator: TableGenerator, cleaned: DataFrame, sampled_customers: Collection[str]
) -> QualityReport:
    """Compare a cleaned table with its truth.

    Args:
        generator: The generator of the dirty table.
        cleaned: The result of cleaning it, or a new batch. Supporting rows are counted in the first batch.
        sampled_customers: The result of `list_sampled_customers` for the first batch.
    """
    row_count = cleaned.count()
    if row_count != generator.row_count:
        raise ValueError(f"cleaned has {row_count:,} rows, but the input had {generator.row_count:,}")
    is_error = ~F.col("dirty").eqNullSafe(F.col("truth"))
    is_changed = ~F.col("dirty").eqNullSafe(F.col("cleaned"))
    is_repaired = is_error & F.col("cleaned").eqNullSafe(F.col("truth"))
    is_harmed = is_changed & ~is_error
    is_repairable = F.col("is_repairable")
    conditions = [
        is_error,
        is_changed,
        is_repaired,
        is_harmed,
        is_error & is_repairable,
        is_repaired & is_repairable,
    ]
    cells = _select_dirty_or_wrong_cells(generator, cleaned).join(
        _select_repairable_cells(generator, cleaned), ["field", "id"], "left"
    )
    values = cleaned.sparkSession.createDataFrame([(value,) for value in sampled_customers], "value string")
    for name in CUSTOMER_COLUMNS:
        sampled_values = values.select(F.col("value").alias(name), F.lit(True).alias(f"is_sampled_{name}"))
        cells = cells.join(F.broadcast(sampled_values), name, "left")
    is_unsampled = F.coalesce(*(f"is_sampled_{name}" for name in CUSTOMER_COLUMNS)).isNull()
    totals = cells.agg(
        *(F.count_if(condition & scope) for scope in (F.lit(True), is_unsampled) for condition in conditions)
    ).collect()[0]
    return QualityReport(
        overall=RepairQuality(RepairCounts(row_count * len(cleaned.columns), *totals[:4]), *totals[4:6]),
        unsampled=RepairQuality(RepairCounts(0, *totals[6:10]), *totals[10:]),
    )


def _select_dirty_or_wrong_cells(generator: TableGenerator, cleaned: DataFrame) -> DataFrame:
    """Return (field, id, the true CUSTOMER_COLUMNS, dirty, cleaned, truth) for each such cell."""
    cleaned_values = F.array(
        *(field.name for field in generator.fields),
        *(F.col(name).cast("string") for name in generator.measures),
    )
    true_measures = F.array(*(measure.cast("string") for measure in generator.measures.values()))
    rows = generator.add_ground_truth(cleaned.select("id", cleaned_values.alias("cleaned")))
    rows = rows.select(
        "id", "error_field", "error_value", "cleaned", F.concat("truth", true_measures).alias("truth")
    )
    true_customer = [
        F.col("truth")[index].alias(field.name)
        for index, field in enumerate(generator.fields)
        if field.name in CUSTOMER_COLUMNS
    ]
    exploded_cell = F.posexplode(F.arrays_zip("cleaned", "truth")).alias("field", "cell")
    cells = rows.select("id", *true_customer, "error_field", "error_value", exploded_cell)
    is_injected = F.col("field") == F.col("error_field")
    true_value = F.col("cell.truth")
    dirty_value = F.when(is_injected, F.col("error_value")).otherwise(true_value)
    return cells.where(is_injected | ~true_value.eqNullSafe(F.col("cell.cleaned"))).select(
        "field", "id", *CUSTOMER_COLUMNS, dirty_value.alias("dirty"), "cell.*"
    )


def _select_repairable_cells(generator: TableGenerator, cleaned: DataFrame) -> DataFrame:
    """Return (field, id, is_repairable) for each injected error with MIN_SUPPORTING_ROWS clean rows."""
    value_index_by_name = {field.name: field.value_index for field in generator.fields}
    determinants = sorted({names for field in generator.fields for names in field.determinants})
    group_by_determinant = {
        names: F.xxhash64(F.lit(index), *(value_index_by_name[name] for name in names))
        for index, names in enumerate(determinants)
    }
    supported_groups = (
        generator.generate_ids(cleaned.sparkSession)
        .where(generator.draw_error_field().isNull())
        .select(F.explode(F.array(*group_by_determinant.values())).alias("group"))
        .groupBy("group")
        .count()
        .where(F.col("count") >= MIN_SUPPORTING_ROWS)
    )
    groups_by_field = F.array(
        *(
            F.array(*(group_by_determinant[names] for names in field.determinants)).cast("array<long>")
            for field in generator.fields
        )
    )
    return (
        cleaned.select("id", generator.draw_error_field().alias("field"))
        .where(F.col("field").isNotNull())
        .withColumn("group", F.explode(groups_by_field[F.col("field")]))
        .join(supported_groups, "group", "semi")
        .select("field", "id", F.lit(True).alias("is_repairable"))
        .distinct()
    )
