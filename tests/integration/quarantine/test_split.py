"""Valid and quarantined rows, through the Python API and the command line."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from garf_spark import GarfError
from garf_spark.cli import run_command
from garf_spark.execution.spark_compat import collect_arrow, create_literal_dataframe
from garf_spark.quarantine.defects import RowDefects, build_defect_condition
from garf_spark.rules.defects import is_defect
from tests.support.cleaning_runs import clean_without_training
from tests.support.connect import run_connect_client
from tests.support.tables.zip_towns import build_town_rows, create_town_frame
from tests.support.user_rules import write_rules_file

AUDIT_SCHEMA = (
    "row string, column string, old_value string, new_value string, probability double, applied boolean, "
    "kind string, changed_over_time boolean, rule string, finding_id string"
)
# The typo is repaired at the default threshold, and is only suggested at a threshold of 1.
BATCH_ROWS = build_town_rows(range(160, 176), {163: "Huntsvile"})
CHECK = "id != 170"
CONNECT_SCRIPT = """
import json, sys
from pyspark.sql import SparkSession
from garf_spark import GarfModel
from tests.support.connect import restrict_to_serverless
from tests.support.tables.zip_towns import create_town_frame
from tests.support.task_counts import sample_task_counts

url, model, rules = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
restrict_to_serverless()
rows = create_town_frame(spark, range(160, 176), {163: "Huntsvile"})
result = GarfModel.load(model).apply(rows, rules=rules, min_probability=1)
quarantined_ids = sorted(row.id for row in result.quarantined.collect())
print(json.dumps([quarantined_ids, result.valid.count(), sample_task_counts(spark, 1300)]))
"""


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    rules = write_rules_file(tmp_path_factory.mktemp("rules"), f"- check: '{CHECK}'")
    return clean_without_training(create_town_frame(spark), rules=rules).model


def list_reason_columns(quarantined_rows):
    return sorted(
        (row["id"], [reason["column"] for reason in row["_garf_reasons"]]) for row in quarantined_rows
    )


def test_duplicate_rows_without_key_are_split_exactly(spark, model):
    rows = create_literal_dataframe(spark, [*BATCH_ROWS, BATCH_ROWS[10]], "id int, zip string, town string")
    with model.apply(rows, min_probability=1, quarantine=True) as result:
        quarantined_rows = result.quarantined.collect()
        assert list_reason_columns(quarantined_rows) == [(163, ["town"]), (170, [None]), (170, [None])]
        all_rows = [*result.valid.collect(), *(row[:-1] for row in quarantined_rows)]
        assert sorted(map(tuple, all_rows)) == sorted(map(tuple, result.cleaned.collect()))
    assert (result.summary["defects"], result.summary["rows_quarantined"]) == (1, 3)
    assert [(check["condition"], check["rows"]) for check in result.summary["checks"]] == [(CHECK, 2)]


def test_pandas_rows_keep_index_and_types(model, tmp_path):
    rows = pd.DataFrame(BATCH_ROWS, ["label"] * 16, ["id", "zip", "town"]).astype({"town": "category"})
    result = model.apply(rows, min_probability=1, metrics_table=tmp_path / "metrics")
    is_valid = ~rows["id"].isin([163, 170])
    pd.testing.assert_frame_equal(result.valid, rows[is_valid])
    pd.testing.assert_frame_equal(result.quarantined.drop(columns="_garf_reasons"), rows[~is_valid])
    reason = result.quarantined["_garf_reasons"].iloc[0][0]
    assert reason["finding_id"] == result.findings["finding_id"][0]
    assert reason["text"].startswith('suggested "Huntsville": ')
    assert pq.read_table(tmp_path / "metrics")["defects"].to_pylist() == [0, 0, 1]


def test_dry_run_checks_repaired_rows_that_met_where(model, tmp_path):
    model.save(tmp_path / "model")
    pd.DataFrame(BATCH_ROWS, columns=["id", "zip", "town"]).to_parquet(tmp_path / "batch.parquet")
    rules = write_rules_file(tmp_path, "- check: town != 'Huntsville'")
    paths = [f"--{name}={tmp_path / name}" for name in ("model", "output")]
    options = ["--rules", rules, "--where", "town IN ('Huntsvile', 'Gadsden')", "--dry-run", "--quarantine"]
    text = run_command(["apply", f"--input={tmp_path / 'batch.parquet'}", *paths, *options])
    quarantined_rows = pq.read_table(tmp_path / "output/quarantine.parquet").to_pylist()
    assert [(row["id"], row["_garf_position"]) for row in quarantined_rows] == [(163, 3), (170, 10)]
    assert f"1 row fails: {CHECK}" in text
    assert "Quarantined 2 rows" in text
    assert json.loads((tmp_path / "output/summary.json").read_text())["rows_quarantined"] == 2


def test_invalid_checks_are_rejected(spark, model, tmp_path):
    rows = create_town_frame(spark, range(8))
    with pytest.raises(GarfError, match="line 2: the check 'twon = 1'"):
        model.apply(rows, rules=write_rules_file(tmp_path, "- check: id >= 0\n- check: twon = 1"))
    with pytest.raises(GarfError, match="The model stores a row check"):
        model.apply(rows.drop("id"))
    with pytest.raises(GarfError, match="DIVIDE_BY_ZERO.*try_divide"):
        model.apply(rows, rules=write_rules_file(tmp_path, "- check: 1 / id > 0"))


@pytest.mark.parametrize("is_key_repaired", [False, True])
def test_row_with_repeated_key_is_quarantined_only_for_its_own_cell(spark, is_key_repaired):
    cleaned = create_literal_dataframe(
        spark, [("a", "x"), ("a", "y"), (None, None)], "id string, town string"
    )
    old_key = "A" if is_key_repaired else "a"
    audit_rows = [
        (old_key, "town", " x", "x", 1.0, True, "padding", False, "rule", "f1"),
        (old_key, "town", " x", "y", 0.5, False, "swap", False, "rule", "f2"),
        ("", "town", None, None, 0.8, False, "blank", False, "rule", "f3"),
        ("a", "town", "y", "x", 0.2, False, "swap", False, "rule", "f4"),
        *[("A", "id", "A", "a", 1.0, True, "case", False, "rule", "f5")] * is_key_repaired,
    ]
    summary = {
        "defects": 2,
        "checks": [],
        "columns": {"id": {"changed": is_key_repaired, "defects": 0}, "town": {"changed": 1, "defects": 2}},
        "settings": {"key": ["id"], "where": None},
    }
    defects = RowDefects(cleaned, create_literal_dataframe(spark, audit_rows, AUDIT_SCHEMA), summary)
    rows = defects.select_quarantined_rows().collect()
    assert {row.town: [reason.finding_id for reason in row[-1]] for row in rows} == {
        "x": ["f2"],
        None: ["f3"],
    }
    assert [tuple(row) for row in defects.select_valid_rows().collect()] == [("a", "y")]


def test_arrow_and_sql_conditions_agree(spark):
    audit_rows = [
        ("1", "town", "a", new_value, probability, False, kind, changed_over_time, "rule", "f1")
        for new_value in (None, "b")
        for probability in (0.2, 1 / 3, 0.8)
        for kind in ("swap", "order")
        for changed_over_time in (False, True)
    ]
    audit = create_literal_dataframe(spark, audit_rows, AUDIT_SCHEMA)
    table = collect_arrow(audit.withColumns({"new": audit.new_value, "expected": build_defect_condition()}))
    proposals = {name: table[name].combine_chunks() for name in table.column_names}
    assert is_defect(proposals).tolist() == table["expected"].to_pylist()


def test_connect_session_splits_rows_and_reports_tasks(model, connect_address, tmp_path):
    model.save(tmp_path / "model")
    rules = write_rules_file(tmp_path, "- check: zip BETWEEN 502 AND 999")
    arguments = ["-c", CONNECT_SCRIPT, connect_address, tmp_path / "model", rules]
    quarantined_ids, valid_count, task_counts = run_connect_client(arguments, tmp_path)
    assert (quarantined_ids, valid_count) == ([160, 163, 168, 170], 12)
    assert 3 in {total for _, total in task_counts}
