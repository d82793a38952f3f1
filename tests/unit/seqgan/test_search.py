"""The parts of the candidate search beyond the enumeration."""

import numpy as np
import pytest

from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.agreement_counts import AgreementCounter
from garf_spark.seqgan.candidate_search import find_candidate_dependencies
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.lhs_search import LhsSearch
from garf_spark.seqgan.order_generator import OrderGenerator, compute_associations
from garf_spark.seqgan.search_budget import SearchBudget

LHS = (1, 3, 4, 8)


def generate_codes(row_count=2000, column_count=12):
    """Column 0 is a random function of the columns `LHS`, and all others are independent."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(row_count, column_count))
    codes[:, 0] = rng.integers(8, size=[4] * len(LHS))[tuple(codes[:, LHS].T)]
    return codes


def create_search(codes):
    columns = list(range(codes.shape[1]))
    counter = AgreementCounter(codes, columns, SearchBudget(60))
    return LhsSearch(counter, columns, np.tile(counter.chance_rates, (len(columns), 1)))


def search_codes(codes, **options):
    columns = range(codes.shape[1])
    return find_candidate_dependencies(codes, columns, columns, **options)


def test_budget_finds_four_columns_and_same_seed_does_same_work():
    codes = generate_codes()
    assert Dependency(LHS, 0) not in search_codes(codes)
    budgets = [SearchBudget(1.5), SearchBudget(1.5)]
    first, second = (search_codes(codes, budget=budget, seed=3) for budget in budgets)
    assert first[Dependency(LHS, 0)]
    assert list(first.items()) == list(second.items())
    assert budgets[0] == budgets[1]
    assert budgets[0].remaining_seconds > -0.1


def test_generator_samples_columns_associated_with_unresolved_rhs():
    search = create_search(generate_codes(row_count=5000))
    assert tuple(np.flatnonzero(compute_associations(search.counter)[0])) == LHS
    search.best_rates[1:] = search.counter.chance_rates[1:] = 1
    generator = OrderGenerator(search, 0)
    assert np.isin(generator.sample_orders(), LHS).mean() < 0.5
    generator.train_on_rewards(40)
    assert np.isin(generator.sample_orders(), LHS).mean() > 0.8


def test_verification_masks_redundant_column():
    codes = generate_codes()
    codes[:, 0] = (codes[:, 1] + codes[:, 2]) % 4
    search = create_search(codes)
    search.verify_dependency(Dependency((1, 2, 5, 6), 0))
    search.verify_dependency(Dependency((5, 6), 7))
    assert list(search.verified_rates) == [Dependency((1, 2), 0)]


def test_determined_column_is_replaced_by_its_determinants():
    codes = generate_codes()
    codes[:, 5] = 4 * codes[:, 1] + codes[:, 3]
    search = create_search(codes)
    search.verify_dependency(Dependency((1, 3), 5))
    search.verify_dependency(Dependency((4, 5, 8), 0))
    search.substitute_determinants()
    assert Dependency(LHS, 0) in search.verified_rates


def test_search_finds_lhs_whose_values_seldom_repeat():
    rng = np.random.default_rng(0)
    codes = rng.integers([20, 300, 400, 20], size=(2000, 4))
    codes[:, 0] = (codes[:, 1] + codes[:, 2]) % 20
    assert search_codes(codes, config=TrainingConfig(max_row_pairs=64))[Dependency((1, 2), 0)]


def test_wide_table_with_few_rows_has_no_candidate_by_chance():
    codes = np.random.default_rng(0).integers(5, size=(90, 150))
    codes[:, 7] = codes[:, 3]
    candidates = search_codes(codes, budget=SearchBudget.from_sample(*codes.shape, 1, False))
    assert set(candidates) == {Dependency((3,), 7), Dependency((7,), 3)}


def test_torch_counts_equal_numpy_counts():
    codes = np.random.default_rng(0).integers(-1, 200, size=(3000, 4))
    counters = [AgreementCounter(codes, [0, 1], SearchBudget(), device) for device in (None, "cpu")]
    counts = [counter.count_extensions(counter.find_row_pairs([0], 5000), [0, 1]) for counter in counters]
    np.testing.assert_array_equal(*counts)


@pytest.mark.parametrize(
    ("row_count", "column_count", "seconds", "expected"),
    [
        (50_000, 20, None, np.inf),
        (500, 20, 7, 7),
        (90, 1000, None, 10),
        (20_000, 100, None, 50),
        (50_000, 300, None, 120),
    ],
)
def test_default_budget_grows_with_wide_sample(row_count, column_count, seconds, expected):
    assert SearchBudget.from_sample(row_count, column_count, seconds, False).total_seconds == expected


@pytest.mark.parametrize("column_count", [2, 3])
def test_large_budget_ends_when_no_base_is_new(column_count):
    codes = np.random.default_rng(0).integers(4, size=(200, column_count))
    budget = SearchBudget(1000)
    search_codes(codes, budget=budget)
    assert budget.spent_seconds < 2
