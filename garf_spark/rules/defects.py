"""Which of the cells that are listed, but not changed, count as defects."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy

# The break-even point if passing a wrong row costs twice as much as withholding a correct one. It must lie
# below 0.5, at which a change that lacks its required evidence is capped.
MIN_DEFECT_PROBABILITY = 1 / 3
# These kinds show that the row is inconsistent. Their probability only divides the error among its cells.
INCONSISTENCY_KINDS = ("arithmetic", "order")


def is_defect(proposals: dict[str, pa.Array]) -> Array:
    """Whether each of `proposals` is a defect unless it is applied. `quarantine.defects` has the SQL form."""
    is_probable = to_numpy(proposals["probability"]) >= MIN_DEFECT_PROBABILITY
    is_inconsistent = to_numpy(pc.is_in(proposals["kind"], pa.array(INCONSISTENCY_KINDS)))
    has_no_value = to_numpy(proposals["new"].is_null())
    result: Array = has_no_value | is_inconsistent | (is_probable & ~to_numpy(proposals["changed_over_time"]))
    return result
