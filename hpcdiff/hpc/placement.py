"""Where a job's ranks run, and whether each has cores of its own."""

import socket
from pathlib import Path

from hpcdiff.parallel.hosts import own_host
from hpcdiff.parallel.world import World, allowed_cores


def _quota_cores() -> float:
    """The cores' worth of time that a container grants, whatever cores it shows."""
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "1")
    return float("inf") if quota == "max" else int(quota) / int(period)


def placement(world: World, threads: int = 1) -> dict[str, float]:
    cores = allowed_cores()
    neighbours = world.gather_on_host(cores)
    rivals = sum(1 for other in neighbours if other & cores)
    share = min(len(cores) / rivals, _quota_cores() / len(neighbours))
    hosts, shares = zip(*world.allgather((socket.gethostname(), share)), strict=True)
    with own_host(world) as host:
        together = max(world.allgather(len(host.ranks)))
    return {
        "ranks": world.size,
        "hosts": len(set(hosts)),
        "ranks_per_host": together,
        "cores_per_rank": min(shares),
        "oversubscribed": min(shares) < threads,
    }
