"""The proposals about single rows in a CHAR(n) column."""

import pyarrow as pa

from garf_spark.repair.row_proposals import ProposalFactory
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.plan import DependencyPlan


def test_new_value_is_padded_unless_it_clears_the_cell():
    profile = ColumnProfile("code", "string", ColumnRole.CATEGORY, True, 0, False, False)
    factory = ProposalFactory(DependencyPlan((profile,), ((0,),), (), (), (), 0), {0}, {0: "char(3)"}, 1)
    hashes = pa.array([1, 2])
    rows = dict.fromkeys(("position", "row_hash_0", "row_hash_1", "content_high", "content_low"), hashes)
    rows |= {"identity_hash": hashes, "copies": hashes, "row": hashes.cast(pa.string())}
    rows |= {"0": pa.array(["abc", ""]), "null_flags": pa.array(["0", "1"])}
    (block,) = factory.create_blocks(rows, 0, pa.array(["x", ""]), rule="given")
    assert block.table["new"].to_pylist() == ["x  ", ""]
