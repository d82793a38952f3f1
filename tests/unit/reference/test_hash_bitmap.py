"""The filter that drops reference rows before a shuffle."""

import numpy as np
import pytest

from garf_spark.execution.block_types import FILTER_HASHES
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import create_table
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.reference.hash_bitmap import HashBitmap


@pytest.mark.parametrize("hash_count", [0, 1, 3, 5_000])
def test_all_members_and_few_other_hashes_pass(hash_count):
    members, others = np.split(
        np.random.default_rng(hash_count).integers(2**64, size=hash_count + 10_000, dtype=np.uint64),
        [hash_count],
    )
    blocks = [Block(FILTER_HASHES, 0, 0, create_table(hash=part)) for part in np.array_split(members, 3)]
    bitmap = HashBitmap.from_blocks(DriverBlockDataset(None, blocks), "hash", max(hash_count, 1))
    assert bitmap.may_contain(members).all()
    assert bitmap.may_contain(others).mean() < 0.03
