"""Runs the engine with a rules file."""

from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from tests.support.cleaning_runs import WITHOUT_TRAINING


def write_rules_file(directory, text):
    path = directory / "rules.yaml"
    path.write_text(text, encoding="utf-8")
    return str(path)


def clean_with_rules(table, rules_path=None, **settings):
    return jobs.clean_table(
        table, Settings(key="id", rules=rules_path, **settings), Progress(), WITHOUT_TRAINING
    )


def apply_with_rules(table, model, rules_path=None, use_batch_evidence=True, **settings):
    run_settings = model.settings.derive_run_settings(rules=rules_path, **settings)
    return jobs.apply_model(table, model, run_settings, Progress(), use_batch_evidence)


def collect_audit_rows(result):
    """Return the audit rows of `result` by (row id, column name)."""
    return {(int(row.row), row.column): row.asDict() for row in result.repairs.collect()}


def get_applied_changes(audit_rows):
    return {cell: row["new_value"] for cell, row in audit_rows.items() if row["applied"]}
