"""The training data of the SeqGAN: the tokenized sample, and example rows for each candidate dependency."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

import numpy as np

from garf_spark.profiling.encoding import NO_CODE, TokenVocabulary
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.row_groups import RowGroups


@dataclass(frozen=True)
class CandidateExamples:
    """A candidate dependency and its example rows. `lhs` and `rhs` are the prefix of a column order."""

    lhs: tuple[int, ...]
    rhs: int
    rows: np.ndarray  # [groups, rows per group]: indices into the sample; a group has equal LHS values
    is_minimal: bool = False  # counts have shown that every LHS column is needed


@dataclass(frozen=True)
class Corpus:
    vocabulary: TokenVocabulary
    tokens: np.ndarray  # [rows, columns]
    candidates: Sequence[CandidateExamples]


def build_corpus(
    codes: np.ndarray, dependencies: Mapping[Dependency, bool], config: TrainingConfig
) -> Corpus:
    """Select the example rows of the candidate dependencies, and tokenize the sample.

    Args:
        codes: The encoded sample [rows, columns]. Its rows must be in random order, so that the first groups
            are an unbiased sample that different candidates share.
        dependencies: The candidates, and whether each is known to be minimal.
        config: Limits the example rows and the vocabulary.
    """
    candidates = []
    codes = np.asfortranarray(codes)
    for lhs, dependencies_of_lhs in groupby(sorted(dependencies), lambda dependency: dependency.lhs):
        groups = RowGroups(codes, lhs)
        row_pairs = groups.find_row_pairs()
        candidates += [
            CandidateExamples(
                lhs,
                dependency.rhs,
                _select_examples(dependency.rhs, codes, groups, row_pairs, config),
                dependencies[dependency],
            )
            for dependency in dependencies_of_lhs
        ]
    # The small uniform weight assigns the tokens that no candidate needs to the most frequent values.
    weights = compute_cell_weights(candidates, codes.shape) + 1e-3 / max(len(codes), 1)
    empty_vocabulary = TokenVocabulary.create_empty(codes.shape[1])
    vocabulary = empty_vocabulary.add_tokens(codes, weights, config.vocabulary_size - 1)
    return Corpus(vocabulary, vocabulary.encode_codes(codes), candidates)


def compute_cell_weights(candidates: Sequence[CandidateExamples], shape: tuple[int, ...]) -> np.ndarray:
    """Compute each cell's priority for a token, in an array of `shape` (rows, columns).

    The weight decays with the group's index, so that each of the `candidates` gets tokens for some groups.
    """
    weights = np.zeros(shape, np.float32)
    for candidate in candidates:
        group_weights = 1 / np.arange(1, len(candidate.rows) + 1)[:, None] ** 2
        for column in (*candidate.lhs, candidate.rhs):
            weights[candidate.rows, column] += group_weights
    return weights


def interleave_groups(
    groups: RowGroups, first_rows: np.ndarray, second_rows: np.ndarray, limit: int
) -> np.ndarray:
    """Select up to `limit` distinct `groups`, alternating between those of `first_rows` and `second_rows`."""
    pairs = zip_longest(groups.find_groups(first_rows, limit), groups.find_groups(second_rows, limit))
    selected = dict.fromkeys(group for pair in pairs for group in pair if group is not None)
    return np.array(list(selected)[:limit], np.intp)


def _select_examples(
    rhs: int,
    codes: np.ndarray,
    groups: RowGroups,
    row_pairs: np.ndarray,
    config: TrainingConfig,
) -> np.ndarray:
    """Select groups in which the RHS value repeats. At least half have a minority value, if enough exist."""
    first, second = codes[row_pairs, rhs]
    is_agreement = (first == second) & (first != NO_CODE)
    selected_groups = interleave_groups(
        groups,
        row_pairs[0, is_agreement & (first > 0)],
        row_pairs[0, is_agreement],
        config.groups_per_candidate,
    )
    return groups.take_rows(selected_groups, config.rows_per_group)
