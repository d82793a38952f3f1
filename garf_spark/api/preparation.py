"""The Python API of the pipeline search: `prepare`, and the pipeline that it fits."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any, Self

import pandas as pd
from pyspark.sql import SparkSession

from garf_spark.cleanex import CleaningTree
from garf_spark.core.progress import Progress
from garf_spark.engine.jobs import open_scratch
from garf_spark.estimator.inputs import to_table
from garf_spark.execution.expressions import to_column
from garf_spark.execution.snapshots.pinning import pin_snapshot
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.execution.table import SparkTable
from garf_spark.formats.pandas_table import PandasTable
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.input_validation import validate_numeric_columns
from garf_spark.preparing.options import split_keywords
from garf_spark.preparing.pipeline_format import load_pipeline, save_pipeline
from garf_spark.preparing.report import render_report
from garf_spark.preparing.search_runner import run_search
from garf_spark.preparing.task import BaseTask
from garf_spark.preparing.tasks.registry import build_task_registry
from garf_spark.preparing.transform import TransformResult, apply_pipeline
from garf_spark.report.rendering import render_notebook_iframe

# A Spark or pandas DataFrame. Results have the type of the input.
AnyDataFrame = Any


class PreparedPipeline:
    """A fitted pipeline. It contains values and rows of the sample, so it is as sensitive as the table."""

    def __init__(self, fitted_pipeline: FittedPipeline) -> None:
        self._fitted_pipeline = fitted_pipeline

    @property
    def tasks(self) -> list[str]:
        """The task names in order. The list is empty for the baseline."""
        return self._fitted_pipeline.task_names

    def transform(self, df: AnyDataFrame, scratch: str | None = None) -> AnyDataFrame:
        """Prepare all rows of `df`, whose target is optional. `scratch` is as for `apply`."""
        return self.apply(df, scratch=scratch).prepared

    def apply(self, df: AnyDataFrame, drop_rows: bool = False, scratch: str | None = None) -> PipelineResult:
        """Prepare new rows, and report what was dropped.

        Args:
            df: A Spark or pandas DataFrame, with or without the target.
            drop_rows: Move duplicate and outlier rows to the result's `dropped_rows`.
            scratch: A directory for intermediate data, reachable from every executor.
        """
        table = _to_table(df)
        validate_numeric_columns(table, self._fitted_pipeline)
        return self._apply_to_table(df, table, drop_rows, scratch)

    def _apply_to_table(
        self, df: AnyDataFrame, table: SparkTable, drop_rows: bool, scratch: str | None
    ) -> PipelineResult:
        pipeline = self._fitted_pipeline
        with ExitStack() as stack:
            result = apply_pipeline(table, pipeline, drop_rows, scratch, stack)
            if isinstance(df, pd.DataFrame):
                prepared = _collect_prepared_rows(df, table, result, list(pipeline.output_kinds))
                dropped_rows = _collect_dropped_rows(df, result)
                return PipelineResult(prepared, dropped_rows, pipeline.dropped_columns, self, ExitStack())
            prepared = result.prepared.dataframe
            dropped_rows = result.dropped_rows.drop("position")
            return PipelineResult(prepared, dropped_rows, pipeline.dropped_columns, self, stack.pop_all())

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Save the pipeline as the directory `path`. `overwrite` replaces an earlier pipeline."""
        save_pipeline(self._fitted_pipeline, fspath(path), overwrite)

    @classmethod
    def load(
        cls, path: str | PathLike[str], tasks: Iterable[BaseTask] = (), spark: SparkSession | None = None
    ) -> PreparedPipeline:
        """Load the pipeline in `path` into `spark`. `tasks` must include each user-defined task it uses."""
        return cls(load_pipeline(fspath(path), build_task_registry(tasks), spark))

    def __repr__(self) -> str:
        return f"PreparedPipeline({self.tasks})"


@dataclass(frozen=True)
class PipelineResult:
    """The output of a pipeline. Its Spark DataFrames are lazy, and read scratch data until it is closed."""

    prepared: AnyDataFrame
    dropped_rows: AnyDataFrame
    dropped_columns: dict[str, str]
    pipeline: PreparedPipeline
    _cleanup_stack: ExitStack = field(repr=False)

    def close(self) -> None:
        """Delete the scratch data."""
        self._cleanup_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class PipelineSearchResult(PipelineResult):
    """The output of the chosen pipeline, and the record of the search. A notebook displays the report."""

    summary: dict[str, Any]
    tree: CleaningTree = field(repr=False)
    explanation: dict[str, Any] = field(repr=False)

    def _repr_html_(self) -> str:
        html = render_report(self.summary, self.tree, self.explanation, is_embedded=True)
        return render_notebook_iframe(html, "The chosen cleaning pipeline")


def prepare(
    df: AnyDataFrame, target: str | None = None, *, tasks: Iterable[BaseTask] = (), **settings: Any
) -> PipelineSearchResult:
    """Search for the cleaning pipeline that trains the best model, and apply it.

    Args:
        df: A Spark or pandas DataFrame.
        target: The column to predict. None for clustering.
        tasks: User-defined tasks, which are tried in addition to the built-in ones.
        **settings: The options of the search, such as `goal`, `trials` and `seed`.
    """
    options, run_settings = split_keywords({"target": target, **settings})
    table = _to_table(df)
    with open_scratch(table, run_settings) as scratch:
        table = pin_snapshot(table, scratch)
        search = run_search(table, build_task_registry(tasks), options, run_settings, Progress())
        result = PreparedPipeline(search.fitted_pipeline)._apply_to_table(
            df, table, True, run_settings.scratch
        )
        result._cleanup_stack.callback(scratch.close)
    return PipelineSearchResult(
        **vars(result), summary=search.summary, tree=search.tree, explanation=search.explanation
    )


def _to_table(df: AnyDataFrame) -> SparkTable:
    """Return `df` as a table without its dict cells, which a pipeline passes through."""
    return to_table(PandasTable(df, reads_structs=False) if isinstance(df, pd.DataFrame) else df)


def _collect_prepared_rows(
    df: pd.DataFrame, table: SparkTable, result: TransformResult, feature_names: list[str]
) -> pd.DataFrame:
    """Collect only the features from Spark, which preserves the other columns and the index of `df`."""
    position_column = table.position_column
    assert position_column
    selected = result.prepared.dataframe.select(*map(to_column, [*feature_names, position_column]))
    features = collect_arrow(selected).sort_by([(position_column, "ascending")]).to_pandas()
    positions = features[position_column]
    input_rows = df.iloc[positions].set_axis(table.columns, axis=1).reset_index(drop=True)
    prepared = pd.DataFrame(
        {name: (features if name in feature_names else input_rows)[name] for name in result.prepared.columns}
    )
    label_by_name = dict(zip(table.columns, df.columns, strict=True))
    return prepared.set_axis(df.index[positions]).rename(columns=label_by_name)


def _collect_dropped_rows(df: pd.DataFrame, result: TransformResult) -> pd.DataFrame:
    drops = collect_arrow(result.dropped_rows.select("position", "task")).sort_by("position").to_pandas()
    dropped_rows = df.iloc[drops["position"]].copy()
    dropped_rows.insert(0, "task", drops["task"].to_numpy(), allow_duplicates=True)
    return dropped_rows
