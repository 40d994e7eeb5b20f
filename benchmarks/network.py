"""The inferred network: its precision and speed, and the seeds that are chosen on it.

python benchmarks/network.py speed --netinf PROGRAM
python benchmarks/network.py recovery --data PUBLIC_DATA
python benchmarks/network.py seeds --data PUBLIC_DATA
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from harness import best_seconds, hpcdiff, options, show

from hpcdiff import (
    CascadeData,
    Graph,
    choose_seeds,
    generate_sbm,
    infer_network,
    load_graph,
    read_cascades,
    simulate,
)

EXAMPLES = "example-cascades.txt", "example-network.txt"
THREADS = "cascades.txt", "edges.txt"
SETS = {"netinf": EXAMPLES, "infopath": EXAMPLES, "android": THREADS, "christianity": THREADS}
GRAPHS = {"facebook/facebook_combined.txt": False, "email-eu-core/email-Eu-core.txt": True}


def write_for_netinf(data: CascadeData, path: Path) -> None:
    events = [f"{u},{t!r}" for u, t in zip(data.cascades.partner, data.time.tolist(), strict=True)]
    lines = [",".join(events[low:high]) for low, high in pairwise(data.cascades.offset)]
    nodes = [f"{row},{name}" for row, name in enumerate(data.nodes.id)]
    path.write_text("\n".join([*nodes, "", *lines, ""]))


def beside_netinf(args: argparse.Namespace, folder: Path) -> dict:
    """NetInf is told the number of arcs, and the true law of the delays."""
    path, text = folder / "small.h5", folder / "cascades.txt"
    data, truth = generate_sbm(blocks=args.blocks, cascades=50 * args.blocks, output=path)
    write_for_netinf(data, text)
    true = {pair for u, v in truth.edges.tolist() for pair in ((u, v), (v, u))}
    command = [args.netinf, f"-i:{text}", f"-o:{folder}/found", f"-e:{len(true)}", "-a:1", "-m:0"]
    peer = best_seconds({"": lambda: subprocess.run(command, check=True, capture_output=True)}, 1)
    lines = (folder / "found.txt").read_text().partition("\n\n")[2].split()
    found = {tuple(map(int, line.split(","))) for line in lines}
    output = folder / "network.csv"
    ours = {
        "call": lambda: infer_network(text, output=output),
        "command": lambda: hpcdiff("network", text, "-o", output),
    }
    seconds = best_seconds(ours, args.repeats)
    return {
        "precision": infer_network(path, truth=path).report["truth"]["precision"],
        "netinf_precision": len(found & true) / len(true),
        "netinf_seconds": peer[""],
        **{f"{name}_seconds": value for name, value in seconds.items()},
        **{f"{name}_ratio": peer[""] / value for name, value in seconds.items()},
    }


def speed(args: argparse.Namespace) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path, reports = Path(folder, "easy.h5"), []
        generate_sbm("easy", output=path)
        command = "network", path, "-o", Path(folder, "network.csv")
        for ranks in 1, 2:
            reports.clear()
            run = {"": lambda ranks=ranks: reports.append(hpcdiff(*command, ranks=ranks))}
            whole = best_seconds(run, args.repeats)[""]
            fitting = min(report["seconds"] for report in reports)
            yield {"ranks": ranks, "fit_seconds": fitting, "command_seconds": whole}
        if args.netinf:
            yield beside_netinf(args, Path(folder))


def shuffled(data: CascadeData) -> dict:
    """Each node keeps its popularity, and each cascade its times."""
    cascade = np.arange(len(data.cascades)).repeat(np.diff(data.cascades.offset))
    node = np.random.default_rng(0).permutation(data.nodes.id[data.cascades.partner])
    return {"cascade": cascade, "node": node, "time": data.time}


def recovery(args: argparse.Namespace) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        easy = Path(folder, "easy.h5")
        generate_sbm("easy", output=easy)
        sets = {"easy SBM": [easy, easy]}
        for name, files in SETS.items() if args.data else ():
            sets[name] = [Path(args.data, name, file) for file in files]
        for name, (path, truth) in sets.items():
            data = read_cascades(path)
            for label, events in (name, data), ("shuffled", shuffled(data)):
                report = infer_network(events, truth=truth).report
                row = {"data": label, "listed": report["arcs"]}
                yield row | {"gain": report["held_out"]["gain_over_no_arcs"]} | report["truth"]


def reach(graph: Graph, start: object) -> float:
    return simulate("ic", graph, p="edge", start=start, runs=2000).table("runs")["size"].mean()


def seeds(args: argparse.Namespace) -> Iterator[dict]:
    """20 seeds, from 20,000 cascades with random starters on a graph that is then hidden."""
    for file, directed in GRAPHS.items():
        graph, random = load_graph(Path(args.data, file), directed), np.random.default_rng(1)
        factor, delay = random.uniform([[0.5], [0.5]], [[1.5], [2]], (2, graph.arcs))
        chances = {
            "by in-degree": np.minimum(1, factor / graph.in_degree()[graph.target]),
            "skewed": random.beta(0.5, 0.5 / (0.018 if directed else 0.008), graph.arcs),
        }
        for name, chance in chances.items():
            true = replace(graph, directed=True, arc_values={"weight": chance, "delay": delay})
            runs = simulate("asic", true, p="edge", delay="edge", runs=20_000, record=["cascades"])
            inferred = infer_network(runs.table("cascades")).graph
            found, best = (choose_seeds(each, 20, p="edge") for each in (inferred, true))
            reached = reach(true, found)
            yield {
                "graph": file.partition("/")[0],
                "probabilities": name,
                "reached": reached,
                "of_the_true_graphs": reached / reach(true, best),
                "reported_over_reached": found.table[found.measure][-1] / reached,
            }


if __name__ == "__main__":
    studies = {study.__name__: study for study in (speed, recovery, seeds)}
    parser = options(__doc__)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--netinf", help="SNAP's netinf program")
    parser.add_argument("--blocks", type=int, default=6, help="of the case that NetInf is given")
    args = parser.parse_args()
    show({args.study: list(studies[args.study](args))}, args)
