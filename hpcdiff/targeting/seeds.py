"""Whom to tell first, so that the news goes furthest."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.sources import GraphSource
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import completed
from hpcdiff.report import Report
from hpcdiff.rng import generator
from hpcdiff.spread.node_tables import read_node_values
from hpcdiff.targeting.certified import certified_picks
from hpcdiff.targeting.cover import Market
from hpcdiff.targeting.picks import Picks, check_files, delivered
from hpcdiff.targeting.process import Process, candidate_mask, load_process, require_k
from hpcdiff.targeting.reverse_sets import Sampler
from hpcdiff.targeting.settings import SEEDS
from hpcdiff.targeting.trials import Judge


@public
def choose_seeds(
    graph: GraphSource,
    k: int | None = None,
    *,
    output: PathLike | None = None,
    figure: PathLike | None = None,
    comm: Comm = None,
    **options: object,
) -> Picks:
    """The k nodes, or the nodes within a `budget`, from which a cascade spreads furthest.

    The `options` are those of `hpcdiff seeds`, such as p, model, horizon and epsilon.
    `candidates` may also be a collection of ids, and `costs` and `audience` dicts.
    """
    with joined(comm) as world:
        values = completed(SEEDS, {"graph": graph, **options})
        check_files(world, output, figure, values)
        process, threads = load_process(values, world), world.threads(values["threads"])
        cost, budget = _prices(process, k, values, world)
        audience, seed = _audience(process, values["audience"], world), values["seed"]

        world.allgather(None)  # The clock starts when every rank has the graph.
        start = time.perf_counter()
        market = Market(cost, budget, _strength(process))
        sampler = Sampler(process, audience, world, threads)
        found = certified_picks(sampler, market, values["epsilon"], seed)
        seconds = time.perf_counter() - start
        del sampler

        candidates = np.flatnonzero(cost < np.inf)
        by_degree = np.argsort(-process.degree[candidates] / cost[candidates], kind="stable")
        rivals = {
            "chosen": found.picks,
            "degree": market.affordable(candidates[by_degree]),
            "random": market.affordable(generator(seed, "random picks").permutation(candidates)),
        }
        judge = Judge(process, world, threads, seed, audience=audience)
        trials = judge.compare(rivals, values["runs"])
        chosen, whole = (
            trials["chosen"],
            process.graph.nodes if audience is None else audience.sum(),
        )
        table = {"node": process.graph.names(found.picks), "gain": chosen.gain}
        table["spread"] = chosen.gain.cumsum()
        report = Report(process.report(), seeds=len(found.picks))
        if k is None:
            table["cost"], report["cost"] = cost[found.picks], float(cost[found.picks].sum())
        report |= {
            "spread": chosen.interval(),
            "baselines": [{"picks": name, **trials[name].interval()} for name in list(rivals)[1:]],
            "certified": {
                "ratio": found.at_least / found.best_at_most,
                "spread_at_least": float(found.at_least * whole),
                "best_at_most": float(found.best_at_most * whole),
                "risk": found.risk,
            },
            "sets": found.sets,
            "runs": len(chosen.total),
            "ranks": world.size,
            "select_seconds": seconds,
        }
        curves = {
            name: (cost[rivals[name]].cumsum(), trials[name].gain.cumsum()) for name in rivals
        }
        return delivered(Picks(table, report, "spread", curves), world, output, figure)


def _prices(
    process: Process, k: int | None, values: Mapping[str, Any], world: World
) -> tuple[np.ndarray, float]:
    graph, costs, budget = process.graph, values["costs"], values["budget"]
    require((costs is None) == (budget is None), "costs and budget go together")
    require((k is None) != (budget is None), "give either k, or costs and a budget")
    allowed = candidate_mask(graph, values["candidates"], world)
    if k is not None:
        require_k(k, allowed)
        return np.where(allowed, 1.0, np.inf), k
    cost = world.on_root(lambda: read_node_values(graph, costs, "cost", np.inf))
    if len(free := np.flatnonzero(cost == 0)):
        raise HpcdiffError(f"costs must be above 0, but {graph.names(free)[0]!r} costs nothing")
    if values["candidates"] is not None and len(
        unpriced := np.flatnonzero(allowed & (cost == np.inf))
    ):
        raise HpcdiffError(f"the candidate {graph.names(unpriced)[0]!r} has no cost")
    cost[~allowed | (cost > budget)] = np.inf
    require(cost.min() < np.inf, f"a budget of {budget:g} buys no candidate")
    return cost, budget


def _audience(process: Process, source: Any, world: World) -> np.ndarray | None:
    if source is None:
        return None
    weight = world.on_root(lambda: read_node_values(process.graph, source, "weight", 0))
    require(weight.any(), "the audience's weights are all 0")
    return weight


def _strength(process: Process) -> np.ndarray:
    """Out-degrees, or each node's sum of chances if they are the graph's own."""
    graph = process.graph
    if process.p == "edge":
        return np.bincount(graph.source(), graph.values("weight"), graph.nodes).astype(np.float32)
    return process.degree.astype(np.float32)
