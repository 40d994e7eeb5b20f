"""Rumours on one core, beside the same algorithm in plain Python."""

import gc
import random
from typing import Any

import numpy as np
import plain_rumour
from harness import best_seconds, options, show

from hpcdiff.graphs.sources import load_graph
from hpcdiff.simulation.engine import simulate

GRAPHS = (
    "complete:10000",
    "watts-strogatz:10000,20,0.1",
    "barabasi-albert:10000,5",
    "watts-strogatz:100000,20,0.1",
)


def compare(name: str, repeats: int) -> dict[str, Any]:
    graph, sizes = load_graph(name), {}
    plain_runs = max(3, 300_000 // graph.nodes)
    runs = 50 * plain_runs
    on_graph = None if graph.is_complete else plain_rumour.OnGraph(graph)

    def plain() -> None:
        rng = random.Random(0)
        sizes["python"] = [
            (on_graph.run(rng) if on_graph else plain_rumour.on_complete_graph(graph.nodes, rng))[0]
            for _ in range(plain_runs)
        ]

    def ours() -> None:
        sizes["hpcdiff"] = simulate("rumour", graph, runs=runs)["size"]

    seconds = best_seconds({"python": plain, "hpcdiff": ours}, repeats)
    # By node told, so that luck in the few Python runs does not enter the ratio.
    cost = {rival: 1e9 * seconds[rival] / np.sum(sizes[rival]) for rival in seconds}
    return {
        "graph": name.rpartition("/")[2],
        **{f"{rival}_mean_size": np.mean(sizes[rival]) for rival in seconds},
        **{f"{rival}_ns_per_node_told": cost[rival] for rival in seconds},
        "ratio": cost["python"] / cost["hpcdiff"],
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--graph", action="append", help="only these graphs")
    args = parser.parse_args()
    gc.disable()  # Collections would only slow the Python side.
    real = [str(args.data / "facebook" / "facebook_combined.txt")] if args.data else []
    show({"cases": [compare(name, args.repeats) for name in args.graph or [*GRAPHS, *real]]}, args)


if __name__ == "__main__":
    main()
