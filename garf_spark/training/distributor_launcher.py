"""Launch ranks in barrier tasks with TorchDistributor. They communicate over NCCL, or Gloo on CPUs."""

from __future__ import annotations

import logging
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar
from unittest import mock

from pyspark import TaskContext
from pyspark.ml.torch import distributor

from garf_spark.training.errors import build_rank_error

T = TypeVar("T")
TIMEOUT = timedelta(minutes=5)
GPU_ADDRESS_VARIABLE = "GARF_GPU"


def launch_ranks(job: Callable[[Any], T], workers: int, use_gpus: bool) -> T:
    """Call `job` on every rank, and return the result of rank 0.

    Args:
        job: A picklable function of the rank's `ProcessGroup`.
        workers: The number of ranks.
        use_gpus: Whether each rank uses the GPU of its Spark task.

    Raises:
        TrainingError: If a rank fails.
    """
    launcher = distributor.TorchDistributor(workers, local_mode=False, use_gpu=use_gpus)
    launcher.logger.setLevel(logging.WARNING)
    try:
        # The log streaming server would listen on every interface. Port -1 disables the streaming.
        with mock.patch.object(distributor, "LogStreamingServer", lambda: mock.Mock(port=-1)):
            result: Any = launcher._run(_run_rank, _spawn_rank_process, job)
    except Exception as error:
        # The traceback also quotes the source of this message, so the pattern requires the numeric status.
        match = re.search(r"The rank exited with status (-?\d+:.*?)\(end of output\)", str(error), re.DOTALL)
        if not match:
            raise
        raise build_rank_error("TorchDistributor", match[1]) from error
    return result


def _spawn_rank_process(_: object, script_path: str) -> None:
    """Replace torchrun, which costs a second import of torch and whose exit status Spark discards."""
    context = TaskContext.get()
    gpu = context.resources().get("gpu") if context else None
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        GPU_ADDRESS_VARIABLE: gpu.addresses[0] if gpu else "",
    }
    # If this Python worker is reused, TorchDistributor would treat its own setting as the user's.
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", environment[GPU_ADDRESS_VARIABLE]):
        del os.environ["CUDA_VISIBLE_DEVICES"]
    with subprocess.Popen(
        [sys.executable, script_path],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        output = process.stdout.read().decode(errors="replace")
        if process.wait():
            raise RuntimeError(
                f"The rank exited with status {process.returncode}:\n{output[-8000:]}\n(end of output)"
            )


def _run_rank(job: Callable[[Any], T]) -> T | None:
    # Only the rank's process imports torch, not the Python worker that spawns it.
    import torch.distributed as dist

    from garf_spark.seqgan.process_group import ProcessGroup, select_task_device

    threading.Thread(target=_exit_on_stdin_close, daemon=True).start()
    rank = int(os.environ["RANK"])
    world_size = int(os.environ["WORLD_SIZE"])
    host = os.environ["MASTER_ADDR"]
    port = int(os.environ["MASTER_PORT"])
    if host in ("127.0.0.1", "localhost"):
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, socket.if_indextoname(1))
    # Without an explicit socket, the store would listen on every interface.
    listen_fd = None if rank else socket.create_server((host, port)).detach()
    store = dist.TCPStore(host, port, world_size, rank == 0, TIMEOUT, master_listen_fd=listen_fd)
    gpu_addresses = os.environ[GPU_ADDRESS_VARIABLE].split() if os.environ.get("CUDA_VISIBLE_DEVICES") else []
    device = select_task_device(gpu_addresses)
    backend = "gloo" if device == "cpu" else "nccl"
    dist.init_process_group(backend, store=store, rank=rank, world_size=world_size, timeout=TIMEOUT)
    process_group = ProcessGroup(rank, world_size, dist.all_reduce, device)
    result = job(process_group)
    process_group.all_reduce_and(True)  # a barrier: the store shuts down when rank 0 exits
    dist.destroy_process_group()
    return None if rank else result


def _exit_on_stdin_close() -> None:
    """Standard input closes when Spark kills the task, which it does after another rank has failed."""
    os.read(0, 1)
    os._exit(1)
