import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.profiling.encoding import NO_CODE, UNKNOWN_TOKEN, EncodedSample, TokenVocabulary


def encode_column(cells):
    return EncodedSample.from_frame(pd.DataFrame({0: pd.Series(cells, dtype=object)}))


def test_blanks_and_singletons_have_no_code():
    sample = encode_column(["b", "", "a", "once", "a", "", "b", "a", ""])
    assert sample.codes[:, 0].tolist() == [1, NO_CODE, 0, NO_CODE, 0, NO_CODE, 1, 0, NO_CODE]
    assert [sample.get_code(0, value) for value in ("a", "b", "", "once", "new")] == [0, 1, *[NO_CODE] * 3]


def test_add_tokens_selects_by_weight_and_preserves_existing_tokens():
    sample = encode_column(list("aaabbcc"))
    weights = np.array([[1.0]] * 5 + [[9.0]] * 2)
    vocabulary = TokenVocabulary.create_empty(1).add_tokens(sample.codes, weights, max_new_tokens=2)
    assert vocabulary.list_values(sample) == [[None, "c", "a"]]
    tokens = vocabulary.encode_codes(sample.codes)[:, 0]
    assert tokens.tolist() == [2, 2, 2, UNKNOWN_TOKEN, UNKNOWN_TOKEN, 1, 1]
    extended = vocabulary.add_tokens(sample.codes, weights, max_new_tokens=5)
    assert extended.list_values(sample) == [[None, "c", "a", "b"]]


@settings(max_examples=50, deadline=None)
@given(st.lists(st.sampled_from(["", "a", "b", "c", "nan", "名前"]), max_size=30), st.integers(1, 6))
def test_vocabulary_is_bounded_and_known_tokens_decode_to_their_values(cells, max_new_tokens):
    sample = encode_column(cells)
    weights = np.ones(sample.codes.shape)
    vocabulary = TokenVocabulary.create_empty(1).add_tokens(sample.codes, weights, max_new_tokens)
    repeated_values = {cell for cell in cells if cell and cells.count(cell) > 1}
    assert vocabulary.token_count == 1 + min(max_new_tokens, len(repeated_values))
    for cell, token in zip(cells, vocabulary.encode_codes(sample.codes)[:, 0], strict=True):
        assert token == UNKNOWN_TOKEN or vocabulary.list_values(sample)[0][token] == cell
