"""The steps before and after the engine in a run on a DataFrame, which has no output directory."""

from __future__ import annotations

from collections.abc import Callable

from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.quarantine.defects import RowDefects
from garf_spark.workflows.metrics import prepare_metrics_table, record_run


def repair_and_record(
    table: SparkTable, settings: Settings, repair_table: Callable[[SparkTable], CleaningResult[FittedModel]]
) -> CleaningResult[FittedModel]:
    """Call `repair_table` on `table`, and count the quarantine and write the metrics if `settings` ask."""
    spark = table.dataframe.sparkSession
    if settings.metrics_table:
        prepare_metrics_table(spark, settings)
    result = repair_table(table)
    try:
        if settings.quarantine:
            defects = RowDefects(result.cleaned, result.repairs, result.summary)
            result.summary["rows_quarantined"] = defects.select_quarantined_rows().count()
        record_run(spark, result.summary)
    except BaseException:
        result.close()
        raise
    return result
