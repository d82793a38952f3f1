"""Checks the declared block schemas against the blocks that real jobs produce on the driver."""

import re

import pytest
from pyspark.sql import functions as F

from garf_spark.execution import block_types
from garf_spark.execution.blocks import Block
from tests.support.cleaning_runs import clean_without_training
from tests.support.tables.providers import LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo


@pytest.fixture
def validated_types(monkeypatch):
    """Validate the columns of each new block, and return the set of the types that were created."""
    created_types = set()

    def validate_block(block):
        assert block.block_type.required_columns <= set(block.table)
        block.block_type.validate_table(block.table)
        created_types.add(block.block_type)

    monkeypatch.setattr(Block, "__post_init__", validate_block)
    return created_types


def test_blocks_of_clean_and_apply_match_their_declared_schemas(spark, validated_types):
    rows = build_provider_rows(60, 10)
    # A city with the same name in two states makes its rule of [city] -> state distrusted.
    for row in rows[30:60]:
        row["city"] = rows[0]["city"]
    table = LabelledTable(rows)
    table.inject_error("typo", 103, city=add_typo(rows[103]["city"]))
    table.inject_error("blank", 275, state=None)
    table.inject_error("padding", 400, city=f"{rows[400]['city']} ")
    frame = table.to_dataframe(spark).withColumn("day", F.date_add(F.lit("2020-01-01"), F.col("id") % 7))
    frame = frame.withColumns({"quantity": F.col("id") % 9 + 1, "price": F.col("id") % 53 + 0.25})
    frame = frame.withColumn("total", F.col("quantity") * F.col("price"))

    with clean_without_training(frame, key="id") as result, result.model.apply(frame):
        pass

    # The other types need a file input, a lake table, a reference, decisions or a listing of the rules.
    untested_pattern = (
        r"cell_updates|row_changes|row_proposals|reference_\w+|(un)?matched_\w+|input_hashes"
        r"|key_(queries|candidates)|filter_hashes|hash_bitmap|decision_totals|listed_rules"
    )
    expected_names = {
        name for name in block_types.BLOCK_TYPES_BY_NAME if not re.fullmatch(untested_pattern, name)
    }
    assert {block_type.name for block_type in validated_types} >= expected_names
