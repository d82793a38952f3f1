import numpy as np
import pytest
from pyspark.sql import functions as F

from garf_spark.execution import columnar
from garf_spark.execution.block_types import PROPOSAL_HASHES
from garf_spark.execution.blocks import Block
from garf_spark.execution.dataset import DriverBlockDataset, SparkBlockDataset
from garf_spark.repair.bloom_filter import BloomFilter

ROW_COUNT = 40_000
MEMBER_COUNT = 4_000


@pytest.mark.parametrize("is_distributed", [False, True])
def test_bloom_filter_keeps_each_member_once_and_has_few_false_positives(spark, is_distributed):
    rows = spark.range(ROW_COUNT).select(
        "id", F.xxhash64("id").alias("first_hash"), F.xxhash64(F.lit(1), "id").alias("second_hash")
    )
    member_rows = rows.where(F.col("id") < MEMBER_COUNT).collect()
    member_hashes = [row.first_hash if row.id % 2 else row.second_hash for row in member_rows]
    tables = [columnar.create_table(hash_high=hashes) for hashes in np.array_split(member_hashes, 3)]
    dataset = DriverBlockDataset(spark, [Block(PROPOSAL_HASHES, 0, 0, table) for table in tables])
    if is_distributed:
        dataset = SparkBlockDataset(spark, dataset.to_block_frame())

    bloom_filter = BloomFilter.from_blocks(dataset, MEMBER_COUNT)
    filtered_rows = bloom_filter.filter_rows(rows, [F.col("first_hash"), F.col("second_hash")])

    kept_ids = sorted(row.id for row in filtered_rows.collect())
    assert kept_ids[:MEMBER_COUNT] == list(range(MEMBER_COUNT))
    assert len(kept_ids) - MEMBER_COUNT < 0.02 * (ROW_COUNT - MEMBER_COUNT)
