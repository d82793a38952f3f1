"""The content of the run report, as a file and in a notebook."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark import GarfModel
from garf_spark.report.notebook import render_model_iframe, render_result_iframe
from garf_spark.rules.dependency import Dependency
from tests.support.report_findings import FINDINGS, build_example, build_finding
from tests.support.report_pages import extract_iframe_source, extract_text, read_report, replace_plan
from tests.support.tables.markup_shops import (
    AMBIGUOUS_TOWN,
    CELL_MARKER,
    OWNER_COLUMN,
    build_audit_table,
    build_markup_shops,
)

DRIFT = {
    "dependencies": [
        {
            "dependency": "[shop] -> town",
            "groups": 48,
            "drifted": 2,
            "violations_before": 0.01,
            "violations_now": 0.2,
        }
    ],
    "rules": [{"rule": '[shop = "zqa"] -> [town = "zqb"]', "column": "town", "new_value": "zqc", "rows": 7}],
}
CHECKS = [{"condition": "town <> 'zq'", "finding_id": "00000000000a", "rows": 4}]
REFERENCES = [
    {
        "table": "dims/zq",
        "rows": 48,
        "key": ["shop"],
        "columns": ["town"],
        "has_validity_dates": False,
        "time_varying_columns": ["town"],
        "unknown_key_rows": 96,
    }
]
CORRECTIONS = {
    "rows": 20,
    "matched_rows": 19,
    "changed_cells": 4,
    "cleared_cells": 0,
    "confirmed_cells": 9,
    "rules": ["example in town: zq"],
}


def build_long_text(index, length):
    """Return a distinct text for `index`, of about `length` characters that expand in HTML or UTF-8."""
    return f"{index}" + '"&😀' * (length // 3)


def test_report_starts_with_the_totals_and_lists_every_finding(shops_output):
    page = read_report(shops_output)
    audit_rows = pq.read_table(shops_output / "repairs.parquet").to_pylist()
    changes = [row for row in audit_rows if row["applied"]]
    assert len(changes) >= 10
    assert f"Changed {len(changes)} cells in a table of 384 rows" in extract_text(page)
    assert re.search('<section id="(.*?)"', page)[1] == "findings"
    text = extract_text(page, "findings")
    assert all(row["finding_id"] in text for row in audit_rows)
    assert min(changes, key=lambda change: change["probability"])["rule"] in text
    assert "This is a sample" not in text + extract_text(page, "rules")
    first_rule = extract_text(page, "rules").partition("Reject -")[0]
    assert f"changes {sum(change['rule'] in first_rule for change in changes)} cell" in first_rule
    assert "Generator, pretraining" in extract_text(page, "training")


def test_refined_rule_is_followed_by_its_refinements(shops_output):
    text = extract_text(read_report(shops_output), "withdrawn")
    rules = [
        rule
        for rule in pq.read_table(shops_output / "model" / "rules.parquet").to_pylist()
        if rule["rhs"] == "region" and AMBIGUOUS_TOWN in (rule["lhs_values"] or [])
    ]
    (refined_rule,) = [rule["rule"] for rule in rules if rule["status"] == "refined"]
    refinements = [rule["rule"] for rule in rules if rule["kind"] == "refinement"]
    assert len(refinements) >= 2
    assert all(text.index(refined_rule) < text.index(refinement) for refinement in refinements[:4])


@pytest.mark.parametrize("cleaned_path", ["cleaned.csv", "cleaned.parquet", "cleaned.parquet/part.parquet"])
def test_examples_are_complete_rows_of_the_written_table(
    cleaned_path, output_copy, shops_result, report_writer
):
    if cleaned_path != "cleaned.csv":
        (output_copy / "cleaned.csv").unlink()
        (output_copy / cleaned_path).parent.mkdir(exist_ok=True)
        pq.write_table(pa.Table.from_pandas(shops_result.cleaned.toPandas()), output_copy / cleaned_path)
    text = extract_text(report_writer(), "examples")
    row = next(row for row in build_markup_shops() if f"Key {row['id']}" in text)
    assert "among the first 384" in text
    assert all(value[:40] in text for value in row.values())


def test_example_outside_the_preview_shows_the_cells_of_its_rule(replace_table, report_writer, shops_result):
    replace_table("repairs.parquet", build_audit_table(1, position=10**9))
    findings = [build_finding(0, [build_example("old", "new", OWNER_COLUMN, applied=True)])]
    text = extract_text(report_writer(result=replace(shops_result, finding_list=findings)), "examples")
    assert "only the cells that each rule names" in text
    assert f"{OWNER_COLUMN} shop Before old zq1 After new zq1" in text


def test_unreadable_cleaned_table_gives_partial_examples(output_copy, report_writer):
    (output_copy / "cleaned.csv").rename(output_copy / "cleaned.parquet")
    assert "only the cells that each rule names" in extract_text(report_writer(), "examples")


def test_findings_escape_control_and_bidirectional_characters(report_writer, shops_result):
    page = report_writer(result=replace(shops_result, finding_list=FINDINGS))
    assert page.partition("<body>")[2].replace("\n", "").isprintable()


def test_disabling_report_values_removes_every_cell_value(report_writer):
    summary = {
        "notes": ["The title zq was skipped."],
        "drift": DRIFT,
        "in_place": {"table": "/lake/tenant=zq", "rows_changed": 3, "rows_skipped": 0},
        "input": "/lake/tenant=zq",
        "checks": CHECKS,
        "references": REFERENCES,
        "corrections": CORRECTIONS,
    }
    settings = {"where": "town = 'zq'", "rules": "zq.yaml", "reference": "zq", "corrections": "zq.csv"}
    assert CELL_MARKER in extract_text(report_writer(summary, **settings), "drift")
    page = report_writer(summary, report_values=False, **settings)
    assert CELL_MARKER not in page.partition("<body>")[2]
    assert "--where WHERE" in extract_text(page, "findings")
    assert "[shop = …] -> [town = …]" in extract_text(page, "drift")
    assert f"-> [{OWNER_COLUMN} = …]" in extract_text(page, "findings")


@pytest.mark.parametrize(
    ("summary", "expected_phrases"),
    [
        ({"dry_run": True}, ["Would change", "This is a dry run"]),
        (
            {"stopped": True, "max_changes": 3},
            ["Would change", "The run stopped", "limit is 3 changed cells"],
        ),
        (
            {"in_place": {"table": "a.b", "rows_changed": 9, "rows_skipped": 2}},
            ["9 rows of a.b", "2 rows had"],
        ),
        ({"drift": DRIFT}, ["no longer hold", "[shop] -> town 48 2 1% 20%", "now have zqc"]),
        ({"notes": ["<b>Line</b> 2"]}, ["<b>Line</b> 2"]),
        ({"checks": CHECKS}, ["fail 1 of your 1 row check", "town <> 'zq' 4"]),
        ({"references": REFERENCES}, ["dims/zq: [shop] -> town", "key of 96 rows (25%)", "only suggested"]),
        ({"corrections": CORRECTIONS}, ["19 of your 20 corrected rows", "example in town: zq"]),
        ({"defects": 7, "rows_quarantined": 5}, ["Defects left 7", "5 rows in quarantine"]),
        ({"run_id": "3f9a", "started_at": "2027-01-09T04:41:00+00:00"}, ["3f9a · 2027-01-09 04:41 UTC"]),
        ({"seconds": {"weigh the rules": 2}}, ["update rule confidences 2.0 s"]),
    ],
)
def test_report_shows_the_notices_of_the_summary(summary, expected_phrases, report_writer):
    text = extract_text(report_writer(summary))
    assert [phrase for phrase in expected_phrases if phrase not in text] == []


def test_report_renders_without_rows_or_dependencies(output_copy, shops_result, replace_table, report_writer):
    replace_table("repairs.parquet", build_audit_table(1).slice(0, 0))
    replace_table("model/rules.parquet", pq.read_table(output_copy / "model" / "rules.parquet").slice(0, 0))
    model = replace_plan(shops_result.model, dependencies=(), refinements={})
    model = replace(model, training_summary=model.training_summary | {"curves": {}})
    summary = {
        "rows": 0,
        "cells_changed": 0,
        "suggestions": 0,
        "columns": {"a": {"role": "key", "changed": 0, "suggested": 0}},
    }
    text = extract_text(report_writer(summary, replace(shops_result, model=model, finding_list=())))
    assert "Changed 0 cells in a table of 0 rows" in text
    assert "No dependency was found" in text


def test_report_size_is_bounded_and_truncated_lists_are_labelled(
    output_copy, shops_result, replace_table, report_writer
):
    row_count = 700
    column_names = [build_long_text(index, 90) for index in range(300)]
    first_column = shops_result.model.parameters.plan.columns[0]
    model = replace_plan(
        shops_result.model,
        columns=tuple(replace(first_column, name=name) for name in column_names),
        dependencies=tuple(Dependency((index,), index + 1) for index in range(299)),
    )
    texts = [build_long_text(index, 100_000 if index % 100 == 0 else 700) for index in range(row_count)]
    replace_table("repairs.parquet", build_audit_table(1, column=column_names[1]))
    findings = [
        build_finding(index, [build_example(text, "a", column_names[1])] * 3)
        for index, text in enumerate(texts)
    ]
    rules = [
        {
            "rule": text,
            "lhs": [column_names[0]],
            "lhs_values": [text],
            "rhs": column_names[1],
            "rhs_value": "a",
            "support": 2,
            "violations": 0,
            "kind": "dependency",
            "status": "trusted" if index % 2 else "dropped",
        }
        for index, text in enumerate(texts)
    ]
    rule_schema = pq.read_table(output_copy / "model" / "rules.parquet").schema
    replace_table("model/rules.parquet", pa.Table.from_pylist(rules, rule_schema))
    summary = {
        "columns": {name: {"role": "category", "changed": 1, "suggested": 1} for name in column_names},
        "cells_changed": row_count // 2,
        "suggestions": row_count // 2,
    }

    page = report_writer(summary, replace(shops_result, model=model, finding_list=findings))

    assert 1_000_000 < len(page.encode()) < 5_000_000
    for section_id in ("findings", "dependencies", "withdrawn"):
        assert "This is a sample" in extract_text(page, section_id)


def test_notebook_report_has_the_same_text_as_the_file(shops_output, shops_result):
    expected_page = read_report(shops_output)
    unsaved_result = replace(shops_result, model=replace(shops_result.model, source_directory=None))
    pandas_result = replace(shops_result, cleaned=shops_result.cleaned.toPandas())
    for result in (unsaved_result, pandas_result):
        page = extract_iframe_source(render_result_iframe(result))
        for section_id in ("findings", "columns", "examples", "rules", "withdrawn"):
            assert extract_text(page, section_id) == extract_text(expected_page, section_id)
    model_page = extract_iframe_source(render_model_iframe(shops_result.model))
    assert extract_text(model_page, "withdrawn") == extract_text(expected_page, "withdrawn")


def test_examples_join_on_the_row_hash_without_a_key_or_position(spark, shops_result):
    dirty = spark.createDataFrame(pa.Table.from_pylist(build_markup_shops()[:80]))
    with GarfModel(shops_result.model).apply(dirty, key=()) as result:
        assert result.summary["row_identity"] == "hash"
        page = extract_iframe_source(result._repr_html_())
    assert "among the first 80" in extract_text(page, "examples")
    assert "model.apply(df, key=(), rules='rules.yaml')" in extract_text(page, "findings")
