"""A saved model on a file stream, through `transform` and in `foreachBatch`."""

import gc
import json
import os
import weakref

import pytest

from garf_spark import GarfError, GarfModel
from tests.support.checkpoints import get_checkpoint_ids
from tests.support.execution import override_execution_config
from tests.support.tables.zip_towns import SCHEMA, build_town_rows, collect_town_rows

TYPO_BATCH = build_town_rows(range(200, 240), {203: "Huntsvile"})
REPAIRED_TYPO_BATCH = build_town_rows(range(200, 240))
# Every row of one zip code has a new town, which is drift and not an error.
DRIFT_BATCH = build_town_rows(range(400, 480), dict.fromkeys(range(400, 480, 8), "Dothan Heights"))


def create_file_stream(spark, directory, batches):
    """Write one file for each of `batches` to `directory`, and return a stream that reads them in order."""
    directory.mkdir()
    for index, rows in enumerate(batches):
        lines = [json.dumps(dict(zip(("id", "zip", "town"), row, strict=True))) for row in rows]
        batch_file = directory / f"{index}.json"
        batch_file.write_text("\n".join(lines) + "\n")
        os.utime(batch_file, (1e9 + index, 1e9 + index))
    return spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).json(str(directory))


def run_stream(stream, process_batch, checkpoint_directory):
    """Call `process_batch` on each available batch of `stream`, resuming from `checkpoint_directory`."""
    writer = stream.writeStream.foreachBatch(process_batch).option(
        "checkpointLocation", str(checkpoint_directory)
    )
    writer.trigger(availableNow=True).start().awaitTermination()


def test_each_batch_is_cleaned_and_audited_once_despite_a_crash(spark, model_directory, tmp_path):
    model = GarfModel.load(model_directory)
    summaries = []
    scratch_references = []

    def clean_batch(batch, batch_id):
        with model.apply(batch) as result:
            assert result.cleaned.sparkSession is result.repairs.sparkSession is batch.sparkSession
            result.repairs.write.mode("overwrite").parquet(f"{tmp_path}/repairs/batch={batch_id}")
            result.cleaned.write.mode("overwrite").parquet(f"{tmp_path}/cleaned/batch={batch_id}")
            summaries.append(result.summary)
            scratch_references.append(weakref.ref(result.scratch))
        if len(summaries) == 1:
            raise OSError("crash before the commit")

    stream = create_file_stream(spark, tmp_path / "source", [TYPO_BATCH, [], DRIFT_BATCH])
    with pytest.raises(Exception, match="crash before the commit"):
        run_stream(stream, clean_batch, tmp_path / "checkpoint")
    run_stream(stream, clean_batch, tmp_path / "checkpoint")

    assert collect_town_rows(spark.read.parquet(f"{tmp_path}/cleaned")) == REPAIRED_TYPO_BATCH + DRIFT_BATCH
    repairs = spark.read.parquet(f"{tmp_path}/repairs").where("applied").collect()
    assert [(repair.batch, repair.row, repair.new_value) for repair in repairs] == [(0, "203", "Huntsville")]
    assert [summary["rows"] for summary in summaries] == [40, 40, 0, 80]
    drifted_values = [[rule["new_value"] for rule in summary["drift"]["rules"]] for summary in summaries]
    assert drifted_values == [[], [], [], ["Dothan Heights"]]
    gc.collect()
    assert all(reference() is None for reference in scratch_references[1:])


@pytest.mark.parametrize("storage", ["files", "checkpoints"])
def test_distributed_batch_releases_its_scratch_data(
    spark, model_directory, tmp_path, distributed_execution, storage
):
    scratch_directory = tmp_path / "scratch"
    scratch_directory.mkdir()
    model = GarfModel.load(model_directory, scratch=scratch_directory if storage == "files" else None)
    initial_ids = get_checkpoint_ids(spark)
    observations = []

    def list_used_storage():
        entries = {
            "files": list(scratch_directory.iterdir()),
            "checkpoints": get_checkpoint_ids(spark) - initial_ids,
        }
        return [name for name in entries if entries[name]]

    def clean_batch(batch, batch_id):
        with model.apply(batch) as result:
            observations.extend([collect_town_rows(result.cleaned), list_used_storage()])
        observations.append(list_used_storage())

    run_stream(
        create_file_stream(spark, tmp_path / "source", [TYPO_BATCH]), clean_batch, tmp_path / "checkpoint"
    )
    assert observations == [REPAIRED_TYPO_BATCH, [storage], []]


def test_transform_repairs_a_stream_without_foreach_batch(spark, model_directory, tmp_path):
    stream = create_file_stream(spark, tmp_path / "source", [TYPO_BATCH, []])
    cleaned = GarfModel.load(model_directory).transform(stream)
    writer = cleaned.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(str(tmp_path / "cleaned")).awaitTermination()
    assert collect_town_rows(spark.read.parquet(str(tmp_path / "cleaned"))) == REPAIRED_TYPO_BATCH


def test_stream_is_rejected_by_apply_and_by_a_model_too_large_to_broadcast(spark, model_directory, tmp_path):
    stream = create_file_stream(spark, tmp_path / "source", [])
    with pytest.raises(GarfError, match="transform, or apply in foreachBatch"):
        GarfModel.load(model_directory).apply(stream)
    with (
        override_execution_config(spark, max_driver_rows=0, max_broadcast_bytes=0),
        pytest.raises(GarfError, match="too large to broadcast"),
    ):
        GarfModel.load(model_directory).transform(stream)
