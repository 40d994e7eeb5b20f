"""Refusing work that cannot fit, before it starts."""

import os
import resource
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hpcdiff.errors import require

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """Bytes that this process may use: the host's, or less under a cgroup or ulimit."""
    return min(*_shared_limits().values(), *_own_limits().values())


def _shared_limits() -> dict[str, int]:
    """Those on all of a job's ranks on this host. Schedulers and containers use cgroups."""
    host = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {"this host has": host, "this job's cgroup allows": min(_cgroup_limits(), default=host)}


def _cgroup_limits() -> Iterator[int]:
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):  # Version 2, or 1.
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            # Slurm limits the job and the step, and puts each task in a group below them.
            own = Path(group.lstrip("/"))
            for folder in own, *own.parents:
                with suppress(OSError, ValueError):  # It has no such file, or says "max".
                    yield int((_CGROUPS / controllers / folder / name).read_text())


def _own_limits() -> dict[str, int]:
    flags = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}
    limits = {f"ulimit {flag} allows": resource.getrlimit(key)[0] for flag, key in flags.items()}
    return {name: limit for name, limit in limits.items() if limit != resource.RLIM_INFINITY}


def require_memory(needed_bytes: float | list[float], work: str, cure: str) -> None:
    """`needed_bytes` is for this process, or a list for each of the ranks on its host."""
    each = needed_bytes if isinstance(needed_bytes, list) else [needed_bytes]
    for needed, limits in (sum(each), _shared_limits()), (max(each), _own_limits()):
        for source, limit in limits.items():
            require(needed <= limit, _too_large(work, needed, f"{source} {_gib(limit)}", cure))


def require_disk(needed_bytes: float, folder: Path, work: str, cure: str) -> None:
    usage = shutil.disk_usage(folder)
    room = f"{folder} has {_gib(usage.free)} free"
    # Some network file systems report no size at all.
    require(
        needed_bytes <= usage.free or not usage.total, _too_large(work, needed_bytes, room, cure)
    )


def _too_large(work: str, needed: float, room: str, cure: str) -> str:
    return f"{work} needs about {_gib(needed)}, but {room}; {cure}"


def _gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"


def peak_memory() -> int:
    """The most bytes that this process has held, with only its share of shared memory."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's peak; VmHWM does not.
    text = Path("/proc/self/status").read_text() + Path("/proc/self/smaps_rollup").read_text()
    peak, shared, share = (
        int(text.split(f"{name}:")[1].split()[0]) for name in ("VmHWM", "RssShmem", "Pss_Shmem")
    )
    return (peak - shared + share) * 1024
