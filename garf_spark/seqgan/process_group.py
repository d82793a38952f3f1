"""Collective operations and device selection: the interface between the training loop and its launcher."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class ProcessGroup:
    """One rank's view of the training processes. All ranks must make the same calls in the same order."""

    rank: int = 0
    world_size: int = 1
    # Replaces a tensor in place by its sum over the ranks.
    all_reduce_sum: Callable[[Tensor], object] = lambda tensor: None
    device: str = "cpu"

    def all_reduce_mean(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """Average each of `tensors` over the ranks, in a single all-reduce."""
        if self.world_size == 1:
            return tensors
        buffer = torch.cat([tensor.flatten() for tensor in tensors])
        self.all_reduce_sum(buffer)
        means = buffer.div_(self.world_size).split([tensor.numel() for tensor in tensors])
        return [mean.view_as(tensor) for mean, tensor in zip(means, tensors, strict=True)]

    def all_gather(self, tensor: Tensor) -> Tensor:
        """Stack [ranks, ...] the `tensor` of every rank."""
        stacked = torch.zeros(self.world_size, *tensor.shape, device=self.device)
        stacked[self.rank] = tensor
        self.all_reduce_sum(stacked)
        return stacked.to(tensor)

    def all_reduce_and(self, value: bool) -> bool:
        """Return whether `value` is true on every rank. The call is also a barrier."""
        return bool(self.all_gather(torch.tensor(value)).all())


LOCAL_CPU_GROUP = ProcessGroup()


def create_local_group() -> ProcessGroup:
    """Create a group of only this process, on a GPU if one is available."""
    return ProcessGroup(device="cuda" if torch.cuda.is_available() else "cpu")


def create_horovod_group(device: str) -> ProcessGroup:
    """Create the group of an initialized Horovod, for a rank that trains on `device`."""
    import horovod.torch as hvd

    reduces_on_cpu = not hvd.nccl_built()

    def all_reduce_sum(tensor: Tensor) -> None:
        buffer = tensor.cpu() if reduces_on_cpu else tensor
        # Horovod negotiates a tensor name only on its first use, so names are reused.
        hvd.allreduce_(buffer, name=str(tuple(tensor.shape)), op=hvd.Sum)
        if buffer is not tensor:
            tensor.copy_(buffer)

    return ProcessGroup(hvd.rank(), hvd.size(), all_reduce_sum, device)


def select_task_device(gpu_addresses: Sequence[str]) -> str:
    """Activate the first of the `gpu_addresses` that Spark assigned to this task, and return the device."""
    if not gpu_addresses:
        return "cpu"
    # Spark numbers all GPUs of the machine, but torch only the visible ones, which may be just this one.
    visible_addresses = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    address = gpu_addresses[0]
    index = visible_addresses.index(address) if address in visible_addresses else int(address)
    index = 0 if torch.cuda.device_count() == 1 else index
    torch.cuda.set_device(index)
    return f"cuda:{index}"
