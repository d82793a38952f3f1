"""Corrected rows through the whole engine: as given, as rules of a saved model, and as invalid input."""

import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import garf_spark
from garf_spark import GarfError
from garf_spark.cli import run_command
from garf_spark.core.settings import Settings
from garf_spark.corrections.loading import load_corrections
from garf_spark.execution.table import SparkTable
from garf_spark.formats.pandas_table import PandasTable
from tests.support.cleaning_runs import clean_without_training
from tests.support.corrections import build_quote_tables
from tests.support.execution import force_distributed_execution
from tests.support.explanations import explain_as_text, run_repair_command


def build_tables(seed=0, first_day=0):
    """Return quotes with a weight in another format than the true one, and a placeholder for a blank note."""
    dirty, truth = build_quote_tables(seed, first_day)
    weights = [str(index % 37 + 1) for index in range(len(dirty))]
    notes = [str(index) if index % 2 else "" for index in range(len(dirty))]
    return (
        dirty.assign(weight=[f"{weight}.0 kg" for weight in weights], note=[note or "n/a" for note in notes]),
        truth.assign(weight=weights, note=notes),
    )


DIRTY, TRUTH = build_tables()
CORRECTED_ROWS = np.random.default_rng(0).choice(len(DIRTY), 30, replace=False)


def assert_is_repaired(cleaned, dirty, truth):
    cleaned = cleaned.set_index("id").loc[truth["id"]].reset_index().fillna("")
    assert cleaned[["weight", "note"]].to_numpy().tolist() == truth[["weight", "note"]].to_numpy().tolist()
    assert (cleaned["price"] != truth["price"]).sum() < 0.15 * (dirty["price"] != truth["price"]).sum()


@pytest.fixture(scope="module")
def result(spark):
    with force_distributed_execution(spark):
        return clean_without_training(
            spark.createDataFrame(DIRTY),
            key=("id",),
            corrections=spark.createDataFrame(TRUTH.iloc[CORRECTED_ROWS]),
            min_probability=0.5,
            sample_rows=300,
        )


