"""Mutual exclusion on a directory, for any file system with list-after-write consistency.

Object stores have no exclusive create in Hadoop's or pyarrow's API. So each contender writes a lock file of
its own, and holds the lock only if it then lists no other.
"""

from __future__ import annotations

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pyarrow import fs


@dataclass(frozen=True)
class LockConfig:
    """The timings of a lock.

    Attributes:
        lease_seconds: A lock file whose content has not changed for this long belongs to a killed process.
        renewal_seconds: The interval at which the holder rewrites its lock file.
        max_backoff_seconds: The upper bound of the random delay between two polls of a contender.
    """

    lease_seconds: float = 60.0
    renewal_seconds: float = 5.0
    max_backoff_seconds: float = 0.5


DEFAULT_LOCK_CONFIG = LockConfig()


@contextmanager
def lock_directory(
    file_system: fs.FileSystem, directory: str, prefix: str, config: LockConfig = DEFAULT_LOCK_CONFIG
) -> Iterator[None]:
    """Hold the lock of a directory during the `with` block.

    Args:
        file_system: The file system of `directory`.
        directory: The path within `file_system` that contains the lock files.
        prefix: The start of the name of every lock file.
        config: The lease and polling intervals.
    """
    lock_path = f"{directory}/{prefix}{uuid.uuid4().hex}"
    released = threading.Event()

    def renew_lease() -> None:
        while not released.wait(config.renewal_seconds):
            with suppress(OSError):
                _write_token(file_system, lock_path)

    def list_other_locks() -> list[str]:
        names = (entry.base_name for entry in file_system.get_file_info(fs.FileSelector(directory)))
        return sorted({f"{directory}/{name}" for name in names if name.startswith(prefix)} - {lock_path})

    renewal_thread = threading.Thread(target=renew_lease, daemon=True)
    try:
        _write_token(file_system, lock_path)
        while other_locks := list_other_locks():
            file_system.delete_file(lock_path)
            _wait_for_release(file_system, other_locks[0], config)
            _write_token(file_system, lock_path)
        renewal_thread.start()
        yield
    finally:
        released.set()
        if renewal_thread.is_alive():
            renewal_thread.join()
        with suppress(OSError):
            file_system.delete_file(lock_path)


def _write_token(file_system: fs.FileSystem, lock_path: str) -> None:
    with file_system.open_output_stream(lock_path) as stream:
        stream.write(uuid.uuid4().bytes)


def _wait_for_release(file_system: fs.FileSystem, lock_path: str, config: LockConfig) -> None:
    """Wait until `lock_path` is deleted, and delete it if its lease expires. Only the local clock is used."""
    last_token = None
    deadline = 0.0
    with suppress(FileNotFoundError):
        while True:
            # The jitter keeps two contenders from colliding again.
            time.sleep(random.uniform(0, config.max_backoff_seconds))
            with file_system.open_input_file(lock_path) as stream:
                token = stream.read()
            if token != last_token:
                last_token = token
                deadline = time.monotonic() + config.lease_seconds
            elif time.monotonic() > deadline:
                file_system.delete_file(lock_path)
                return
