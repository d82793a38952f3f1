"""`transform` as a lazy projection, also in a Spark Declarative Pipeline."""

import json
import os
import subprocess
import sys

import pytest
from pyspark.sql import functions as F

from garf_spark import GarfModel
from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.counting.count_index import CountIndex
from garf_spark.counting.distinct_tuples import create_tuple_projection
from garf_spark.engine.chunk_repair import ChunkRepairer
from garf_spark.execution.block_types import UNRESOLVED_TUPLES
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.model.fitted_model import FittedModel
from tests.support.cleaning_runs import clean_without_training
from tests.support.tables.zip_towns import TOWN_NAMES, build_town_rows, collect_town_rows, create_town_frame
from tests.support.user_rules import write_rules_file

TYPO_BY_ID = {3: "Huntsvile", 12: ""}
PIPELINE_SOURCE = """
from pyspark import pipelines
from pyspark.sql import SparkSession

import garf_spark

spark = SparkSession.active()
model = garf_spark.GarfModel.load({model_directory!r})


@pipelines.materialized_view
def garf_bronze():
    return spark.read.parquet({input_directory!r})


@pipelines.materialized_view
def garf_silver():
    return model.transform(spark.read.table("garf_bronze"))
"""


def test_input_is_read_once_and_only_when_the_result_is(
    spark, model_directory, tmp_path, distributed_execution
):
    read_count = spark.sparkContext.accumulator(0)

    def count_rows(batches):
        for batch in batches:
            read_count.add(len(batch))
            yield batch

    dirty = create_town_frame(spark, town_by_id=TYPO_BY_ID)
    cleaned = GarfModel.load(model_directory, scratch=tmp_path).transform(
        dirty.mapInArrow(count_rows, dirty.schema)
    )
    assert read_count.value == 0
    assert collect_town_rows(cleaned) == build_town_rows()
    assert read_count.value == len(build_town_rows())
    assert list(tmp_path.iterdir()) == []


def test_schema_order_and_other_columns_are_unchanged(spark, model_directory):
    dirty = create_town_frame(spark, town_by_id=TYPO_BY_ID).withColumn("tags", F.create_map("id", "town"))
    dirty = dirty.withMetadata("town", {"comment": "The town"})
    cleaned = GarfModel.load(model_directory).transform(dirty)
    assert cleaned.schema == dirty.schema
    rows = cleaned.collect()
    assert [tuple(row)[:3] for row in rows] == build_town_rows()
    assert rows[3].tags == {3: "Huntsvile"}
    assert cleaned.where("town = 'Huntsvile'").count() == 0


def test_char_column_is_padded_or_cleared(spark, tmp_path):
    training_rows = create_town_frame(spark, town_by_id={3: "Huntsvile"})
    (finding_id,) = clean_without_training(training_rows).repairs.select("finding_id").first()
    rules = write_rules_file(tmp_path, f'- {{accept: {finding_id}, column: town, new: ""}}')
    model = clean_without_training(training_rows, rules=rules).model
    dirty = create_town_frame(spark, [3, 4], {3: "Huntsvile", 4: ""})
    dirty = dirty.withMetadata("town", {"__CHAR_VARCHAR_TYPE_STRING": "char(10)"})
    assert [row.town for row in model.transform(dirty).collect()] == [None, "Mobile    "]


def test_only_tuples_with_a_repair_are_scored_again(spark, model_directory, monkeypatch):
    model = FittedModel.load(spark, str(model_directory))
    plan = model.parameters.plan
    count_index = CountIndex.from_rule_counts(model.rule_counts, 0)
    repairer = ChunkRepairer(model.parameters, model.settings, {}, plan.get_used_columns())
    rows = collect_arrow(
        create_town_frame(spark, town_by_id=TYPO_BY_ID).select(create_tuple_projection(plan))
    )
    scored_counts = []
    run_rounds = CocleaningLoop.run_rounds

    def count_tuples(loop, parameters, initial_counts):
        blocks = initial_counts.tuples.filter_by_type(UNRESOLVED_TUPLES).collect_blocks()
        scored_counts.append(sum(len(block.table["n"]) for block in blocks))
        return run_rounds(loop, parameters, initial_counts)

    monkeypatch.setattr(CocleaningLoop, "run_rounds", count_tuples)
    first, second = (list(repairer.repair_batches(count_index, rows.to_batches())) for _ in range(2))
    assert first == second
    assert sum(len(values) - values.null_count for values in first[0].columns) == len(TYPO_BY_ID)
    assert scored_counts == [len(TOWN_NAMES) + len(TYPO_BY_ID), len(TYPO_BY_ID)]


def test_declarative_pipeline_repairs_its_own_upstream_table(
    spark, connect_address, model_directory, tmp_path
):
    if spark.version < "4.1":
        pytest.skip("Declarative pipelines exist from Spark 4.1")
    create_town_frame(spark, town_by_id=TYPO_BY_ID).write.parquet(str(tmp_path / "input"))
    source = PIPELINE_SOURCE.format(
        model_directory=str(model_directory), input_directory=str(tmp_path / "input")
    )
    (tmp_path / "towns.py").write_text(source)
    specification = {
        "name": "towns",
        "storage": (tmp_path / "storage").as_uri(),
        "libraries": [{"glob": {"include": "towns.py"}}],
        "configuration": {"spark.garf.maxDriverRows": "0"},
    }
    (tmp_path / "spark-pipeline.yml").write_text(json.dumps(specification))
    command = [sys.executable, "-m", "pyspark.pipelines.cli", "run"]
    environment = {**os.environ, "SPARK_REMOTE": connect_address}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    # The server may have another catalog than this session, but it has the same warehouse directory.
    silver = spark.read.parquet(f"{spark.conf.get('spark.sql.warehouse.dir')}/garf_silver")
    assert collect_town_rows(silver) == build_town_rows()
