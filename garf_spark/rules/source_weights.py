"""The weights with which the rows of each source are counted in a vote."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, look_up_values, to_numpy, to_string_array

# A weight of 1 would count as a singleton value.
MIN_WEIGHT = 2


@dataclass(frozen=True)
class SourceWeights:
    """Positive integers, so that their sums do not depend on the partitioning.

    Attributes:
        source_column: The index of the column that names the source of a row.
        sources: Values of that column.
        weights: The weight of each of `sources`.
        default_weight: The weight of any other source.
        value_pattern: A regular expression for the column's format. Any other value has MIN_WEIGHT.
    """

    source_column: int
    sources: tuple[str, ...]
    weights: tuple[int, ...]
    default_weight: int
    value_pattern: str = ""

    def look_up_weights(self, sources: pa.Array, values: pa.Array) -> Array:
        """Return the weight with which each of `sources` votes for its entry in `values`."""
        weights = look_up_values(
            sources, to_string_array(self.sources), np.array(self.weights, np.int64), self.default_weight
        )
        return np.where(to_numpy(pc.match_substring_regex(values, self.value_pattern)), weights, MIN_WEIGHT)
