"""Finding the entity and the source of a column from corrected rows."""

import numpy as np
import pytest

from garf_spark.corrections.vote_learning import learn_votes
from tests.support.corrections import (
    ACCURACY_BY_FEED,
    build_quote_tables,
    create_profiles,
    label_by_index,
    select_corrected_rows,
)


def learn_from_random_rows(dirty, truth, seed):
    indices = np.random.default_rng(seed).choice(len(dirty), 20, replace=False)
    return learn_votes(
        select_corrected_rows(dirty, truth, indices), label_by_index(dirty), create_profiles(dirty), ()
    )


@pytest.mark.parametrize("seed", range(6))
def test_vote_has_the_composite_entity_and_prefers_the_accurate_feeds(seed):
    ((rule, weights),) = learn_from_random_rows(*build_quote_tables(seed), seed)
    assert (rule.entity_columns, rule.source_column, rule.column) == ((1, 2), 3, 4)
    assert set(weights.sources[:2]) == {"north", "centre"}
    assert weights.weights[0] > sum(weights.weights[2:])


def test_feeds_of_equal_accuracy_seldom_get_a_vote():
    accuracies = dict.fromkeys(ACCURACY_BY_FEED, 0.7)
    tables = [build_quote_tables(seed, accuracy_by_feed=accuracies) for seed in range(20)]
    assert sum(len(learn_from_random_rows(*pair, seed)) for seed, pair in enumerate(tables)) <= 3


@pytest.mark.parametrize("seed", range(4))
def test_legitimate_differences_get_no_vote_despite_two_wrong_rows(seed):
    dirty, truth = build_quote_tables(seed)
    indices = np.random.default_rng(seed).choice(len(dirty), 20, replace=False)
    wrong_indices = [index for index in indices if dirty["price"][index] != truth["price"][index]][:2]
    given = dirty.copy()
    given.loc[wrong_indices, "price"] = truth["price"][wrong_indices]
    assert not learn_from_random_rows(dirty, given, seed)