@pytest.fixture(scope="module")
def model_directory(result, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corrections") / "model"
    result.model.save(str(directory))
    return directory


def test_formats_placeholders_and_votes_repair_the_other_rows(result):
    cleaned = result.cleaned.toPandas()
    assert_is_repaired(cleaned, DIRTY, TRUTH)
    assert cleaned["note"].isna().sum() == len(DIRTY) / 2
    summary = result.summary["corrections"]
    assert summary["changed_cells"] == (DIRTY != TRUTH).iloc[CORRECTED_ROWS].to_numpy().sum()
    assert {rule.partition(":")[0] for rule in summary["rules"]} == {
        "example in weight",
        "example in note",
        "vote in price",
    }


def test_saved_model_transforms_the_learned_entities(spark, model_directory):
    model = garf_spark.GarfModel.load(str(model_directory))
    assert_is_repaired(model.transform(spark.createDataFrame(DIRTY)).toPandas(), DIRTY, TRUTH)


def test_apply_votes_on_new_entities_and_lists_rows_that_can_be_passed_back(spark, model_directory, tmp_path):
    dirty, truth = build_tables(seed=1, first_day=10)
    dirty.to_csv(tmp_path / "batch.csv", index=False)
    given = pd.DataFrame(
        {"id": [dirty["id"][0], "absent"], "symbol": ["=ZZZ", "A"], "weight": [dirty["weight"][0], ""]}
    )
    given.to_csv(tmp_path / "given.csv", index=False, sep=";", encoding="utf-8-sig")
    flags = ["--model", model_directory, "--corrections", tmp_path / "given.csv"]
    output = run_repair_command("apply", tmp_path / "batch.csv", tmp_path / "output", *flags)

    cleaned = pd.read_csv(output / "cleaned.csv", dtype=str, keep_default_na=False)
    assert list(cleaned.loc[0, ["symbol", "weight"]]) == ["=ZZZ", "1.0 kg"]
    assert_is_repaired(*(table[1:].reset_index(drop=True) for table in (cleaned, dirty, truth)))
    assert json.loads((output / "summary.json").read_text())["corrections"]["matched_rows"] == 1
    outvoted_id = dirty["id"][dirty["price"] != cleaned["price"]].iloc[-1]
    assert "vote in price" in explain_as_text(output, outvoted_id, "price")

    listed_text = run_command(["findings", str(output), "--rows-to-correct", "400"])
    assert "'=ZZZ" in listed_text
    listed = pd.read_csv(io.StringIO(listed_text), dtype=str)
    table = PandasTable(cleaned).to_spark(spark)
    corrections = load_corrections(table, Settings(key=("id",), corrections=listed), is_learned_table=True)
    assert corrections.corrected.equals(corrections.observed[corrections.corrected.columns])


def test_confirmed_suggestions_raise_their_class(spark):
    tiers = ["gold", "silver", "bronze", "iron", "copper"]
    truth = pd.DataFrame(
        [(index, f"C{index // 10:03}", tiers[index // 10 % 5]) for index in range(1000)],
        columns=["id", "customer", "tier"],
    )
    dirty = truth.copy()
    wrong_rows = list(range(0, 1000, 30))
    dirty.loc[wrong_rows, "tier"] = [tiers[(row // 10 + 1 + row // 150 % 4) % 5] for row in wrong_rows]
    result = clean_without_training(
        spark.createDataFrame(dirty), key=("id",), corrections=truth.loc[wrong_rows[:15]]
    )
    assert [rule.partition(":")[0] for rule in result.summary["corrections"]["rules"]] == [
        "calibration in tier"
    ]
    assert result.cleaned.orderBy("id").toPandas()["tier"].tolist() == truth["tier"].tolist()


@pytest.fixture(scope="module")
def typed_table(spark):
    rows = [
        (index, index % 9, f"0{index}", f"name {index}", index * 7, Decimal(index), None)
        for index in range(10)
    ]
    schema = "row_index long, id int, zip string, name string, count int, amount decimal(5,2), day date"
    return SparkTable(spark.createDataFrame(rows, schema), "row_index")


def test_numbers_of_a_dataframe_become_the_text_of_their_columns(typed_table):
    given = pd.DataFrame({"position": [1, 2], "zip": [1, 77], "count": [8.0, None], "amount": [1.5, 2]})
    corrections = load_corrections(typed_table, Settings(corrections=given), is_learned_table=True)
    assert corrections.corrected.to_numpy().tolist() == [["01", "8", "1.50"], ["77", "", "2.00"]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1], "nmae": ["x"]}, "no column 'nmae'. Did you mean 'name'"),
        ({"name": ["x"]}, "No column identifies its rows. Add 'id'"),
        ({"id": [1]}, "no column to correct"),
        ({"id": [1, 1], "name": ["x", "y"]}, 'Several rows have id "1"'),
        ({"id": [1], "count": ["many"]}, "\"many\" of column 'count' is not a valid int"),
        ({"id": [1], "count": ["1.000"]}, "is not a valid int"),
        ({"id": [1], "day": ["45376"]}, "is not a valid date"),
        ({"id": [1], "amount": ["1.005"]}, "is not a valid decimal"),
        ({"id": [1, 77], "name": ["x", "y"]}, 'lacks 1 corrected row, such as that with id "77"'),
        ({"id": [0], "name": ["x"]}, 'Different rows of the table have id "0"'),
        ({"id": [1, 2], "name": ["x", ""], "zip": ["", "9"]}, "A blank clears its cell"),
        ({"position": [2, 4, 6], "zip": ["01", "03", "05"], "count": [7, 21, 35]}, "Count positions from 0"),
    ],
)
def test_invalid_table_raises_with_its_cause(typed_table, columns, message):
    with pytest.raises(GarfError, match=message):
        load_corrections(
            typed_table, Settings(key=("id",), corrections=pd.DataFrame(columns)), is_learned_table=True
        )
