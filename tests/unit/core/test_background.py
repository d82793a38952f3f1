import sys
import threading

import pytest

from garf_spark.core.background import run_in_background


def test_function_runs_concurrently_and_switch_interval_is_restored():
    barrier = threading.Barrier(2, timeout=60)
    interval = sys.getswitchinterval()
    with run_in_background(barrier.wait):
        barrier.wait()
    assert sys.getswitchinterval() == pytest.approx(interval)


def test_function_error_is_raised_unless_block_raises():
    with pytest.raises(ValueError), run_in_background(int, "x"):
        pass
    with pytest.raises(KeyError), run_in_background(int, "x"):
        raise KeyError
