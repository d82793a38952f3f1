"""The hyperparameters of the SeqGAN. Imports no torch."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal

from garf_spark.core.errors import GarfError

GATE_COUNT_BY_CELL = {"lstm": 4, "rnn": 1}
MAX_SCALING_WORKERS = 8  # more workers only add speed
GPU_WORKER_EQUIVALENT = 4  # a GPU gets the sizes of this many CPU workers
GPU_ORDER_FACTOR = 4  # kernel launches dominate a step on a GPU, so its batch has more column orders
DISTRIBUTED_BATCH_FACTOR = 4  # an all-reduce costs the same for any batch size, so ranks use larger batches
WIDE_TABLE_COLUMN_COUNT = 64


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters for one worker. `scale_for_workers` derives those for several."""

    # The paper's ablations: no discriminators, and no LSTM gates.
    adversarial: bool = True
    cell: Literal["lstm", "rnn"] = "lstm"

    # Network sizes.
    vocabulary_size: int = 128  # tokens per column, including the unknown token
    generator_units: int = 64
    discriminator_units: int = 32

    # The candidate search.
    max_row_pairs: int = 8192  # compared per LHS
    max_pair_candidates: int = 10  # with two LHS columns, per RHS column
    max_triple_candidates: int = 2  # with three LHS columns, per RHS column

    # Example rows and batches.
    groups_per_candidate: int = 16
    rows_per_group: int = 8
    orders_per_batch: int = 32
    rows_per_order: int = 16
    random_order_fraction: float = 0.25  # of a batch's column orders, which start with no candidate

    # Optimization.
    pretraining_learning_rate: float = 0.02
    discriminator_learning_rate: float = 0.1
    adversarial_learning_rate: float = 0.002
    refinement_learning_rate: float = 0.04
    rollout_count: int = 4  # per prefix
    policy_gradient_weight: float = 0.5  # relative to the likelihood loss

    # Stopping. An epoch visits every candidate a few times.
    max_pretraining_epochs: int = 12
    max_adversarial_epochs: int = 4
    max_refinement_epochs: int = 6
    convergence_tolerance: float = 0.03  # a phase ends when an epoch lowers the loss by fewer nats

    def __post_init__(self) -> None:
        if self.cell not in GATE_COUNT_BY_CELL:
            raise GarfError(f"TrainingConfig.cell is {self.cell!r}. Set it to 'lstm' or 'rnn'.")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type == "int" and value < 1:
                raise GarfError(f"TrainingConfig.{field.name} is {value}. Set it to at least 1.")

    def scale_for_workers(self, workers: int, column_count: int, has_gpus: bool = False) -> TrainingConfig:
        """Allow more candidates, larger networks and larger batches on more hardware.

        Args:
            workers: The number of ranks.
            column_count: The networks of a wide table grow faster.
            has_gpus: Whether each rank trains on a GPU.
        """
        scale = compute_hardware_scale(workers, has_gpus)
        log2_scale = scale.bit_length() - 1
        size_in_quarters = 4 + log2_scale * (2 if column_count > WIDE_TABLE_COLUMN_COUNT else 1)
        return replace(
            self,
            vocabulary_size=self.vocabulary_size * (2 + log2_scale) // 2,
            generator_units=self.generator_units * size_in_quarters // 4,
            discriminator_units=self.discriminator_units * size_in_quarters // 4,
            orders_per_batch=self.orders_per_batch * (GPU_ORDER_FACTOR if has_gpus else 1),
            rows_per_order=self.rows_per_order * (DISTRIBUTED_BATCH_FACTOR if scale > 1 else 1),
            max_row_pairs=self.max_row_pairs * scale,
            max_pair_candidates=self.max_pair_candidates * scale,
            max_triple_candidates=self.max_triple_candidates * scale,
        )


def compute_hardware_scale(workers: int, has_gpus: bool) -> int:
    """Return the number of CPU workers whose sizes `workers` ranks get, on GPUs if `has_gpus`."""
    return min(workers * (GPU_WORKER_EQUIVALENT if has_gpus else 1), MAX_SCALING_WORKERS)


DEFAULT_TRAINING_CONFIG = TrainingConfig()
