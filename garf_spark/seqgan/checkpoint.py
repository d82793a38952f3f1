"""The checkpoint file: the training state after the last complete epoch, named by a hash of the inputs."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import safetensors.torch
import torch
from torch import Tensor

from garf_spark.core.errors import GarfError
from garf_spark.seqgan.config import TrainingConfig
from garf_spark.seqgan.corpus import Corpus
from garf_spark.storage import files, paths

FORMAT_VERSION = 1
# The names under which the fields of `TrainingConfig` enter the hash. Other fields use their own name.
_STORED_NAME_BY_FIELD = {
    "vocabulary_size": "values",
    "max_row_pairs": "row_pairs",
    "max_pair_candidates": "pairs",
    "max_triple_candidates": "triples",
    "groups_per_candidate": "groups",
    "rows_per_group": "group_rows",
    "orders_per_batch": "orders",
    "rows_per_order": "order_rows",
    "random_order_fraction": "random_orders",
    "pretraining_learning_rate": "learning_rate",
    "discriminator_learning_rate": "discriminator_rate",
    "adversarial_learning_rate": "adversarial_rate",
    "refinement_learning_rate": "refinement_rate",
    "rollout_count": "rollouts",
    "policy_gradient_weight": "policy_weight",
    "max_pretraining_epochs": "max_epochs",
    "convergence_tolerance": "tolerance",
}


@dataclass(frozen=True)
class TrainingState:
    """Everything that changes during training."""

    tensors: Sequence[Tensor]  # the weights and the optimizer state of both networks
    rng_states: Tensor  # [ranks, bytes]
    loss_curves: Mapping[str, list[float]]


@dataclass(frozen=True)
class Checkpoint:
    """The driver loads it and sends it to the ranks, so that all of them resume from the same epoch."""

    path: str
    content: bytes  # empty before the first epoch

    @staticmethod
    def load(directory: str, corpus: Corpus, run_key: str = "") -> Checkpoint:
        """Load the checkpoint of a training run. If its file does not exist, `content` is empty.

        Args:
            directory: The checkpoint directory. It is created if it is missing.
            corpus: The training data.
            run_key: All other inputs that the result depends on, from `format_run_key`.

        Raises:
            GarfError: If `directory` cannot be used or the file is corrupt.
        """
        digest = hashlib.sha256(f"({FORMAT_VERSION}, {corpus.tokens.shape}, ({run_key}))".encode())
        digest.update(corpus.tokens.tobytes())
        for candidate in corpus.candidates:
            digest.update(repr((candidate.lhs, candidate.rhs)).encode() + candidate.rows.tobytes())
        path = paths.join_path(paths.resolve_path(directory), f"seqgan-{digest.hexdigest()[:20]}.safetensors")
        try:
            files.create_directory(directory)
            checkpoint = Checkpoint(path, files.read_bytes(path) if files.path_exists(path) else b"")
            checkpoint.read_state()
        except OSError as error:
            raise GarfError(
                f"Cannot store checkpoints in {directory}: {error}. Set --checkpoints to another directory."
            ) from error
        except safetensors.SafetensorError as error:
            raise GarfError(f"The checkpoint {path} is corrupt. Delete it to restart training.") from error
        return checkpoint

    def read_state(self) -> TrainingState | None:
        """Deserialize `content`. Return None if it is empty."""
        if not self.content:
            return None
        stored = safetensors.torch.load(self.content)
        rng_states = stored.pop("randomness")
        loss_curves = json.loads(bytes(stored.pop("curves").tolist()))
        return TrainingState([stored[str(index)] for index in range(len(stored))], rng_states, loss_curves)

    def write_state(self, state: TrainingState) -> None:
        """Replace the file atomically with `state`."""
        stored = {str(index): tensor.cpu() for index, tensor in enumerate(state.tensors)}
        stored["randomness"] = state.rng_states
        stored["curves"] = torch.tensor(list(json.dumps(state.loss_curves).encode()), dtype=torch.uint8)
        temporary_path = f"{self.path}.{uuid.uuid4().hex}"
        files.write_bytes(temporary_path, safetensors.torch.save(stored))
        files.move_path(temporary_path, self.path)


def format_run_key(
    config: TrainingConfig, seed: int, trainer: str, workers: int, use_gpus: bool, driver_device: str
) -> str:
    """Serialize the inputs of a training run other than its corpus.

    The text determines the file name, so a change to its format makes existing checkpoints unreachable.

    Args:
        config: The hyperparameters.
        seed: The random seed.
        trainer: "local", "horovod" or "torch".
        workers: The number of ranks.
        use_gpus: Whether the ranks use GPUs that Spark assigns.
        driver_device: The torch device of the driver.
    """
    hyperparameters = ", ".join(
        f"{_STORED_NAME_BY_FIELD.get(field.name, field.name)}={getattr(config, field.name)!r}"
        for field in fields(config)
    )
    ranks = f"trainer={trainer!r}, workers={workers!r}, gpus={use_gpus!r}"
    return f"Recipe({hyperparameters}), {seed!r}, Placement({ranks}), {driver_device!r}"
