"""The time budget of the search and the training, as an amount of work. Imports no torch.

Nothing reads a clock, because the same seed must give the same result. Each operation is charged the seconds
that it takes on one core of a current server, estimated from its dimensions.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from garf_spark.seqgan.config import TrainingConfig

T = TypeVar("T")
# From this number of columns with repeated values, the column triples are too many to enumerate by default.
MIN_WIDE_COLUMNS = 48
# The default budget of a wide table grows with the cells of its sample, between two limits.
CELLS_PER_DEFAULT_SECOND = 40_000
MIN_DEFAULT_SECONDS = 10
MAX_DEFAULT_SECONDS = 120
SEARCH_FRACTION = 0.6  # of the budget; the rest is for training
MAX_STEP_FRACTION = 0.4  # of the remaining search, for one step of the enumeration
MIN_CANDIDATES_PER_RHS = 4  # regardless of the budget, since screening may keep that many

SECONDS_PER_CALL = 2e-4
SECONDS_PER_GROUPED_ROW = 3e-8
SECONDS_PER_COMPARED_CELL = 2.5e-9
SECONDS_PER_MULTIPLICATION = 4e-11
SECONDS_PER_TEST = 2e-8  # one test of significance, or one cell of a contingency table
SECONDS_PER_TRAINING_STEP = 0.01
SECONDS_PER_UPDATED_WEIGHT = 5e-9
# How much faster a GPU is assumed to compare rows and update weights. Grouping stays on the host.
GPU_SPEEDUP = 20
# The typical number of batches that contain one candidate, in all phases of the training.
VISITS_PER_CANDIDATE = 20


@dataclass
class SearchBudget:
    """The work that remains for the candidate search.

    Attributes:
        total_seconds: The budget of the search and the training. If infinite, only the enumeration runs.
        is_wide: Whether the table has at least `MIN_WIDE_COLUMNS` columns with repeated values.
        has_gpus: Whether the work runs on GPUs.
        spent_seconds: The work of the search so far.
    """

    total_seconds: float = math.inf
    is_wide: bool = False
    has_gpus: bool = False
    spent_seconds: float = 0.0

    @staticmethod
    def from_sample(row_count: int, column_count: int, seconds: float | None, has_gpus: bool) -> SearchBudget:
        """Create the budget for a sample.

        Args:
            row_count: The rows of the sample.
            column_count: Its columns with repeated values.
            seconds: The setting `training_seconds`, or None for the default.
            has_gpus: Whether the work runs on GPUs.
        """
        is_wide = column_count >= MIN_WIDE_COLUMNS
        if seconds is None and is_wide:
            seconds = row_count * column_count / CELLS_PER_DEFAULT_SECOND
            seconds = min(max(seconds, MIN_DEFAULT_SECONDS), MAX_DEFAULT_SECONDS)
        return SearchBudget(seconds or math.inf, is_wide, has_gpus)

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.total_seconds)

    @property
    def remaining_seconds(self) -> float:
        return SEARCH_FRACTION * self.total_seconds - self.spent_seconds

    def limit_step(self, items: Iterable[T]) -> Iterator[T]:
        """Yield `items` until the caller has spent `MAX_STEP_FRACTION` of the remaining seconds on them."""
        reserved_seconds = (1 - MAX_STEP_FRACTION) * self.remaining_seconds
        return takewhile(lambda _: self.remaining_seconds >= reserved_seconds, items)

    def charge_grouping(self, row_count: int) -> None:
        """Charge one GROUP BY on `row_count` rows."""
        self.spent_seconds += SECONDS_PER_CALL + row_count * SECONDS_PER_GROUPED_ROW

    def estimate_comparison(self, pair_count: int, lhs_count: int, column_count: int) -> float:
        """Estimate the seconds to test `lhs_count` extensions on `pair_count` rows of `column_count`."""
        cell_seconds = SECONDS_PER_COMPARED_CELL + 2 * lhs_count * SECONDS_PER_MULTIPLICATION
        device_seconds = pair_count * column_count * cell_seconds / self._speedup
        return SECONDS_PER_CALL + device_seconds + lhs_count * column_count * SECONDS_PER_TEST

    def compute_candidate_limit(self, config: TrainingConfig, column_count: int, workers: int) -> int:
        """Return how many candidates of `column_count` columns `workers` ranks can train on with `config`."""
        weight_count = 2 * column_count * config.vocabulary_size * config.generator_units
        step_seconds = SECONDS_PER_TRAINING_STEP + weight_count * SECONDS_PER_UPDATED_WEIGHT / self._speedup
        step_count = (1 - SEARCH_FRACTION) * self.total_seconds / step_seconds
        visits_per_step = workers * config.orders_per_batch * (1 - config.random_order_fraction)
        return int(step_count * visits_per_step / VISITS_PER_CANDIDATE)

    @property
    def _speedup(self) -> int:
        return GPU_SPEEDUP if self.has_gpus else 1
