"""Small Delta and Iceberg tables, concurrent writes to them, and crash injection."""

from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from garf_spark.execution.expressions import to_column
from garf_spark.execution.spark_compat import create_literal_dataframe
from garf_spark.execution.struct_columns import flatten_structs, name_struct_fields
from garf_spark.execution.table import SparkTable
from garf_spark.lake import journal
from garf_spark.lake.catalog import open_table
from garf_spark.lake.delta import DeltaTable
from garf_spark.lake.iceberg import IcebergTable
from garf_spark.lake.identifiers import find_table_identifier
from garf_spark.repair.row_changes import create_guard_columns
from garf_spark.repair.row_identity import create_key_text
from garf_spark.workflows.in_place import changes, update
from tests.support.tables import zip_towns

delta_only = pytest.mark.parametrize("lake", ["delta"], indirect=True)
iceberg_only = pytest.mark.parametrize("lake", ["iceberg"], indirect=True)
# A lake test runs hundreds of queries on a few rows each, so planning and code generation dominate its time.
LOW_OVERHEAD_CONFS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
}
TOWN_COLUMNS = "id int, zip string, town string, county string, day int"
# By row id. All are in the partition of day 0.
TYPOS = {3: "Huntsvile", 9: "Florense", 21: "Pratville", 23: "Tuscalosa"}


def build_town_rows(typos):
    """Return the rows of the shared town table, with a county column and a day partition."""
    return [
        (row_id, zip_code, town, f"{zip_towns.TOWN_NAMES[row_id % 8][::-1].title()} County", row_id // 160)
        for row_id, zip_code, town in zip_towns.build_town_rows(range(320), typos)
    ]


def create_town_dataframe(spark, typos):
    return create_literal_dataframe(spark, build_town_rows(typos), TOWN_COLUMNS)


def sort_rows(rows):
    """Convert `rows` to tuples, in an order that tolerates nulls."""
    return sorted(map(tuple, rows), key=repr)


class SimulatedCrash(BaseException):
    """Bypasses every `except Exception` handler, as a killed process does."""


@contextmanager
def expect_crash(owner, function_name, after_call=False):
    """Make `function_name` of `owner` crash, before the call or `after_call`, and assert that it does."""
    original = getattr(owner, function_name)

    def raise_crash(*arguments, **keywords):
        if after_call:
            original(*arguments, **keywords)
        raise SimulatedCrash

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SimulatedCrash):
        patch.setattr(owner, function_name, raise_crash)
        yield


@dataclass
class LakeFixture:
    """A table that a test creates, and can address by `name` or by `path`."""

    spark: SparkSession
    format_name: str
    name: str
    path: str

    @property
    def table_class(self):
        return DeltaTable if self.format_name == "delta" else IcebergTable

    def create_table(self, columns, partitioning=""):
        clauses = f"PARTITIONED BY ({partitioning})" if partitioning else ""
        if self.format_name == "delta":
            clauses += f" LOCATION '{self.path}' TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
        self.spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {self.format_name} {clauses}")

    def create_town_table(self):
        self.create_table(TOWN_COLUMNS.replace("town string", "town string COMMENT 'as posted'"), "day")
        create_town_dataframe(self.spark, TYPOS).writeTo(self.name).append()

    def execute_sql(self, *statements):
        """Run `statements`, in which $table is the table's name."""
        self.spark.catalog.refreshTable(self.name)
        for statement in statements:
            self.spark.sql(statement.replace("$table", self.name))

    def collect_rows(self):
        self.spark.catalog.refreshTable(self.name)
        return sort_rows(self.spark.table(self.name).collect())

    def open_table(self):
        return open_table(self.spark, find_table_identifier(self.name))

    def plan_update(self, output_directory, key, repairs):
        """Write a journal to `output_directory` for `repairs`, a list of (`key` text, column, new value)."""
        table = self.open_table()
        journal_directory = f"{output_directory}/{journal.UPDATE_DIRECTORY}"
        version, rows = table.pin_current_version()
        flat_table = replace(
            flatten_structs(SparkTable(rows), name_struct_fields(rows.schema)),
            merge_partition_columns=table.partition_source_columns,
        )
        names = list(dict.fromkeys(column for _, column, _ in repairs))
        old_values = (
            F.when(to_column(name).isNotNull(), text)
            for name, text in zip(names, flat_table.to_text_columns(names), strict=True)
        )
        guarded_rows = flat_table.dataframe.select(
            create_key_text(flat_table, key).alias("row"),
            *(column.alias(name) for name, column in create_guard_columns(flat_table).items()),
            F.map_from_arrays(F.lit(names), F.array(*old_values)).alias("old_values"),
        )
        cells = create_literal_dataframe(self.spark, repairs, "row string, column string, new string")
        new_values = F.expr("map_from_entries(collect_list(struct(column, new))) AS new_values")
        row_changes = guarded_rows.join(cells.groupBy("row").agg(new_values), "row")
        repair_changes = changes.build_change_set(flat_table, row_changes, key, names)
        update.plan_update(journal_directory, table, repair_changes, read_version=version)
        return update.JournaledUpdate(journal_directory, table)
