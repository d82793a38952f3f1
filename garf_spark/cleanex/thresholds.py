"""The cleaning tree of a `garf clean` run: its repairs by kind, at several values of `min_probability`.

A change with probability p counts as p correct and 1 - p incorrect changes, so no second run is needed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from garf_spark.cleanex.html_renderer import render_fragment
from garf_spark.cleanex.node import Node
from garf_spark.cleanex.tree import CleaningTree
from garf_spark.core.formatting import format_count
from garf_spark.core.settings import Settings

# Below 0.5, a change is more likely incorrect than correct.
ALTERNATIVE_THRESHOLDS = (0.99, 0.95, 0.9, 0.7, 0.5)
_PROBABILITY_SCALE = 1_000_000
_DEFAULT_THRESHOLD = Settings().min_probability
# The cost of an incorrect change, relative to a correct one, at which the default threshold is optimal.
_ERROR_PENALTY = round(_DEFAULT_THRESHOLD / (1 - _DEFAULT_THRESHOLD))
_ROOT_ID = "input"
_TASK_BY_KIND = {
    "blank": "fill blanks",
    "variant": "unify case and spacing",
    "typo": "fix typos",
    "word": "fix misspelt words",
    "format": "fix formats",
    "stray": "remove stray marks",
    "misplaced": "move misplaced values",
    "unknown": "replace unknown values",
    "swap": "replace conflicting values",
}
_FEATURE_LABELS = {
    "cost": "the expected number of incorrect changes",
    "dq_imp": "the expected fraction of detected errors repaired",
    "distortion": "the number of changed cells",
}


@dataclass(frozen=True)
class ThresholdOutcome:
    """A number of changed cells, and how many of the changes are expected to be correct."""

    cell_count: int
    expected_correct: float

    @classmethod
    def from_groups(cls, groups: Sequence[Mapping[str, Any]]) -> ThresholdOutcome:
        """Sum `groups`, which are aggregates as in `ThresholdComparison`."""
        return cls(
            sum(group["cells"] for group in groups),
            sum(group["millionths"] for group in groups) / _PROBABILITY_SCALE,
        )

    @property
    def expected_incorrect(self) -> float:
        return round(self.cell_count - self.expected_correct, 6)

    def __sub__(self, other: ThresholdOutcome) -> ThresholdOutcome:
        return ThresholdOutcome(
            self.cell_count - other.cell_count, self.expected_correct - other.expected_correct
        )


class ThresholdComparison:
    """The expected outcome of a run at its own and at other values of `min_probability`.

    Args:
        groups: The audit table, grouped by `kind`, `applied`, `has_value` and `level`, which is the highest
            of `list_thresholds` that the probability reaches. The aggregates are `cells`, the cell count, and
            `millionths`, the sum of the probabilities times a million. Forced changes are excluded.
        min_probability: The threshold of the run.
        forced_count: The number of changes that the rules file forces. Their probability is not an estimate.
    """

    def __init__(
        self, groups: Iterable[Mapping[str, Any]], min_probability: float, forced_count: int = 0
    ) -> None:
        self.forced_count = forced_count
        self.groups = list(groups)
        self.min_probability = float(min_probability)
        self.outcomes = {
            threshold: ThresholdOutcome.from_groups(self._select_applied_groups(threshold))
            for threshold in list_thresholds(self.min_probability)
        }

    def build_tree(self) -> CleaningTree:
        """Return a tree with a branch for each threshold, and a step for each kind of repair."""
        present_kinds = {group["kind"] for group in self._select_applied_groups(min(self.outcomes))}
        kinds = [kind for kind in _TASK_BY_KIND if kind in present_kinds]
        kinds += sorted(present_kinds - _TASK_BY_KIND.keys())
        nodes = [Node(_ROOT_ID, quality=0.0, features=self._compute_features(ThresholdOutcome(0, 0.0)))]
        for threshold in self.outcomes:
            nodes += self._build_branch(threshold, kinds)
        current = _format_threshold(self.min_probability)
        reason = (
            f"The run used min_probability {current}; it did not search for a threshold. The net gain "
            f"counts 1 for a correct change and -{_ERROR_PENALTY} for an incorrect one, the ratio at which "
            f"the default of {_DEFAULT_THRESHOLD} is optimal."
        )
        return CleaningTree(
            nodes,
            chosen=current if kinds else _ROOT_ID,
            metric="expected net gain",
            reason=reason,
            labels=_FEATURE_LABELS,
            baseline=" ".join(self._describe_forced_changes()),
        )

    def describe_outcomes(self) -> list[str]:
        """Describe the run's outcome, and that of the nearest thresholds that give a different one."""
        current = self.outcomes[self.min_probability]
        noun = "other change" if self.forced_count else "change"
        changes = format_count(current.cell_count, noun) if current.cell_count else f"no {noun}"
        sentences = [
            *self._describe_forced_changes(),
            f"At a minimum probability of {_format_threshold(self.min_probability)}, "
            f"this run made {changes}{_describe_expectation(current)}.",
            *self._describe_nearest_thresholds(),
        ]
        unrepairable = ThresholdOutcome.from_groups(
            [group for group in self.groups if not group["has_value"]]
        )
        if unrepairable.cell_count:
            cells = format_count(unrepairable.cell_count, "cell")
            sentences.append(f"No setting would change {cells} for which no replacement value was found.")
        return sentences

    def render_html(self) -> str:
        """Render `describe_outcomes` and, if any threshold changes a cell, a table of all outcomes."""
        rows = []
        if any(outcome.cell_count for outcome in self.outcomes.values()):
            decimals = _choose_decimals(self.outcomes[min(self.outcomes)])
            for threshold, outcome in self.outcomes.items():
                counts = (f"{outcome.cell_count:,}", *_format_expected_counts(outcome, decimals))
                rows.append((_format_threshold(threshold), threshold == self.min_probability, counts))
        return render_fragment("thresholds.html", sentences=self.describe_outcomes(), rows=rows)

    def _select_applied_groups(self, threshold: float) -> list[Mapping[str, Any]]:
        # A repair that reached the run's threshold but was not applied is not applied at any threshold.
        return [
            group
            for group in self.groups
            if group["has_value"]
            and group["level"] >= threshold
            and (group["applied"] or group["level"] < self.min_probability)
        ]

    def _build_branch(self, threshold: float, kinds: list[str]) -> list[Node]:
        """Return a node for each of `kinds`. Only the last one has a quality, and its id is `threshold`."""
        label = _format_threshold(threshold)
        groups = self._select_applied_groups(threshold)
        nodes: list[Node] = []
        for step_count, kind in enumerate(kinds, 1):
            included_kinds = kinds[:step_count]
            outcome = ThresholdOutcome.from_groups(
                [group for group in groups if group["kind"] in included_kinds]
            )
            node = Node(
                id=f"{label}/{kind}",
                parent=nodes[-1].id if nodes else _ROOT_ID,
                task=f"{_TASK_BY_KIND.get(kind, f'make {kind} repairs')} at {label}",
                features=self._compute_features(outcome),
            )
            if step_count == len(kinds):
                net_gain = round(outcome.expected_correct - _ERROR_PENALTY * outcome.expected_incorrect, 6)
                node = replace(node, id=label, quality=net_gain, name=f"min_probability {label}")
            nodes.append(node)
        return nodes

    def _compute_features(self, outcome: ThresholdOutcome) -> dict[str, float]:
        expected_errors = ThresholdOutcome.from_groups(self.groups).expected_correct
        return {
            "cost": outcome.expected_incorrect,
            "dq_imp": outcome.expected_correct / expected_errors if expected_errors else 0.0,
            "distortion": outcome.cell_count,
        }

    def _describe_forced_changes(self) -> list[str]:
        if not self.forced_count:
            return []
        changes = format_count(self.forced_count, "change")
        return [f"At any setting the rules file forces {changes}, which these figures exclude."]

    def _describe_nearest_thresholds(self) -> list[str]:
        current = self.outcomes[self.min_probability]
        differing = [
            threshold
            for threshold, outcome in self.outcomes.items()
            if outcome.cell_count != current.cell_count
        ]
        if not differing:
            lowest = _format_threshold(min(self.outcomes))
            highest = _format_threshold(max(self.outcomes))
            return [f"Every setting from {lowest} to {highest} gives the same result."]
        higher = min((threshold for threshold in differing if threshold > self.min_probability), default=None)
        lower = max((threshold for threshold in differing if threshold < self.min_probability), default=None)
        sentences = []
        if higher is not None:
            omitted = current - self.outcomes[higher]
            sentences.append(
                f"Raising it to {_format_threshold(higher)} would omit {omitted.cell_count:,} of the "
                f"changes{_describe_expectation(omitted)}."
            )
        if lower is not None:
            added = self.outcomes[lower] - current
            sentences.append(
                f"Lowering it to {_format_threshold(lower)} would add "
                f"{format_count(added.cell_count, 'change')}{_describe_expectation(added)}."
            )
        return sentences


