"""Pin the plan of a DataFrame over Spark Connect, where the server resolves its sources for each action.

A copy of the plan's protobuf message gets the version of each Delta table, and the files of each directory.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql.connect import proto
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import LogicalPlan

from garf_spark.execution.expressions import find_volatile_function, remove_quoted_text

# Relations whose rows do not depend on the order or partitioning of their input, and constant leaves.
_REPEATABLE_RELATIONS = {
    *("project", "with_columns", "with_columns_renamed", "drop", "to_df", "to_schema", "subquery_alias"),
    *("filter", "fill_na", "drop_na", "replace", "join", "set_op", "sort", "hint"),
    *("repartition", "repartition_by_expression"),
    *("local_relation", "cached_local_relation", "chunked_cached_local_relation", "cached_remote_relation"),
    *("range", "read"),
}
_OPAQUE_EXPRESSIONS = {"window", "common_inline_user_defined_function", "subquery_expression"}
_FILE_FORMATS = {"parquet", "orc", "csv", "json", "text", "avro"}


class _PinnedPlan(LogicalPlan):
    def __init__(self, original: LogicalPlan, relation: Any) -> None:
        # As a child, `original` keeps its checkpoints alive on the server.
        super().__init__(original)
        self._relation = relation
        relation.common.plan_id = self._plan_id

    def plan(self, session: Any) -> Any:
        return self._relation


def pin_plan(frame: Any) -> Any:
    """Return `frame` with fixed sources, or None if it must be materialized."""
    spark = frame.sparkSession
    schema = frame.schema
    root = deepcopy(frame._plan.plan(spark.client))
    messages = list(_walk_messages(root))
    if not _is_repeatable(spark, messages):
        return None
    reads = [message for message in messages if isinstance(message, proto.Read)]
    if not reads:
        return frame
    try:
        if not all(_pin_read(frame, read) for read in reads):
            return None
        pinned = _create_frame(frame, root)
        return pinned if pinned.schema == schema else None
    except PySparkException:
        # The table is not Delta, or a row filter or column mask forbids time travel.
        return None


def _is_repeatable(spark: Any, messages: list[Any]) -> bool:
    fragments = []
    for message in messages:
        if isinstance(message, proto.Relation):
            if message.WhichOneof("rel_type") not in _REPEATABLE_RELATIONS:
                return False
        elif isinstance(message, proto.Expression):
            if message.WhichOneof("expr_type") in _OPAQUE_EXPRESSIONS:
                return False
            fragments.append(remove_quoted_text(message.expression_string.expression))
            if name := message.unresolved_function.function_name or message.call_function.function_name:
                fragments.append(f"{name}()")
    sql = ", ".join(fragments).lower()
    if find_volatile_function(sql) or re.search(r"\b(select|over)\b", sql):
        return False
    # A registered UDF is called by name, like a built-in function.
    names = set(re.findall(r"([\w.]+)\s*\(", sql))
    return not names or names <= {row[0].lower() for row in spark.sql("SHOW SYSTEM FUNCTIONS").collect()}


def _pin_read(frame: Any, read: Any) -> bool:
    """Rewrite `read` in place. Return False if its source has no fixed form."""
    spark = frame.sparkSession
    if read.HasField("named_table"):
        _pin_delta_version(spark, read.named_table.unparsed_identifier, read.named_table.options)
        return True
    source = read.data_source
    paths = list(source.paths) or [source.options.get("path")]
    if len(paths) > 1 or not paths[0]:
        return False
    if source.format.lower() == "delta":
        _pin_delta_version(spark, "delta.`{}`".format(paths[0].replace("`", "``")), source.options)
        return True
    if (source.format.lower() or "parquet") not in _FILE_FORMATS:
        return False
    input_files = _create_frame(frame, proto.Relation(read=read)).inputFiles()
    if not input_files:
        return False
    source.paths[:] = sorted(map(unquote, input_files))
    source.options.pop("path", None)
    source.options["__globPaths__"] = "false"
    if not _has_option(source.options, "basepath") and not re.search(r"[*?\[{]", paths[0]):
        source.options["basePath"] = paths[0]
    return True


def _pin_delta_version(spark: Any, table_name: str, options: Any) -> None:
    version = spark.sql(f"DESCRIBE HISTORY {table_name} LIMIT 1").collect()[0].version
    if not _has_option(options, "versionasof", "timestampasof"):
        options["versionAsOf"] = str(version)


def _has_option(options: Any, *lower_case_names: str) -> bool:
    return any(name.lower() in lower_case_names for name in options)


def _create_frame(frame: Any, relation: Any) -> Any:
    plan = _PinnedPlan(frame._plan, relation)
    # PySpark 3.5 has its own constructor for a plan.
    return getattr(DataFrame, "withPlan", DataFrame)(plan, frame.sparkSession)


def _walk_messages(root: Any) -> Iterator[Any]:
    pending = [root]
    while pending:
        message = pending.pop()
        yield message
        for field, value in message.ListFields():
            if field.message_type and not field.message_type.GetOptions().map_entry:
                pending += [value] if hasattr(value, "ListFields") else value
