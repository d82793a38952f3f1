"""Cleans a `LabelledTable`, and compares the result with its labels."""

from collections import Counter
from dataclasses import replace

import garf_spark
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from garf_spark.engine.learning import AblationOptions
from garf_spark.execution.table import SparkTable

# Enumerates the candidate dependencies in place of training the SeqGAN. All later stages are the same.
WITHOUT_TRAINING = AblationOptions(use_generator=False)


def clean_without_training(dataframe, **settings):
    """Like `garf_spark.clean`, for tests that do not depend on which dependencies the SeqGAN proposes."""
    result = jobs.clean_table(SparkTable(dataframe), Settings(**settings), Progress(), WITHOUT_TRAINING)
    return replace(result, model=garf_spark.GarfModel(result.model))


class CollectedRun:
    """A result for `table`, collected to the driver once. A cell is a pair of a row id and a column name."""

    def __init__(self, table, result):
        self.table = table
        self.result = result
        self.cleaned = [row.asDict() for row in result.cleaned.collect()]
        self.repairs = result.repairs.collect()
        self.changes = find_changed_cells(table, self.cleaned)

    @classmethod
    def from_clean(cls, spark, table, **settings):
        return cls(table, garf_spark.clean(table.to_dataframe(spark), key="id", **settings))

    @classmethod
    def from_clean_without_training(cls, spark, table, **settings):
        return cls(table, clean_without_training(table.to_dataframe(spark), key="id", **settings))

    @classmethod
    def from_apply(cls, spark, table, model, **settings):
        return cls(table, model.apply(table.to_dataframe(spark), **settings))

    def find_missed_errors(self, error_type):
        """Return the true value and the audit rows of each cell of `error_type` that was not repaired."""
        return {
            cell: (true_value, self.find_audit_rows(*cell))
            for cell, true_value in self.table.errors[error_type].items()
            if self.changes.get(cell) != true_value
        }

    def find_wrong_changes(self, *columns):
        """Return the input value and the audit rows of each wrongly changed cell, in `columns` if given."""
        true_values = {cell: value for cells in self.table.errors.values() for cell, value in cells.items()}
        return {
            (row_id, column): (self.table.rows[row_id][column], self.find_audit_rows(row_id, column))
            for (row_id, column), new_value in self.changes.items()
            if true_values.get((row_id, column)) != new_value and (not columns or column in columns)
        }

    def find_audit_rows(self, row_id, column):
        return [repair for repair in self.repairs if (repair.row, repair.column) == (str(row_id), column)]

    def assert_audit_is_complete(self):
        """Assert that reverting the audited changes restores the input, and that the summary counts them."""
        restored_rows = sorted((dict(row) for row in self.cleaned), key=lambda row: row["id"])
        applied_repairs = [repair for repair in self.repairs if repair.applied]
        for repair in applied_repairs:
            assert restored_rows[int(repair.row)][repair.column] == repair.new_value != repair.old_value
            restored_rows[int(repair.row)][repair.column] = repair.old_value
        assert restored_rows == self.table.rows
        # A cell has one audit row. Only an applied normalization can have a second, which is a suggestion.
        rows_by_cell = Counter((repair.row, repair.column) for repair in self.repairs)
        for repair in applied_repairs:
            if repair.change_type == "normalize":
                rows_by_cell[repair.row, repair.column] -= 1
        assert max(rows_by_cell.values()) <= 1
        assert len({(repair.row, repair.column) for repair in applied_repairs}) == len(applied_repairs)
        assert Counter(repair.finding_id for repair in self.repairs) == {
            finding.finding_id: finding.cells for finding in self.result.finding_list
        }
        assert self.result.summary["cells_changed"] == len(applied_repairs)
        assert self.result.summary["suggestions"] == len(self.repairs) - len(applied_repairs)


def find_changed_cells(table, cleaned_rows):
    """Return the new value of each cell in which `cleaned_rows` differs from `table`."""
    assert sorted(row["id"] for row in cleaned_rows) == list(range(len(table.rows)))
    # Values are compared by repr, so that NaN equals itself.
    return {
        (row["id"], column): value
        for row in cleaned_rows
        for column, value in row.items()
        if repr(value) != repr(table.rows[row["id"]][column])
    }


def find_transform_changes(spark, model, table):
    """Return the new value of each cell of `table` that `model.transform` changes."""
    cleaned_rows = model.transform(table.to_dataframe(spark)).collect()
    return find_changed_cells(table, [row.asDict() for row in cleaned_rows])
