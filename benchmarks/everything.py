"""Time every command as a whole process: alone, from Python and under mpiexec -n 2.

python benchmarks/everything.py
python benchmarks/everything.py --commands train,edges --shapes giant --ways command,python
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Timer
from typing import Any, NamedTuple

from harness import options, show

from hpcdiff.parallel.launcher import find_mpiexec

SHAPES = "hubs", "tiny", "giant", "long-ids"
WAYS = "command", "python", "mpiexec"
_FLAGGED_GROWTH = 2  # Times the growth of the input.
_NOISE = {"seconds": 0.1, "mb": 20}


class Case(NamedTuple):
    """{n} is the number of events, and {node} and {topic} are ids. `h` is hpcdiff."""

    command: str
    python: str = ""
    parallel: bool = False
    smaller: int = 1  # Its inputs are this many times smaller, down to the least size.
    reads: bool = True  # Otherwise the shape makes no difference.


_GRAPH = "--graph follows.csv --runs 100 -o runs.csv"
_RUNS = "'follows.csv', runs=100"
_SAVED = "export('runs.csv')"
_POSTS = "--posts posts.csv --follows follows.csv --time-unit s"
_TABLES = "'posts.csv', 'follows.csv', time_unit='s'"
_SPANS = "data.h5 --window 1h --horizon 1d"
_SPREAD = "--p weighted-cascade --start-by degree"
_SPREADS = "p='weighted-cascade', start_by='degree'"

# fmt: off
CASES = {
    "help": Case("--help", "h", reads=False),
    "doctor": Case("doctor", "h.doctor()", parallel=True, reads=False),
    "job": Case("job slurm -- hpcdiff demo", "h.job_script('slurm', 'hpcdiff demo')", reads=False),
    "demo": Case("demo", parallel=True, reads=False),
    "generate-sbm": Case(
        "generate sbm --blocks {thousands} --cascades {twentieths} -o out.h5",
        "h.generate_sbm(blocks={thousands}, cascades={twentieths}, output='out.h5')", reads=False),
    "generate-calls": Case(
        "generate calls --calls {n} -o out.csv",
        "h.generate_calls(calls={n}, output='out.csv')", reads=False),
    "generate-posts": Case(
        "generate posts --users {twentieths} -o generated",
        "h.generate_posts(users={twentieths}).save('generated')", smaller=10, reads=False),
    "import": Case(
        "import events.csv --time-unit s -o data.h5",
        "h.import_data('events.csv', 'out.h5', time_unit='s')"),
    "info": Case("info data.h5", "h.info('data.h5')"),
    "export-data": Case("export data.h5 -o out.csv", "h.export('data.h5', 'out.csv')"),
    "describe": Case("describe data.h5", "h.describe('data.h5')"),
    "plot-data": Case("plot data.h5 -o out.png", "h.plot('data.h5', 'out.png')"),
    "train": Case(
        "train data.h5 --epochs 10 -o model.h5", "h.train('data.h5', 'out.h5', epochs=10)", True),
    "warm-start": Case(
        "train data.h5 --epochs 1 --warm-start model.h5 -o out.h5",
        "h.train('data.h5', 'out.h5', epochs=1, warm_start='model.h5')", True),
    "export-model": Case("export model.h5 -o out.txt", "h.export('model.h5', 'out.txt')"),
    "neighbours": Case("neighbours model.h5 {node}", "h.neighbours('model.h5', '{node}')"),
    "communities": Case(
        "communities model.h5 -o out.csv", "h.communities('model.h5', output='out.csv')"),
    "plot-model": Case("plot model.h5 -o out.png", "h.plot('model.h5', 'out.png')", smaller=10),
    "train-pairwise": Case(
        "train data.h5 --model pairwise --epochs 10 -o pairwise.h5",
        "h.train('data.h5', 'out.h5', model='pairwise', epochs=10)"),
    "edges": Case("edges pairwise.h5 --top 1000", "h.strongest_edges('pairwise.h5', 1000)"),
    "influence": Case("influence pairwise.h5 --top 10", "h.rank_influence('pairwise.h5', 10)"),
    "virality-fit": Case(
        f"virality fit {_SPANS} -o predictor.h5",
        "h.ViralityPredictor('1h', '1d').fit('data.h5').save('out.h5')", True, 10),
    "virality-predict": Case(
        "virality predict predictor.h5 data.h5",
        "h.ViralityPredictor.load('predictor.h5').predict('data.h5')", smaller=10),
    "virality-evaluate": Case(
        f"virality evaluate {_SPANS}", "h.evaluate_virality('data.h5', '1h', '1d')", True, 10),
    "simulate-ic": Case(
        f"simulate ic {_GRAPH} {_SPREAD}",
        f"h.simulate('ic', {_RUNS}, {_SPREADS}).{_SAVED}", True),
    "simulate-asic": Case(
        f"simulate asic {_GRAPH} {_SPREAD}",
        f"h.simulate('asic', {_RUNS}, {_SPREADS}).{_SAVED}", True),
    "simulate-rumour": Case(
        f"simulate rumour {_GRAPH}", f"h.simulate('rumour', {_RUNS}).{_SAVED}", True),
    "simulate-topics": Case(
        "simulate topics --graph follows.csv --duration 20 --runs 2 -o out.h5",
        "h.simulate('topics', 'follows.csv', duration=20, runs=2, output='out.h5')", True, 10),
    "simulate-gossip-day": Case(
        "simulate gossip-day --runs {n} -o runs.csv",
        "h.simulate('gossip-day', runs={n}).export('runs.csv')", True, reads=False),
    "simulate-gossip-tree": Case(
        "simulate gossip-tree --runs {n} -o runs.csv",
        "h.simulate('gossip-tree', runs={n}).export('runs.csv')", True, reads=False),
    "sweep": Case("sweep sweep.toml -o out.h5", "h.sweep('sweep.toml', output='out.h5')", True),
    "topics-analyse": Case(
        "topics analyse posts.csv --follows follows.csv --time-unit s",
        f"h.analyse_topics({_TABLES})"),
    "tbasic-fit": Case(
        f"tbasic fit {_POSTS} -o tbasic.h5", f"h.TBasic().fit({_TABLES}).save('out.h5')",
        smaller=10),
    "tbasic-predict": Case(
        f"tbasic predict tbasic.h5 {_POSTS} --topic {{topic}}",
        f"h.TBasic.load('tbasic.h5').predict({_TABLES}, topic='{{topic}}')", True, 10),
    "tbasic-evaluate": Case(
        f"tbasic evaluate {_POSTS}", f"h.evaluate_tbasic({_TABLES})", True, 10),
    "tbasic-cascades": Case(
        f"tbasic cascades {_POSTS} -o out.csv", f"h.extract_cascades({_TABLES})"),
    "gossip-import": Case(
        "gossip import calls.csv --time-unit s -o calls.h5",
        "h.import_calls('calls.csv', 'out.h5', time_unit='s')"),
    "gossip-detect": Case("gossip detect calls.h5", "h.detect_gossip('calls.h5').summary()", True),
    "gossip-analyse": Case("gossip analyse calls.h5", "h.analyse_gossip('calls.h5')", True),
    "gossip-fit": Case("gossip fit calls.h5", "h.fit_gossip('calls.h5')", True),
}
# fmt: on
_MAKERS = {case.command.partition(" -o ")[2]: case for case in CASES.values()}


def _write_shape(shape: str, events: int, folder: Path) -> None:
    from shapes import write_shape

    write_shape(shape, events, folder)


def prepare(case: Case, shape: str, events: int, args: argparse.Namespace) -> Path:
    """The folder with the case's inputs. Those that earlier cases did not leave are made."""
    folder = args.folder / f"{shape}-{events}"
    if not (folder / "sweep.toml").exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_write_shape, shape, events, folder).result()
    for name in case.command.partition(" -o ")[0].split():
        if name.endswith(".h5") and not (folder / name).exists():
            prepare(_MAKERS[name], shape, events, args)
            measure(words(_MAKERS[name], "command", events, folder), folder, args.limit)
    return folder


