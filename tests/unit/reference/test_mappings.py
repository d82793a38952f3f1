"""The `reference` entries of a rules file, and their assignment to the tables of the setting."""

import json
import pickle

import pandas as pd
import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.reference.binding import assign_mappings
from garf_spark.rules.references import ReferenceMapping
from garf_spark.user_rules.parsing import parse_rules_file


def parse_entry(directory, text):
    path = directory / "rules.yaml"
    path.write_text(text)
    (statement,) = parse_rules_file(str(path), ["store", "city", "region", "day"])
    return statement.entry


def test_entry_maps_names_lists_and_pairs(tmp_path):
    text = (
        "- {reference: stores, key: {store: id}, columns: [region, city: town], date: day, valid_from: start}"
    )
    assert parse_entry(tmp_path, text) == ReferenceMapping(
        "stores", (("store", "id"),), (("region", "region"), ("city", "town")), "day", "start"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {reference: stores, key: stor}", "Did you mean 'store'"),
        ("- {reference: stores, valid_from: start}", "date: NAME"),
        ("- {reference: stores, key: store, columns: [store]}", "occurs twice"),
        ("- {reference: stores, colums: [city]}", "Did you mean 'columns'"),
    ],
)
def test_invalid_entry_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(GarfError, match=f"line 1: .*{message}"):
        parse_entry(tmp_path, text)


@pytest.mark.parametrize("table", ["dims/stores", "dims/stores/", "dims/stores.csv.gz", "main.dims.stores"])
@pytest.mark.parametrize("name", ["stores", "2"])
def test_entry_selects_a_table_by_name_or_number(table, name):
    mapping = ReferenceMapping(name, (("store", "id"),))
    assert assign_mappings(["other.csv", table], [mapping], [])[1] == (table, mapping)


def test_file_overrides_the_model_and_must_name_a_table():
    stored = ReferenceMapping("stores", (("store", "id"),))
    mapping = ReferenceMapping("stores.csv")
    assert assign_mappings(["stores.csv"], [], [stored]) == [("stores.csv", stored)]
    assert assign_mappings(["stores.csv"], [mapping], [stored]) == [("stores.csv", mapping)]
    with pytest.raises(GarfError, match="'stores', which --reference does not give"):
        assign_mappings(["shops.csv"], [stored], [])


def test_dataframe_takes_an_unused_entry_and_is_stored_as_a_label():
    dataframe = pd.DataFrame({"id": [1]})
    settings = Settings(reference=["items.csv", dataframe])
    mapping = ReferenceMapping("stores")
    table, assigned = assign_mappings(settings.reference, [mapping], [])[1]
    assert table.dataframe is dataframe
    assert assigned == mapping
    assert json.dumps(settings.to_keywords()["reference"]) == '["items.csv", "DataFrame 2"]'
    assert type(pickle.loads(pickle.dumps(table))) is str


def test_setting_refuses_another_type():
    with pytest.raises(GarfError, match="a path, a catalog name, or a Spark or pandas DataFrame"):
        Settings(reference=[3])
