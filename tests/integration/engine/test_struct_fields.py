"""The scalar fields of structs are cleaned like columns, from every kind of input."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.engine import flattening
from garf_spark.execution.struct_columns import restore_structs
from garf_spark.execution.table import SparkTable
from garf_spark.formats.parquet_source import PARQUET_CONF_NAMES
from garf_spark.repair.row_identity import HASH_HALVES, create_row_hash, format_hash
from garf_spark.why.explainer import explain_cell
from garf_spark.why.row_lookup import find_row
from garf_spark.why.run_output import RunOutput
from garf_spark.workflows.score_output import score_output
from tests.support.cleaning_runs import clean_without_training
from tests.support.input_commands import disable_training, run_garf_command
from tests.support.tables import deliveries
from tests.support.tables.deliveries import DIRTY_TOWNS, build_delivery_rows, collect_delivery_rows


@pytest.fixture(scope="module")
def result(spark):
    return clean_without_training(deliveries.create_delivery_frame(spark, DIRTY_TOWNS))


@pytest.fixture(scope="module")
def model_path(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("deliveries") / "model"
    result.model.save(path)
    return path


def create_empty_table(spark, ddl):
    return SparkTable(spark.range(0).select(F.from_json(F.lit("{}"), ddl).alias("row")).select("row.*"))


def test_fields_are_repaired_and_null_structs_are_neither_filled_nor_listed(result):
    assert collect_delivery_rows(result.cleaned) == build_delivery_rows()
    repairs = result.repairs.collect()
    assert {repair.column for repair in repairs} == {"address.town"}
    assert {repair.old_value for repair in repairs} == set(DIRTY_TOWNS.values())
    assert sum(repair.copies for repair in repairs) == len(DIRTY_TOWNS)
    cleaned, _ = flattening.flatten_input(SparkTable(result.cleaned), Settings())
    row_hashes = cleaned.dataframe.select(format_hash(create_row_hash(cleaned, half) for half in HASH_HALVES))
    assert {repair.row_after for repair in repairs} <= {row[0] for row in row_hashes.collect()}


def test_where_reads_a_field_of_pandas_dicts(result):
    dirty = pd.DataFrame(build_delivery_rows(DIRTY_TOWNS))
    with result.model.apply(dirty, where="address.geo.zip != '00538'") as applied:
        assert applied.cleaned.to_dict("records") == build_delivery_rows({9: DIRTY_TOWNS[9]})


def test_rules_file_keeps_all_fields_of_a_struct(spark, result, tmp_path):
    (tmp_path / "rules.yaml").write_text("- keep: address")
    dirty = deliveries.create_delivery_frame(spark, DIRTY_TOWNS)
    assert result.model.apply(dirty, rules=tmp_path / "rules.yaml").summary["cells_changed"] == 0


def test_batch_without_any_dict_fits_the_model(result):
    batch = pd.DataFrame({"id": [1], "depot": ["D1"], "address": [None]}).astype({"id": "int32"})
    assert result.model.apply(batch, columns="address.town").cleaned.equals(batch)


def test_rebuilt_struct_keeps_nullability_and_metadata(spark):
    required_types = [
        "string",
        "date",
        "timestamp",
        "decimal(2,2)",
        "boolean",
        "binary",
        "array<int>",
        "map<int,int>",
    ]
    ddl = ", ".join(f"f{index} {name} NOT NULL COMMENT 'kept'" for index, name in enumerate(required_types))
    inner_type = spark.createDataFrame([], f"{ddl}, `a.b` int").schema
    outer_type = T.StructType().add("t", inner_type, False, {"unit": "kg"}).add("u", inner_type)
    schema = T.StructType().add("s", outer_type, True, {"source": "api"}).add("s.t.f0", "string")
    frame = spark.createDataFrame([(None, "x")], schema)
    table, _ = flattening.flatten_input(SparkTable(frame), Settings())
    assert {"s.t.f0", "s.t.`f0`", "s.u.`a.b`"} <= set(table.columns)
    restored = restore_structs(table, table.dataframe, {"s.t.`f0`": F.lit("y")})
    assert restored.schema == schema
    assert restored.collect() == [(None, "x")]


def test_struct_name_in_a_setting_names_its_fields(spark):
    table = create_empty_table(
        spark, "k struct<a:int,b:int>, s struct<c:int,d:array<int>,t:struct<e:int>>, x struct<f:int>"
    )
    flat_table, settings = flattening.flatten_input(
        table, Settings(key="k", columns="s", exclude="x", by="s.t")
    )
    assert flat_table.columns == ["k.a", "k.b", "s.c", "s.d", "s.t.e", "x"]
    assert (settings.key, settings.columns, settings.by) == (("k.a", "k.b"), ("s.c", "s.t.e"), ("s.t.e",))


def test_struct_beyond_the_column_limit_passes_through(spark, monkeypatch):
    monkeypatch.setattr(flattening, "MAX_COLUMNS", 4)
    table = create_empty_table(spark, "a struct<b:int,c:int,d:int,e:int>, f struct<g:int,h:int>")
    assert flattening.flatten_input(table, Settings())[0].columns == ["a", "f.g", "f.h"]
    with pytest.raises(GarfError, match="With the fields of 'a'"):
        flattening.flatten_input(table, Settings(key="a.b"))


def test_struct_that_the_model_has_as_one_column_passes_through(spark, result):
    table = create_empty_table(spark, "depot struct<a:int>")
    assert flattening.flatten_input(table, Settings(), result.model._fitted_model)[0].columns == ["depot"]


def write_rows(rows, path):
    table = pa.Table.from_pylist(rows, deliveries.SCHEMA)
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    elif path.suffix == ".orc":
        orc.write_table(table, path)
    else:
        path.mkdir()
        pq.write_table(table[:10], path / "0.parquet")
        pq.write_table(table[10:], path / "1.parquet")


@pytest.mark.parametrize("name", ["t.parquet", "t.orc", "directory"])
def test_columnar_files_are_repaired_and_explained(tmp_path, model_path, name):
    write_rows(build_delivery_rows(DIRTY_TOWNS), tmp_path / name)
    output = tmp_path / "out"
    summary = run_garf_command(
        "apply", input=tmp_path / name, model=model_path, output=output, max_changes="1%"
    )
    read_table = orc.read_table if name == "t.orc" else pq.read_table
    cleaned = read_table(output / summary["cleaned"])
    assert cleaned.to_pylist() == build_delivery_rows()
    assert summary["max_changes"] == 320 * 6 // 100
    run = RunOutput(str(output))
    assert explain_cell(run, ["address.town=Florense"], "address.town").audit["new_value"] == "Florence"
    assert "struct is null" in explain_cell(run, ["id=4"], "address.town").reasons[0]
    # The example shows the row's other fields.
    assert "address.geo.floor</th>" in (output / "report.html").read_text()


def test_json_lines_are_patched_explained_and_scored(spark, tmp_path):
    for name, towns in (("dirty", DIRTY_TOWNS), ("truth", None)):
        (tmp_path / f"{name}.jsonl").write_text(
            "".join(json.dumps(row) + "\n" for row in build_delivery_rows(towns))
        )
    output = tmp_path / "out"
    with disable_training():
        run_garf_command(
            "clean", input=tmp_path / "dirty.jsonl", output=output, key="id", exclude="address.geo.floor"
        )
    assert (output / "cleaned.jsonl").read_text() == (tmp_path / "truth.jsonl").read_text()
    run = RunOutput(str(output))
    assert explain_cell(run, ["3"], "address.town").value == DIRTY_TOWNS[3]
    assert not find_row(run, ["21"]).null_struct_fields
    score = score_output(str(tmp_path / "dirty.jsonl"), str(output), str(tmp_path / "truth.jsonl"), {})
    assert score.counts_by_column["address.town"].correct_count == score.error_count == len(DIRTY_TOWNS)


def test_job_restores_the_parquet_confs_of_the_session(spark, tmp_path):
    pq.write_table(pa.table({"at": pa.array([1], pa.timestamp("ns"))}), tmp_path / "t.parquet")
    expected = [spark.conf.get(name, None) for name in PARQUET_CONF_NAMES]
    score_output(*[str(tmp_path / "t.parquet")] * 3, {})
    assert [spark.conf.get(name, None) for name in PARQUET_CONF_NAMES] == expected