def words(case: Case, way: str, events: int, folder: Path) -> list[str]:
    values = {name: (folder / f"{name}.txt").read_text("utf-8") for name in ("node", "topic")}
    values |= {"n": events, "twentieths": events // 20, "thousands": events // 1000}
    if way == "python":
        return [sys.executable, "-c", f"import hpcdiff as h; {case.python.format(**values)}"]
    launcher = [str(find_mpiexec()), "-n", "2"] if way == "mpiexec" else []
    return [*launcher, sys.executable, "-m", "hpcdiff", *shlex.split(case.command.format(**values))]


def measure(command: list[str], folder: Path, limit: float) -> dict[str, Any]:
    """Wall and CPU seconds and the largest process's peak memory, or why there are none."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        (timer := Timer(limit, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        log.seek(0)
        if status:
            last = log.read().strip().rpartition("\n")[2]
            return {"failure": f"over {limit:g} s" if seconds >= limit else last or "killed"}
    cpu = usage.ru_utime + usage.ru_stime
    return {"seconds": seconds, "cpu_seconds": cpu, "mb": usage.ru_maxrss / 1024}


def outgrown(sizes: list[int], runs: list[dict[str, Any]], clock: str) -> list[str]:
    """What grew much faster than the input over the last step, start-up (the first run) aside."""
    if len(runs) < 3 or any("failure" in run for run in runs):
        return []
    allowed = _FLAGGED_GROWTH * sizes[-1] / sizes[-2]
    return [
        f"{name} outgrew the input"
        for name, key in (("seconds", clock), ("mb", "mb"))
        if runs[-1][key] - runs[0][key] > allowed * max(runs[-2][key] - runs[0][key], _NOISE[name])
    ]


def row(name: str, shape: str, way: str, args: argparse.Namespace) -> dict[str, Any]:
    case, clock = CASES[name], "cpu_seconds" if args.cpu else "seconds"
    sizes = sorted({max(size // case.smaller, min(size, 10_000)) for size in args.sizes})
    if not case.reads and "{" not in case.command:
        sizes = sizes[:1]
    runs = []
    for events in sizes:
        folder = prepare(case, shape, events, args)
        command = words(case, way, events, folder)
        rounds = [measure(command, folder, args.limit) for _ in range(args.repeats)]
        runs.append(min(rounds, key=lambda run: run.get(clock, 0)))
    failures = [
        f"{n}: {run['failure']}" for n, run in zip(sizes, runs, strict=True) if "failure" in run
    ]
    return {
        "command": name,
        "shape": shape if case.reads else None,
        "way": way,
        "events": sizes,
        clock: [round(run[clock], 2) if clock in run else None for run in runs],
        "mb": [round(run["mb"]) if "mb" in run else None for run in runs],
        "flags": failures + outgrown(sizes, runs, clock),
    }


def main() -> None:
    parser = options(__doc__)
    parser.set_defaults(repeats=1)
    for name, known in ("commands", CASES), ("shapes", SHAPES), ("ways", WAYS):
        text = f"some of {', '.join(known)}, with commas"
        parser.add_argument(f"--{name}", type=lambda s: s.split(","), help=text)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 200_000, 2_000_000])
    parser.add_argument("--limit", type=float, default=60, help="seconds allowed for one run")
    parser.add_argument("--cpu", action="store_true", help="report CPU time, on a busy machine")
    parser.add_argument("--folder", type=Path, help="keep the inputs here for later runs")
    args = parser.parse_args()
    shapes, rows = args.shapes or SHAPES, []
    with tempfile.TemporaryDirectory() as scratch:
        args.folder = args.folder or Path(scratch)
        for name in args.commands or CASES:
            case = CASES[name]
            able = {"command": True, "python": case.python, "mpiexec": case.parallel}
            for shape in shapes if case.reads else shapes[:1]:
                # Unless ways are named, only the first shape is run in all of them.
                for way in args.ways or (WAYS if shape == shapes[0] else WAYS[:1]):
                    if able[way]:
                        rows.append(row(name, shape, way, args))
                        print(*rows[-1].values(), file=sys.stderr, flush=True)
    show({"rows": rows}, args)


if __name__ == "__main__":
    main()
