"""Training on imitation hosts: its speed, the bytes on their links, and the planner's errors.

Needs root, iproute2, the mpich extra and two cores. Each host is a network namespace.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import inputs
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hpcdiff import bench, plan_ranks
from hpcdiff.parallel.launcher import find_mpiexec, shared_core_environment
from hpcdiff.parallel.world import allowed_cores

type Row = dict[str, Any]

PREFIX = f"hpcdiff-{os.getpid()}-"
SUBNET = "10.77.0"

# Stands in for ssh: enters the host that the address names. Hosts take turns with two cores.
AGENT = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
number=${{1##*.}}
shift
exec ip netns exec {prefix}$number taskset -c $((number % 2 ? {cores[0]} : {cores[1]})) \\
    unshare -u sh -c "hostname {prefix}$number; exec $*"
"""


def shell(command: str) -> str:
    return subprocess.check_output(shlex.split(command), text=True)


@dataclass
class Cluster:
    hosts: list[str]
    launcher: str

    def counters(self) -> np.ndarray:
        """The bytes that each host has sent, and received."""
        links = (json.loads(shell(f"ip -n {host} -j -s link show wire"))[0] for host in self.hosts)
        return np.array([[link["stats64"][way]["bytes"] for way in ("tx", "rx")] for link in links])


@contextmanager
def cluster(folder: Path, size: int, per_host: int = 1, gbit: float = 0) -> Iterator[Cluster]:
    """Hosts on one switch, each able to send `gbit` Gbit/s if that is given."""
    switch, *hosts = (f"{PREFIX}{number}" for number in range(size + 1))
    addresses = [f"{SUBNET}.{number + 1}" for number in range(size)]
    with ExitStack() as stack:
        for name in switch, *hosts:
            shell(f"ip netns add {name}")
            stack.callback(shell, f"ip netns delete {name}")
        shell(f"ip -n {switch} link add switch up type bridge")
        for port, (host, address) in enumerate(zip(hosts, addresses, strict=True)):
            shell(f"ip link add wire netns {host} type veth peer name port{port} netns {switch}")
            shell(f"ip -n {switch} link set port{port} master switch up")
            shell(f"ip -n {host} addr add {address}/24 dev wire")
            shell(f"ip -n {host} link set lo up")
            shell(f"ip -n {host} link set wire up")
            if gbit:
                cap = f"rate {gbit}gbit burst 256kb latency 50ms"
                shell(f"tc -n {host} qdisc add dev wire root tbf {cap}")
        time.sleep(1.5)  # A new link takes a moment to report that it is running.
        cores, agent = sorted(allowed_cores()), folder / "agent"
        agent.write_text(AGENT.format(prefix=PREFIX, cores=cores))
        agent.chmod(0o755)
        crowded = shared_core_environment() if size * per_host > 2 else {}
        # Without UCX_TLS, MPICH notices the shared kernel and bypasses the link.
        settings = " ".join(f"{k}={v}" for k, v in (crowded | {"UCX_TLS": "tcp,self"}).items())
        yield Cluster(
            hosts,
            f"env {settings} ip netns exec {hosts[0]} taskset -c {cores[0]} {find_mpiexec()} "
            f"-launcher ssh -launcher-exec {agent} -localhost {addresses[0]} "
            f"-hosts {','.join(addresses)} -ppn {per_host}",
        )


def hpcdiff_of(python: Path | None) -> str:
    """An earlier release must not find this one through PYTHONPATH."""
    return f"{python} -I -m hpcdiff" if python else f"{sys.executable} -m hpcdiff"


def make_data(path: Path, events: int, python: Path | None) -> None:
    """The earlier release, if any, imports it, so that both can read it."""
    table = path.with_suffix(".csv")
    pyarrow.csv.write_csv(pa.table(inputs.structured_events(events)), table)
    shell(f"{hpcdiff_of(python)} import {table} -o {path}")
    table.unlink()


