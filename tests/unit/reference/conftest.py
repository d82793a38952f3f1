import pytest

from garf_spark.execution.blocks import Block


@pytest.fixture
def validate_blocks(monkeypatch):
    """Check the columns of each new block against its declared schema."""
    monkeypatch.setattr(Block, "__post_init__", lambda block: block.block_type.validate_table(block.table))
