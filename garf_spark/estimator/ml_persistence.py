"""Persistence of `Garf` and `GarfModel` as stages of a pyspark.ml Pipeline."""

from __future__ import annotations

import json
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsWriter, MLWriter
from pyspark.sql import SparkSession

from garf_spark.core.settings import Settings
from garf_spark.execution import spark_compat
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.model.fitted_model import FittedModel
from garf_spark.storage import files
from garf_spark.storage.manifests import read_validated_manifest
from garf_spark.storage.output_layout import MANIFEST_FILE
from garf_spark.storage.paths import join_path, resolve_path, to_spark_path
from garf_spark.storage.publishing import stage_result_directory

FORMAT_NAME = "garf-estimator"
FORMAT_VERSION = 1
# The subdirectory that pyspark.ml adds to each stage.
_SPARK_METADATA_DIRECTORY = "metadata"


class StageWriter(MLWriter):
    """Writes `stage` by calling `save_stage(path, overwrite)`, and adds pyspark.ml's metadata."""

    def __init__(self, stage: Params, save_stage: Callable[[str, bool], None]) -> None:
        super().__init__()
        self._stage = stage
        self._save_stage = save_stage

    def save(self, path: str) -> None:
        """Skip MLWriter's overwrite handling, which deletes `path` regardless of its content."""
        self.saveImpl(path)

    def saveImpl(self, path: str) -> None:  # noqa: N802 (overrides MLWriter)
        """Write the stage and its metadata to `path`."""
        self._save_stage(path, self.shouldOverwrite)
        context = spark_compat.get_ml_context(self.sparkSession)
        DefaultParamsWriter.saveMetadata(self._stage, to_spark_path(path), context)


def save_settings(settings: Settings, path: str, overwrite: bool) -> None:
    """Save an unfitted estimator's `settings` in the directory `path`. `overwrite` replaces earlier ones."""
    manifest = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "settings": settings.to_keywords()}
    with stage_result_directory(path, overwrite, MANIFEST_FILE) as directory:
        files.write_bytes(join_path(directory, MANIFEST_FILE), json.dumps(manifest).encode())


def load_settings(path: str) -> dict[str, Any]:
    """Return the setting keywords of the unfitted estimator in `path`."""
    remedy = "For a model, call GarfModel.load."
    manifest = read_validated_manifest(
        path, MANIFEST_FILE, FORMAT_NAME, FORMAT_VERSION, "unfitted Garf", remedy
    )
    return dict(manifest["settings"])


class StageBackup:
    """A local copy of the model files in `path`. It is deleted when this object is garbage-collected."""

    def __init__(self, path: str) -> None:
        self._source = resolve_path(path)
        self._directory = tempfile.mkdtemp(prefix=files.UNFINISHED_PREFIX)
        weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)
        _copy_model(path, self._directory)

    def is_source_deleted(self) -> bool:
        """Whether the directory that was copied no longer contains a model."""
        return not files.path_exists(join_path(self._source, MANIFEST_FILE))

    def restore_model(self, path: str, overwrite: bool) -> None:
        """Publish the copy as the directory `path`. `overwrite` replaces an earlier model."""
        with stage_result_directory(path, overwrite, MANIFEST_FILE) as directory:
            _copy_model(self._directory, directory)


def load_stage(spark: SparkSession, path: str) -> tuple[FittedModel, StageBackup | None]:
    """Load the model in `path` into `spark`, with a backup if it is too large for the driver.

    A Pipeline that overwrites itself deletes its directory first, so a stage must not depend on `path`.
    """
    model = FittedModel.load(spark, path)
    if model.rule_counts.is_on_driver or not files.path_exists(join_path(path, _SPARK_METADATA_DIRECTORY)):
        return model, None
    if (
        sum(files.list_file_sizes(path).values())
        <= ExecutionConfig.from_session(spark).max_driver_model_bytes
    ):
        rule_counts: BlockDataset = model.rule_counts.collect_to_driver()
        keys = model.learned_keys and model.learned_keys.collect_to_driver()
        return replace(model, rule_counts=rule_counts, learned_keys=keys, source_directory=None), None
    if spark_compat.has_checkpoints(spark):
        scratch = ScratchSpace(spark, None)
        keys = model.learned_keys and replace(
            model.learned_keys, hashes=scratch.materialize(model.learned_keys.hashes)
        )
        rule_counts = model.rule_counts.materialize(scratch)
        model = replace(model, rule_counts=rule_counts, learned_keys=keys, source_directory=None)
    # A checkpointed model needs the backup too, because a local checkpoint is lost with its executor.
    return model, StageBackup(path)


def _copy_model(source: str, target: str) -> None:
    for name in files.list_file_sizes(source):
        if not name.startswith((f"{_SPARK_METADATA_DIRECTORY}/", files.UNFINISHED_PREFIX)):
            files.copy_file(join_path(source, name), join_path(target, name))
