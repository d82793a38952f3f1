import numpy as np
import pytest
import torch

from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.models import Discriminator, Generator
from garf_spark.seqgan.network import OUTPUT_WEIGHT
from garf_spark.seqgan.optimizer import Optimizer
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP
from garf_spark.seqgan.rollout import compute_policy_loss, estimate_action_values
from garf_spark.seqgan.training import use_single_thread

COLUMNS = torch.tensor([[2], [0], [1]])  # [length, orders]


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)


def create_generator(rng, cell="lstm"):
    return Generator.create_untrained(torch.ones(3, 4), TrainingConfig(cell=cell), rng)


class StubDiscriminator(Discriminator):
    """Classifies a sequence as real if its first and last tokens are equal."""

    def __init__(self):
        pass

    def score_sequences(self, columns, tokens):
        return torch.where(tokens[0] == tokens[-1], 20.0, -20.0)


@pytest.mark.parametrize("cell", ["lstm", "rnn"])
def test_numpy_prediction_equals_torch_prediction(rng, cell):
    generator = create_generator(rng, cell)
    generator.weights[OUTPUT_WEIGHT].data.normal_(generator=rng)
    tokens = torch.tensor([[[3, 3, 3]], [[2, 2, 2]], [[1, 2, 3]]])
    expected = (-generator.compute_nll(COLUMNS, tokens)[-1, 0]).softmax(dim=0).detach().numpy()
    predicted = generator.to_numpy().predict_rhs(np.array([[2], [0]]), np.array([[3], [2]]), 1)
    assert predicted[0] == pytest.approx([0, *expected], abs=1e-5)


def test_resize_vocabulary_preserves_existing_weights(rng):
    generator = create_generator(rng)
    extended = generator.resize_vocabulary(9, rng)
    assert extended.vocabulary_size == 9
    for name, weight in extended.resize_vocabulary(4, rng).weights.items():
        assert torch.equal(weight, generator.weights[name])


def test_action_value_is_expected_reward_of_prefix_and_exact_for_full_sequence(rng):
    tokens = torch.tensor([[[1, 1]], [[0, 0]], [[1, 2]]])
    action_values = estimate_action_values(
        create_generator(rng), StubDiscriminator(), COLUMNS, tokens, 2000, rng
    )
    assert action_values[:2].flatten().tolist() == pytest.approx([0.25] * 4, abs=0.04)
    assert action_values[2, 0].tolist() == pytest.approx([1, 0], abs=1e-6)


@use_single_thread()
def test_policy_gradient_alone_maximizes_reward(rng):
    generator = create_generator(rng)
    optimizer = Optimizer(generator, LOCAL_CPU_GROUP)
    prefixes = torch.arange(4).repeat(3, 1, 16)
    for _ in range(40):
        tokens = generator.complete_sequences(COLUMNS, prefixes, torch.tensor(1), rng)
        action_values = estimate_action_values(generator, StubDiscriminator(), COLUMNS, tokens, 2, rng)
        optimizer.update_weights(compute_policy_loss(generator, COLUMNS, tokens, action_values), 0.02)
    assert (tokens[0] == tokens[-1]).float().mean() > 0.9
