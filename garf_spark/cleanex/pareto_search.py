"""Algorithm 1: the α-Pareto explanations among all bounded sets of rules that lie on one branch.

The plan (indicator vector) of a set depends only on its symbol counts and on its sum of δ. So the search
extends sets rule by rule down the tree, and keeps only the first of the sets that no extension can
distinguish.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log

from garf_spark.cleanex.features import FIXED_POINT_SCALE
from garf_spark.cleanex.indicators import compute_count_indicators, pack_symbol_counts
from garf_spark.cleanex.rules import Explanation, Rule
from garf_spark.core.errors import GarfError

_Candidate = tuple[int, int, Explanation]  # packed symbol counts, sum of δ, rules
_CandidateTable = dict[int, _Candidate]  # the candidates of one size, by equivalence key
_BUCKET_BITS = 36  # the low bits of a key, which hold the bucket of the sum of δ


@dataclass(frozen=True)
class SearchLimits:
    """Bounds on time and memory. A search that exceeds one raises GarfError."""

    max_extensions: int = 20_000_000
    max_candidates: int = 300_000
    max_explanations: int = 5_000


_DEFAULT_LIMITS = SearchLimits()


def find_pareto_explanations(
    forest: Iterable[tuple[int, Sequence[Rule]]],
    objectives: Mapping[str, str],
    max_rules: int,
    alpha: float,
    limits: SearchLimits = _DEFAULT_LIMITS,
) -> list[Explanation]:
    """Return explanations whose plans are within a factor `alpha` of every Pareto-optimal plan.

    Args:
        forest: The depth (from 0) and the rules of each node, in depth-first order.
        objectives: "max" or "min" for each indicator to optimize.
        max_rules: The maximum number of rules in an explanation.
        alpha: The approximation factor. 1 gives the exact Pareto set.
        limits: Bounds on time and memory.
    """
    directions = {objectives[name] for name in ("distancing", "surprise") if name in objectives}
    if len(directions) == 2:
        # One objective prefers a large sum of δ and the other a small one, so no sum dominates another.
        # Similar sums share a bucket, which loses `bucket_ratio` once for each rule, and once more because
        # a pair of buckets is joined only once. The remaining part of alpha goes to the dominance filter.
        generator = _CandidateGenerator(max_rules, 0, alpha ** (0.6 / (max_rules + 1)), limits)
        alpha = alpha**0.4
    else:
        sign = -1 if "min" in directions else 1 if directions else 0
        generator = _CandidateGenerator(max_rules, sign, None, limits)
    # For each node on the current branch, the extensible candidates by size. The first has the empty set.
    stack: list[list[_CandidateTable]] = [[{0: (0, 0, ())}, *({} for _ in range(max_rules - 1))]]
    for depth, rules in forest:
        del stack[depth + 1 :]
        stack.append([dict(table) for table in stack[-1]])
        for rule in rules:
            generator.add_rule(rule, stack[-1])
    candidates = [candidate for table in generator.candidates_by_size for candidate in table.values()]
    return _remove_dominated(candidates, objectives, alpha, limits.max_explanations)


class _CandidateGenerator:
    """Collects the best rule set for each key.

    Without a `bucket_ratio`, the key is the symbol counts, and the best set maximizes `sign` times its sum
    of δ. With one, the key also has the geometric bucket of that sum, and the first set is kept.
    """

    def __init__(self, max_rules: int, sign: int, bucket_ratio: float | None, limits: SearchLimits) -> None:
        self.candidates_by_size: list[_CandidateTable] = [{} for _ in range(max_rules)]
        self._sign = sign
        self._is_bucketed = bucket_ratio is not None
        self._limits = limits
        # Buckets narrower than the fixed-point resolution would only be slower.
        self._bucket_scale = (
            1 / log(bucket_ratio) if bucket_ratio and bucket_ratio > 1 + 1 / FIXED_POINT_SCALE else 0.0
        )
        self._joined_keys_by_rule_key: defaultdict[int, set[int]] = defaultdict(set)
        self._extension_count = 0

    def add_rule(self, rule: Rule, branch_tables: list[_CandidateTable]) -> None:
        """Extend each set in `branch_tables` by `rule`, largest sets first so that none gets it twice."""
        rule_counts = pack_symbol_counts(rule)
        largest_sets: Iterable[_Candidate] = branch_tables[-1].values()
        if self._is_bucketed:
            joined_keys = self._joined_keys_by_rule_key[self._compute_key(rule_counts, rule.delta)]
            new_keys = branch_tables[-1].keys() - joined_keys
            joined_keys |= new_keys
            largest_sets = [branch_tables[-1][key] for key in new_keys]
        self._extend_candidates(rule, rule_counts, largest_sets, self.candidates_by_size[-1:])
        for size in range(len(branch_tables) - 2, -1, -1):
            output_tables = (branch_tables[size + 1], self.candidates_by_size[size])
            self._extend_candidates(rule, rule_counts, branch_tables[size].values(), output_tables)
        if (
            self._extension_count > self._limits.max_extensions
            or sum(map(len, self.candidates_by_size)) > self._limits.max_candidates
        ):
            raise _create_limit_error("candidate rule sets")

    def _compute_key(self, packed_counts: int, delta_sum: int) -> int:
        bucket = floor(log(delta_sum) * self._bucket_scale) if self._bucket_scale and delta_sum else delta_sum
        return packed_counts << _BUCKET_BITS | bucket

    def _extend_candidates(
        self,
        rule: Rule,
        rule_counts: int,
        candidates: Iterable[_Candidate],
        output_tables: Sequence[_CandidateTable],
    ) -> None:
        # Locals, because this is the innermost loop.
        sign = self._sign
        delta = rule.delta
        is_bucketed = self._is_bucketed
        for packed_counts, delta_sum, rules in candidates:
            self._extension_count += 1
            packed_counts += rule_counts
            delta_sum += delta
            key = self._compute_key(packed_counts, delta_sum) if is_bucketed else packed_counts
            for table in output_tables:
                existing = table.get(key)
                if existing is not None and sign * (delta_sum - existing[1]) <= 0:
                    break
                table[key] = (packed_counts, delta_sum, (*rules, rule))


def _remove_dominated(
    candidates: list[_Candidate], objectives: Mapping[str, str], alpha: float, max_explanations: int
) -> list[Explanation]:
    import numpy as np  # deferred, because `garf --help` imports this package

    if not candidates:
        return []
    packed_counts, delta_sums, explanations = zip(*candidates, strict=True)
    index_by_counts = {counts: index for index, counts in enumerate(dict.fromkeys(packed_counts))}
    count_indicators = np.array([compute_count_indicators(counts) for counts in index_by_counts])
    polarity, predicate_count, diversity = count_indicators[[index_by_counts[key] for key in packed_counts]].T
    distancing = np.array(delta_sums, dtype=float)
    # Constant denominators are omitted: they change neither the order nor the ratio of two values.
    indicators = {
        "polarity": polarity,
        "distancing": distancing,
        "surprise": distancing / predicate_count,
        "diversity": diversity,
    }
    utilities = np.array(
        [indicators[name] * (1 if direction == "max" else -1) for name, direction in objectives.items()]
    )
    tolerances = np.array([[alpha if direction == "max" else 1 / alpha] for direction in objectives.values()])
    # Best first, so that no plan is dominated by a later one. Among equal plans the shortest comes first.
    order = np.lexsort(-utilities[::-1])
    utilities = utilities[:, order]
    pareto_set: list[Explanation] = []
    while order.size:
        if len(pareto_set) == max_explanations:
            raise _create_limit_error("Pareto-optimal explanations")
        pareto_set.append(explanations[order[0]])
        undominated = np.flatnonzero((utilities > utilities[:, :1] * tolerances).any(axis=0))
        order = order[undominated]
        utilities = utilities.take(undominated, axis=1)
    return pareto_set


def _create_limit_error(subject: str) -> GarfError:
    return GarfError(f"The search has too many {subject}. Raise alpha, or lower max_rules.")
