import numpy as np
import pytest

from garf_spark.profiling.encoding import EncodedSample
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.candidate_search import find_candidate_dependencies, select_best_per_rhs
from tests.support.seqgan import build_sample, generate_composite_sample, generate_entity_sample


def find_candidates(sample, lhs_columns=None, rhs_columns=None):
    codes = EncodedSample.from_frame(sample).codes
    return list(find_candidate_dependencies(codes, lhs_columns or list(sample), rhs_columns or list(sample)))


@pytest.mark.parametrize(("cardinalities", "expected_lhs"), [((20, 20), (1, 4)), ((6, 6, 6), (1, 4, 6))])
def test_search_finds_composite_lhs_and_none_of_its_subsets(cardinalities, expected_lhs):
    candidates = find_candidates(generate_composite_sample(cardinalities, error_rate=0.1), rhs_columns=[0])
    assert [dependency.lhs for dependency in candidates] == [expected_lhs]


def test_search_finds_few_candidates_in_independent_columns():
    rng = np.random.default_rng(0)
    sample = build_sample(*(rng.integers(cardinality, size=2000) for cardinality in (2, 5, 30, 500) * 4))
    assert len(find_candidates(sample)) <= 4


def test_search_uses_only_allowed_lhs_and_rhs_columns():
    candidates = find_candidates(generate_entity_sample(), lhs_columns=[0], rhs_columns=[0, 2, 3])
    assert candidates == [Dependency((0,), 2), Dependency((0,), 3)]


def test_select_best_per_rhs_interleaves_rhs_columns_by_rank():
    scores = {Dependency((1,), 0): 9, Dependency((2,), 0): 8, Dependency((3,), 0): 7, Dependency((0,), 1): 1}
    assert select_best_per_rhs(scores, 2) == [Dependency((1,), 0), Dependency((0,), 1), Dependency((2,), 0)]
