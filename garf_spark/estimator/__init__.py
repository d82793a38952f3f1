"""The DataFrame API: `clean`, and a pyspark.ml Estimator with its Model.

`Garf` and `GarfModel` must be defined in this module: a saved Pipeline stores their module path.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from typing import Any

import pandas as pd
from pyspark.ml import Estimator, Model
from pyspark.ml.util import MLReadable, MLWritable, MLWriter
from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from garf_spark.engine.jobs import CleaningResult
from garf_spark.engine.transforming import BroadcastModel
from garf_spark.estimator.inputs import (
    can_analyze,
    get_or_start_session,
    list_column_names,
    to_table,
    validate_spark_dataframe,
)
from garf_spark.estimator.keywords import parse_model_settings, parse_training_settings
from garf_spark.estimator.ml_persistence import (
    StageBackup,
    StageWriter,
    load_settings,
    load_stage,
    save_settings,
)
from garf_spark.estimator.result import GarfResult
from garf_spark.execution.blocks import Block
from garf_spark.execution.context import validate_scratch_available
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.execution.scratch import ScratchSpace, retain_dataframe
from garf_spark.execution.spark_compat import can_combine_sessions
from garf_spark.execution.table import SparkTable
from garf_spark.formats.pandas_table import PandasTable
from garf_spark.formats.read_errors import explain_read_errors
from garf_spark.model.fitted_model import FittedModel
from garf_spark.storage.output_layout import MANIFEST_FILE
from garf_spark.storage.paths import join_path
from garf_spark.storage.publishing import read_marker
from garf_spark.storage.shared_access import validate_shared_file
from garf_spark.workflows.dataframe_run import repair_and_record


def clean(df: DataFrame | pd.DataFrame, **settings: Any) -> GarfResult:
    """Learn rules from a DataFrame, and repair it.

    Args:
        df: A Spark or pandas DataFrame.
        **settings: Settings such as `key`, `exclude` and `min_probability`.

    Returns:
        A result with `cleaned`, `repairs`, `model` and `summary`. Its DataFrames have the type of `df`.
    """
    run_settings = parse_training_settings("clean", settings)

    def clean_table(table: SparkTable) -> CleaningResult[FittedModel]:
        validate_scratch_available(table.dataframe, run_settings.scratch)
        return jobs.clean_table(table, run_settings, Progress())

    return _run_repair(df, run_settings, clean_table)


class GarfModel(Model, MLWritable, MLReadable["GarfModel"]):
    """Rules with their counts and confidences. It contains cell values, so it is as sensitive as the table.

    Attributes:
        scratch: The default directory for the intermediate data of its calls.
    """

    def __init__(self, fitted_model: FittedModel, owner: ScratchSpace | None = None) -> None:
        """Wrap `fitted_model`. `owner` is the scratch space of the result in which it was learned."""
        super().__init__()
        self._wrapped_model = fitted_model
        self._owner = None if fitted_model.rule_counts.is_on_driver else owner
        self._backup: StageBackup | None = None
        self._broadcast_session: SparkSession | None = None
        self._broadcast_model: BroadcastModel | None = None
        self.scratch: str | PathLike[str] | None = fitted_model.settings.scratch

    @property
    def _fitted_model(self) -> FittedModel:
        if self._owner and self._owner.is_closed:
            raise GarfError(
                "This model's data was deleted when its result closed. Save it first, and load that."
            )
        return self._wrapped_model

    @property
    def settings(self) -> Settings:
        """The settings with which the model was learned."""
        return self._wrapped_model.settings

    @property
    def rules(self) -> DataFrame:
        """One row for each rule, with its support, confidence and status."""
        retain_dataframe(self._fitted_model.rule_counts.frame)
        return self._fitted_model.list_rules()

    def _repr_html_(self) -> str:
        from garf_spark.report.notebook import render_model_iframe

        return render_model_iframe(self._fitted_model)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        """Repair each row of `dataset` from the model's counts alone, independently of the other rows."""
        if isinstance(dataset, pd.DataFrame):
            source = PandasTable(dataset)
            settings = self._derive_transform_settings(source)
            with self._apply_model(source, settings, use_batch_evidence=False) as result:
                return result.cleaned
        validate_spark_dataframe(dataset)
        broadcast_model = self._get_or_broadcast(dataset.sparkSession)
        if not can_analyze(dataset):
            return _require_broadcast(broadcast_model).transform_unanalyzed_rows(dataset)
        settings = self._derive_transform_settings(dataset)
        if broadcast_model or dataset.isStreaming:
            return _require_broadcast(broadcast_model).transform_rows(dataset, settings)
        table = to_table(dataset)
        with explain_read_errors(dataset, settings.exclude):
            return jobs.transform_table(table, self._bind_to_session(table), settings, Progress())

    def _derive_transform_settings(self, source: DataFrame | PandasTable) -> Settings:
        """Without an audit table the key columns are optional. If `source` has them, they never change."""
        column_names = list_column_names(source)
        key = [name for name in self.settings.key if name in column_names]
        exclude = [name for name in self.settings.exclude if name in column_names]
        return self.settings.derive_run_settings(key=key, exclude=exclude, scratch=self.scratch)

    def _get_or_broadcast(self, spark: SparkSession) -> BroadcastModel | None:
        """Return the model as the workers of `spark` hold it, or None if it is too large for them."""
        if self._broadcast_session is None or not can_combine_sessions(self._broadcast_session, spark):
            self._broadcast_model = BroadcastModel.from_model(self._fitted_model, spark)
            self._broadcast_session = spark
        return self._broadcast_model

    def apply(self, df: DataFrame | pd.DataFrame, **settings: Any) -> GarfResult:
        """Like `transform`, with the audit table. A new value that repeats in `df` is not changed.

        `settings` override those of the model.
        """
        run_settings = parse_model_settings("apply", self.settings, self.scratch, settings)
        return self._apply_model(df, run_settings, use_batch_evidence=True)

    def _apply_model(
        self, df: DataFrame | pd.DataFrame | PandasTable, settings: Settings, use_batch_evidence: bool
    ) -> GarfResult:
        def repair_table(table: SparkTable) -> CleaningResult[FittedModel]:
            return jobs.apply_model(
                table, self._bind_to_session(table), settings, Progress(), use_batch_evidence
            )

        return _run_repair(df, settings, repair_table, self)

    def update(self, df: DataFrame | pd.DataFrame, **settings: Any) -> GarfModel:
        """Return a model that has also learned the rows of `df`, or this one if none of them is new.

        `settings` override those of the model.
        """
        run_settings = parse_model_settings("update", self.settings, self.scratch, settings)
        table = to_table(df)
        base_model = self._bind_to_session(table)
        with explain_read_errors(table.dataframe, run_settings.exclude):
            updated_model = jobs.update_model(table, base_model, run_settings, Progress())
        if updated_model is base_model:
            return self
        model_settings = run_settings.derive_run_settings(scratch=run_settings.scratch)
        return GarfModel(replace(updated_model, settings=model_settings))

    def _bind_to_session(self, table: SparkTable) -> FittedModel:
        """Return the model in the session of `table`.

        A stream runs its micro-batches in a session of its own, and Spark Connect cannot mix two sessions.
        """
        model = self._fitted_model
        spark = table.dataframe.sparkSession
        if model.rule_counts.is_on_driver:
            return replace(model, rule_counts=DriverBlockDataset(spark, model.rule_counts.collect_blocks()))
        if can_combine_sessions(model.rule_counts.spark, spark):
            return model
        if model.source_directory is None:
            raise GarfError("This model belongs to another Spark session. Save it, and load it in this one.")
        return FittedModel.load(spark, model.source_directory)

    def __reduce__(self) -> tuple[Any, ...]:
        """Spark Connect pickles a `foreachBatch` function together with the model that it references."""
        model = self._fitted_model
        if model.rule_counts.is_on_driver:
            detached_model = replace(model, rule_counts=None)  # type: ignore[arg-type]
            return _unpickle_model, (detached_model, model.rule_counts.collect_blocks(), self.scratch)
        if model.source_directory is None:
            raise GarfError("This model is too large to pickle for another process. Save it, and load that.")
        return partial(GarfModel.load, scratch=self.scratch), (model.source_directory,)

    def __copy__(self) -> GarfModel:
        shallow_copy = object.__new__(type(self))
        vars(shallow_copy).update(vars(self))
        return shallow_copy

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Save the model as the directory `path`. `overwrite` replaces an earlier model, and nothing else."""
        if self._backup is None or not self._backup.is_source_deleted():
            self._fitted_model.save(fspath(path), overwrite)
            return
        self._backup.restore_model(fspath(path), overwrite)
        if self._wrapped_model.source_directory:
            self._wrapped_model = FittedModel.load(self._wrapped_model.rule_counts.spark, fspath(path))

    def write(self) -> MLWriter:
        """Return the writer with which a PipelineModel saves this stage."""
        return StageWriter(self, self.save)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        spark: SparkSession | None = None,
        *,
        scratch: str | PathLike[str] | None = None,
    ) -> GarfModel:
        """Load a saved model.

        Args:
            path: The model directory.
            spark: The session to load it into. By default the active one, or else a new one.
            scratch: The default directory for the intermediate data of the model's calls.
        """
        spark = spark or get_or_start_session()
        directory = fspath(path)
        if read_marker(directory, MANIFEST_FILE):
            validate_shared_file(spark, join_path(directory, MANIFEST_FILE))
        fitted_model, backup = load_stage(spark, directory)
        model = cls(fitted_model)
        model._backup = backup
        model.scratch = scratch
        if "pyspark.pipelines" in sys.modules:
            # The query function of a declarative pipeline cannot run the job that reads the counts.
            model._get_or_broadcast(spark)
        return model


def _require_broadcast(broadcast_model: BroadcastModel | None) -> BroadcastModel:
    if broadcast_model is None:
        raise GarfError(
            "This model is too large to broadcast, which a stream or a declarative pipeline requires. "
            "Call model.apply inside foreachBatch, or give the driver more memory."
        )
    return broadcast_model


def _unpickle_model(fitted_model: FittedModel, blocks: Sequence[Block], scratch: str | None) -> GarfModel:
    model = GarfModel(replace(fitted_model, rule_counts=DriverBlockDataset(get_or_start_session(), blocks)))
    model.scratch = scratch
    return model


class Garf(Estimator[GarfModel], MLWritable, MLReadable["Garf"]):
    """The estimator that fits a `GarfModel`. It takes the same `settings` as `clean`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = parse_training_settings("Garf", settings)

    def _fit(self, dataset: DataFrame) -> GarfModel:
        table = to_table(dataset)
        validate_scratch_available(table.dataframe, self.settings.scratch)
        with explain_read_errors(table.dataframe, self.settings.exclude):
            return GarfModel(jobs.learn_model(table, self.settings, Progress()))

    def write(self) -> MLWriter:
        """Return the writer with which a Pipeline saves this stage."""
        return StageWriter(self, partial(save_settings, self.settings))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Garf:
        """Load the unfitted estimator that was saved in `path`."""
        return cls(**load_settings(fspath(path)))


def _run_repair(
    df: DataFrame | pd.DataFrame | PandasTable,
    settings: Settings,
    repair_table: Callable[[SparkTable], CleaningResult[FittedModel]],
    model: GarfModel | None = None,
) -> GarfResult:
    """Call `repair_table` on `df`, and convert its result to pandas if `df` is pandas.

    The result's model is `model`, or else the one that `repair_table` learned.
    """
    source = PandasTable(df) if isinstance(df, pd.DataFrame) else df
    table = to_table(source)
    with explain_read_errors(table.dataframe, settings.exclude):
        engine_result = repair_and_record(table, settings, repair_table)
    model = model or GarfModel(engine_result.model, engine_result.scratch)
    result = GarfResult.from_engine_result(engine_result, model)
    return result.convert_to_pandas(source) if isinstance(source, PandasTable) else result
