"""Steer the candidate search with a second generator, whose tokens are columns and not values.

A sequence is an RHS column followed by the first columns of an LHS. Counts take the place of the
discriminator: they complete and score each sampled sequence, and the generator trains on the rewarded ones.
"""

from __future__ import annotations

import numpy as np
import torch

from garf_spark.rules.dependency import MAX_LHS_COLUMNS
from garf_spark.seqgan.agreement_counts import AgreementCounter
from garf_spark.seqgan.config import DEFAULT_TRAINING_CONFIG
from garf_spark.seqgan.lhs_search import LhsSearch
from garf_spark.seqgan.models import Generator
from garf_spark.seqgan.optimizer import Optimizer
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP
from garf_spark.seqgan.search_budget import SECONDS_PER_TEST
from garf_spark.seqgan.training import create_rng, use_single_thread

BASE_LENGTH = MAX_LHS_COLUMNS - 1  # the counts add the last column
PRETRAINING_STEPS = 100
STEPS_PER_ROUND = 6
LEARNING_RATE = 0.03
ORDERS_PER_STEP = 256
SECONDS_PER_STEP = 0.005  # charged to the budget, and once more a round for sampling
ORDERS_PER_ROUND = 1024  # sampled; most repeat a base that has been evaluated
BASES_PER_ROUND = 96
EXPLORATION_RATE = 0.05  # the fraction of sampled columns that a uniformly random one replaces
# The fraction of the orders that name no RHS. They learn which columns determine others in this table.
MASKED_RHS_FRACTION = 0.3
# A training order omits each column of the best LHS with this probability, so that others can replace it.
LHS_DROPOUT = 0.2
# The weight of an RHS column in training is this, plus the gain of its best LHS over chance.
BASE_REWARD = 0.25

# Two columns are associated if their G statistic is this many standard deviations above its mean.
MIN_ASSOCIATION_Z_SCORE = 4
MAX_BUCKETS = 32  # for the values of one column in a contingency table
MIN_ROWS_PER_CELL = 8  # of that table, on average
MAX_ASSOCIATION_FRACTION = 0.25  # of the remaining budget
SECONDS_PER_COUNTED_CELL = 4e-9


def search_with_generator(search: LhsSearch, seed: int) -> None:
    """Alternate training, sampling and counting until `search` is finished or no base is new."""
    budget = search.counter.budget
    with use_single_thread():
        generator = OrderGenerator(search, seed)
        step_count = PRETRAINING_STEPS
        while not search.is_finished:
            generator.train_on_rewards(step_count)
            budget.spent_seconds += (step_count + 1) * SECONDS_PER_STEP
            step_count = STEPS_PER_ROUND
            new_base_count = 0
            for order in generator.sample_orders().tolist():
                # The shortest new prefix: a longer one is counted only if the generator repeats the shorter.
                prefixes = (tuple(sorted(set(order[:length]))) for length in range(1, BASE_LENGTH + 1))
                if base := next((base for base in prefixes if base not in search.evaluated_bases), None):
                    search.evaluate_base(base)
                    new_base_count += 1
                    if new_base_count == BASES_PER_ROUND or search.is_finished:
                        break
            if not new_base_count:
                break
    search.substitute_determinants()


