"""One MERGE into a table, with a journal on storage from which any retry can finish it.

The change set and `plan.json` are written before the MERGE, and `outcome.json` after it. In between, the
table's history shows whether the MERGE has committed. The cells whose guards hold are recorded before the
MERGE, because its commit can make the version that it read expire. That is unnecessary if the table is still
at the version from which the change set was built, and the commit states how many rows it has updated.
"""

from __future__ import annotations

import time
import uuid
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import get_char_lengths
from garf_spark.lake import errors, journal, sql
from garf_spark.lake.change_schema import ChangeColumns
from garf_spark.lake.merge import CELL_KEY, GuardedMerge
from garf_spark.lake.table import Commit, LakeTable
from garf_spark.storage import files, paths

MAX_ATTEMPTS = 5
TIME_ZONE_CONF = "spark.sql.session.timeZone"
_SKIPPED_SCHEMA = "row string, column string, old_value string, new_value string"


def plan_update(
    directory: str, table: LakeTable, changes: tuple[ChangeColumns, DataFrame] | None, **plan_entries: Any
) -> None:
    """Write the journal of an update, without changing the table.

    Args:
        directory: The journal directory.
        table: The table to update.
        changes: The change set with its column names, or None if there is nothing to change.
        **plan_entries: Additional entries of `plan.json`, such as `read_version`, in which all guards hold.
    """
    stored_columns = None
    if changes:
        columns, change_set = changes
        changes_path = paths.to_spark_path(paths.join_path(directory, journal.CHANGES_FILE))
        change_set.write.mode("overwrite").parquet(changes_path)
        stored_columns = journal.serialize_columns(columns)
    plan = {
        "id": f"garf_{uuid.uuid4().hex}",
        "table": journal.serialize_identifier(table.metadata.identifier),
        "table_identity": table.get_identity(),
        "since": table.get_version(),
        "columns": stored_columns,
    }
    journal.write_plan(directory, plan | plan_entries)


