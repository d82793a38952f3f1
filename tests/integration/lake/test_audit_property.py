"""On seeded typed tables, the input plus the applied audit rows is the result, on every path."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import garf_spark
from garf_spark.cli import main
from garf_spark.execution import spark_compat
from tests.support.execution import override_execution_config
from tests.support.lake import delta_only

ENTITY_COUNT = 16
ROW_COUNT = 320
ERROR_RATE = 0.03


def generate_word(rng):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4))


GENERATORS = {
    "code": (pa.string(), generate_word),
    "name": (pa.string(), lambda rng: generate_word(rng) + rng.choice([" é", "'s", ' "x"', "\\", "%"])),
    "count": (pa.int64(), lambda rng: rng.getrandbits(62) - 2**61),
    "ratio": (pa.float64(), lambda rng: rng.random() * 10.0 ** rng.randint(-9, 20)),
    "price": (pa.decimal128(20, 9), lambda rng: Decimal(rng.getrandbits(rng.choice([9, 50]))).scaleb(-9)),
    "flag": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "day": (pa.date32(), lambda rng: date(1950, 1, 1) + timedelta(rng.randrange(40_000))),
    "instant": (pa.timestamp("us", "UTC"), lambda rng: datetime.fromtimestamp(rng.uniform(0, 4e9), UTC)),
    "payload": (pa.binary(), lambda rng: rng.randbytes(3)),
}


def generate_table(seed):
    """Each column is a function of a latent entity, except for nulls and values of other entities."""
    rng = random.Random(seed)
    entities = [rng.randrange(ENTITY_COUNT) for _ in range(ROW_COUNT)]
    columns = {"id": pa.array(range(ROW_COUNT))}
    for name, (data_type, generate_value) in GENERATORS.items():
        values = [generate_value(rng) for _ in range(ENTITY_COUNT)]
        cells = [
            rng.choice([None, None, rng.choice(values)]) if rng.random() < ERROR_RATE else values[entity]
            for entity in entities
        ]
        columns[name] = pa.array(cells, data_type)
    return pa.table(columns)


def replay_audit(table, repairs):
    """Apply the audit table with Arrow's own casts, and verify each old value."""
    rows = table.to_pylist()
    for repair in repairs.filter(repairs["applied"]).to_pylist():
        row = rows[int(repair["row"])]
        name = repair["column"]
        texts = pa.array([repair["old_value"], repair["new_value"]], pa.string())
        old_value, new_value = texts.cast(table[name].type).to_pylist()
        assert row[name] == old_value != new_value
        row[name] = new_value
    return rows


def collect_result(result):
    return [spark_compat.collect_arrow(rows) for rows in (result.cleaned.drop("loaded_at"), result.repairs)]


@pytest.mark.parametrize(
    ("seed", "command", "limits"), [(1, "clean", {}), (2, "apply", {"max_driver_rows": 0})]
)
@delta_only
def test_cleaned_table_equals_input_plus_audit_for_file_dataframe_and_in_place(
    lake, tmp_path, seed, command, limits
):
    dirty_table = generate_table(seed)
    pq.write_table(dirty_table, tmp_path / "dirty.parquet")
    stored_dataframe = lake.spark.read.parquet(str(tmp_path / "dirty.parquet"))
    stored_dataframe.write.format("delta").save(lake.path)
    model_path = tmp_path / "model" if command == "apply" else None
    if model_path:
        garf_spark.Garf(key="id").fit(stored_dataframe).save(model_path)
    with override_execution_config(lake.spark, **limits):
        arguments = [command, f"--input={tmp_path}/dirty.parquet", f"--output={tmp_path}/file", "--key=id"]
        main(arguments + ([f"--model={model_path}"] if model_path else []))
        outputs = [[pq.read_table(tmp_path / f"file/{name}.parquet") for name in ("cleaned", "repairs")]]

        # The DataFrame is read only after the in-place run has changed its table.
        dataframe = (
            lake.spark.read.format("delta").load(lake.path).withColumn("loaded_at", F.current_timestamp())
        )
        repair_dataframe = garf_spark.GarfModel.load(model_path).apply if model_path else garf_spark.clean
        with repair_dataframe(dataframe, key="id", exclude="loaded_at") as result:
            in_place_result = garf_spark.clean_in_place(
                lake.path, tmp_path / "in-place", model=model_path, key="id"
            )
            outputs += [collect_result(result), collect_result(in_place_result)]

    expected = replay_audit(dirty_table, outputs[0][1])
    assert sum(map(dict.__ne__, expected, dirty_table.to_pylist())) > 20
    for cleaned, repairs in outputs:
        assert cleaned.sort_by("id").to_pylist() == replay_audit(dirty_table, repairs) == expected