class OrderGenerator:
    """A `Generator` of column orders. It is small, so it runs on the CPU, where a seed fixes its result.

    Args:
        search: Supplies the rewards.
        seed: The random seed.
    """

    def __init__(self, search: LhsSearch, seed: int) -> None:
        self._search = search
        self._rng = np.random.default_rng([seed % 2**64, 4])
        self._torch_rng = create_rng(seed, 4)
        self._associations = compute_associations(search.counter)
        self._masked_token = len(self._associations)
        # The network has two "columns": one for the RHS, and one that all LHS positions share.
        self._positions = torch.tensor([0] + [1] * BASE_LENGTH)[:, None]
        token_counts = torch.zeros(2, self._masked_token + 1)
        token_counts[:, search.counter.lhs_columns] = 1
        self._network = Generator.create_untrained(token_counts, DEFAULT_TRAINING_CONFIG, self._torch_rng)
        self._optimizer = Optimizer(self._network, LOCAL_CPU_GROUP)

    def train_on_rewards(self, step_count: int) -> None:
        """Raise the likelihood of rewarded orders for `step_count` steps."""
        for _ in range(step_count if self._associations.any() or self._search.best_lhs_by_rhs else 0):
            sequences, is_known = self.draw_training_orders(ORDERS_PER_STEP)
            nll = self._network.compute_nll(self._positions, torch.tensor(sequences.T[:, None]))
            self._optimizer.update_weights((nll[:, 0] * torch.tensor(is_known.T)).mean(), LEARNING_RATE)

    def draw_training_orders(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw `count` orders: columns of the best LHS, then others by their association with the RHS.

        Returns:
            The sequences [count, 1 + BASE_LENGTH], and the mask [count, BASE_LENGTH] of the LHS positions
            for which there is evidence.
        """
        rng = self._rng
        search = self._search
        is_member = np.zeros(self._associations.shape, bool)
        for rhs, lhs in search.best_lhs_by_rhs.items():
            is_member[rhs, lhs] = True
        rewards = (
            BASE_REWARD * self._associations.any(axis=1) + search.best_rates - search.counter.chance_rates
        )
        rhs_columns = rng.choice(len(rewards), count, p=rewards / rewards.sum())
        # Sampling without replacement: the least of exponential variables with these rates comes first.
        delays = rng.exponential(size=(count, len(rewards)))
        is_retained = is_member[rhs_columns] & (rng.random(delays.shape) >= LHS_DROPOUT)
        with np.errstate(divide="ignore"):
            keys = np.where(is_retained, -delays, delays / self._associations[rhs_columns])
        orders = np.argsort(keys, axis=1, kind="stable")[:, :BASE_LENGTH]
        is_known = np.isfinite(np.take_along_axis(keys, orders, axis=1))
        # An order without an RHS combines columns from the best LHS of different RHS columns.
        if is_member.any():
            masked_count = int(MASKED_RHS_FRACTION * count)
            rhs_columns[:masked_count] = self._masked_token
            orders[:masked_count] = rng.choice(np.nonzero(is_member)[1], (masked_count, BASE_LENGTH))
            is_known[:masked_count] = True
        return np.column_stack([rhs_columns, orders]), is_known

    def sample_orders(self) -> np.ndarray:
        """Sample [ORDERS_PER_ROUND, BASE_LENGTH] LHS columns for the unresolved RHS columns."""
        rng = self._rng
        lhs_columns = self._search.counter.lhs_columns
        rhs_columns = rng.choice(self._search.unresolved_columns, ORDERS_PER_ROUND)
        has_evidence = self._associations.any(axis=1)[rhs_columns]
        first_tokens = torch.tensor(np.where(has_evidence, rhs_columns, self._masked_token))
        sequences = self._network.complete_sequences(
            self._positions, first_tokens.expand(1 + BASE_LENGTH, 1, -1), torch.tensor(1), self._torch_rng
        )
        orders = sequences[1:, 0].numpy().T
        is_replaced = (rng.random(orders.shape) < EXPLORATION_RATE) | ~np.isin(orders, lhs_columns)
        return np.where(is_replaced, rng.choice(lhs_columns, orders.shape), orders)


def compute_associations(counter: AgreementCounter) -> np.ndarray:
    """Compute weights [columns, columns] for the association of each column with each LHS column, or 0.

    One column of a large LHS raises the agreement rate too little for a few thousand row pairs to show. A
    contingency table compares all pairs.
    """
    column_count = counter.codes.shape[1]
    max_seconds = MAX_ASSOCIATION_FRACTION * max(counter.budget.remaining_seconds, 0)
    seconds_per_row = column_count**2 / 2 * (SECONDS_PER_COUNTED_CELL + SECONDS_PER_TEST / MIN_ROWS_PER_CELL)
    codes = counter.codes[: max(int(max_seconds / seconds_per_row), 1)]
    counter.budget.spent_seconds += len(codes) * seconds_per_row
    bucket_count = int(np.clip((len(codes) / MIN_ROWS_PER_CELL) ** 0.5, 2, MAX_BUCKETS))
    # [columns, rows]. A blank or unique value, whose code is -1, shares the last bucket.
    buckets = codes.T.astype(np.int32) % bucket_count
    offset_buckets = buckets + np.arange(column_count)[:, None] * bucket_count**2
    terms = np.arange(len(codes) + 1) * np.log(np.maximum(np.arange(len(codes) + 1), 1))  # n log n
    value_counts = np.array([np.bincount(column, minlength=bucket_count) for column in buckets])
    marginal_terms = terms[value_counts].sum(axis=1)
    free_values = np.count_nonzero(value_counts, axis=1) - 1
    z_scores = np.zeros((column_count, column_count))
    for column in range(1, column_count):
        cells = (offset_buckets[:column] + buckets[column] * bucket_count).ravel()
        joint_terms = terms[np.bincount(cells, minlength=column * bucket_count**2)].reshape(column, -1)
        g_statistics = 2 * (
            joint_terms.sum(axis=1) - marginal_terms[:column] - marginal_terms[column] + terms[-1]
        )
        degrees = np.maximum(free_values[:column] * free_values[column], 1)
        z_scores[column, :column] = (g_statistics - degrees) / np.sqrt(2 * degrees)
    excess = (z_scores + z_scores.T - MIN_ASSOCIATION_Z_SCORE).clip(min=0)
    # The root keeps one strong association from hiding the others.
    weights: np.ndarray = np.sqrt(excess) * np.isin(np.arange(column_count), counter.lhs_columns)
    return weights
