"""Refusing work that cannot fit, before it starts."""

import os
import resource
import sys
from pathlib import Path

from hpcdiff.errors import require


def memory_limit() -> int:
    """Bytes that this process may use: the host's, or less under a container's limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limits)


def require_memory(needed_bytes: float, work: str, cure: str) -> None:
    limit = memory_limit()
    require(
        needed_bytes <= limit,
        f"{work} needs about {needed_bytes / 2**30:,.1f} GiB, "
        f"but this host has {limit / 2**30:,.1f} GiB; {cure}",
    )


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's peak; VmHWM does not.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
