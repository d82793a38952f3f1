"""A result describes one snapshot of its input, even if the DataFrame is nondeterministic."""

import random

import pytest
from pyspark.sql import functions as F

import garf_spark
from garf_spark import GarfError, GarfModel
from garf_spark.execution import scratch, spark_compat
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.snapshots import classic_plan
from garf_spark.execution.snapshots.pinning import pin_snapshot
from garf_spark.execution.table import SparkTable
from tests.support.checkpoints import get_checkpoint_ids
from tests.support.tables.zip_towns import SCHEMA, build_town_rows, collect_town_rows, create_town_frame

TYPO_BY_ID = {3: "Huntsvile", 9: "Florense", 21: "Pratville"}


def create_timestamped_frame(spark):
    return create_town_frame(spark, town_by_id=TYPO_BY_ID).withColumn("loaded_at", F.current_timestamp())


def create_random_id_frame(spark):
    """Return a DataFrame whose ids differ on each read, although Spark considers its UDF deterministic."""
    random_id = F.udf(lambda: random.getrandbits(60), "long")()
    return create_town_frame(spark, town_by_id=TYPO_BY_ID).withColumn("id", random_id)


def test_table_with_current_timestamp_is_repaired_without_materialization(spark):
    initial_ids = get_checkpoint_ids(spark)
    result = garf_spark.clean(create_timestamped_frame(spark), key="id")
    assert result.summary["cells_changed"] == len(TYPO_BY_ID)
    assert collect_town_rows(result.cleaned) == build_town_rows()
    assert result.cleaned.select("loaded_at").first() == result.cleaned.select("loaded_at").first()
    batch = create_timestamped_frame(spark)
    batch_result = result.model.apply(batch)
    assert {repair.column for repair in batch_result.repairs.where("applied").collect()} == {"town"}
    assert collect_town_rows(batch_result.cleaned) == build_town_rows()
    assert collect_town_rows(result.model.transform(batch)) == build_town_rows()
    assert get_checkpoint_ids(spark) <= initial_ids


@pytest.mark.parametrize("storage", ["checkpoint", "files", "driver"])
def test_nondeterministic_rows_are_materialized_once(spark, model_directory, tmp_path, monkeypatch, storage):
    monkeypatch.setattr(scratch, "has_checkpoints", lambda spark: storage == "checkpoint")
    model = GarfModel.load(model_directory, scratch=tmp_path if storage == "files" else None)
    with model.apply(create_random_id_frame(spark)) as result:
        rows = collect_town_rows(result.cleaned)
        assert rows == collect_town_rows(result.cleaned)
        town_by_id = {str(row_id): town for row_id, _, town in rows}
        repairs = result.repairs.where("applied").collect()
        assert len(repairs) == len(TYPO_BY_ID)
        assert all(town_by_id[repair.row] == repair.new_value for repair in repairs)
    assert list(tmp_path.iterdir()) == []


def test_large_nondeterministic_frame_without_storage_is_rejected(spark, distributed_execution, monkeypatch):
    monkeypatch.setattr(scratch, "has_checkpoints", lambda spark: False)
    table = SparkTable(create_town_frame(spark).limit(9), is_pinned=False)
    with pytest.raises(GarfError, match="scratch"):
        pin_snapshot(table, ScratchSpace(spark, None))


def test_only_a_nondeterministic_plan_needs_materialization(spark, tmp_path):
    create_town_frame(spark).write.parquet(str(tmp_path / "table"))
    parquet_frame = spark.read.parquet(str(tmp_path / "table"))
    deterministic_frames = [
        parquet_frame,
        parquet_frame.where("id > 3").withColumn("town", F.upper("town")).repartition(2),
        parquet_frame.union(create_town_frame(spark)).join(spark.range(9), "id"),
        parquet_frame.localCheckpoint(),
    ]
    assert all(classic_plan.pin_plan(frame) is frame for frame in deterministic_frames)
    spark.catalog.createTable("snapshot_towns", str(tmp_path / "table"))
    nondeterministic_frames = [
        parquet_frame.withColumn("id", F.monotonically_increasing_id()),
        parquet_frame.limit(9),
        parquet_frame.sample(0.5),
        parquet_frame.dropDuplicates(["zip"]),
        parquet_frame.selectExpr("row_number() over (order by zip)"),
        spark.createDataFrame(parquet_frame.rdd.map(tuple), SCHEMA),
        spark.table("snapshot_towns"),
    ]
    assert list(map(classic_plan.pin_plan, nondeterministic_frames)) == [None] * len(nondeterministic_frames)
    spark.sql("DROP TABLE snapshot_towns")


def test_empty_frame_is_collected_with_its_schema(spark):
    frame = create_town_frame(spark).where("id < 0")
    collected = spark_compat.collect_to_local_relation(frame, 10)
    assert (collected.schema, collected.count()) == (frame.schema, 0)
