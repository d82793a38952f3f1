"""For generated schemas and values: no row is lost, and the audit table suffices to restore the input."""

import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from garf_spark.execution.expressions import to_column
from garf_spark.execution.table import SparkTable
from garf_spark.repair.row_identity import create_row_hash
from tests.support.cleaning_runs import clean_without_training
from tests.support.input_commands import run_garf_command

ALPHABET = "abXY019 .,;`'\"\\%<>{}$\t\né名😀"
VALUE_GENERATORS = {
    pa.string(): lambda rng: "".join(rng.choices(ALPHABET, k=rng.choice([0, 1, 6, 12]))),
    pa.int8(): lambda rng: rng.randint(-128, 127),
    pa.int64(): lambda rng: rng.choice([-(2**63), 2**63 - 1, rng.getrandbits(60)]),
    pa.float32(): lambda rng: rng.choice([0.1, 1e30, rng.random()]),
    pa.float64(): lambda rng: rng.choice([float("nan"), float("inf"), 5e-324, rng.random(), rng.random()]),
    pa.decimal128(20, 9): lambda rng: Decimal(rng.getrandbits(rng.choice([3, 60]))).scaleb(-9),
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.date32(): lambda rng: date.fromordinal(rng.randint(700_000, 3_600_000)),
    pa.timestamp("us", "UTC"): lambda rng: datetime.fromtimestamp(rng.uniform(-1e9, 4e9), UTC),
    pa.binary(): lambda rng: rng.randbytes(2),
    pa.list_(pa.int32()): lambda rng: [rng.randrange(9)] * rng.randrange(3),
}


def generate_table(seed):
    """Return random columns that depend on a latent entity, with nulls, wrong values and duplicate rows."""
    rng = random.Random(seed)
    entities = [rng.randrange(15) for _ in range(250)]
    columns = {}
    for index, data_type in enumerate([*[pa.string()] * 3, *rng.sample(list(VALUE_GENERATORS), 8)]):
        value_by_entity = [VALUE_GENERATORS[data_type](rng) for _ in range(15)]
        values = [
            rng.choice([None, *rng.sample(value_by_entity, 1)])
            if rng.random() < 0.03
            else value_by_entity[entity]
            for entity in entities
        ]
        columns["".join(rng.choices(ALPHABET, k=4)) + str(index)] = pa.array(values, data_type)
    return pa.table(columns).take([*range(250), *rng.choices(range(250), k=40)])


def format_rows(rows):
    """Return the `repr` of each row, under which NaN equals itself."""
    return [repr(list(row.values())) for row in rows]


def collect_hashed_rows(dataframe):
    """Return the hash that the audit table has for each row, paired with the row's cells as text."""
    table = SparkTable(dataframe)
    hash_halves = [F.lpad(F.hex(create_row_hash(table, half)), 16, "0") for half in (0, 1)]
    cells = [
        F.when(to_column(name).isNotNull(), F.hex(text) if type_name == "binary" else text)
        for (name, type_name), text in zip(
            dataframe.dtypes, table.to_text_columns(dataframe.columns), strict=True
        )
    ]
    rows = dataframe.select(F.concat(*hash_halves), F.array(*cells)).collect()
    return [(row_hash, tuple(texts)) for row_hash, texts in rows]


def test_file_is_restored_from_the_audit_by_position(spark, tmp_path):
    dirty = generate_table(0)
    pq.write_table(dirty, tmp_path / "t.parquet")
    summary = run_garf_command(
        "clean", input=tmp_path / "t.parquet", output=tmp_path / "out", min_probability=0.3
    )
    rows = pq.read_table(tmp_path / "out/cleaned.parquet").to_pylist()
    repairs = pq.read_table(tmp_path / "out/repairs.parquet").to_pylist()
    applied_repairs = [repair for repair in repairs if repair["applied"]]
    assert len(applied_repairs) == summary["cells_changed"] > 10
    for repair in applied_repairs:
        row = rows[repair["position"]]
        name = repair["column"]
        texts = pa.array([repair["old_value"], repair["new_value"]], pa.string())
        old_value, new_value = texts.cast(dirty[name].type).to_pylist()
        assert repr(row[name]) == repr(new_value) != repr(old_value)
        row[name] = old_value
    assert format_rows(rows) == format_rows(dirty.to_pylist())


def test_dataframe_without_a_key_is_restored_from_the_audit_by_hash(spark, tmp_path):
    pq.write_table(generate_table(1), tmp_path / "t.parquet")
    dirty = spark.read.parquet(str(tmp_path / "t.parquet"))
    result = clean_without_training(dirty, min_probability=0.3)
    cleaned_rows = collect_hashed_rows(result.cleaned)
    row_counts = Counter(row for _, row in cleaned_rows)
    row_by_hash = dict(cleaned_rows)
    repairs_by_row = {}
    for repair in result.repairs.where("applied").collect():
        repairs_by_row.setdefault((repair.row, repair.row_after, repair.copies), []).append(repair)
    assert len(repairs_by_row) > 10
    for (_, new_hash, copy_count), repairs in repairs_by_row.items():
        restored_row = list(row_by_hash[new_hash])
        for repair in repairs:
            restored_row[dirty.columns.index(repair.column)] = repair.old_value
        row_counts.subtract({row_by_hash[new_hash]: copy_count})
        row_counts.update({tuple(restored_row): copy_count})
    assert row_counts == Counter(row for _, row in collect_hashed_rows(dirty))
