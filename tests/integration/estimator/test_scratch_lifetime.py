"""Scratch data is readable only by its owner, and is deleted when nothing references it."""

import gc
import time

import pytest

from garf_spark import GarfError, GarfModel
from garf_spark.execution.context import validate_scratch_available
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.model.fitted_model import FittedModel
from tests.support.checkpoints import get_checkpoint_ids
from tests.support.execution import override_execution_config
from tests.support.tables.zip_towns import (
    build_town_rows,
    collect_dependency_supports,
    collect_town_rows,
    create_town_frame,
)

TYPO_BY_ID = {3: "Huntsvile"}
MAX_COLLECTION_ATTEMPTS = 20


def collect_garbage(spark):
    """Run both garbage collectors, then delete the scratch data that has become unreferenced."""
    gc.collect()
    # Py4J reports dropped references to the JVM from a thread that runs once per second.
    time.sleep(1.1)
    spark._jvm.System.gc()
    # Each new scratch space runs the pending clean-ups.
    ScratchSpace(spark, None)


def collect_garbage_until(spark, condition):
    for _ in range(MAX_COLLECTION_ATTEMPTS):
        collect_garbage(spark)
        if condition():
            return
    pytest.fail(f"The condition is false after {MAX_COLLECTION_ATTEMPTS} garbage collections.")


def get_permissions(path):
    return path.stat().st_mode & 0o777


def test_scratch_files_are_owner_only_and_deleted_on_close(spark, tmp_path):
    scratch = ScratchSpace(spark, str(tmp_path))
    assert scratch.materialize(spark.range(3)).count() == 3
    assert list(map(get_permissions, tmp_path.iterdir())) == [0o700]
    scratch.close()
    scratch.close()
    assert list(tmp_path.iterdir()) == []


def test_close_releases_only_its_own_checkpoints(spark):
    caller_checkpoint = spark.range(2).localCheckpoint()
    scratch = ScratchSpace(spark, None)
    initial_ids = get_checkpoint_ids(spark)
    materialized = scratch.materialize(spark.range(3))
    assert materialized.count() == 3
    assert len(get_checkpoint_ids(spark) - initial_ids) == 1
    scratch.close()
    assert get_checkpoint_ids(spark) <= initial_ids
    assert caller_checkpoint.count() == 2


def test_transform_of_a_large_model_retains_its_files_while_a_view_references_them(
    spark, model_directory, tmp_path
):
    with override_execution_config(spark, max_driver_rows=0, max_broadcast_bytes=0):
        model = GarfModel.load(model_directory, scratch=tmp_path)
        model.transform(create_town_frame(spark, town_by_id=TYPO_BY_ID)).where("id >= 0").createTempView(
            "derived"
        )
    collect_garbage(spark)
    assert list(tmp_path.iterdir())
    assert collect_town_rows(spark.table("derived")) == build_town_rows()
    spark.catalog.dropTempView("derived")
    collect_garbage_until(spark, lambda: not list(tmp_path.iterdir()))


def test_model_files_are_retained_while_its_rules_are_referenced(
    spark, model_directory, tmp_path, distributed_execution
):
    new_rows = create_town_frame(spark, range(160, 200))
    rules = GarfModel.load(model_directory).update(new_rows, scratch=tmp_path).rules
    collect_garbage(spark)
    assert collect_dependency_supports(rules) == {25}
    del rules
    collect_garbage_until(spark, lambda: not list(tmp_path.iterdir()))


def test_model_of_a_closed_result_raises_an_error(spark, model_directory, distributed_execution):
    scratch = ScratchSpace(spark, None)
    model = GarfModel(FittedModel.load(spark, str(model_directory)), scratch)
    scratch.close()
    with pytest.raises(GarfError, match="Save it first"):
        model.transform(create_town_frame(spark))


def test_scratch_directory_that_cannot_be_created_is_rejected(spark, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GarfError, match="scratch"):
        validate_scratch_available(spark.range(1), str(tmp_path / "file/scratch"))
