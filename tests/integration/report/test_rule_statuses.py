"""A rule with a negative confidence is listed as unconfirmed."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.execution.dataset import DriverBlockDataset
from tests.support.explanations import run_rules_command
from tests.support.report_pages import extract_text

NEGATIVE_CONFIDENCE = -88_581.9


def test_list_rules_marks_a_negative_confidence_as_unconfirmed(spark, shops_result):
    def set_confidence(block):
        confidence = pa.repeat(NEGATIVE_CONFIDENCE, len(block.table["key"]))
        return replace(block, table=block.table | {"confidence": confidence})

    blocks = list(map(set_confidence, shops_result.model.rule_counts.collect_blocks()))
    model = replace(shops_result.model, rule_counts=DriverBlockDataset(spark, blocks))
    statuses = {rule.status for rule in model.list_rules().where("confidence < 0").collect()}
    assert "unconfirmed" in statuses
    assert "trusted" not in statuses


def test_stored_trusted_rule_with_a_negative_confidence_is_unconfirmed(
    output_copy, replace_table, report_writer
):
    export_flags = ["--export", "sql", "--table", "shops"]
    expected_sql = run_rules_command(output_copy, *export_flags)
    rule_table = pq.read_table(output_copy / "model/rules.parquet")
    rules = rule_table.to_pylist()
    rule = next(rule for rule in rules if rule["status"] == "trusted" and rule["kind"] == "dependency")
    rule["confidence"] = NEGATIVE_CONFIDENCE
    replace_table("model/rules.parquet", pa.Table.from_pylist(rules, rule_table.schema))

    listed_rules = json.loads(run_rules_command(output_copy, "--status", "unconfirmed", "--format", "json"))
    assert rule | {"status": "unconfirmed"} in listed_rules
    assert "confidence -88,581.9 · unconfirmed Reject" in extract_text(report_writer(), "rules")
    assert run_rules_command(output_copy, *export_flags) == expected_sql
