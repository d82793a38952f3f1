"""Rules in columnar form, so that matching a batch of tuples takes one hash lookup for each dependency."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_string_array
from garf_spark.rules.dependency import Dependency, Rule


@dataclass(frozen=True)
class RuleTable:
    """The rules of one dependency, with a row for each rule.

    Attributes:
        dependency: The columns that the rules relate.
        rule_indices: Each rule's index in the input of `build_rule_tables`.
        lhs_values: An array for each left-hand column.
        rhs_values: Each rule's right-hand value.
    """

    dependency: Dependency
    rule_indices: Array
    lhs_values: list[pa.Array]
    rhs_values: pa.Array


def build_rule_tables(rules: Sequence[Rule]) -> list[RuleTable]:
    """Group `rules` by dependency."""
    indices_by_dependency: dict[Dependency, list[int]] = defaultdict(list)
    for rule_index, rule in enumerate(rules):
        indices_by_dependency[rule.dependency].append(rule_index)
    return [
        RuleTable(
            dependency,
            np.array(indices),
            [
                to_string_array(values)
                for values in zip(*(rules[index].lhs_values for index in indices), strict=True)
            ],
            to_string_array([rules[index].rhs_value for index in indices]),
        )
        for dependency, indices in indices_by_dependency.items()
    ]


def find_row_indices(probe_columns: Sequence[pa.Array], lookup_columns: Sequence[pa.Array]) -> Array:
    """Return, for each row of `probe_columns`, the index of an equal row of `lookup_columns`, or -1."""
    return find_indices(_encode_row_keys(probe_columns), _encode_row_keys(lookup_columns))


def _encode_row_keys(columns: Sequence[pa.Array]) -> pa.Array:
    # The length prefixes distinguish ("a:", "b") from ("a", ":b").
    lengths = [pc.binary_length(values).cast(pa.string()) for values in columns[:-1]]
    return pc.binary_join_element_wise(*lengths, *columns, ":")
