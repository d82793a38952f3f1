"""Encodes the sample for the SeqGAN: a code for every repeated value, and a token for a bounded subset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

# The code of a blank or of a value that occurs once. Neither can support a rule.
NO_CODE = -1
# The token of NO_CODE, and of every code that is not in the vocabulary.
UNKNOWN_TOKEN = 0


@dataclass(frozen=True)
class EncodedSample:
    """A sample with each column dictionary-encoded, in order of descending count."""

    # [row, column]
    codes: np.ndarray
    # Per column, the value of each code.
    values: tuple[pd.Index, ...]

    @staticmethod
    def from_frame(sample: pd.DataFrame) -> EncodedSample:
        """Encode `sample`, whose cells are strings."""
        codes = np.empty(sample.shape, np.int32)
        values = []
        for column, (_, cells) in enumerate(sample.items()):
            value_indices, distinct_values = pd.factorize(cells.to_numpy(object))
            counts = np.bincount(value_indices, minlength=len(distinct_values)) * (distinct_values != "")
            repeated_indices = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
            code_by_value_index = np.full(len(distinct_values), NO_CODE)
            code_by_value_index[repeated_indices] = np.arange(len(repeated_indices))
            codes[:, column] = code_by_value_index[value_indices]
            values.append(pd.Index(distinct_values[repeated_indices], dtype=object))
        return EncodedSample(codes, tuple(values))

    def get_code(self, column: int, value: str) -> int:
        """Return the code of `value` in `column`, or NO_CODE."""
        return int(self.values[column].get_loc(value)) if value in self.values[column] else NO_CODE


@dataclass(frozen=True)
class TokenVocabulary:
    """The mapping, per column, between the networks' tokens and the codes of an `EncodedSample`."""

    # [column, token]. NO_CODE for UNKNOWN_TOKEN and for unassigned tokens.
    codes: np.ndarray

    @staticmethod
    def create_empty(column_count: int) -> TokenVocabulary:
        """Create a vocabulary that has only UNKNOWN_TOKEN for each of `column_count` columns."""
        return TokenVocabulary(np.full((column_count, 1), NO_CODE))

    @property
    def token_count(self) -> int:
        """The number of tokens per column, including UNKNOWN_TOKEN."""
        return self.codes.shape[1]

    def add_tokens(self, codes: np.ndarray, weights: np.ndarray, max_new_tokens: int) -> TokenVocabulary:
        """Return a copy with tokens for the missing codes of the greatest total weight.

        Args:
            codes: [row, column], the cells.
            weights: [row, column], the weight of each cell.
            max_new_tokens: The maximum number of tokens to add per column.
        """
        new_codes = np.full((len(self.codes), max_new_tokens), NO_CODE)
        is_missing = (self.encode_codes(codes) == UNKNOWN_TOKEN) & (codes != NO_CODE)
        for column, row_mask in enumerate(is_missing.T):
            totals = np.bincount(codes[row_mask, column], weights[row_mask, column])
            selected_codes = np.argsort(-totals, kind="stable")[
                : min(max_new_tokens, np.count_nonzero(totals))
            ]
            new_codes[column, : len(selected_codes)] = selected_codes
        return TokenVocabulary(np.hstack([self.codes, new_codes[:, (new_codes != NO_CODE).any(axis=0)]]))

    def encode_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return the token of each of `codes`. Both are [row, column]."""
        tokens = np.empty(codes.shape, np.int16)
        for column, code_by_token in enumerate(self.codes):
            # One additional last entry serves the index NO_CODE.
            max_code = max(codes[:, column].max(initial=0), code_by_token.max())
            token_by_code = np.full(max_code + 2, UNKNOWN_TOKEN)
            token_by_code[code_by_token] = np.arange(self.token_count)
            token_by_code[NO_CODE] = UNKNOWN_TOKEN
            tokens[:, column] = token_by_code[codes[:, column]]
        return tokens

    def list_values(self, sample: EncodedSample) -> list[list[str | None]]:
        """Return, per column, the value in `sample` of each token, or None if it has no code."""
        return [
            [None if code == NO_CODE else values[code] for code in code_by_token]
            for values, code_by_token in zip(sample.values, self.codes, strict=True)
        ]