def list_thresholds(min_probability: float) -> list[float]:
    """Return `min_probability` and its alternatives in descending order."""
    return sorted({*ALTERNATIVE_THRESHOLDS, float(min_probability)}, reverse=True)


def _format_threshold(threshold: float) -> str:
    return repr(threshold).removesuffix(".0")


def _choose_decimals(outcome: ThresholdOutcome) -> int:
    return int(outcome.expected_incorrect < 10)


def _format_expected_counts(outcome: ThresholdOutcome, decimals: int) -> tuple[str, str]:
    """Round the correct and incorrect counts so that they add up. A nonzero risk is never shown as 0."""
    incorrect = round(outcome.expected_incorrect, decimals)
    is_rounded_to_zero = outcome.expected_incorrect and not incorrect
    return (
        f"{outcome.cell_count - incorrect:,.{decimals}f}",
        f"under {0.1**decimals:g}" if is_rounded_to_zero else f"{incorrect:,.{decimals}f}",
    )


def _describe_expectation(outcome: ThresholdOutcome) -> str:
    if not outcome.cell_count:
        return ""
    if outcome.cell_count == 1:
        return f" (correct with probability {outcome.expected_correct:.1%})"
    correct, incorrect = _format_expected_counts(outcome, _choose_decimals(outcome))
    return f" (expected: {correct} correct, {incorrect} incorrect)"
