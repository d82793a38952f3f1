"""Monte Carlo search and the policy gradient: equation 1 of the paper, and lines 4 and 5 of Algorithm 1."""

from __future__ import annotations

import torch
from torch import Tensor

from garf_spark.seqgan.models import Discriminator, Generator


@torch.no_grad()
def estimate_action_values(
    generator: Generator,
    discriminator: Discriminator,
    columns: Tensor,
    tokens: Tensor,
    rollout_count: int,
    rng: torch.Generator,
) -> Tensor:
    """Estimate Q, the expected reward of each prefix. All rollouts run in one batch.

    Args:
        generator: The rollout policy.
        discriminator: Gives the reward: its probability that a complete sequence is real.
        columns: The column orders [length, orders].
        tokens: Generated sequences [length, orders, rows].
        rollout_count: The number of completions of each proper prefix.
        rng: The source of randomness.

    Returns:
        The action values [length, orders, rows].
    """
    length, order_count, row_count = tokens.shape
    prefix_lengths = torch.arange(1, length, device=tokens.device).repeat_interleave(
        rollout_count * row_count
    )
    # [length, orders, (length - 1) * rollout_count * rows]
    repeated_tokens = tokens.repeat(1, 1, (length - 1) * rollout_count)
    rollouts = generator.complete_sequences(columns, repeated_tokens, prefix_lengths, rng)
    rewards = discriminator.score_sequences(columns, torch.cat([rollouts, tokens], dim=2)).sigmoid()
    prefix_values = (
        rewards[:, :-row_count].view(order_count, length - 1, rollout_count, row_count).mean(dim=2)
    )
    return torch.cat([prefix_values.transpose(0, 1), rewards[None, :, -row_count:]])


def compute_policy_loss(
    generator: Generator, columns: Tensor, tokens: Tensor, action_values: Tensor
) -> Tensor:
    """Compute the REINFORCE loss. A token's baseline is the action value of the prefix before it.

    Args:
        generator: The policy.
        columns: The column orders [length, orders].
        tokens: Generated sequences [length, orders, rows].
        action_values: Their action values [length, orders, rows].
    """
    return (generator.compute_nll(columns, tokens) * action_values.diff(dim=0)).mean()
