"""The CPU cores and memory that are available to this process."""

from __future__ import annotations

import os
from pathlib import Path

GIB = 1 << 30


def get_core_count() -> int:
    """Return the number of cores in the process's CPU affinity mask, or else in the machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_memory_limit(root: Path = Path("/")) -> int:
    """Return, in bytes, the minimum of the physical memory and the limits of all enclosing cgroups.

    Args:
        root: The directory that contains `proc` and `sys`.
    """
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 * GIB]
    membership_file = root / "proc/self/cgroup"
    for line in membership_file.read_text().splitlines() if membership_file.exists() else []:
        own_cgroup = Path(line.split(":", 2)[2].lstrip("/"))
        for cgroup in (own_cgroup, *own_cgroup.parents):
            for relative_path in (f"{cgroup}/memory.max", f"memory/{cgroup}/memory.limit_in_bytes"):
                limit_file = root / "sys/fs/cgroup" / relative_path
                if os.access(limit_file, os.R_OK) and (limit := limit_file.read_text().strip()).isdigit():
                    limits.append(int(limit))
    return min(limits)
