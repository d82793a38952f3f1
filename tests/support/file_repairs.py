"""Writing given repairs through a `FileSource`, without the engine."""

from pyspark.sql import functions as F

from garf_spark.execution.expressions import to_column
from garf_spark.execution.spark_compat import create_literal_dataframe
from garf_spark.formats.patches import RepairedTable
from garf_spark.repair.audit import CELL_UPDATES_SCHEMA


def write_repairs(source, table, changes, directory):
    """Apply `changes`, as {column: (old, new)}, shuffle the rows, and return the path of the output."""
    dataframe = table.dataframe
    for name, (old_value, new_value) in changes.items():
        value = F.when(to_column(name).eqNullSafe(old_value), new_value).otherwise(to_column(name))
        dataframe = dataframe.withColumn(name, value.alias(name, metadata=dataframe.schema[name].metadata))
    cells = create_literal_dataframe(
        dataframe.sparkSession, collect_changed_cells(table, changes), CELL_UPDATES_SCHEMA
    )
    repaired = RepairedTable(dataframe.repartition(2), changes, cells.repartition(2))
    return (
        directory / "out" / source.write_table(repaired, str(directory / "out"), str(directory / "scratch"))
    )


def collect_changed_cells(table, changes):
    """Return the row offset, column name and new text of each cell that `changes` replaces."""
    locator = table.row_locator
    if not changes or not (locator or table.position_column):
        return []
    location = (locator.file_uri, locator.row_index) if locator else (F.lit(None), table.position_column)
    new_texts = [
        F.when(to_column(name).eqNullSafe(old_value), F.lit(new_value).cast("string"))
        for name, (old_value, new_value) in changes.items()
    ]
    return [
        (row_index + (locator.get_file_offset(file_uri) if locator else 0), name, text)
        for file_uri, row_index, *texts in table.dataframe.select(*location, *new_texts).collect()
        for name, text in zip(changes, texts, strict=True)
        if text is not None
    ]


def collect_sorted_json(dataframe):
    """Return the rows as sorted JSON texts, which compare equal also for NaN, maps and variants."""
    return sorted(row[0] for row in dataframe.select(F.to_json(F.struct("*"))).collect())
