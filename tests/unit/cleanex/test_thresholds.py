"""The comparison of a run's `min_probability` with other thresholds."""

import pandas as pd
import pyarrow as pa
import pytest

from garf_spark.cleanex import CleaningTree, explain
from garf_spark.cleanex.thresholds import ThresholdComparison
from tests.support.report_pages import create_audit_scan

AUDIT_COLUMNS = ["kind", "new_value", "probability", "applied", "copies"]
AUDIT_ROWS = [
    ("blank", "a", 0.999, True, 1_000),
    ("typo", "b", 0.9, True, 100),
    ("typo", "c", 0.8, False, 50),
    ("novel", "d", 0.5, False, 10),
    ("swap", "below every threshold", 0.2, False, 5),
    ("swap", "above the threshold, but not applied", 0.97, False, 7),
    ("format", None, 0.95, False, 3),
]


def build_audit_group(level, cell_count, probability, is_applied):
    aggregates = {"cells": cell_count, "millionths": round(cell_count * probability * 1e6)}
    return {"kind": "typo", "applied": is_applied, "has_value": True, "level": level, **aggregates}


@pytest.fixture(scope="module")
def comparison():
    audit = pd.DataFrame(AUDIT_ROWS, columns=AUDIT_COLUMNS)
    audit = audit.assign(row="1", row_after="", column="c", old_value="", rule="", support=1, position=1)
    return create_audit_scan().scan_batches(pa.Table.from_pandas(audit).to_batches()).compare_thresholds(0.9)


def test_outcomes_count_changes_and_expected_errors_by_threshold(comparison):
    counts = {
        threshold: (outcome.cell_count, outcome.expected_incorrect)
        for threshold, outcome in comparison.outcomes.items()
    }
    assert counts == {
        0.99: (1_000, 1),
        0.95: (1_000, 1),
        0.9: (1_100, 11),
        0.7: (1_150, 21),
        0.5: (1_160, 26),
    }


def test_description_compares_nearest_thresholds(comparison):
    assert comparison.describe_outcomes() == [
        "At a minimum probability of 0.9, this run made 1,100 changes "
        "(expected: 1,089 correct, 11 incorrect).",
        "Raising it to 0.95 would omit 100 of the changes (expected: 90 correct, 10 incorrect).",
        "Lowering it to 0.7 would add 50 changes (expected: 40 correct, 10 incorrect).",
        "No setting would change 3 cells for which no replacement value was found.",
    ]
    html = comparison.render_html()
    assert html.count("<tr>") == 6
    assert "0.9 (this run)" in html


def test_tree_has_a_step_for_each_repair_kind(comparison):
    tree = CleaningTree.from_json(comparison.build_tree().to_json())
    assert tree.get_tasks(tree.chosen) == [
        "fill blanks at 0.9",
        "fix typos at 0.9",
        "make novel repairs at 0.9",
    ]
    assert [node.features["distortion"] for node in tree.get_path(tree.chosen)] == [0, 1_000, 1_100, 1_100]
    assert tree.nodes[tree.chosen].quality == 1_089 - 9 * 11
    summary = " ".join(explain(tree, "0.7")["summary"])
    assert "the expected number of incorrect changes is 21," in summary
    assert "is min_probability 0.9" in summary


@pytest.mark.parametrize(
    ("threshold", "cell_count", "is_best"),
    [(0, 30, False), (0.6, 30, False), (0.93, 10, True), (1, 0, False)],
)
def test_run_threshold_is_chosen_regardless_of_rank(threshold, cell_count, is_best):
    groups = [
        build_audit_group(0.95, 10, 0.96, threshold <= 0.96),
        build_audit_group(0.7, 20, 0.88, threshold <= 0.88),
    ]
    tree = ThresholdComparison(groups, threshold).build_tree()
    assert tree.chosen == str(threshold)
    assert tree.nodes[tree.chosen].features["distortion"] == cell_count
    assert (tree.ranks[tree.chosen] == 1) is is_best


def test_small_expected_error_count_is_not_rounded_to_zero():
    assert (
        "under 0.1 incorrect"
        in ThresholdComparison([build_audit_group(0.99, 5, 0.999, True)], 0.9).render_html()
    )


def test_run_without_repairs_has_no_table_and_no_steps():
    comparison = ThresholdComparison([], 0.9)
    assert comparison.render_html() == (
        "<p>At a minimum probability of 0.9, this run made no change. "
        "Every setting from 0.5 to 0.99 gives the same result.</p>"
    )
    assert explain(comparison.build_tree())["summary"][0] == "The pipeline runs none of the candidate steps."
