import pytest
from pyspark.sql import functions as F

from garf_spark.core.settings import Settings
from garf_spark.execution.limits import MAX_CELL_BYTES
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.rules.column_profile import ColumnRole

ROW_COUNT = 60_000
SAMPLE_SIZE = 1_000
# The column indices of `large_table`.
A, B, DERIVED, ENTITY, ID, NAME = range(6)


def generate_random_column(salt, distinct_count):
    return F.pmod(F.xxhash64("id", F.lit(salt)), F.lit(distinct_count))


def profile_dataframe(dataframe, **settings):
    return profile_and_sample_table(SparkTable(dataframe), Settings(**settings))


def count_groups(rows, columns, min_size=3):
    return (rows.groupby(columns).size() >= min_size).sum()


@pytest.fixture(scope="module")
def large_table(spark):
    """One entity has half of the rows and the others have three each. `a` and `b` determine `derived`."""
    entity = F.when(F.col("id") % 2 == 0, F.lit(7)).otherwise(F.floor(F.col("id") / 6) + 11)
    dataframe = spark.range(ROW_COUNT, numPartitions=2).withColumns(
        {"entity": entity, "a": generate_random_column(1, 100), "b": generate_random_column(2, 100)}
    )
    return dataframe.withColumns(
        {"name": F.concat(F.lit("n"), "entity"), "derived": F.pmod(F.xxhash64("a", "b"), F.lit(9))}
    )


@pytest.fixture(scope="module")
def profile_and_sample(large_table):
    return profile_dataframe(large_table, sample_rows=SAMPLE_SIZE)


def test_small_table_is_its_own_sorted_sample(spark):
    dataframe = spark.createDataFrame(
        [(0, "b", None, 1), (1, "a", 2, 1), (2, "a", 2, 1)], ["position", "cells", "a`.b", "0"]
    )
    profile, sample = profile_and_sample_table(SparkTable(dataframe, position_column="position"), Settings())
    assert (profile.row_count, [column.name for column in profile.columns]) == (3, ["0", "a`.b", "cells"])
    assert sample.grouped is sample.uniform
    assert sample.uniform.to_numpy().tolist() == [["1", "", "b"], ["1", "2", "a"], ["1", "2", "a"]]


def test_small_table_is_counted_and_then_read_once(spark):
    context = spark.sparkContext
    context.setJobGroup("small profile", "")
    profile_dataframe(spark.range(100, numPartitions=20))
    context.setLocalProperty("spark.jobGroup.id", None)
    # Adaptive query execution runs a count as two jobs.
    assert len(context.statusTracker().getJobIdsForGroup("small profile")) == 3


def test_empty_table_has_an_empty_sample(spark):
    profile, sample = profile_dataframe(spark.createDataFrame([], "a int, b string"))
    assert (profile.row_count, sample.grouped.shape) == (0, (0, 2))


def test_large_table_without_scalar_columns_is_passed_through(spark):
    profile, sample = profile_dataframe(spark.range(500).select(F.array("id").alias("tags")), sample_rows=100)
    assert (profile.row_count, profile.columns[0].role) == (500, ColumnRole.PASSED_THROUGH)
    assert set(sample.grouped[0]) == {""}


def test_samples_are_bounded_and_drawn_without_replacement(profile_and_sample):
    _, sample = profile_and_sample
    for rows in (sample.uniform, sample.grouped):
        assert 0.9 * SAMPLE_SIZE <= len(rows) <= SAMPLE_SIZE
        assert rows[ID].is_unique
    assert (sample.uniform[ENTITY] == "7").mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("columns", [[ENTITY], [A, B]])
def test_grouped_sample_contains_groups_that_the_uniform_sample_lacks(profile_and_sample, columns):
    _, sample = profile_and_sample
    assert count_groups(sample.uniform, columns) < 10
    assert count_groups(sample.grouped, columns) >= 15


def test_profile_estimates_the_cardinalities_of_the_whole_table(profile_and_sample):
    profile, _ = profile_and_sample
    assert profile.row_count == ROW_COUNT
    assert [column.name for column in profile.columns if column.role is not ColumnRole.CATEGORY] == ["id"]
    for index, expected_count in {ID: ROW_COUNT, ENTITY: ROW_COUNT / 6, A: 100, DERIVED: 9}.items():
        assert profile.columns[index].distinct_count == pytest.approx(expected_count, rel=0.2)


def test_samples_depend_on_the_seed_but_not_on_order_or_partitioning(large_table, profile_and_sample):
    expected_profile, expected_sample = profile_and_sample
    shuffled = large_table.select(*reversed(large_table.columns)).repartition(3).sortWithinPartitions("b")
    profile, sample = profile_dataframe(shuffled, sample_rows=SAMPLE_SIZE)
    assert profile == expected_profile
    assert sample.uniform.equals(expected_sample.uniform)
    assert sample.grouped.equals(expected_sample.grouped)
    _, reseeded_sample = profile_dataframe(large_table, sample_rows=SAMPLE_SIZE, seed=1)
    assert len(set(reseeded_sample.uniform[ID]) & set(sample.uniform[ID])) < 0.1 * SAMPLE_SIZE


def test_duplicate_rows_are_sampled_in_proportion(spark):
    row_id = F.col("id")
    value = F.when(row_id < 10_000, "common").when(row_id < 12_000, "rare").otherwise(row_id.cast("string"))
    dataframe = spark.range(20_000).select(value.alias("value"))
    _, sample = profile_dataframe(dataframe.repartition(1), sample_rows=500)
    fractions = sample.uniform[0].value_counts(normalize=True)
    assert (fractions["common"], fractions["rare"]) == pytest.approx((0.5, 0.1), abs=0.05)
    _, repartitioned_sample = profile_dataframe(dataframe.repartition(3), sample_rows=500)
    assert sample.grouped.equals(repartitioned_sample.grouped)


def test_one_oversized_cell_does_not_exclude_its_column(spark):
    body = F.when(F.col("id") == 4_321, F.repeat(F.lit("x"), MAX_CELL_BYTES + 1)).otherwise("x")
    profile, sample = profile_dataframe(spark.range(5_000).withColumn("body", body), sample_rows=100)
    assert [column.role for column in profile.columns] == [ColumnRole.CATEGORY, ColumnRole.KEY]
    assert set(sample.grouped[0]) == {"x"}
    assert "" not in set(sample.uniform[1])


def test_large_cells_of_an_oversized_row_are_masked(spark):
    _, sample = profile_dataframe(spark.createDataFrame([("short", *["x" * 4_000] * 8)], list("abcdefghi")))
    assert sample.uniform.iloc[0].tolist() == ["short", *[""] * 8]


def test_many_renamed_columns_do_not_cause_exponential_planning_time(spark):
    columns = (generate_random_column(index, 500).alias(f"c{index}") for index in range(40))
    dataframe = spark.range(2_000).select(*columns).localCheckpoint()
    renamed = dataframe.toDF(*(f"renamed {name}" for name in dataframe.columns))
    profile, sample = profile_dataframe(renamed, sample_rows=200)
    assert {column.role for column in profile.columns} == {ColumnRole.CATEGORY}
    assert sample.grouped.shape == (200, 40)