class JournaledUpdate:
    """The update of `table` that `plan_update` has written to the journal `directory`."""

    def __init__(self, directory: str, table: LakeTable) -> None:
        self._directory = directory
        self._table = table
        self._plan = journal.read_plan(directory)
        self._table_name = table.metadata.identifier.path_or_name
        if not table.is_same_table(self._plan["table_identity"], self._plan["since"]):
            raise GarfError(
                f"{self._table_name} has been replaced by another table since the run in {directory}, "
                "which no longer applies. Remove that run's output directory."
            )

    @property
    def columns(self) -> ChangeColumns:
        """The names behind the positional columns of the change set."""
        return journal.deserialize_columns(self._plan["columns"])

    def read_column_types(self) -> dict[str, str]:
        """Return the current SQL types of the table's columns, and of the change set's struct fields."""
        return dict(self._table.read_flattened(self.columns.field_paths).dtypes)

    def read_applied_changes(self) -> DataFrame:
        """Return the rows of the change set that the finished update changed."""
        return self._read_file(journal.CHANGES_FILE).join(self.read_skipped_cells(), "row", "anti")

    def read_skipped_cells(self) -> DataFrame:
        """Return the cells that the finished update skipped because a guard failed."""
        return self._read_file(journal.SKIPPED_FILE)

    def replace_skipped_cells(self, skipped: DataFrame, **outcome_entries: Any) -> dict[str, Any]:
        """Write the `skipped` cells, then write and return the outcome, with `outcome_entries` in it."""
        skipped.write.mode("overwrite").parquet(self._get_file_path(journal.SKIPPED_FILE))
        skipped_flags = self.read_skipped_cells().select("row", "column", F.lit(True).alias("skipped"))
        by_row = self._merge.list_cells().join(skipped_flags, ["row", "column"], "left").groupBy("row")
        row_counts = by_row.agg(
            F.expr("count(skipped) AS skipped"), F.expr("count(*) - count(skipped) AS changed")
        )
        row_totals = (f"count_if({status} > 0) AS rows_{status}" for status in ("changed", "skipped"))
        cell_totals = (f"coalesce(sum({status}), 0) AS cells_{status}" for status in ("changed", "skipped"))
        return self._write_outcome(
            **outcome_entries, **row_counts.selectExpr(*row_totals, *cell_totals).collect()[0].asDict()
        )

    def finish_update(self) -> dict[str, Any]:
        """Commit the MERGE, unless an earlier attempt has, and return the outcome."""
        return journal.read_outcome(self._directory) or self._record_outcome(self._commit_with_retries())

    def abandon_update(self) -> dict[str, Any]:
        """Record and return the outcome of the earlier attempts, so that no later attempt commits."""
        return journal.read_outcome(self._directory) or self._record_outcome(self._find_own_commits())

    def has_committed(self) -> bool:
        """Return whether an attempt has committed the MERGE."""
        return bool(self._find_own_commits())

    def _commit_with_retries(self) -> list[Commit]:
        if not self._has_writable_changes:
            return []
        for attempt in range(1, MAX_ATTEMPTS + 1):
            if commits := self._find_own_commits():
                return commits
            self._check_column_types(self.read_column_types())
            self._record_attempt()
            try:
                self._run_merge()
                return self._find_own_commits()
            except Exception as error:
                errors.raise_constraint_violation(error, self._table_name)
                if not errors.is_conflict(error):
                    raise
            if attempt < MAX_ATTEMPTS:
                logger.info("    write conflict with another writer; retrying the MERGE")
                time.sleep(attempt - 1)
        raise RuntimeError(
            f"other writers changed {self._table_name} during each of {MAX_ATTEMPTS} attempts. "
            "Run the same command again"
        )

    def _record_attempt(self) -> None:
        attempt_path = paths.join_path(self._directory, journal.ATTEMPT_FILE)
        files.delete_path(attempt_path)
        # The version is read first: if the MERGE reads the same one, then so did the query in between.
        version = self._table.get_version()
        if self._table.logs_updated_row_count and version == self._plan.get("read_version"):
            version = None
        else:
            updatable_cells = self._merge.find_updatable_cells(self._table.read_latest())
            updatable_cells.write.mode("overwrite").parquet(self._get_file_path(journal.UPDATABLE_CELLS_FILE))
        time_zone = spark_compat.get_conf(self._table.spark, TIME_ZONE_CONF)
        journal.write_json(attempt_path, {"version": version, "time_zone": time_zone})
        journal.sync_directory(self._directory.rpartition("/")[0])

    def _run_merge(self) -> None:
        # Delta recomputes a generated column that is not assigned, and only validates one that is. SQL does
        # not show which columns are generated, so all are assigned, except those that Delta rejects.
        table = self._table
        schema = table.read_declared_schema()
        assignable_columns = [field.name for field in schema if field.dataType.typeName() != "void"]
        self_assigned_columns = assignable_columns if table.supports_generated_columns else []
        with sql.register_temp_view(self._merge.source) as source_view:
            while True:
                statement = self._merge.build_statement(
                    table.sql_name,
                    schema,
                    source_view,
                    self_assigned_columns,
                    table.logs_merge_condition,
                )
                try:
                    return table.execute_merge(statement, self._plan["id"])
                except Exception as error:
                    identity_column = errors.find_identity_column(error)
                    if identity_column not in self_assigned_columns:
                        raise
                    self_assigned_columns.remove(identity_column)

    def _find_own_commits(self) -> list[Commit]:
        if not self._has_writable_changes:
            return []
        commits = self._table.find_commits(self._plan["id"], self._plan["since"])
        if commits is None:
            return self._infer_commit()
        try:
            certain_commits = [commit for commit in commits if commit.is_certain]
            return certain_commits or next(
                ([commit] for commit in commits if self._has_expected_effect(commit)), []
            )
        except Exception as error:
            if not errors.is_version_expired(error):
                raise
        return self._infer_commit()

    def _infer_commit(self) -> list[Commit]:
        """Infer the commit without history. A MERGE is atomic, so compare written and updatable cells."""
        version = self._table.get_version()
        updatable_count = self._merge.find_updatable_cells(self._table.read_latest()).count()
        if version is None or self._find_written_cells().count() <= updatable_count:
            return []
        return [Commit(version, None, False)]

    def _has_expected_effect(self, commit: Commit) -> bool:
        """Return whether `commit` gave every updatable cell its new value, as this MERGE would."""
        committed_rows = self._table.read_version(commit.version)
        updated_cells = self._merge.find_updated_cells(committed_rows).withColumn("is_updated", F.lit(True))
        cells = self._find_updatable_cells(commit).join(updated_cells, CELL_KEY, "left")
        return bool(cells.selectExpr("every(is_updated IS NOT NULL)").collect()[0][0])

    def _find_updatable_cells(self, commit: Commit) -> DataFrame:
        """Return the cells whose guards held in the version that `commit` read."""
        if commit.base_version is None:
            return self._find_written_cells()
        if self._read_recorded_version() == commit.base_version:
            return self._read_file(journal.UPDATABLE_CELLS_FILE)
        return self._merge.find_updatable_cells(self._table.read_version(commit.base_version))

    def _find_written_cells(self) -> DataFrame:
        """Return the cells that were updatable at the last attempt and have their new value now."""
        updated_cells = self._merge.find_updated_cells(self._table.read_latest())
        if self._read_recorded_version() is None:
            return updated_cells
        return updated_cells.join(self._read_file(journal.UPDATABLE_CELLS_FILE), CELL_KEY, "semi")

    def _read_recorded_version(self) -> int | None:
        """Return the version for which the last attempt has recorded the updatable cells, if it has."""
        attempt = journal.read_json(paths.join_path(self._directory, journal.ATTEMPT_FILE))
        return attempt["version"] if attempt else None

    def _is_complete(self, commit: Commit) -> bool:
        """Return whether `commit` has written every cell. In the version read, keys are unique."""
        return (
            commit.updated_row_count is not None
            and commit.base_version == self._plan.get("read_version")
            and commit.updated_row_count == self._merge.totals.row_count
        )

    def _record_outcome(self, commits: list[Commit]) -> dict[str, Any]:
        """Write the cells that `commits` skipped, then write and return the outcome."""
        version = commits[-1].version if commits else None
        if not self._plan["columns"]:
            return self._write_outcome(
                version=version, rows_changed=0, rows_skipped=0, cells_changed=0, cells_skipped=0
            )
        if any(map(self._is_complete, commits)):
            no_cells = spark_compat.create_literal_dataframe(self._table.spark, [], _SKIPPED_SCHEMA)
            no_cells.write.mode("overwrite").parquet(self._get_file_path(journal.SKIPPED_FILE))
            row_count, cell_count, _ = self._merge.totals
            return self._write_outcome(
                version=version,
                rows_changed=row_count,
                rows_skipped=0,
                cells_changed=cell_count,
                cells_skipped=0,
            )
        try:
            return self._record_changed_cells(
                [self._find_updatable_cells(commit) for commit in commits], version
            )
        except Exception as error:
            if not commits or not errors.is_version_expired(error):
                raise
        return self._record_changed_cells([self._find_written_cells()], version)

    def _record_changed_cells(self, changed_cells: list[DataFrame], version: int | None) -> dict[str, Any]:
        skipped = self._merge.list_cells()
        for cells in changed_cells:
            skipped = skipped.join(cells, CELL_KEY, "anti")
        return self.replace_skipped_cells(skipped.drop("number"), version=version)

    def _write_outcome(self, **outcome_entries: Any) -> dict[str, Any]:
        outcome = {"table": self._table_name, "run_id": self._plan["id"], **outcome_entries}
        journal.write_outcome(self._directory, outcome)
        return outcome

    def _check_column_types(self, current_types: dict[str, str]) -> None:
        altered_columns = [
            name for name, type_name in self.columns.types.items() if current_types.get(name) != type_name
        ]
        if altered_columns:
            raise GarfError(
                f"Column {altered_columns[0]!r} of {self._table_name} was dropped or altered after garf read "
                "it, so nothing was written. Restore the column, or abandon an unfinished run with garf undo."
            )

    @property
    def _has_writable_changes(self) -> bool:
        return bool(self._plan["columns"]) and self._merge.has_writable_columns

    @cached_property
    def _merge(self) -> GuardedMerge:
        char_lengths = get_char_lengths(self._table.read_flattened(self.columns.field_paths).schema)
        return GuardedMerge(
            self._read_file(journal.CHANGES_FILE), self.columns, self._plan["id"], char_lengths
        )

    def _get_file_path(self, name: str) -> str:
        return paths.to_spark_path(paths.join_path(self._directory, name))

    def _read_file(self, name: str) -> DataFrame:
        return files.create_spark_reader(self._table.spark).parquet(self._get_file_path(name))
