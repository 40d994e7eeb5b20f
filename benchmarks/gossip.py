"""Gossip detection beside NumPy's stable argsort, on more ranks, and with a call centre.

python benchmarks/gossip.py argsort --calls 50000000 --folder /scratch/calls
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import best_seconds, hpcdiff, options, show

from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.gossip.records import Calls, numbered_calls, read_calls, write_calls_file
from hpcdiff.memory import peak_memory
from hpcdiff.rng import generator


def shuffled_file(args: argparse.Namespace) -> Path:
    """Generated calls, a tenth as many subscribers, and rows in random order."""
    path = args.folder / f"calls-{args.calls}.h5"
    if not path.exists():
        made = hpcdiff("generate", "calls", "--calls", args.calls, "-o", path)
        calls, order = read_calls(path), generator(0, "rows").permutation(made["calls"])
        columns = {name: column[order] for name, column in calls.columns.items()}
        write_calls_file(path, numbered_calls(columns, "s"), {})
    return path


def prepare(args: argparse.Namespace) -> dict[str, Any]:
    return {"file": shuffled_file(args)}


def argsort(args: argparse.Namespace) -> dict[str, Any]:
    """The memory figure is the whole process's, so run `prepare` first."""
    columns = read_calls(shuffled_file(args)).columns
    found = detect_gossip(columns, time_unit="s")
    peak, calls = peak_memory(), read_calls(columns, time_unit="s")
    seconds = best_seconds(
        {
            "detection": lambda: detect_gossip(calls),
            "from_a_dict": lambda: detect_gossip(columns, time_unit="s"),
            "argsort": lambda: np.argsort(columns["start"], kind="stable"),
        },
        args.repeats,
    )
    return {
        "rpis": len(found),
        "seconds": seconds,
        "times_argsort": seconds["detection"] / seconds["argsort"],
        "bytes_per_call": peak / args.calls,
    }


def ranks(args: argparse.Namespace) -> dict[str, Any]:
    path, best = shuffled_file(args), {}
    for _ in range(args.repeats):
        for count in 1, args.ranks:
            began = time.perf_counter()
            report = hpcdiff("gossip", "detect", path, ranks=count)
            row = {"detection": report["detect_seconds"], "command": time.perf_counter() - began}
            best[count] = {name: min(t, best.get(count, row)[name]) for name, t in row.items()}
    return {
        "seconds": [{"ranks": count, **row} for count, row in best.items()],
        "speed_up": {name: best[1][name] / best[args.ranks][name] for name in best[1]},
    }


def centre(args: argparse.Namespace) -> dict[str, Any]:
    """The same calls, with more and more of them sent to one number, in one day."""

    def calls(to_centre: int) -> Calls:
        return generate_calls(calls=args.calls, days=1, leader_share=0, call_centre=to_centre)

    inputs = {count: calls(count) for count in (0, 250_000, 1_000_000, 4_000_000)}
    work = {count: lambda each=each: detect_gossip(each) for count, each in inputs.items()}
    seconds = best_seconds(work, args.repeats)
    return {
        "centres": [
            {"calls_to_centre": n, "seconds": t, "largest": work[n]().report["largest"]}
            for n, t in seconds.items()
        ]
    }


def reference(args: argparse.Namespace) -> dict[str, Any]:
    """Beside the depth-first search of the tests, in plain Python. Use few calls."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from gossip_reference import find_rpis

    calls = read_calls(shuffled_file(args))
    rows = list(zip(*(column.tolist() for column in calls.timed()), strict=True))
    work = {"detection": lambda: detect_gossip(calls), "python": lambda: find_rpis(rows, 1200)}
    seconds = best_seconds(work, args.repeats)
    return {"seconds": seconds, "speed_up": seconds["python"] / seconds["detection"]}


def public(args: argparse.Namespace) -> dict[str, Any]:
    """Class shares, the shuffled control and the fits on the public data sets."""
    rows = []
    for name in "copenhagen/calls.csv", "copenhagen/sms.csv", "collegemsg/CollegeMsg.txt":
        report = hpcdiff("gossip", "analyse", args.data / name, "--time-unit", "s")
        shares = {row["topology"]: row["share"] for row in report["topologies"]}
        counts = {"rpis": report["rpis"], "shuffled": report["shuffled"]["mean_rpis"]}
        hubs = {key: report["hubs"][key] for key in ("hubs_that_lead", "leaders_that_are_hubs")}
        rows.append({"data": name, "calls": report["calls"], **counts, **shares, **hubs})
    return {"data_sets": rows}


CASES = {case.__name__: case for case in (prepare, argsort, ranks, centre, reference, public)}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--calls", type=int, default=5_000_000)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keeps generated calls between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.folder = arguments.folder or Path(scratch)
        show(CASES[arguments.case](arguments), arguments)
