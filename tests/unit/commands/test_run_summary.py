"""The text that `clean` and `apply` print when they finish."""

from garf_spark.commands.run_summary import format_run_summary
from garf_spark.findings.summary import summarize_findings
from tests.support.findings import create_findings, create_violation


def format_summary(**entries):
    """Format a summary without changes, overridden by `entries`."""
    summary = {"rows": 9, "cells_changed": 0, "suggestions": 0, "columns": {}, "notes": []}
    summary["settings"] = {"report_values": True}
    return format_run_summary(summary | entries, {"Findings": "my run/findings.parquet"})


def test_summary_lists_changes_and_escapes_control_characters():
    text = format_summary(
        rows=1200,
        cells_changed=1,
        suggestions=2,
        columns={"名前\a": {"changed": 1, "suggested": 2}, "unchanged": {"changed": 0, "suggested": 0}},
        notes=["a note"],
    )
    assert "Changed 1 cell in 1,200 rows, and listed 2 suggestions." in text
    assert "名前" in text
    assert "unchanged" not in text
    assert text.replace("\n", "").isprintable()


def test_summary_starts_with_the_findings_that_need_a_decision():
    proposals = [create_violation(f"Bremen{index}", "Bremen", probability=0.99) for index in range(3)]
    proposals.append(create_violation("a\x1b[2J\nb", "Bremen", change_type="replace"))
    text = format_summary(
        columns={"town": {"changed": 3, "suggested": 1}}, **summarize_findings(create_findings(proposals))
    )
    assert text.index("Findings to review") < text.index("Applied findings") < text.index("Column")
    assert "1 cell listed, probability 50%\n      town disagrees with the other rows of the same zip" in text
    assert '"a\\x1b[2J\\nb"' in text
    assert "garf findings 'my run'" in text


def test_summary_lists_drifted_dependencies_and_rules():
    dependency = {"dependency": "[zip] -> town", "groups": 40, "drifted": 2}
    rule = {"rule": '[zip = "1"] -> [town = "a"]', "new_value": "b\a", "rows": 7}
    text = format_summary(drift={"dependencies": [dependency], "rules": [rule]})
    assert "[zip] -> town no longer holds for 2 of 40 groups" in text
    assert 'now "b\\x07" in 7 rows' in text


def test_changes_from_corrections_are_not_attributed_to_a_rules_file():
    assert "Your rules file forces 2 changes" in format_summary(cells_forced=2)
    assert "Your own input forces 2 changes" in format_summary(cells_forced=2, corrections={"rows": 1})
