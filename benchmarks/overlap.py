"""How much of the ghost exchange hides behind computing, between two imitation hosts.

Needs root, iproute2 and the mpich extra. Two network namespaces are joined by a link that is
capped so that an epoch's transfer takes about as long as its computing. `hpcdiff bench` then
times blocking and overlapped exchange across it, and projects both from its own measurements.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import harness
from inputs import skewed_cascades

from hpcdiff import generate_sbm, import_data
from hpcdiff.hpc.studies import bench
from hpcdiff.parallel.launcher import find_mpiexec
from hpcdiff.parallel.world import allowed_cores

CASES = {
    "dense": lambda: skewed_cascades(4_000_000, nodes=20_000, cascades=20_000),
    "sbm": lambda: generate_sbm(cascades=20_000)[0],
    "sparse": lambda: skewed_cascades(3_000_000),
}
ADDRESSES = "10.77.0.1", "10.77.0.2"
HOSTS = [f"hpcdiff-{os.getpid()}-{number}" for number in (1, 2)]

# Stands in for ssh: enters the host that the address names, on a core of its own.
AGENT = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host={prefix}${{1##*.}}
shift
exec ip netns exec "$host" unshare -u sh -c "hostname $host; exec taskset -c {core} $*"
"""


def shell(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def two_hosts(folder: Path, bits_per_second: float) -> Iterator[str]:
    """Yield the launcher that puts one rank on each host."""
    with ExitStack() as stack:
        for host in HOSTS:
            shell(f"ip netns add {host}")
            stack.callback(shell, f"ip netns delete {host}")
        shell(f"ip link add wire netns {HOSTS[0]} type veth peer name wire netns {HOSTS[1]}")
        for host, address in zip(HOSTS, ADDRESSES, strict=True):
            shell(f"ip -n {host} addr add {address}/24 dev wire")
            shell(f"ip -n {host} link set lo up")
            shell(f"ip -n {host} link set wire up")
            cap = f"rate {bits_per_second:.0f}bit burst 256kb latency 50ms"
            shell(f"tc -n {host} qdisc add dev wire root tbf {cap}")
        time.sleep(1.5)  # A new link takes a moment to report that it is running.
        first, second = sorted(allowed_cores())[:2]
        agent = folder / "agent"
        agent.write_text(AGENT.format(prefix=HOSTS[0][:-1], core=second))
        agent.chmod(0o755)
        # Without UCX_TLS, MPICH notices the shared kernel and bypasses the link.
        yield (
            f"env UCX_TLS=tcp,self ip netns exec {HOSTS[0]} taskset -c {first} {find_mpiexec()} "
            f"-launcher ssh -launcher-exec {agent} -localhost {ADDRESSES[0]} "
            f"-hosts {','.join(ADDRESSES)}"
        )


def measure(data: Path, folder: Path, args: Any) -> dict[str, Any]:
    common = {"scratch": folder, "dim": args.dim, "epochs": args.epochs, "plan_ranks": 2}
    local = bench(data, studies="strong,plan", ranks=[1, 2], **common)
    alone, pair = local["strong"]
    sent = local["plan"][-1]["sent_bytes"]
    cap = 8 * sent / (args.ratio * pair["compute_seconds"])
    common |= {"studies": "strong,plan", "ranks": 2}
    common["rate"] = alone["events"] / alone["compute_seconds"]
    rounds: dict[str, list[Any]] = {"blocking": [], "overlapped": []}
    with two_hosts(folder, cap) as launcher:
        for _ in range(args.repeats):
            for exchange, reports in rounds.items():
                reports.append(bench(data, launcher=launcher, exchange=exchange, **common))
    rows = [_row("shared memory", "overlapped", [local])]
    rows += [_row("capped", exchange, reports) for exchange, reports in rounds.items()]
    blocking, overlapped = rows[1:]
    saved = blocking["epoch_seconds"] - overlapped["epoch_seconds"]
    link = rounds["blocking"][0]["machine"]
    return {
        "events": local["events"],
        "sent_bytes": sent,
        "link_gbit": cap / 1e9,
        "runs": rows,
        # TCP runs on the ranks' own cores, and that part of a transfer cannot be hidden.
        "processor_share": link["bytes_per_second"] / link["copied_bytes_per_second"],
        "hidden_share": saved / blocking["wait_seconds"],
    }


def _row(link: str, exchange: str, reports: list[Any]) -> dict[str, Any]:
    run = min((report["strong"][-1] for report in reports), key=lambda run: run["epoch_seconds"])
    projected = statistics.median(report["plan"][-1]["epoch_seconds"] for report in reports)
    return {
        "link": link,
        "exchange": exchange,
        **{name: run[name] for name in ("epoch_seconds", "compute_seconds", "wait_seconds")},
        "projected_seconds": projected,
        "time_error": projected / run["epoch_seconds"] - 1,
        "memory_error": reports[0]["plan_check"][0]["memory_error"],
    }


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--case", choices=list(CASES), default="dense")
    parser.add_argument("--file", type=Path, help="a data file to use instead")
    parser.add_argument("--dim", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=7)
    parser.add_argument("--ratio", type=float, default=1, help="of transfer time to compute time")
    args = parser.parse_args()
    if os.geteuid() or len(allowed_cores()) < 2:
        sys.exit("this needs root, to make network namespaces, and two cores")
    with tempfile.TemporaryDirectory() as folder:
        data = args.file or Path(folder, "data.h5")
        if args.file is None:
            import_data(CASES[args.case](), data)
        harness.show(measure(data, Path(folder), args), args)


if __name__ == "__main__":
    main()
