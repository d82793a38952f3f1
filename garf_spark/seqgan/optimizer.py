"""A minimal optimizer. torch.optim imports torch._dynamo, which takes longer than a short training run."""

from __future__ import annotations

import torch
from torch import Tensor

from garf_spark.seqgan.models import TOKEN_AXIS_BY_WEIGHT, TrainableNetwork
from garf_spark.seqgan.process_group import ProcessGroup

SECOND_MOMENT_DECAY = 0.99
# Every batch updates the weights that all tokens share, but few batches update those of a given token.
SHARED_WEIGHT_RATE_SCALE = 0.1


class Optimizer:
    """Adam without momentum for the weights of `network`, on gradients averaged over `process_group`."""

    def __init__(self, network: TrainableNetwork, process_group: ProcessGroup) -> None:
        self.weights = network.weights
        self.process_group = process_group
        self.step_count = torch.zeros((), dtype=torch.int64)  # stays on the host
        self.second_moments = [torch.zeros_like(weight) for weight in self.weights.values()]

    def get_state_tensors(self) -> list[Tensor]:
        """Return the weights and the optimizer state. They are views, so a checkpoint can be copied in."""
        return [*(weight.detach() for weight in self.weights.values()), *self.second_moments, self.step_count]

    def update_weights(self, loss: Tensor, learning_rate: float) -> None:
        """Take one gradient step on `loss` with `learning_rate`."""
        gradients = torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)
        self.step_count += 1
        learning_rate *= (1 - SECOND_MOMENT_DECAY ** int(self.step_count.numpy())) ** 0.5  # bias correction
        with torch.no_grad():
            mean_gradients = self.process_group.all_reduce_mean(gradients)
            for (name, weight), gradient, second_moment in zip(
                self.weights.items(), mean_gradients, self.second_moments, strict=True
            ):
                second_moment.mul_(SECOND_MOMENT_DECAY)
                second_moment.addcmul_(gradient, gradient, value=1 - SECOND_MOMENT_DECAY)
                # The lower bound also keeps the moments of unused weights from becoming slow subnormals.
                second_moment.clamp_(min=1e-14)
                scale = 1 if name in TOKEN_AXIS_BY_WEIGHT else SHARED_WEIGHT_RATE_SCALE
                weight.addcdiv_(gradient, second_moment.sqrt(), value=-learning_rate * scale)
