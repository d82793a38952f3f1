"""The example notebook's cells on a real Delta table, with the parameters of the example job."""

import json
from types import SimpleNamespace

import pytest

from tests.support.lake import TYPOS, build_town_rows, delta_only, sort_rows
from tests.support.paths import REPOSITORY_ROOT

EXAMPLES = REPOSITORY_ROOT / "examples/databricks"
PARAMETERS = {
    parameter["name"]: parameter["default"]
    for parameter in json.loads((EXAMPLES / "job.json").read_text())["parameters"]
}


def run_notebook(spark, **widget_values):
    """Execute the notebook's cells with `widget_values`, and return what they displayed."""
    header, _, source = (EXAMPLES / "clean_table.py").read_text().partition("\n")
    assert header == "# Databricks notebook source"
    declared_widgets = {}
    displayed_outputs = []

    def declare_widget(name, default, *labels):
        declared_widgets[name] = (PARAMETERS | widget_values)[name]

    widgets = SimpleNamespace(text=declare_widget, dropdown=declare_widget, get=declared_widgets.__getitem__)
    notebook_globals = {
        "spark": spark,
        "dbutils": SimpleNamespace(widgets=widgets),
        "displayHTML": displayed_outputs.append,
        "display": lambda dataframe: displayed_outputs.append(dataframe.collect()),
    }
    for cell_index, cell in enumerate(source.split("\n# COMMAND ----------\n")):
        exec(compile(cell, f"cell {cell_index}", "exec"), notebook_globals)
    assert declared_widgets.keys() == PARAMETERS.keys()
    return displayed_outputs


@delta_only
def test_notebook_previews_repairs_and_undoes_without_changing_confs(lake, tmp_path):
    lake.create_town_table()
    original_rows = lake.collect_rows()
    original_confs = lake.spark.sql("SET").collect()
    widget_values = {"table": lake.name, "folder": str(tmp_path / "volume"), "run": "1"}
    widget_values["metrics_table"] = f"{lake.name}_metrics"
    # The job's own condition, with the day numbers of this table in place of dates.
    where = PARAMETERS["where"].replace("{{job.start_time.iso_date}}", "1970-01-02")
    widget_values["where"] = where.replace("day =", "date_from_unix_date(day) =")

    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/rules.yaml").write_text("- check: 'id > 0'\n")

    report, findings, rules, repairs, quarantined_rows, _ = run_notebook(lake.spark, **widget_values)
    assert [row.id for row in quarantined_rows] == [0]
    summary = json.loads((tmp_path / "volume/previews/1/summary.json").read_text())
    assert summary["rows"] == 160
    assert "drift" in summary
    assert rules
    assert "Huntsvile" in report
    assert {int(repair.row): repair.old_value for repair in repairs} == TYPOS
    assert lake.collect_rows() == original_rows

    run_notebook(lake.spark, **widget_values, action="review", accept=findings[0].finding_id)
    assert findings[0].finding_id in (tmp_path / "volume/rules.yaml").read_text()

    # Without a condition the saved model is not applied.
    widget_values["where"] = ""
    run_notebook(lake.spark, **widget_values, action="repair")
    assert (tmp_path / "volume/runs/1/model").exists()
    assert lake.collect_rows() == sort_rows(build_town_rows({}))
    (metrics,) = run_notebook(lake.spark, **widget_values, action="undo")
    town_metrics = [(row.status, row.cells_changed) for row in metrics if row.column_name == "town"]
    assert town_metrics == [("undone", 4), ("repaired", 4), ("dry_run", 4)]
    assert lake.collect_rows() == original_rows

    assert list((tmp_path / "volume/scratch").iterdir()) == []
    # Delta itself records each commit in a session conf.
    changed_confs = {row.key for row in set(original_confs) ^ set(lake.spark.sql("SET").collect())}
    assert changed_confs <= {"spark.databricks.delta.lastCommitVersionInSession"}


def test_notebook_names_empty_widgets_in_error():
    with pytest.raises(ValueError, match="widgets table, folder"):
        run_notebook(None, table="", folder=" ")
