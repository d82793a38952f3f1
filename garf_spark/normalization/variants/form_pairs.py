"""Groups the forms of a value, and tests whether two forms denote different entities."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    factorize_values,
    find_first_per_group,
    find_indices,
    to_string_array,
)
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.normalization.variants.letter_case import fold_case
from garf_spark.value_rules.text import is_equal

# Bounds the size of the model.
MAX_REWRITES = 5_000
# The minimum cell count of a target form if no other values have the same difference.
MIN_ISOLATED_TARGET_COUNT = 5
# These bound the time for wide and long samples.
MAX_COMPARED_COLUMNS = 40
MAX_COMPARED_ROW_PAIRS = 1_000
# A column determines another if two rows with one value agree on it this often, which allows for errors.
MIN_AGREEMENT = 0.85
# The log odds for two entities that one disagreement gives. An agreement gives the log of its frequency.
DISAGREEMENT_LOG_ODDS = 3.0
# A disagreement that this many pairs share is a property of a batch, such as its source or coding scheme.
MIN_BATCH_PAIRS = 3
# A disagreement of two forms with this many rows each is not an error in the other column.
MIN_ENTITY_ROWS = 3


@dataclass(frozen=True)
class Form:
    """A distinct value with its number of sampled cells."""

    text: str
    count: int


@dataclass(frozen=True)
class FormPair:
    """A form, and the form of the same value that would replace it."""

    source: Form
    target: Form


def group_forms(values: pa.Array, counts: Array, keys: pa.Array) -> list[list[Form]]:
    """Return the groups of several distinct `values` with equal `keys`, by descending `counts`."""
    _, codes = factorize_values(keys)
    indices = np.flatnonzero(np.bincount(codes)[codes] > 1)
    groups: dict[int, list[Form]] = {}
    for code, text, count in zip(
        codes[indices], values.take(indices).to_pylist(), counts[indices], strict=True
    ):
        groups.setdefault(code, []).append(Form(text, int(count)))
    return [sorted(group, key=lambda form: (-form.count, form.text)) for group in groups.values()]


def select_largest_pairs(pairs: Sequence[FormPair]) -> list[FormPair]:
    """Return the MAX_REWRITES `pairs` that change most cells."""
    return sorted(pairs, key=lambda pair: (-pair.source.count, pair.source.text))[:MAX_REWRITES]


def find_distinct_entities(
    sample: NormalizationSample, column: int, cells: pa.Array, pairs: Sequence[FormPair]
) -> set[FormPair]:
    """Return the `pairs` whose forms have different values in the columns that `column` determines.

    Args:
        sample: Provides the other columns.
        column: The index of the column that has the forms.
        cells: Its cells in the uniform sample.
        pairs: The pairs to test.
    """
    if not pairs:
        return set()
    forms = pc.unique(to_string_array([form.text for pair in pairs for form in (pair.source, pair.target)]))
    form_indices = find_indices(cells, forms)
    sources = find_indices(to_string_array([pair.source.text for pair in pairs]), forms)
    targets = find_indices(to_string_array([pair.target.text for pair in pairs]), forms)
    log_odds = np.zeros(len(pairs))
    for other_cells in _find_determined_columns(sample, column, cells):
        modes = _find_modes(form_indices, other_cells)
        mode_pairs = [
            (modes.get(source), modes.get(target)) for source, target in zip(sources, targets, strict=True)
        ]
        log_odds += _compute_log_odds(mode_pairs, len(cells))
    conflicts = {pair for pair, odds in zip(pairs, log_odds, strict=True) if odds > 0}
    if 2 * len(conflicts) >= len(pairs):
        return conflicts
    return {pair for pair in conflicts if min(pair.source.count, pair.target.count) >= MIN_ENTITY_ROWS}


def _find_determined_columns(sample: NormalizationSample, column: int, cells: pa.Array) -> Iterator[pa.Array]:
    """Yield the cells of the other columns on which the rows with one value in `cells` agree."""
    left_rows, right_rows = _pair_rows(cells)
    distinct_count = sample.columns[column].distinct_count
    other_columns = sorted(
        (other for other in sample.uniform if other != column),
        key=lambda other: (
            abs(sample.columns[other].distinct_count - distinct_count),
            sample.columns[other].name,
        ),
    )
    for other in other_columns[:MAX_COMPARED_COLUMNS] if len(left_rows) else ():
        left = sample.uniform[other].take(left_rows)
        right = sample.uniform[other].take(right_rows)
        is_filled = ~is_equal(left, "") & ~is_equal(right, "")
        if is_filled.any() and is_equal(left, right)[is_filled].mean() >= MIN_AGREEMENT:
            yield sample.uniform[other]


def _pair_rows(cells: pa.Array) -> tuple[Array, Array]:
    """Return the left and right indices of row pairs with equal non-blank `cells`."""
    # Adjacent rows of the sorted sample are correlated, so the offset is half of the group size.
    _, codes = factorize_values(cells)
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    row_sizes = sizes[codes[order]]
    starts = (np.cumsum(sizes) - sizes)[codes[order]]
    paired_positions = starts + (np.arange(len(order)) - starts + row_sizes // 2) % row_sizes
    positions = np.flatnonzero((row_sizes > 1) & ~is_equal(cells, "")[order])
    positions = positions[:: len(positions) // MAX_COMPARED_ROW_PAIRS + 1]
    return order[positions], order[paired_positions[positions]]


def _find_modes(form_indices: Array, other_cells: pa.Array) -> dict[int, Form]:
    """Return, per form index, its modal value in `other_cells`, without case and punctuation."""
    values, codes = factorize_values(other_cells)
    rows = np.flatnonzero((form_indices >= 0) & ~is_equal(other_cells, ""))
    keys, counts = np.unique(
        form_indices[rows].astype(np.int64) * len(values) + codes[rows], return_counts=True
    )
    best_keys = keys[find_first_per_group(keys // len(values), -counts)]
    mode_codes = best_keys % len(values)
    modes = zip(values.take(mode_codes).to_pylist(), np.bincount(codes)[mode_codes].tolist(), strict=True)
    return {
        form_index: Form("".join(filter(str.isalnum, fold_case(text))), count)
        for form_index, (text, count) in zip((best_keys // len(values)).tolist(), modes, strict=True)
    }


def _compute_log_odds(mode_pairs: Sequence[tuple[Form | None, Form | None]], row_count: int) -> list[float]:
    """Return the log odds for two entities that each of `mode_pairs` gives among `row_count` rows."""
    pair_counts = Counter((source.text, target.text) for source, target in mode_pairs if source and target)
    min_batch_pairs = min(MIN_BATCH_PAIRS, max(len(mode_pairs), 2))
    result = []
    for source, target in mode_pairs:
        if source is None or target is None:
            result.append(0.0)
        elif source.text == target.text:
            result.append(log(target.count / row_count))
        else:
            result.append(DISAGREEMENT_LOG_ODDS * (pair_counts[source.text, target.text] < min_batch_pairs))
    return result
