"""`garf why` on the output of `garf apply`, for JSON Lines and ORC inputs."""

import json
import os
import shutil

import pyarrow as pa
import pytest
from pyarrow import orc

from garf_spark import GarfError
from tests.support.explanations import explain_as_json, explain_as_text, run_repair_command
from tests.support.tables.shops import build_shops


def test_override_snippets_change_the_outcome_of_the_next_run(shops_output, tmp_path):
    argument_lists = [(3, "town"), (33, "owner"), (0, "county", "--should-be", "Houston: 'County'")]
    snippets = [
        explain_as_json(shops_output, *arguments)["overrule"][0]["lines"] for arguments in argument_lists
    ]
    assert snippets[0] in explain_as_text(shops_output, 3, "town") + "\n"
    rules_path = tmp_path / "rules.yaml"
    rules_path.write_text("".join(snippets))
    input_path = tmp_path / "in.jsonl"
    input_path.write_text("".join(json.dumps(row) + "\n" for row in build_shops()))
    flags = ["--model", shops_output / "model", "--rules", rules_path, "--key", "id", "brand"]
    output = run_repair_command("apply", input_path, tmp_path / "out", *flags, "--where", "id <> 10")

    assert explain_as_json(output, '["3","DOTHAN MART"]', "town")["outcome"] == "your rule"
    forced = explain_as_json(output, ["id=33", "brand=MOBILE MART"], "owner")
    assert forced["outcome"] == "changed"
    assert forced["audit"]["probability"] == 1
    assert forced["your_rules"][0]["action"] == "trust"
    assert forced["counts_of"] == "model"
    assert explain_as_json(output, "id=0", "county")["audit"]["new_value"] == "Houston: 'County'"
    assert explain_as_json(output, "id=10", "county")["outcome"] == "outside where"
    assert explain_as_json(output, "id=0", "brand")["outcome"] == "protected"
    with pytest.raises(GarfError, match="--row id=VALUE --row brand=VALUE"):
        explain_as_json(output, 3, "town")
    rules_path.unlink()
    assert "rules.yaml" in explain_as_json(output, "id=3", "town")["missing"][0]


def test_dry_run_reports_drift_and_unavailable_evidence(shops_output, tmp_path):
    rows = build_shops()
    for row in rows[201::8]:
        row["county"] = "New County"
    rows[4]["town"] = "Mobile\x1b[2J\n- keep: town"
    input_path = tmp_path / "in.orc"
    orc.write_table(pa.Table.from_pylist(rows), input_path)
    model = shutil.copytree(shops_output / "model", tmp_path / "model")
    flags = ["--model", model, "--key", "id", "--dry-run", "--exclude", "owner", "--where", "length(id) > 0"]
    output = run_repair_command("apply", input_path, tmp_path / "out", *flags)

    assert 'Would be changed to "Huntsville"' in explain_as_text(output, 3, "town")
    assert 'has drifted: 15 of the new rows have "New County"' in explain_as_text(output, 201, "county")
    assert explain_as_json(output, 33, "owner")["outcome"] == "protected"
    assert "Only Spark can evaluate --where" in explain_as_json(output, 0, "town")["missing"][0]
    text = explain_as_text(output, 4, "town")
    assert r"Mobile\x1b[2J\n" in text
    assert "\x1b" not in text
    assert "\n- keep" not in text

    moved_model = model.rename(tmp_path / "moved")
    assert "--model" in explain_as_json(output, 3, "town")["missing"][0]
    assert explain_as_json(output, 3, "town", "--model", moved_model)["rules"][0]["support"] == 39
    modification_time = (output / "summary.json").stat().st_mtime + 60
    os.utime(input_path, (modification_time, modification_time))
    with pytest.raises(GarfError, match="has changed since the run"):
        explain_as_json(output, 0, "town")
