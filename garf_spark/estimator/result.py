"""The result that the DataFrame API returns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from pyspark.sql.pandas.types import from_arrow_schema

from garf_spark.core.arrays import Array
from garf_spark.engine.jobs import CleaningResult
from garf_spark.execution.spark_compat import collect_arrow, create_dataframe_from_arrow
from garf_spark.findings.serialization import encode_findings
from garf_spark.formats.pandas_table import PandasTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.quarantine.defects import RowDefects

if TYPE_CHECKING:
    from garf_spark.estimator import GarfModel


@dataclass(frozen=True)
class GarfResult(CleaningResult["GarfModel"]):
    """The result of `clean`, `GarfModel.apply` and `clean_in_place`. A notebook displays it as the report."""

    # If `cleaned` and `repairs` are pandas, the report reads the Spark DataFrames of this result.
    _spark_result: GarfResult | None = field(default=None, repr=False)

    @classmethod
    def from_engine_result(cls, result: CleaningResult[FittedModel], model: GarfModel) -> GarfResult:
        """Return `result` with `model` instead of its fitted model."""
        return cls(
            result.cleaned,
            result.repairs,
            model,
            result.summary,
            result.scratch,
            result.cell_updates,
            result.finding_list,
        )

    @cached_property
    def findings(self) -> Any:
        """The rows of findings.parquet, as a DataFrame of the input's type. `close` does not affect it."""
        table = encode_findings(self.finding_list)
        if self._spark_result:
            return table.to_pandas()
        columns = from_arrow_schema(table.schema)
        schema = ", ".join(f"{column.name} {column.dataType.simpleString()}" for column in columns)
        return create_dataframe_from_arrow(self.repairs.sparkSession, table.to_batches(), schema)

    @cached_property
    def valid(self) -> Any:
        """The rows of `cleaned` that have no defect."""
        if not self._spark_result:
            return self._create_row_defects().select_valid_rows()
        cleaned = cast("pd.DataFrame", self.cleaned)
        return cleaned.iloc[np.delete(np.arange(len(cleaned)), self._collected_reasons[0])]

    @cached_property
    def quarantined(self) -> Any:
        """The other rows of `cleaned`, with their reasons in the column `_garf_reasons`."""
        defects = self._create_row_defects()
        if not self._spark_result:
            return defects.select_quarantined_rows()
        positions, reasons = self._collected_reasons
        rows = cast("pd.DataFrame", self.cleaned).iloc[positions].copy()
        rows[defects.reasons_column] = pd.Series(reasons, dtype=object).to_numpy()
        return rows

    @cached_property
    def _collected_reasons(self) -> tuple[Array, list[list[dict[str, str]]]]:
        """For a pandas table: the ascending positions of its quarantined rows, and their reasons."""
        defects = self._create_row_defects()
        assert defects.position_column
        rows = defects.select_quarantined_rows().select(defects.position_column, defects.reasons_column)
        positions, reasons = collect_arrow(rows).sort_by(defects.position_column).columns
        return positions.to_numpy(), reasons.to_pylist()

    def _create_row_defects(self) -> RowDefects:
        result = self._spark_result or self
        return RowDefects(result.cleaned, result.repairs, self.summary)

    def convert_to_pandas(self, source: PandasTable) -> GarfResult:
        """Return this result with pandas DataFrames that have the index and the types of `source`."""
        repairs = collect_arrow(self.repairs)
        cleaned = source.apply_repairs(repairs.filter(repairs["applied"]))
        return replace(self, cleaned=cleaned, repairs=source.convert_audit_table(repairs), _spark_result=self)

    def _repr_html_(self) -> str:
        from garf_spark.report.notebook import render_result_iframe

        result = self._spark_result or self
        fitted_model = self.model._fitted_model
        return render_result_iframe(
            CleaningResult(
                result.cleaned,
                result.repairs,
                fitted_model,
                result.summary,
                result.scratch,
                finding_list=self.finding_list,
            )
        )
