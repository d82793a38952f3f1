from collections import Counter

import pyarrow.parquet as pq
import pytest

from garf_spark.report.audit_digest import is_forced
from tests.support.report_pages import create_audit_scan
from tests.support.tables.markup_shops import build_audit_table, build_mixed_audit_table


def test_digest_is_exact_across_several_files(tmp_path):
    audit = build_mixed_audit_table()
    for offset in range(0, len(audit), 400):
        pq.write_table(audit.slice(offset, 400), tmp_path / f"{offset}.parquet")
    count_by_rule = Counter()
    expected_correct = 0
    for change in audit.filter(audit["applied"]).to_pylist():
        count_by_rule[change["rule"]] += change["copies"]
        expected_correct += change["copies"] * change["probability"]

    digest = create_audit_scan().scan_table(None, len(audit), str(tmp_path))

    change_totals = [total for total in digest.totals.to_pylist() if total["applied"]]
    assert sum(total["cells"] for total in change_totals) == count_by_rule.total()
    assert sum(total["millionths"] for total in change_totals) / 1e6 == pytest.approx(expected_correct)
    assert {total["rule_index"]: total["cells"] for total in digest.rule_totals.to_pylist()} == {
        0: count_by_rule["r1"],
        1: count_by_rule["common"],
    }
    assert set(digest.preview_changes["position"].to_pylist()) == {1, 2}


def test_level_is_the_highest_bound_or_threshold_that_a_probability_reaches():
    audit = build_audit_table(6, probability=[0.0, 0.89, 0.9, 0.998, 0.9999, 1.0])
    totals = create_audit_scan().scan_batches(audit.to_batches()).totals.sort_by("level").to_pylist()
    assert [total["level"] for total in totals] == [0, 0.7, 0.9, 0.99, 0.999, 1]
    assert [total["level"] for total in totals if is_forced(total)] == [1]
