"""Run start-up work in a second thread while the main thread waits for Spark or torch."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Each call to the JVM releases the GIL, and by default waits 5 ms to reacquire it.
SWITCH_INTERVAL_SECONDS = 1e-4


@contextmanager
def run_in_background(function: Callable[..., object], *arguments: object) -> Iterator[None]:
    """Call `function` with `arguments` in another thread, concurrently with the `with` block.

    The block's exit waits for the call, and raises its exception unless the block has raised one.
    """
    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    try:
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(function, *arguments)
            yield
            future.result()
    finally:
        sys.setswitchinterval(previous_interval)
