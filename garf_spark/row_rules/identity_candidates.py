"""Proposes identities from a few probe rows, in time that is bounded for any number of columns.

An identity is split into two expressions: `result - terms = product or sum`. Both sides are enumerated
separately and joined by value, so the work is the sum of their numbers and not the product.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.identity import Identity, Numbers
from garf_spark.row_rules.sample import space_indices

PROBE_ROW_COUNT = 64
# With more columns, only identities of up to three columns are proposed: the others grow with the cube.
MAX_COLUMNS_FOR_LONG_IDENTITIES = 24
# The sides are joined on a weighted sum of a few probe rows. That fails if one of them is a violation, so it
# is repeated with other rows.
KEY_ROW_WEIGHTS = (1.0, 0.618, 0.382)
JOIN_COUNT = 8
# Each left side is joined with this many right sides below and above its value.
NEIGHBOR_COUNT = 2
# Columns of small integers collide often, so only the closest pairs of a join are tested on all probe rows.
MAX_TESTED_PAIRS = 2_000
# Fitting adds rare terms and exemptions, so a proposal needs only this fraction of the probe rows.
MIN_PROBE_FRACTION = 0.4
# An operand changes the result in at least this many matching probe rows.
MIN_ACTIVE_PROBES = 2
MAX_PERCENTAGE_COLUMNS = 4
# A rate is proposed if half of this many ratios are within this relative distance of each other,
RATE_PROBE_COUNT = 16
MAX_RATE_SPREAD = 0.01
# while most values of each column span this fraction of their median. A year is nearly a constant.
MIN_RELATIVE_SPREAD = 0.1
# Fewer distinct results meet equations by chance.
MIN_DISTINCT_RESULTS = 10


def list_percentage_weights(numbers: Array) -> tuple[float, ...]:
    """Return the weights with which `numbers` can be a discount or a surcharge, in `Identity.percentages`."""
    nonzero = numbers[np.nan_to_num(numbers) != 0]
    if not len(nonzero) or np.median(nonzero) < 0:
        return ()
    upper_quantile = np.quantile(nonzero, 0.9)
    if upper_quantile < 1:
        return (-1.0, 1.0)
    return (-0.01, 0.01) if upper_quantile <= 100 else ()


class CandidateSearch:
    """The probe rows of a table.

    Args:
        numbers: The sample's numeric columns.
        steps: The step of each column.
        half_steps: For each column that may have been rounded after a multiplication, half its step.
    """

    def __init__(self, numbers: Numbers, steps: Mapping[int, float], half_steps: Mapping[int, float]) -> None:
        self._numbers = numbers
        self._steps = steps
        self._half_steps = half_steps
        self._columns = sorted(numbers)
        self._is_narrow = len(numbers) <= MAX_COLUMNS_FOR_LONG_IDENTITIES
        probe_indices = space_indices(len(numbers[self._columns[0]]), PROBE_ROW_COUNT)
        self._probes = {column: np.nan_to_num(numbers[column][probe_indices]) for column in self._columns}
        self._distinct_counts = {
            column: len(np.unique(values[np.isfinite(values)])) for column, values in numbers.items()
        }
        self._results = [
            column for column in self._columns if self._distinct_counts[column] >= MIN_DISTINCT_RESULTS
        ]

    def propose_identities(self) -> dict[Identity, float]:
        """Return identities without their rounding, each with the fraction of probe rows that it matches."""
        if not self._results:
            return {}
        right_sides = list(self._enumerate_right_sides())
        right_values, right_errors = self._evaluate_right_sides(right_sides)
        return dict(self._find_rates(right_sides, right_values)) | dict(
            self._join_sides(right_sides, right_values, right_errors)
        )

    def _enumerate_right_sides(self) -> Iterator[Identity]:
        """Yield the right sides, simplest first. Their `result` is a placeholder."""
        placeholder = self._columns[0]
        pairs = list(combinations(self._columns, 2))
        products = [(column,) for column in self._columns] + pairs
        yield from (Identity(placeholder, factors) for factors in products)
        if not self._is_narrow:
            return
        yield from (Identity(placeholder, terms=((first, 1), (second, 1))) for first, second in pairs)
        weights = {column: list_percentage_weights(self._numbers[column]) for column in self._columns}
        columns = sorted(filter(weights.get, self._columns), key=self._distinct_counts.__getitem__)
        for column in columns[:MAX_PERCENTAGE_COLUMNS]:
            for weight in weights[column]:
                percentages = ((column, weight),)
                yield from (
                    Identity(placeholder, factors, percentages=percentages)
                    for factors in products
                    if column not in factors
                )

    def _evaluate_right_sides(self, right_sides: Sequence[Identity]) -> tuple[Array, Array]:
        """Return two matrices of [right side, probe row]: the values, and the errors from rounded factors."""
        # The last two rows are the neutral elements of a product and of a sum.
        row_count = len(self._probes[self._columns[0]])
        matrix = np.array([*self._probes.values(), np.ones(row_count), np.zeros(row_count)])
        positions = {column: position for position, column in enumerate(self._columns)}
        half_steps = np.array([*(self._half_steps.get(column, 0) for column in self._columns), 0, 0])[:, None]
        operands = np.array(
            [
                [*(positions[column] for column in side.factors or side.operands), -2][:2]
                for side in right_sides
            ]
        )
        first, second = matrix[operands.T]
        errors = np.abs(first) * half_steps[operands[:, 1]] + np.abs(second) * half_steps[operands[:, 0]]
        is_sum = np.array([not side.factors for side in right_sides])[:, None]
        values = np.where(is_sum, first + second, first * second)
        for index, side in enumerate(right_sides):
            for column, weight in side.percentages:
                values[index] *= 1 + weight * self._probes[column]
        return values, np.where(is_sum, 0, errors)

    def _find_rates(
        self, right_sides: Sequence[Identity], right_values: Array
    ) -> Iterator[tuple[Identity, float]]:
        """Yield the products whose ratio to a result is nearly constant, with an estimate of that rate."""
        max_factor_count = 2 if self._is_narrow else 1
        varied_columns = {column for column in self._columns if _has_spread(self._probes[column])}
        indices = [
            index
            for index, side in enumerate(right_sides)
            if len(side.operands) == len(side.factors) <= max_factor_count
            and varied_columns.issuperset(side.factors)
        ]
        divisors = np.where(right_values[indices] == 0, np.nan, right_values[indices])
        for result in self._results:
            rows = np.flatnonzero(self._probes[result])
            rows = rows[space_indices(len(rows), RATE_PROBE_COUNT)]
            if len(rows) < RATE_PROBE_COUNT or result not in varied_columns:
                continue
            ratios = np.sort(self._probes[result][rows] / divisors[:, rows], axis=1)
            starts = ratios[:, : RATE_PROBE_COUNT // 2 + 1]
            is_constant = ratios[:, RATE_PROBE_COUNT // 2 - 1 :] - starts < MAX_RATE_SPREAD * starts
            for index in np.flatnonzero(is_constant.any(axis=1)):
                side = right_sides[indices[index]]
                rate = float(ratios[index, is_constant[index].argmax() + RATE_PROBE_COUNT // 4])
                if result not in side.factors and rate != 1:
                    yield replace(side, result=result, rate=rate), 0.5

    def _join_sides(
        self, right_sides: Sequence[Identity], right_values: Array, right_errors: Array
    ) -> Iterator[tuple[Identity, float]]:
        signed_columns = [(column, sign) for sign in (1, -1) for column in self._columns]
        term_lists: list[tuple[tuple[int, int], ...]] = [(), *((term,) for term in signed_columns)]
        if self._is_narrow:
            term_lists += [pair for pair in combinations(signed_columns, 2) if pair[0][0] != pair[1][0]]
        results = np.array([self._probes[column] for column in self._results])
        term_sums = np.array(
            [
                sum((sign * self._probes[column] for column, sign in terms), 0 * results[0])
                for terms in term_lists
            ]
        )
        steps = np.array([self._steps[column] for column in self._results])
        # [left side or right side, column]. A column may occur only once in an identity.
        column_masks = [
            _mark_columns(self._columns, lists)
            for lists in (
                [(column,) for column in self._results],
                [[column for column, _ in terms] for terms in term_lists],
                [side.operands for side in right_sides],
            )
        ]

        pairs = [
            _join_on_key_rows(results, term_sums, right_values, right_errors, steps, column_masks, join_index)
            for join_index in range(JOIN_COUNT)
        ]
        result_indices, term_indices, right_indices = np.unique(np.concatenate(pairs, axis=1), axis=1)
        residuals = results[result_indices] - term_sums[term_indices] - right_values[right_indices]
        is_match = np.abs(residuals) <= steps[result_indices, None] + right_errors[right_indices]
        is_match &= (results[result_indices] != 0) & (right_values[right_indices] != 0)
        fractions = is_match.sum(axis=1) / np.maximum(np.count_nonzero(results, axis=1), 1)[result_indices]
        for index in np.argsort(-fractions, kind="stable")[:MAX_TESTED_PAIRS]:
            if fractions[index] < MIN_PROBE_FRACTION:
                return
            result = self._results[result_indices[index]]
            identity = add_terms(
                replace(right_sides[right_indices[index]], result=result), term_lists[term_indices[index]]
            )
            if self._has_active_operands(identity, is_match[index]):
                yield identity, float(fractions[index])

    def _has_active_operands(self, identity: Identity, is_match: Array) -> bool:
        return all(
            np.count_nonzero(self._probes[column][is_match] != (column in identity.factors))
            >= MIN_ACTIVE_PROBES
            for column in identity.operands
        )


def add_terms(identity: Identity, terms: Sequence[tuple[int, int]]) -> Identity:
    """Return `identity` with `terms` added. A single factor becomes a term, so that a sum has one form."""
    all_terms = [*identity.terms, *terms]
    if terms and len(identity.factors) == 1 and identity.rate == 1 and not identity.percentages:
        all_terms.append((identity.factors[0], 1))
        identity = replace(identity, factors=())
    return replace(identity, terms=tuple(sorted(all_terms, key=lambda term: (-term[1], term[0]))))


def _has_spread(numbers: Array) -> bool:
    lower, median, upper = np.quantile(np.abs(numbers), (0.1, 0.5, 0.9))
    return bool(upper - lower > MIN_RELATIVE_SPREAD * median)


def _mark_columns(columns: Sequence[int], column_lists: Sequence[Sequence[int]]) -> Array:
    """Return the matrix of [list, column] that shows which of the sorted `columns` each list contains."""
    is_used = np.zeros((len(column_lists), len(columns)), bool)
    list_indices = np.repeat(np.arange(len(column_lists)), [len(members) for members in column_lists])
    members = [column for column_list in column_lists for column in column_list]
    is_used[list_indices, np.searchsorted(columns, members)] = True
    return np.packbits(is_used, axis=1)


def _join_on_key_rows(
    results: Array,
    term_sums: Array,
    right_values: Array,
    right_errors: Array,
    steps: Array,
    column_masks: Sequence[Array],
    join_index: int,
) -> Array:
    """Return the indices of result, terms and right side that agree on the rows of `join_index`."""
    probe_count = results.shape[1]
    weights = np.array(KEY_ROW_WEIGHTS)
    rows = (np.arange(len(weights)) * JOIN_COUNT + join_index) * probe_count // (len(weights) * JOIN_COUNT)
    result_keys = results[:, rows] @ weights
    left_keys = (result_keys[:, None] - term_sums[:, rows] @ weights).ravel()
    right_keys = right_values[:, rows] @ weights
    order = np.argsort(right_keys, kind="stable")
    positions = np.searchsorted(right_keys[order], left_keys)[:, None] + np.arange(
        -NEIGHBOR_COUNT, NEIGHBOR_COUNT
    )
    right_indices = order[np.clip(positions, 0, len(order) - 1)].ravel()
    left_indices = np.repeat(np.arange(len(left_keys)), 2 * NEIGHBOR_COUNT)
    result_indices, term_indices = np.divmod(left_indices, len(term_sums))

    distances = np.abs(left_keys[left_indices] - right_keys[right_indices])
    limits = steps[result_indices] * weights.sum() + (right_errors[:, rows] @ weights)[right_indices]
    indices = np.flatnonzero(
        (distances <= limits) & (result_keys[result_indices] != 0) & (right_keys[right_indices] != 0)
    )
    triples = np.array([result_indices[indices], term_indices[indices], right_indices[indices]])
    result_masks, term_masks, right_masks = (
        masks[members] for masks, members in zip(column_masks, triples, strict=True)
    )
    is_disjoint = ~((result_masks & term_masks) | ((result_masks | term_masks) & right_masks)).any(axis=1)
    # The pairs whose agreement is least likely by chance come first.
    chance_ratios = (distances[indices] + limits[indices]) / np.abs(right_keys[triples[2]])
    result: Array = triples[:, is_disjoint][
        :, np.argsort(chance_ratios[is_disjoint], kind="stable")[:MAX_TESTED_PAIRS]
    ]
    return result
