"""Reference tables through Spark: their formats and types, distributed execution, and refusals."""

from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import pytest

import garf_spark
from garf_spark import GarfError
from garf_spark.execution.spark_compat import create_literal_dataframe
from tests.support.cleaning_runs import clean_without_training
from tests.support.execution import force_distributed_execution
from tests.support.input_commands import run_garf_command
from tests.support.user_rules import write_rules_file

COLUMNS = (
    "id int, day date, item int, label string, zip string, fee decimal(6,2), units int, total decimal(8,2)"
)
ITEMS = [
    (number, f"{color} {tool}", f"{number * 731:05}", Decimal(number * 3) + Decimal("0.50"))
    for number, (color, tool) in enumerate(
        (
            (color, tool)
            for color in ("Amber", "Violet", "Crimson")
            for tool in ("Hammer", "Chisel", "Wrench", "Shovel")
        ),
        1,
    )
]
FIRST_DAY = date(2025, 1, 1)
ROW_COUNT = 240


def build_row(row_id, **cells):
    item, label, zip_code, fee = ITEMS[row_id % len(ITEMS)]
    row = {
        "id": row_id,
        "day": FIRST_DAY + timedelta(row_id // 4),
        "item": item,
        "label": label,
        "zip": zip_code,
    }
    row |= {"fee": fee, "units": row_id % 7 + 1} | cells
    return row | {"total": cells.get("total", row["fee"] * row["units"])}


def build_rows():
    """Item 1 always has a wrong zip, item 2 had another label, row 100 has a discount, and 101 a new item."""
    rows = [build_row(row_id) for row_id in range(ROW_COUNT)]
    for row_id in range(0, ROW_COUNT, len(ITEMS)):
        rows[row_id]["zip"] = "99501"
    for row_id in range(1, ROW_COUNT // 2, len(ITEMS)):
        rows[row_id]["label"] = "Golden Gouge"
    rows[100] = build_row(100, fee=Decimal("1.25"))
    rows[101] = build_row(101, item=13, label="Olive Rake", zip="55555", fee=Decimal("77.00"))
    return rows


EXPECTED_CHANGES = {(row_id, "zip"): "00731" for row_id in range(0, ROW_COUNT, len(ITEMS))}


def create_dataframe(spark, rows, columns=COLUMNS):
    texts = [[value if isinstance(value, int) else str(value) for value in row.values()] for row in rows]
    return create_literal_dataframe(spark, texts, columns)


def collect_cells(repairs, is_applied=True):
    rows = repairs.collect()
    return {(int(row.row), row.column): row.new_value for row in rows if row.applied == is_applied}


@pytest.fixture(scope="module")
def items():
    """The reference as a spreadsheet gives it: other names' case, integers as floats, no leading zeros."""
    rows = [(float(item), label, int(zip_code), float(fee)) for item, label, zip_code, fee in ITEMS]
    return pd.DataFrame(rows, columns=["Item", "Label", "ZIP", "fee"])


@pytest.fixture(scope="module")
def result(spark, items):
    with clean_without_training(create_dataframe(spark, build_rows()), key="id", reference=items) as result:
        yield result


def test_clean_repairs_a_systematic_error_and_keeps_real_differences(result):
    assert collect_cells(result.repairs) == EXPECTED_CHANGES
    suggestions = collect_cells(result.repairs, is_applied=False)
    assert (suggestions[1, "label"], suggestions[100, "fee"], suggestions[101, "item"]) == (
        "Amber Chisel",
        "15.50",
        None,
    )
    assert {row.zip for row in result.cleaned.where("item = 1").collect()} == {"00731"}
    assert result.summary["references"] == [
        {
            "table": "DataFrame 1",
            "rows": 12,
            "key": ["item"],
            "columns": ["label", "zip", "fee"],
            "has_validity_dates": False,
            "time_varying_columns": ["label"],
            "unknown_key_rows": 1,
        }
    ]


def test_distributed_apply_uses_the_history_in_the_model_and_where(spark, result, items):
    rows = [build_row(302, label="Silver Spade"), build_row(303, item=400), build_row(304, zip="12345")]
    rows += [build_row(305, zip="12345"), build_row(306)]
    spark.createDataFrame(list(items.itertuples(index=False)), list(items.columns)).createOrReplaceTempView(
        "items"
    )
    with (
        force_distributed_execution(spark),
        result.model.apply(create_dataframe(spark, rows), reference="items", where="id != 305") as applied,
    ):
        assert collect_cells(applied.repairs) == {(303, "item"): "4", (304, "zip"): "03655"}
        assert collect_cells(applied.repairs, is_applied=False) == {(302, "label"): "Amber Wrench"}
        assert [row.zip for row in applied.cleaned.sort("id").collect()][2:4] == ["03655", "12345"]


def test_command_uses_a_mapping_with_validity_dates_for_a_column_that_the_model_lacks(result, tmp_path):
    result.model.save(tmp_path / "model")
    rows = [build_row(row_id) | {"depot": {"name": "Quay"}} for row_id in (2, 14, 230)]
    spark = result.repairs.sparkSession
    (tmp_path / "depots.csv").write_text(
        "\ufeffsku;site;since;until\r\n3;Quay;01/12/2024;31/01/2025\r\n3;Hill;01/02/2025;\r\n;;;\r\n", "utf-8"
    )
    spark.createDataFrame(rows, f"{COLUMNS}, depot struct<name: string>").write.parquet(
        str(tmp_path / "input")
    )
    rules = write_rules_file(
        tmp_path,
        "- {reference: depots, key: {item: sku}, columns: {depot.name: site},"
        " date: day, valid_from: since, valid_to: until}",
    )
    paths = {name: tmp_path / name for name in ("input", "model", "output")}
    summary = run_garf_command("apply", **paths, reference=tmp_path / "depots.csv", rules=rules)
    cleaned = pd.read_parquet(tmp_path / "output" / "cleaned.parquet").sort_values("id")
    assert [depot["name"] for depot in cleaned["depot"]] == ["Quay", "Quay", "Hill"]
    assert summary["cells_changed"] == 1


def test_in_place_run_from_a_delta_reference_is_undone(lake_spark, result, items, tmp_path):
    result.model.save(tmp_path / "model")
    table_path = str(tmp_path / "table")
    reference_path = str(tmp_path / "items")
    create_dataframe(lake_spark, build_rows()[:1]).write.format("delta").save(table_path)
    create_literal_dataframe(lake_spark, [(1, "00731")], "item int, zip string").write.format("delta").save(
        reference_path
    )
    garf_spark.clean_in_place(
        table_path,
        tmp_path / "output",
        model=tmp_path / "model",
        reference=reference_path,
        spark=lake_spark,
        max_changes=1,
    )
    assert lake_spark.read.format("delta").load(table_path).first().zip == "00731"
    garf_spark.undo(tmp_path / "output", spark=lake_spark)
    assert lake_spark.read.format("delta").load(table_path).first().zip == "99501"


@pytest.mark.parametrize(
    ("columns", "entry", "message"),
    [
        ({"item": [1, 2, 2], "label": list("abc")}, "", "key 'item' has repeated values, such as '2'"),
        ({"item": [1, 2], "fee": ["1.5", "free"]}, "", r"'fee' has values .* decimal\(6,2\), such as 'free'"),
        ({"item": [1.0, 2.5], "zip": list("ab")}, "", "'item' has values .* int, such as '2.5'"),
        ({"sku": [1]}, "", r"None of its columns \(sku\)"),
        ({"sku": [1]}, "- {reference: 1, key: {item: skus}}", "Did you mean 'sku'"),
        (
            {"item": [1, 1], "since": ["2025-01-01"] * 2},
            "- {reference: 1, date: day, valid_from: since}",
            "overlapping validity dates",
        ),
        (
            {"item": [1], "since": ["03/04/2025"]},
            "- {reference: 1, date: day, valid_from: since}",
            "whether the day or the month is first",
        ),
    ],
)
def test_invalid_reference_is_refused_before_any_work(spark, tmp_path, monkeypatch, columns, entry, message):
    monkeypatch.delattr("garf_spark.engine.jobs.fit_model")
    reference = create_dataframe(
        spark,
        pd.DataFrame(columns).astype(str).to_dict("records"),
        ", ".join(f"{name} string" for name in columns),
    )
    with pytest.raises(GarfError, match=f"reference table DataFrame 1.*{message}"):
        garf_spark.clean(
            create_dataframe(spark, build_rows()[:2]),
            reference=reference,
            rules=write_rules_file(tmp_path, entry),
        )


def test_reference_with_many_attributes_is_planned(spark):
    """An unfavourable order of a projection doubles the time of Spark's planner with each attribute."""
    names = [f"attribute{index}" for index in range(30)]
    reference = pd.DataFrame({"item": range(8)} | {name: list("abcdefgh") for name in names})
    rows = reference.copy()
    rows.loc[3, names[0]] = ""
    with force_distributed_execution(spark):
        result = clean_without_training(spark.createDataFrame(rows), key="item", reference=reference)
        assert collect_cells(result.repairs) == {(3, names[0]): "d"}
