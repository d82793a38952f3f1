"""GARF as a pipeline task. It learns rules from the training features, and repairs each row independently."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from garf_spark.core.progress import SilentProgress
from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult, apply_model, learn_model
from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import generate_column_name, to_column
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import cast_text_column
from garf_spark.model.fitted_model import FittedModel
from garf_spark.preparing.folds import FoldData
from garf_spark.preparing.sample import SearchSample
from garf_spark.preparing.splits import Split
from garf_spark.preparing.steps import RowBatch


def apply_repair_model(
    table: SparkTable, model: FittedModel, scratch: str | None
) -> CleaningResult[FittedModel]:
    """Repair `table` with only the counts in `model`. `scratch` is the directory for intermediate tables."""
    settings = model.settings.derive_run_settings(scratch=scratch)
    return apply_model(table, model, settings, SilentProgress(), use_batch_evidence=False)


class SampleRepairer:
    """Runs GARF on Spark over the feature columns of a sample. GARF never sees the target.

    Args:
        table: The input, which supplies the session and the column types.
        sample: The sample of `table`.
        settings: Supplies `normalize`, `seed` and `scratch`.
    """

    def __init__(self, table: SparkTable, sample: SearchSample, settings: Settings) -> None:
        self._table = table
        self._sample = sample
        self._settings = Settings(
            normalize=settings.normalize, seed=settings.seed, scratch=settings.scratch, trainer="local"
        )
        self._feature_columns = sample.problem.schema.feature_columns
        self._index_column = generate_column_name()

    def fit(self, split: Split) -> tuple[FittedModel, FoldData, int]:
        """Learn from the training rows of `split`, and repair all of its rows.

        Returns:
            The model, the repaired rows, and the number of changed cells.
        """
        model = learn_model(self._create_table(split.training), self._settings, SilentProgress())
        split_table = self._create_table(np.concatenate([split.training, split.held_out]))
        with apply_repair_model(split_table, model, self._settings.scratch) as result:
            string_columns = [to_column(name).cast("string") for name in self._feature_columns]
            repaired = spark_compat.collect_arrow(
                result.cleaned.select(*string_columns, self._index_column).toDF(
                    *self._feature_columns, self._index_column
                )
            )
        arrays = {name: repaired[name].combine_chunks() for name in self._feature_columns}
        features = self._sample.problem.schema.parse_columns(arrays)
        features = features.set_axis(repaired[self._index_column].to_numpy())

        def take_repaired_rows(indices: np.ndarray) -> RowBatch:
            rows = self._sample.rows.take_rows(indices)
            repaired_features = features.loc[indices]
            table = rows.table.copy()
            table[self._feature_columns] = repaired_features
            return replace(rows, features=repaired_features, table=table)

        fold_data = FoldData(take_repaired_rows(split.training), take_repaired_rows(split.held_out))
        return model, fold_data, result.summary["cells_changed"]

    def _create_table(self, indices: np.ndarray) -> SparkTable:
        """Return the sample rows at `indices`, in their input types.

        The sample is bounded, so the rows are embedded in the query plan and need no scratch space.
        """
        texts = self._sample.texts.iloc[indices]
        input_schema = self._table.dataframe.schema
        arrays = [
            pa.array(texts[name].where(texts[name] != ""), pa.string(), from_pandas=True)
            for name in self._feature_columns
        ]
        aliases = [f"c{column_index}" for column_index in range(len(arrays))]
        batch = pa.RecordBatch.from_arrays([*arrays, pa.array(indices, pa.int64())], [*aliases, "row_index"])
        ddl = ", ".join([*(f"{alias} string" for alias in aliases), "row_index long"])
        dataframe = spark_compat.create_dataframe_from_arrow(self._table.dataframe.sparkSession, [batch], ddl)
        typed_columns = [
            cast_text_column(F.col(alias), input_schema[name].dataType).alias(name)
            for alias, name in zip(aliases, self._feature_columns, strict=True)
        ]
        index_column = F.col("row_index").alias(self._index_column)
        return SparkTable(dataframe.select(*typed_columns, index_column), self._index_column)
