"""Small and degenerate tables, row identity, the settings that name columns, and scratch space."""

from collections import Counter
from types import SimpleNamespace

import pytest

import garf_spark
from garf_spark import GarfError
from tests.support.cleaning_runs import CollectedRun, clean_without_training
from tests.support.execution import force_distributed_execution
from tests.support.tables.providers import LabelledTable, build_hundred_row_table, build_provider_rows
from tests.support.tables.words import add_typo


def test_evident_errors_are_repaired_in_hundred_rows(hundred_row_run):
    assert hundred_row_run.find_missed_errors("typo") == {}
    assert hundred_row_run.find_missed_errors("blank") == {}
    assert hundred_row_run.find_missed_errors("padding") == {}
    assert hundred_row_run.find_wrong_changes() == {}


@pytest.fixture(scope="module")
def keyless_run(spark, tmp_path_factory):
    """A closed run on a table of duplicate rows, two of which have the same blank cell."""
    directory = tmp_path_factory.mktemp("keyless")
    true_rows = [tuple(row.values()) for row in build_provider_rows(30, 12)]
    dirty_rows = list(true_rows)
    dirty_rows[0] = dirty_rows[1] = (*true_rows[0][:4], None)
    dirty_rows[50] = (*true_rows[50][:3], add_typo(true_rows[50][3]), true_rows[50][4])
    dataframe = spark.createDataFrame(dirty_rows, list(build_provider_rows(1, 1)[0]))
    with (
        force_distributed_execution(spark),
        clean_without_training(dataframe, scratch=str(directory / "scratch")) as result,
    ):
        cleaned = Counter(map(tuple, result.cleaned.collect()))
        repairs = result.repairs.collect()
        scratch_entries = list((directory / "scratch").iterdir())
        result.model.save(directory / "model")
    return SimpleNamespace(
        true_rows=true_rows,
        cleaned=cleaned,
        repairs=repairs,
        scratch_entries=scratch_entries,
        directory=directory,
    )


def test_duplicate_rows_are_preserved_and_audited_by_hash_with_count(keyless_run):
    assert Counter(row[:4] for row in keyless_run.cleaned.elements()) == Counter(
        row[:4] for row in keyless_run.true_rows
    )
    assert sorted((repair.column, repair.copies) for repair in keyless_run.repairs) == [
        ("city", 1),
        ("state", 2),
    ]
    assert all(
        repair.row and (repair.row != repair.row_after) == repair.applied for repair in keyless_run.repairs
    )


def test_blank_in_duplicate_rows_is_filled(keyless_run):
    assert keyless_run.cleaned == Counter(keyless_run.true_rows), keyless_run.repairs


def test_close_deletes_scratch_data_and_saved_model_still_loads(keyless_run):
    assert keyless_run.scratch_entries
    assert list((keyless_run.directory / "scratch").iterdir()) == []
    assert garf_spark.GarfModel.load(keyless_run.directory / "model").rules.count() > 0


def test_non_unique_key_preserves_rows_and_columns_setting_limits_repairs(spark):
    table = build_hundred_row_table()
    for row_id, key in ((3, None), (4, None), (75, 76)):
        table.rows[row_id]["id"] = key
    result = garf_spark.clean(table.to_dataframe(spark), key="id", columns=["city", "state"], exclude="zip")
    for (row_id, column), true_value in (table.errors["typo"] | table.errors["blank"]).items():
        if column != "hospital":
            table.rows[row_id][column] = true_value
    assert Counter(map(tuple, result.cleaned.collect())) == Counter(tuple(row.values()) for row in table.rows)
    assert sorted(repair.column for repair in result.repairs.collect()) == ["city", "state"]
    assert not any("zip" in dependency for dependency in result.summary["dependencies"])


@pytest.mark.parametrize(
    ("rows", "schema"),
    [
        pytest.param([], "a string, b int", id="no rows"),
        pytest.param([("x", 1)], "a string, b int", id="one row"),
        pytest.param([("north",), ("south",)] * 20, "a string", id="one column"),
        pytest.param([(None, None)] * 20, "a string, b int", id="all null"),
        pytest.param(
            [(f"k{value}", value) for value in range(40)], "a string, b int", id="only unique values"
        ),
    ],
)
def test_degenerate_table_is_unchanged_with_note(spark, rows, schema):
    dataframe = spark.createDataFrame(rows, schema)
    result = garf_spark.clean(dataframe)
    assert result.cleaned.schema == dataframe.schema
    assert Counter(map(tuple, result.cleaned.collect())) == Counter(rows)
    assert result.repairs.count() == 0
    assert result.summary["notes"][0].startswith("No dependency was found: ")


def test_invalid_arguments_raise_with_suggestion(spark):
    with pytest.raises(GarfError, match="Did you mean 'id'"):
        garf_spark.clean(spark.range(3), key="ID")
    with pytest.raises(GarfError, match="Did you mean 'min_probability'"):
        garf_spark.Garf(min_probabilty=0.5)
    with pytest.raises(GarfError, match="Expected a Spark DataFrame"):
        garf_spark.clean([{"a": 1}])


@pytest.mark.parametrize("extra_row_count", [36, 300])
def test_weak_dependency_does_not_withdraw_its_exact_reverse(spark, extra_row_count):
    cities = ["Amsterdam", "Barcelona", "Copenhagen", "Dusseldorf", "Edinburgh", "Frankfurt"]
    zip_indices = [index % 12 for index in range(480)] + [index % 6 for index in range(extra_row_count)]
    table = LabelledTable(
        [{"zip": f"Z{zip_index:02}", "city": cities[zip_index % 6]} for zip_index in zip_indices]
    )
    for row_id in range(0, 480, 25):
        table.inject_error("typo", row_id, city=add_typo(table.rows[row_id]["city"], row_id % 7 + 1))
    run = CollectedRun.from_clean_without_training(spark, table)
    rules = run.result.model.rules.where("kind = 'dependency'").collect()
    assert any(rule.rhs == "zip" for rule in rules)
    assert [rule.status for rule in rules if rule.rhs == "city"] == ["trusted"] * 12
    assert run.find_missed_errors("typo") == {} and run.find_wrong_changes() == {}
