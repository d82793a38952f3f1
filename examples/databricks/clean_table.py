# Databricks notebook source
# MAGIC %md
# MAGIC # Repair a Delta table with garf-spark
# MAGIC
# MAGIC Install the garf-spark wheel for Databricks on the compute, fill in the widgets, and run all cells.
# MAGIC
# MAGIC | `action` | What happens |
# MAGIC |---|---|
# MAGIC | `preview` | Lists the findings and the repairs. The table is not written |
# MAGIC | `review` | Writes the decisions `accept` and `reject` on the preview `run` into `rules.yaml`, which later runs follow |
# MAGIC | `repair` | Makes the repairs, with one MERGE. After a failure, run it again under the same `run` |
# MAGIC | `undo` | Restores the cells that `run` changed, and keeps every later write |
# MAGIC
# MAGIC `folder` is a directory in a volume, and belongs to this table alone. It holds cell values, so protect it like the table.

# COMMAND ----------

dbutils.widgets.text("table", "", "Table: catalog.schema.name")
dbutils.widgets.text("key", "", "Key columns, with commas")
dbutils.widgets.text("folder", "", "Folder: /Volumes/...")
dbutils.widgets.text("run", "first", "Name of this run")
dbutils.widgets.text("where", "", "The new rows (SQL). Empty means the whole table")
dbutils.widgets.text("reference", "", "Trusted tables, with commas")
dbutils.widgets.text("metrics_table", "", "Metrics table: catalog.schema.name")
dbutils.widgets.text("accept", "", "Review: finding ids to accept, with commas")
dbutils.widgets.text("reject", "", "Review: finding ids to reject, with commas")
dbutils.widgets.dropdown("action", "preview", ["preview", "review", "repair", "undo"], "Action")

# COMMAND ----------

from pathlib import Path

import garf_spark


def read_list_widget(name):
    return [item.strip() for item in dbutils.widgets.get(name).split(",") if item.strip()]


widget_values = {
    name: dbutils.widgets.get(name).strip() for name in ("table", "key", "folder", "run", "action")
}
if empty_widgets := [name for name, value in widget_values.items() if not value]:
    raise ValueError(f"Fill in the widgets {', '.join(empty_widgets)}.")
if widget_values["action"] not in ("preview", "review", "repair", "undo"):
    raise ValueError("The action is preview, review, repair or undo.")
table = widget_values["table"]
action = widget_values["action"]
directory = Path(widget_values["folder"])
key = read_list_widget("key")
metrics_table = dbutils.widgets.get("metrics_table").strip() or None
where = dbutils.widgets.get("where").strip() or None
model = directory / "model" if where else None
scratch = directory / "scratch"
output = directory / ("previews" if action in ("preview", "review") else "runs") / widget_values["run"]
rules_file = directory / "rules.yaml"
rules = rules_file if rules_file.exists() else None
is_cleaning = action in ("preview", "repair")

# COMMAND ----------

# MAGIC %md
# MAGIC ## The rules
# MAGIC With `where`, the first run saves a model, and later runs check the new rows against it for drift. To learn afresh, move `model` out of the directory.
# MAGIC
# MAGIC Without `where`, each run learns from the whole table: among old rows, a saved model would not see drift.

# COMMAND ----------

if is_cleaning and model and not (model / "manifest.json").exists():
    garf_spark.Garf(key=key, rules=rules, scratch=scratch).fit(spark.table(table)).save(model)

# COMMAND ----------

# MAGIC %md
# MAGIC ## The repairs
# MAGIC A run stops before the MERGE if more than 5% of the cells would change.

# COMMAND ----------

if is_cleaning:
    result = garf_spark.clean_in_place(
        table,
        output,
        model=model,
        spark=spark,
        key=key,
        scratch=scratch,
        where=where,
        rules=rules,
        reference=read_list_widget("reference"),
        quarantine=True,
        metrics_table=metrics_table,
        run_id=widget_values["run"],
        dry_run=action == "preview",
        # The output directory of a repair is never replaced: undo needs it.
        overwrite=action == "preview",
    )
    displayHTML((output / "report.html").read_text(encoding="utf-8"))

# COMMAND ----------

if is_cleaning:
    display(result.findings.drop("examples"))
    display(result.model.rules.orderBy("support", ascending=False).limit(1000))
    display(result.repairs.orderBy("probability").limit(1000))
    print(
        {
            name: result.summary.get(name)
            for name in ("cells_changed", "defects", "checks", "in_place", "drift")
        }
    )

# COMMAND ----------

# MAGIC %md
# MAGIC ## The quarantine
# MAGIC The repaired rows that still have a defect or fail a `check` of `rules.yaml`. `_garf_reasons` says why.

# COMMAND ----------

if is_cleaning:
    display(spark.read.parquet(str(output / "quarantine.parquet")).limit(1000))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Review
# MAGIC Copy ids from the findings of a preview into `accept` and `reject`. Or decide in the report, and upload the file that it downloads as `rules.yaml` in `folder`.

# COMMAND ----------

if action == "review":
    accept = read_list_widget("accept")
    reject = read_list_widget("reject")
    print(garf_spark.review_findings(output, rules_file, accept=accept, reject=reject))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Undo

# COMMAND ----------

if action == "undo":
    print(garf_spark.undo(output, spark=spark))

# COMMAND ----------

# MAGIC %md
# MAGIC ## History
# MAGIC A row for each run and column. The first run creates the table.

# COMMAND ----------

if metrics_table and action != "review":
    display(spark.table(metrics_table).orderBy("finished_at", ascending=False).limit(1000))
