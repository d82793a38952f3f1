"""Pin the plan of a DataFrame in a classic session.

The optimizer replaces the current time with a literal, and Delta's log with the files of one version.
A DataFrame that starts from the optimized plan keeps both, and Spark still prunes its columns and files.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from garf_spark.execution.spark_compat import IS_SPARK_4

# Operators whose rows do not depend on the order or partitioning of their input, and constant leaves.
# Limits, samples, aggregates, windows and Python UDFs are not among them.
_REPEATABLE_OPERATORS = {
    *("Project", "Filter", "Generate", "Join", "Union", "Sort"),
    *("Repartition", "RepartitionByExpression", "RebalancePartitions"),
    *("LocalRelation", "OneRowRelation", "Range"),
}
_DELTA_SNAPSHOT = "PreparedDeltaFileIndex"
_FILE_LISTING = "InMemoryFileIndex"
_STREAM_SINK_LISTING = "MetadataLogFileIndex"


def pin_plan(frame: DataFrame) -> DataFrame | None:
    """Return `frame` with fixed sources and a fixed current time, or None if it must be materialized."""
    # A new query execution: the caller's may hold an older version of a table.
    execution = frame.alias("garf")._jdf.queryExecution()
    plan = execution.optimizedPlan()
    try:
        return _pin_optimized_plan(frame, execution.analyzed(), plan)
    except (Py4JError, PySparkException, TypeError):
        # A vendor's Spark may lack or restrict these classes.
        return None


def _pin_optimized_plan(frame: DataFrame, analyzed: Any, optimized: Any) -> DataFrame | None:
    spark: Any = frame.sparkSession
    sql = spark._jvm.org.apache.spark.sql
    patterns = sql.catalyst.trees.TreePattern
    opaque_patterns = (patterns.PLAN_EXPRESSION(), patterns.SCALA_UDF())
    if not optimized.deterministic() or any(map(optimized.containsPattern, opaque_patterns)):
        return None
    is_optimized_plan_needed = analyzed.containsPattern(patterns.CURRENT_LIKE())
    for node in _walk_plan(optimized):
        name = node.nodeName()
        if name == "LogicalRelation":
            name = _get_file_index_name(node)
        if name in (_DELTA_SNAPSHOT, "InMemoryRelation"):
            is_optimized_plan_needed = True
        elif not _is_repeatable(name, node):
            return None
    if not is_optimized_plan_needed:
        return frame
    dataset = sql.classic.Dataset if IS_SPARK_4 else sql.Dataset
    return DataFrame(dataset.ofRows(spark._jsparkSession, optimized), spark)


def _is_repeatable(name: str, node: Any) -> bool:
    if name == "LogicalRDD":
        # A checkpoint or a stream's batch is repeatable. A Python function in the lineage need not be.
        return "PythonRDD" not in node.rdd().toDebugString()
    if name in (_FILE_LISTING, _STREAM_SINK_LISTING):
        # An INSERT into a catalog table refreshes the listing that all its DataFrames share.
        return bool(node.catalogTable().isEmpty())
    return name in _REPEATABLE_OPERATORS


def _get_file_index_name(node: Any) -> str | None:
    relation = node.relation()
    if relation.getClass().getSimpleName() != "HadoopFsRelation":
        return None
    return str(relation.location().getClass().getSimpleName())


def _walk_plan(plan: Any) -> Iterator[Any]:
    pending = [plan]
    while pending:
        node = pending.pop()
        yield node
        children = node.children()
        pending += [children.apply(index) for index in range(children.size())]
