"""IC beside CyNetDiff and NDlib, LT beside CyNetDiff, and AsIC beside EoN, on one core.

Each side starts from a graph in its own form and from the same 10 nodes. hpcdiff is timed
through `simulate`, set-up included. `z` compares the mean sizes, in standard errors.
"""

import array
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from harness import options, show

from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import load_graph
from hpcdiff.simulation.engine import simulate

# A source, its direction, and chances below and above its epidemic threshold.
GRAPHS = {
    "small-world": ("watts-strogatz:10000,10,0.1", None, 0.05, 0.25),
    "scale-free": ("barabasi-albert:10000,5", None, 0.01, 0.15),
    "facebook": ("facebook/facebook_combined.txt", False, 0.005, 0.05),
    "email": ("email-eu-core/email-Eu-core.txt", True, 0.01, 0.1),
    "large": ("barabasi-albert:1000000,5", None, 0.005, 0.1),
}
REGIMES = "below", "above", "dense", "weighted-cascade", "per-edge"
Sizes = Callable[[int], Any]  # The sizes of that many runs.


def chances(graph: Graph, regime: str, below: float, above: float) -> tuple[Any, np.ndarray]:
    """The parameter p, and what it means for each arc."""
    if regime == "weighted-cascade":
        return regime, 1 / graph.in_degree()[graph.target]
    if regime == "per-edge":
        return "edge", np.random.default_rng(0).uniform(0, 2 * above, graph.arcs)
    p = {"below": below, "above": above, "dense": 0.5}[regime]
    return p, np.full(graph.arcs, p)


def as_networkx(graph: Graph, chance: np.ndarray) -> Any:
    import networkx

    network = networkx.DiGraph()
    network.add_nodes_from(range(graph.nodes))
    arcs = zip(graph.source().tolist(), graph.target.tolist(), chance.tolist(), strict=True)
    network.add_weighted_edges_from(arcs)
    return network


def cynetdiff(
    graph: Graph, chance: np.ndarray, starters: list[int], thresholds: bool = False
) -> Iterator[Sizes]:
    from cynetdiff.models import IndependentCascadeModel, LinearThresholdModel

    given: dict[str, Any] = {"activation_probs": array.array("f", chance)}
    if thresholds:
        given = {"influence": array.array("f", chance)}
    elif chance.min() == chance.max():
        given = {"activation_prob": chance[0]}
    rows = array.array("I", graph.offset[:-1].tolist()), array.array("I", graph.target.tolist())
    model = (LinearThresholdModel if thresholds else IndependentCascadeModel)(*rows, rng=0, **given)
    model.set_seeds(starters)

    def one_run() -> int:
        model.reset_model()
        model.advance_until_completion()
        return model.get_num_activated_nodes()

    yield lambda runs: [one_run() for _ in range(runs)]
    # Its compiled loop gives only the mean; whichever way is faster counts.
    yield lambda runs: model.compute_marginal_gains(starters, [], runs)


def ndlib(graph: Graph, chance: np.ndarray, starters: list[int]) -> Iterator[Sizes]:
    from ndlib.models.epidemics import IndependentCascadesModel
    from ndlib.models.ModelConfig import Configuration

    network = as_networkx(graph, chance)
    model, settings = IndependentCascadesModel(network, seed=0), Configuration()
    settings.add_model_initial_configuration("Infected", starters)
    for u, v, p in network.edges(data="weight"):
        settings.add_edge_configuration("threshold", (u, v), p)
    model.set_initial_status(settings)

    def one_run() -> int:
        model.reset(starters)
        while (counts := model.iteration(node_status=False)["node_count"])[1]:
            pass
        return counts[2]

    yield lambda runs: [one_run() for _ in range(runs)]


def eon(graph: Graph, chance: np.ndarray, starters: list[int]) -> Iterator[Sizes]:
    import EoN

    network, draw = as_networkx(graph, chance), random.Random(0)
    arcs = {u: {v: data["weight"] for v, data in row.items()} for u, row in network.adjacency()}

    def delays(u: int, susceptible: Any) -> tuple[dict[int, float], float]:
        row = arcs[u]
        return {v: draw.expovariate(1) for v in susceptible if draw.random() < row[v]}, np.inf

    def one_run() -> int:
        left = EoN.fast_nonMarkov_SIR(
            network, trans_and_rec_time_fxn=delays, initial_infecteds=starters
        )[1]
        return graph.nodes - left[-1]

    yield lambda runs: [one_run() for _ in range(runs)]


PEERS = {"cynetdiff": ("ic", cynetdiff), "ndlib": ("ic", ndlib), "eon": ("asic", eon)}
PEERS["cynetdiff-lt"] = "lt", partial(cynetdiff, thresholds=True)


def timed(sizes: Sizes, runs: int) -> tuple[float, Any]:
    start = time.process_time()
    found = sizes(runs)
    return (time.process_time() - start) / runs, found


def runs_filling(sizes: Sizes, seconds: float) -> int:
    runs = 2
    sizes(1)  # The first call pays for imports.
    while (cost := timed(sizes, runs)[0]) * runs < seconds / 8:
        runs *= 4
    return max(3, round(seconds / cost))


def compare(name: str, graph: Graph, regime: str, args: Any) -> dict[str, Any]:
    p, chance = chances(graph, regime, *GRAPHS[name][2:])
    if PEERS[args.peer][0] == "lt" and regime != "weighted-cascade":
        p, chance = "edge", 0.99 * chance / np.bincount(graph.target, chance)[graph.target]
    graph = replace(graph, arc_values={"weight": chance})
    starters = np.random.default_rng(0).choice(graph.nodes, 10, replace=False)
    model, peer = PEERS[args.peer]
    rivals = [
        lambda runs: simulate(model, graph, p=p, start=graph.names(starters), runs=runs)["size"],
        *peer(graph, chance, starters.tolist()),
    ]
    runs = [runs_filling(rival, args.seconds) for rival in rivals]
    runs[0] = max(runs)  # On a large graph, our set-up alone may fill the time.
    rounds = [list(map(timed, rivals, runs, strict=True)) for _ in range(args.repeats)]
    costs = [min(one[place][0] for one in rounds) for place in range(len(rivals))]
    ours, theirs = rounds[0][0][1], np.concatenate([one[1][1] for one in rounds])
    error = np.r_[ours, theirs].std() * np.sqrt(1 / len(ours) + 1 / len(theirs))
    return {
        "graph": name,
        "p": p,
        "mean_size": ours.mean(),
        "z": round(float((ours.mean() - theirs.mean()) / error), 1) if error else 0,
        "hpcdiff_us": costs[0] * 1e6,
        f"{args.peer}_us": min(costs[1:]) * 1e6,
        "ratio": min(costs[1:]) / costs[0],
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--peer", choices=PEERS, default="cynetdiff")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, help="default: all but large")
    parser.add_argument("--regimes", nargs="+", choices=REGIMES, default=REGIMES)
    parser.add_argument("--seconds", type=float, default=0.1, help="length of each timing")
    args = parser.parse_args()
    rows = []
    for name in args.graphs or list(GRAPHS)[: 4 if args.data else 2]:
        source, directed = GRAPHS[name][:2]
        if directed is not None and not args.data:
            parser.error(f"{name} needs --data")
        graph = load_graph(source if directed is None else args.data / source, directed)
        rows += [compare(name, graph, regime, args) for regime in args.regimes]
    show({"cases": rows}, args)


if __name__ == "__main__":
    main()
