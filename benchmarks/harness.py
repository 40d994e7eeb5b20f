"""What the benchmarks share: options, timing beside a peer, and the report."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hpcdiff.io.storage.hdf5 import to_json
from hpcdiff.parallel.launcher import find_mpiexec
from hpcdiff.report import render


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder of the public data sets")
    parser.add_argument("--repeats", type=int, default=3, help="rounds; the best time counts")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def best_seconds(rivals: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Time the rivals in turn, round after round, so that noise falls on all alike."""
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(repeats):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def hpcdiff(*args: object, ranks: int = 1) -> dict[str, Any]:
    """Run a command as a user would, and return its report."""
    launcher = [str(find_mpiexec()), "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, "-m", "hpcdiff", *map(str, args), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return json.loads(result.stdout)


def show(report: Mapping[str, Any], args: argparse.Namespace) -> None:
    print(to_json(report) if args.json else render(report), flush=True)
