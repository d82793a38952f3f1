import os
import sys
from pathlib import Path

import pytest

from benchmarks.processes import measure_command, measure_process_tree_memory


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="memory is read from /proc")
def test_process_tree_memory_includes_descendants():
    allocation = b"x" * 50_000_000
    assert min(measure_process_tree_memory(os.getpid()), measure_process_tree_memory(os.getppid())) > len(
        allocation
    )


def test_failed_command_exits_with_its_output():
    with pytest.raises(SystemExit, match="job failed"):
        measure_command(sys.executable, "-c", "raise SystemExit('job ' + 'failed')")
