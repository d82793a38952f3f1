"""Fits the proposed identities on the sample, and keeps those that are neither accidental nor redundant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.identity import Identity, Numbers, take_numbers
from garf_spark.row_rules.identity_candidates import (
    MIN_DISTINCT_RESULTS,
    CandidateSearch,
    add_terms,
    list_percentage_weights,
)
from garf_spark.row_rules.number_formats import MAX_SCALE, NumberFormat
from garf_spark.rules.column_groups import compute_closure
from garf_spark.rules.dependency import Dependency

# These bound the time on tables with many related columns.
MAX_FITTED_CANDIDATES = 40
MAX_IDENTITIES = 12
MAX_ADDED_OPERANDS = 2
# An identity is met by this fraction of the rows, before another column exempts any.
MIN_MET_FRACTION = 0.5
# Fewer distinct rows meet one of many equations by chance.
MIN_DISTINCT_ROWS = 20
# With the results of other rows, at most this fraction of the rows may still meet it.
MAX_CHANCE_FRACTION = 0.25
# Each operand needs this many rows with a value other than its most frequent. They must meet the
# identity at this fraction of the overall rate.
MIN_OPERAND_ROWS = 3
MIN_OPERAND_RELATIVE_RATE = 0.6
# The typical slack is at most this fraction of the range of the middle half of the results.
MAX_RELATIVE_SLACK = 0.1
# The tolerances in steps: exact; rounded; truncated, or a sum of rounded terms; rounded to cash.
TOLERANCE_STEPS = (0, 0.5, 1, 2.5)
# The smallest tolerance, and the shortest rate, that cover this fraction of the rows that any covers.
MIN_COVERAGE = 0.995
MAX_RATE_DIGITS = 6
# A factor with at least this scale, such as a unit price, may have had more decimals in the multiplication.
MIN_ROUNDED_SCALE = 2


def find_identities(numbers: Numbers, formats: Mapping[int, NumberFormat]) -> list[Identity]:
    """Return identities of which none follows from the rest.

    Args:
        numbers: The numeric columns of the sample's sorted rows.
        formats: The format of each.
    """
    if len(numbers) < 2 or len(next(iter(numbers.values()))) < MIN_DISTINCT_ROWS:
        return []
    steps = {column: formats[column].step for column in numbers}
    half_steps = {
        column: steps[column] / 2 for column in numbers if formats[column].scale >= MIN_ROUNDED_SCALE
    }
    fitter = _IdentityFitter(numbers, formats, half_steps)
    fractions = CandidateSearch(numbers, steps, half_steps).propose_identities()
    rate_candidates = [candidate for candidate in fractions if candidate.rate != 1]
    scored_entries = [
        (candidate, fraction) for candidate, fraction in fractions.items() if candidate.rate == 1
    ]
    scored_entries += [
        (fitter.fit_rate(candidate), 0) for candidate in rate_candidates[:MAX_FITTED_CANDIDATES]
    ]
    magnitudes = {column: np.abs(np.nan_to_num(values)).mean() for column, values in numbers.items()}
    scored_entries.sort(
        key=lambda entry: (*_measure_complexity(entry[0]), -entry[1], -magnitudes[entry[0].result])
    )

    identities: list[Identity] = []
    fitted_count = 0
    for candidate, _ in scored_entries:
        if _is_implied(candidate, identities):
            continue
        identity = fitter.fit_identity(candidate)
        if identity and not _is_implied(identity, identities):
            identities.append(identity)
        fitted_count += 1
        if fitted_count == MAX_FITTED_CANDIDATES or len(identities) == MAX_IDENTITIES:
            break
    return identities


def _measure_complexity(identity: Identity) -> tuple[int, int, int]:
    """Return the sort key of `identity`: fewer operands, then a shorter rate, then fewer subtractions."""
    rate_digits = len(f"{identity.rate:g}".replace(".", "").strip("0")) * (identity.rate != 1)
    subtraction_count = sum(sign < 0 for _, sign in identity.terms)
    return len(identity.operands) + bool(rate_digits), rate_digits, subtraction_count


def _is_implied(identity: Identity, identities: Sequence[Identity]) -> bool:
    """Return whether `identities` extend `identity`, or determine one of its columns from the rest."""
    if identity.rate == 1 and any(set(identity.columns) <= set(other.columns) for other in identities):
        return True
    # Each identity gives any one of its columns from the rest.
    solvers = [
        Dependency(tuple(sorted(set(other.columns) - {column})), column)
        for other in identities
        for column in other.columns
    ]
    columns = set(identity.columns)
    return any(column in compute_closure(columns - {column}, solvers) for column in columns)


class _IdentityFitter:
    def __init__(
        self, numbers: Numbers, formats: Mapping[int, NumberFormat], half_steps: Mapping[int, float]
    ) -> None:
        self._numbers = numbers
        self._formats = formats
        self._half_steps = half_steps

    def fit_rate(self, identity: Identity) -> Identity:
        """Return `identity` with the shortest rate that fits. Large results have the most exact ratios."""
        results = self._numbers[identity.result]
        products = replace(identity, rate=1.0).compute_result(self._numbers)
        rows = np.flatnonzero(np.abs(results - identity.rate * products) < np.abs(results) / 10)
        rows = rows[np.argsort(np.abs(results[rows]), kind="stable")[len(rows) // 2 :]]
        if not len(rows):
            return identity
        estimate = np.median(results[rows] / products[rows])
        rates = [float(f"{estimate:.{digits}g}") for digits in range(1, MAX_RATE_DIGITS + 1)]
        step = self._formats[identity.result].step
        counts = [int(np.count_nonzero(np.abs(results - rate * products) <= step)) for rate in rates]
        return replace(identity, rate=rates[_find_first_sufficient(counts)])

    def fit_identity(self, candidate: Identity) -> Identity | None:
        """Return `candidate` with its rare operands and its rounding, or None if it is accidental."""
        identity = self._fit_rounding(candidate)
        for _ in range(MAX_ADDED_OPERANDS):
            if extended := self._add_operand(identity):
                identity = self._fit_rounding(extended)
            else:
                break
        is_copy = len(identity.operands) == 1 and identity.rate == 1
        return identity if not is_copy and self._is_significant(identity) else None

    def _fit_rounding(self, identity: Identity) -> Identity:
        result_format = self._formats[identity.result]
        identity = replace(
            identity,
            # A difference of 1 between whole numbers is no rounding, unless the sample shows it.
            margin=result_format.step * (TOLERANCE_STEPS[-1] if result_format.scale else TOLERANCE_STEPS[1]),
            rounded_factors=tuple(
                (column, self._half_steps[column])
                for column in identity.factors
                if column in self._half_steps
            ),
            precision=max(self._formats[column].precision for column in identity.columns),
            is_approximate=False,
        )
        if any(self._formats[column].scale == MAX_SCALE for column in identity.columns):
            return replace(identity, is_approximate=True)
        tolerances = [steps * result_format.step for steps in TOLERANCE_STEPS]
        options = [
            replace(identity, tolerance=tolerance, margin=max(identity.margin, tolerance))
            for tolerance in tolerances
        ]
        options.append(replace(identity, is_approximate=True))
        return options[_find_first_sufficient([option.is_met(self._numbers).sum() for option in options])]

    def _add_operand(self, identity: Identity) -> Identity | None:
        """Return `identity` with the term or percentage that explains most violations, if there is one."""
        is_violated = identity.is_violated(self._numbers)
        if is_violated.sum() < MIN_OPERAND_ROWS:
            return None
        best_identity = None
        best_count = is_violated.sum() - MIN_OPERAND_ROWS + 1
        violating_numbers = take_numbers(self._numbers, np.flatnonzero(is_violated))
        for extended in self._enumerate_extensions(identity, is_violated):
            if extended.is_violated(violating_numbers).sum() >= best_count:
                continue
            violation_count = extended.is_violated(self._numbers).sum()
            if violation_count < best_count:
                best_identity = extended
                best_count = violation_count
        return best_identity

    def _enumerate_extensions(self, identity: Identity, is_violated: Array) -> Iterator[Identity]:
        """Yield `identity` extended by each column that is mostly nonzero only where `is_violated`."""
        is_met = identity.is_met(self._numbers)
        if not is_met.any():
            return
        for column, values in self._numbers.items():
            is_nonzero = np.abs(values) > 0
            if column in identity.columns or is_nonzero[is_met].mean() * 2 >= is_nonzero[is_violated].mean():
                continue
            yield from (add_terms(identity, [(column, sign)]) for sign in (1, -1))
            if identity.factors and not identity.percentages:
                for weight in list_percentage_weights(values):
                    yield replace(identity, percentages=((column, weight),))

    def _is_significant(self, identity: Identity) -> bool:
        """Return whether `identity` holds on enough distinct rows, above chance, and needs each operand."""
        is_tested = np.isfinite(identity.compute_residuals(self._numbers)) & (
            self._numbers[identity.result] != 0
        )
        numbers = {
            column: identity.get_numbers(self._numbers, column)[is_tested] for column in identity.columns
        }
        is_met = identity.is_met(numbers)
        results = numbers[identity.result]
        if is_met.sum() < max(MIN_MET_FRACTION * len(is_met), MIN_DISTINCT_ROWS):
            return False
        met_rows = np.array(list(numbers.values()))[:, is_met]
        if (
            len(np.unique(results[is_met])) < MIN_DISTINCT_RESULTS
            or np.unique(met_rows, axis=1).shape[1] < MIN_DISTINCT_ROWS
        ):
            return False
        lower, upper = np.quantile(results, (0.25, 0.75))
        if np.median(identity.compute_slack(numbers)) > MAX_RELATIVE_SLACK * (upper - lower):
            return False
        permutation = np.random.default_rng(0).permutation(len(results))
        if identity.is_met(numbers | {identity.result: results[permutation]}).mean() > MAX_CHANCE_FRACTION:
            return False
        for column in identity.operands:
            values, counts = np.unique(numbers[column], return_counts=True)
            modal_values = np.full(len(results), values[counts.argmax()])
            effects = np.abs(
                identity.compute_result(numbers | {column: modal_values}) - identity.compute_result(numbers)
            )
            is_active = effects > identity.compute_slack(numbers)
            min_count = max(MIN_OPERAND_ROWS, MIN_OPERAND_RELATIVE_RATE * is_met.mean() * is_active.sum())
            if (is_active & ~identity.is_violated(numbers)).sum() < min_count:
                return False
        return True


def _find_first_sufficient(counts: Sequence[int]) -> int:
    return next(index for index, count in enumerate(counts) if count >= MIN_COVERAGE * max(counts))