def train(
    data: Path, on: Cluster | None, ranks: int, options: str = "", python: Path | None = None
) -> Row:
    """One run of the command, with its whole time and what the links carried meanwhile."""
    prefix, before = (f"{on.launcher} -n {ranks}", on.counters()) if on else ("", 0)
    with tempfile.TemporaryDirectory(dir=data.parent) as folder:
        began = time.perf_counter()
        output = shell(
            f"{prefix} {hpcdiff_of(python)} train {data} -o {folder}/m.h5 --json {options}"
        )
        seconds = time.perf_counter() - began
    link = on.counters() - before if on else np.zeros((1, 2), int)
    return json.loads(output) | {"seconds": seconds, "link": link, "bytes": int(link[:, 0].sum())}


def speed(data: Path, folder: Path, args: argparse.Namespace) -> Row:
    """Default training on two hosts against one rank, and against the planner's time."""
    length = f"--epochs {args.epochs}" if args.epochs else ""
    with cluster(folder, 2, gbit=args.gbit) as hosts:
        rounds = [
            (train(data, None, 1, length), train(data, hosts, 2, length))
            for _ in range(args.repeats)
        ]
        alone, pair = (
            min(runs, key=lambda run: run["train_seconds"]) for runs in zip(*rounds, strict=True)
        )
        options = {"studies": "plan", "ranks": 2, "plan_ranks": 2, "launcher": hosts.launcher}
        planned = bench(data, scratch=folder, rate=alone["events_per_second"], **options)["plan"][0]
    shown = "ranks", "events", "epochs", "train_seconds", "wait_seconds", "seconds", "bytes"
    return {
        "runs": [{name: run[name] for name in shown} for run in (alone, pair)],
        "training_speedup": alone["train_seconds"] / pair["train_seconds"],
        "command_speedup": alone["seconds"] / pair["seconds"],
        "time_error": planned["epoch_seconds"] * pair["epochs"] / pair["train_seconds"] - 1,
    }


def volume(data: Path, folder: Path, args: argparse.Namespace) -> Row:
    """All the bytes of a default run on two hosts, against those of an earlier release."""
    with cluster(folder, 2) as hosts:
        ours, earlier = (train(data, hosts, 2, python=python) for python in (None, args.earlier))
    return {
        "runs": [{name: run[name] for name in ("epochs", "bytes")} for run in (ours, earlier)],
        "times_fewer": earlier["bytes"] / ours["bytes"],
    }


def counts(data: Path, folder: Path, args: argparse.Namespace) -> Row:
    """An epoch's bytes on 16 ranks of 4 hosts. Setting up and saving cancel between two runs."""
    with cluster(folder, 4, 4) as hosts:
        short, long = (train(data, hosts, 16, f"--epochs {epochs}") for epochs in (1, 4))
    counted = (long["link"] - short["link"]) / (long["epochs"] - short["epochs"])
    each = plan_ranks(data, 16, ranks_per_host=4)[0]["each_host"]
    errors = np.transpose([each["sent_bytes"], each["ghost_bytes"]]) / counted - 1
    return {
        "hosts": [
            {"sent_bytes": int(sent), "sent_error": error[0], "received_error": error[1]}
            for sent, error in zip(counted[:, 0], errors.tolist(), strict=True)
        ]
    }


def main() -> None:
    parts = {part.__name__: part for part in (speed, volume, counts)}
    parser = harness.options(__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--file", type=Path, help="a data file to use; made if it is missing")
    parser.add_argument("--gbit", type=float, default=1, help="the link's speed, for `speed`")
    parser.add_argument("--epochs", type=int, help="for `speed` (default: as in train)")
    parser.add_argument("--earlier", type=Path, help="the Python of an earlier release")
    args = parser.parse_args()
    args.earlier = args.earlier and args.earlier.absolute()
    if "volume" in args.parts and not args.earlier:
        parser.error("volume needs --earlier")
    if os.geteuid() or len(allowed_cores()) < 2:
        sys.exit("this needs root, to make network namespaces, and two cores")
    with tempfile.TemporaryDirectory() as folder:
        data = (args.file or Path(folder, "data.h5")).absolute()
        if not data.exists():
            make_data(data, args.events, args.earlier)
        harness.show({name: parts[name](data, Path(folder), args) for name in args.parts}, args)


if __name__ == "__main__":
    main()
