"""The stored form of a fitted pipeline: a JSON manifest, safetensors and a GARF model. Nothing is pickled."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.model.fitted_model import FittedModel
from garf_spark.preparing.columns import ColumnSchema
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.steps import FittedStep, split_state
from garf_spark.preparing.task import BaseTask
from garf_spark.storage import files, paths, publishing
from garf_spark.storage.manifests import read_validated_manifest

FORMAT_NAME = "garf-pipeline"
FORMAT_VERSION = 1
PIPELINE_DIRECTORY = "pipeline"  # within the output directory of a search
_MANIFEST_FILE = "pipeline.json"
_ARRAYS_FILE = "arrays.safetensors"
_REPAIR_MODEL_DIRECTORY = "garf"


def save_pipeline(pipeline: FittedPipeline, path: str, overwrite: bool = False) -> None:
    """Write `pipeline` to the directory `path`. With `overwrite`, replace a pipeline that is there."""
    repair_model = pipeline.repair_model
    if (
        repair_model
        and repair_model.source_directory
        and paths.is_within_directory(repair_model.source_directory, path)
    ):
        raise GarfError(
            f"This pipeline reads its model from {path}, so it cannot replace it. Choose another path."
        )
    steps, arrays = _serialize_steps(pipeline.steps)
    manifest = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "goal": pipeline.goal,
        "columns": pipeline.schema.kinds,
        "outputs": pipeline.output_kinds,
        "dropped_columns": pipeline.dropped_columns,
        "repair": repair_model is not None,
        "steps": steps,
    }
    with publishing.stage_result_directory(path, overwrite, _MANIFEST_FILE) as directory:
        if repair_model:
            repair_model.save(paths.join_path(directory, _REPAIR_MODEL_DIRECTORY))
        files.write_bytes(paths.join_path(directory, _ARRAYS_FILE), safetensors.numpy.save(arrays))
        files.write_bytes(paths.join_path(directory, _MANIFEST_FILE), json.dumps(manifest, indent=1).encode())


def load_pipeline(path: str, tasks: Mapping[str, BaseTask], spark: SparkSession | None) -> FittedPipeline:
    """Read a pipeline. No code is loaded from storage.

    Args:
        path: The pipeline's directory, or the output directory that contains it.
        tasks: The registry in which each stored task name is looked up.
        spark: The session that loads the GARF model, if there is one. Defaults to the active session.
    """
    directory, manifest = read_pipeline_manifest(path)
    try:
        arrays = safetensors.numpy.load(files.read_bytes(paths.join_path(directory, _ARRAYS_FILE)))
        steps = _deserialize_steps(manifest["steps"], arrays, tasks)
        output_kinds = dict(manifest["outputs"])
        dropped_columns = dict(manifest["dropped_columns"])
        schema = ColumnSchema(dict(manifest["columns"]))
        goal = manifest["goal"]
        has_repair_model = manifest["repair"]
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise GarfError(f"The pipeline in {directory} is corrupt ({error}). Copy it again.") from error
    repair_model = None
    if has_repair_model:
        model_directory = paths.join_path(directory, _REPAIR_MODEL_DIRECTORY)
        repair_model = FittedModel.load(spark or SparkSession.active(), model_directory)
    return FittedPipeline(schema, goal, repair_model, steps, output_kinds, dropped_columns)


def read_pipeline_manifest(path: str) -> tuple[str, dict[str, Any]]:
    """Return the pipeline's directory, which is `path` or its subdirectory, and the validated manifest."""
    subdirectory = paths.join_path(path, PIPELINE_DIRECTORY)
    directory = subdirectory if files.is_directory(path) and files.is_directory(subdirectory) else path
    remedy = f"Pass the output directory of a search, or its {PIPELINE_DIRECTORY}/."
    manifest = read_validated_manifest(
        directory, _MANIFEST_FILE, FORMAT_NAME, FORMAT_VERSION, "pipeline", remedy
    )
    return directory, manifest


def _serialize_steps(steps: list[FittedStep]) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """Return the manifest entries of `steps`, and their arrays under the keys `<step index>.<name>`."""
    entries = []
    arrays = {}
    for step_index, step in enumerate(steps):
        json_state, step_arrays = split_state(step.state)
        entries.append({"task": step.task.name, "state": json_state, "arrays": list(step_arrays)})
        arrays.update({f"{step_index}.{name}": array for name, array in step_arrays.items()})
    return entries, arrays


def _deserialize_steps(
    entries: list[dict[str, Any]], arrays: Mapping[str, np.ndarray], tasks: Mapping[str, BaseTask]
) -> list[FittedStep]:
    steps = []
    for step_index, entry in enumerate(entries):
        if entry["task"] not in tasks:
            raise GarfError(
                f"The pipeline uses the task {entry['task']!r}, which is not built in. "
                "Supply it with --tasks FILE, or tasks=[...] in Python."
            )
        step_arrays = {name: arrays[f"{step_index}.{name}"] for name in entry["arrays"]}
        steps.append(FittedStep(tasks[entry["task"]], entry["state"] | step_arrays))
    return steps
