from garf_spark.profiling.encoding import UNKNOWN_TOKEN
from garf_spark.seqgan.config import TrainingConfig
from tests.support.seqgan import encode_sample, generate_entity_sample


def test_candidate_examples_are_bounded_groups_with_known_tokens():
    config = TrainingConfig(vocabulary_size=64)
    sample = generate_entity_sample(row_count=6000, entity_count=2000, error_rate=0)
    encoded_sample, corpus = encode_sample(sample, config)
    assert corpus.vocabulary.token_count == 64
    rows = next(
        candidate.rows for candidate in corpus.candidates if (candidate.lhs, candidate.rhs) == ((0,), 3)
    )
    assert rows.shape == (config.groups_per_candidate, config.rows_per_group)
    tokens = corpus.tokens[rows, 0]
    assert (tokens != UNKNOWN_TOKEN).all()
    assert (tokens == tokens[:, :1]).all()
    # The minority value of the flag, which is in 5% of the sample, is oversampled.
    assert (encoded_sample.codes[rows, 3] > 0).mean() >= 0.5
