"""`seeds` beside SUBSIM (IC) and OPIM-C (LT), and `block` beside SandIMIN, on one core.

Every program reports its own time, with the graph in memory. All picks are then judged on the same
fresh runs. A peer's time is that of its fastest mode, and its result that of its best.
"""

import re
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import hpcdiff, options, show

from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import load_graph
from hpcdiff.parallel.world import World
from hpcdiff.parameters import completed
from hpcdiff.progress import note
from hpcdiff.spread.arcs import arc_chances
from hpcdiff.targeting.blocking import choose_blockers
from hpcdiff.targeting.process import load_process
from hpcdiff.targeting.settings import SEEDS
from hpcdiff.targeting.trials import Judge

# A source, its direction, and a chance at which influence is high.
GRAPHS = {
    "facebook": ("facebook/facebook_combined.txt", False, 0.1),
    "email": ("email-eu-core/email-Eu-core.txt", True, 0.1),
    "small-world": ("watts-strogatz:10000,10,0.1", None, 0.2),
    "scale-free": ("barabasi-albert:200000,5", None, 0.1),
    "large": ("barabasi-albert:1000000,5", None, 0.1),
}
WC = "weighted-cascade"


def run(folder: Path, program: Path, *arguments: object) -> str:
    command = [program.resolve(), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


def write_arcs(graph: Graph, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import csv

    path.parent.mkdir()
    with path.open("wb") as file:
        file.write(f"{graph.nodes} {graph.arcs}\n".encode())
        plain = csv.WriteOptions(include_header=False, delimiter=" ")
        csv.write_csv(pa.table({"u": graph.source(), "v": graph.target}), file, plain)


def peer_modes(folder: Path, model: str, p: Any, args: Namespace) -> dict[str, list[Any]]:
    """Format the graph, and return the command of each of the peer's modes."""
    common = "-gname=g", f"-seedsize={args.k}", f"-eps={args.epsilon}"
    if model == "lt":
        run(folder, args.opim, "-func=0", "-gname=g")
        return {"opim-c": [args.opim, "-func=1", "-alg=opim-c", "-model=LT", *common]}
    chances = ["-pdist=wc"] if p == WC else ["-pdist=uniform", f"-pedge={p}"]
    run(folder, args.subsim, "-func=format", "-gname=g", *chances)
    modes = {"subsim": 0, "hist": 1}
    return {mode: [args.subsim, "-func=im", f"-hist={modes[mode]}", *common] for mode in args.modes}


def peer_seeds(folder: Path, command: list[Any]) -> list[tuple[float, np.ndarray]]:
    printed = run(folder, *command)
    if not (seconds := re.search(r"Time \(sec\): (\S+)", printed)):
        note(f"left out, since it gave no result: {' '.join(map(str, command))}")
        return []
    (path,) = (folder / "result" / "seed").iterdir()
    picks = np.loadtxt(path, np.int32, ndmin=1)
    path.unlink()
    return [(float(seconds[1]), picks)]


def compare_seeds(
    graph: Graph, source: list[Any], model: str, p: Any, folder: Path, args: Namespace
) -> dict:
    given = *source, "--model", model, "--p", p, "-k", args.k
    modes = peer_modes(folder, model, p, args)
    found: dict[str, list[tuple[float, np.ndarray]]] = {name: [] for name in ("ours", *modes)}
    for seed in range(args.repeats):
        ours = hpcdiff("seeds", *given, "--epsilon", args.epsilon, "--seed", seed, "--runs", 2)
        picks = graph.numbers(row["node"] for row in ours["picks"])
        found["ours"].append((ours["select_seconds"], picks))
        for name, command in modes.items():
            found[name] += peer_seeds(folder, command)
    found = {name: rounds for name, rounds in found.items() if rounds}
    peers = list(found)[1:]
    process = load_process(completed(SEEDS, {"graph": graph, "p": p, "model": model}), World())
    rivals = {"degree": np.argsort(-graph.out_degree(), kind="stable")[: args.k]}
    rivals |= {f"{name} {i}": each[1] for name in found for i, each in enumerate(found[name])}
    runs = int(np.clip(2e6 / ours["spread"]["mean"], 8, 5000))
    trials = Judge(process, World(), 1, 99).compare(rivals, runs)
    spread = {
        name: np.mean([each.total.mean() for key, each in trials.items() if key.startswith(name)])
        for name in (*found, "degree")
    }
    seconds = {name: median(each[0] for each in rounds) for name, rounds in found.items()}
    return {
        **{f"{name}_ms": 1000 * value for name, value in seconds.items()},
        "speed": min(seconds[name] for name in peers) / seconds["ours"],
        **spread,
        "quality": spread["ours"] / max(spread[name] for name in (*peers, "degree")),
    }


def compare_block(graph: Graph, p: Any, folder: Path, args: Namespace) -> dict:
    """SandIMIN does not print its picks, so what they save is by its own 100,000 runs."""
    senders = np.flatnonzero(graph.out_degree() >= np.median(graph.out_degree()))
    start = np.random.default_rng(0).choice(senders, 10, replace=False)
    arcs = np.empty(graph.arcs, [("u", "u4"), ("v", "u4"), ("p", "f8")])
    arcs["u"], arcs["v"], arcs["p"] = graph.source(), graph.target, arc_chances(graph, p)
    arcs.tofile(folder / "graph_ic.inf")
    (folder / "attribute.txt").write_text(f"n={graph.nodes}\nm={graph.arcs}\n")
    np.savetxt(folder / "rumorSet_10.txt", start, "%d")
    (folder / "results").mkdir(exist_ok=True)
    given = {"p": p, "start": graph.names(start)}
    ours = choose_blockers(graph, args.blocked, **given).report
    row = {"ours_ms": 1000 * ours["select_seconds"], "ours": ours["saved"]["mean"]}
    settings = "-k", args.blocked, "-rumorNum", 10, "-epsilon", 0.2, "-gamma", 0.1, "-beta", 0.1
    for mode in "SandIMIN", "SandIMIN-":
        run(folder, args.sandimin, "-dataset", ".", "-algo", mode, *settings)
        (path,) = (folder / "results").iterdir()
        _, after, _, seconds = np.loadtxt(path)
        path.unlink()
        row |= {f"{mode}_ms": 1000 * seconds, mode: ours["spread_before"]["mean"] - after}
    longer = choose_blockers(graph, args.blocked, samples=4 * ours["samples"], **given).report
    row["longer"] = longer["saved"]["mean"]
    row["speed"] = min(row["SandIMIN_ms"], row["SandIMIN-_ms"]) / row["ours_ms"]
    return row | {"quality": row["ours"] / max(row["SandIMIN"], row["SandIMIN-"], row["longer"])}


def compare_ranks(args: Namespace) -> dict:
    graph = "--graph", GRAPHS[args.graphs[0]][0], "--p", WC, "--runs", 2
    command = "seeds", *graph, "-k", args.k, "--epsilon", args.epsilon
    one, two = (hpcdiff(*command, ranks=ranks) for ranks in (1, 2))
    seconds = one["select_seconds"], two["select_seconds"]
    return {
        "seconds": seconds,
        "speed": seconds[0] / seconds[1],
        "same": one["picks"] == two["picks"],
    }


def main() -> None:
    parser = options(__doc__)
    for peer in "subsim", "opim", "sandimin":
        parser.add_argument(f"--{peer}", type=Path, help="its executable")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=["small-world"])
    parser.add_argument("--regimes", nargs="+", choices=("wc", "high"), default=["wc", "high"])
    parser.add_argument(
        "--modes", nargs="+", choices=("subsim", "hist"), default=["subsim", "hist"]
    )
    parser.add_argument("-k", type=int, default=50, help="seeds")
    parser.add_argument("--blocked", type=int, default=10, help="nodes to remove")
    parser.add_argument("--epsilon", type=float, default=0.02)
    parser.add_argument("--ranks", action="store_true", help="only time two ranks against one")
    args = parser.parse_args()
    if args.ranks:
        return show(compare_ranks(args), args)
    rows: dict[str, list[dict]] = {"ic": [], "lt": [], "block": []}
    for name in args.graphs:
        source, directed, high = GRAPHS[name]
        source = source if directed is None else args.data / source
        graph, named = (
            load_graph(source, directed),
            ["--graph", source, *["--directed"][: bool(directed)]],
        )
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            write_arcs(graph, folder / "graphInfo" / "g")
            for p in (WC if regime == "wc" else high for regime in args.regimes):
                case = {"graph": name, "p": p}
                if args.subsim:
                    rows["ic"].append(case | compare_seeds(graph, named, "ic", p, folder, args))
                if args.opim and p == WC:
                    rows["lt"].append(case | compare_seeds(graph, named, "lt", p, folder, args))
                if args.sandimin:
                    rows["block"].append(case | compare_block(graph, p, folder, args))
    return show({name: some for name, some in rows.items() if some}, args)


if __name__ == "__main__":
    main()
