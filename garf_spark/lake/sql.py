"""Quoting, literals and session state for generated SQL. Spark 3.5 has no DataFrame API for MERGE."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.execution.spark_compat import preserve_confs


def check_names(*names: str) -> None:
    """Reject `names` that contain ${...}. Spark substitutes variables even between backticks."""
    for name in names:
        if variable := re.search(r"\$\{\S+?\}", name):
            raise GarfError(f"Spark SQL would substitute {variable[0]} in {name!r} as a variable. Rename it.")


def quote_identifier(*parts: str) -> str:
    """Quote each of `parts` with backticks, and join them with dots."""
    check_names(*parts)
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def encode_literal(text: str, type_name: str) -> str:
    """Encode `text` as a literal of `type_name`, in hexadecimal, which no escape setting affects."""
    return f"CAST(CAST(X'{text.encode().hex()}' AS STRING) AS {type_name})"


@contextmanager
def register_temp_view(dataframe: DataFrame) -> Iterator[str]:
    """Register `dataframe` as a temporary view during the `with` block, and yield its name."""
    name = f"garf_{uuid.uuid4().hex}"
    dataframe.createTempView(name)
    try:
        yield name
    finally:
        dataframe.sparkSession.catalog.dropTempView(name)


@contextmanager
def override_confs(spark: SparkSession, values: Mapping[str, str]) -> Iterator[None]:
    """Set the confs `values` in `spark` during the `with` block, then restore the previous ones."""
    with preserve_confs(spark, values):
        for name, value in values.items():
            spark.conf.set(name, value)
        yield
