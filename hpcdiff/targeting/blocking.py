"""Whom to remove, so that a cascade reaches the fewest."""

import time

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.graphs.sources import GraphSource
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import completed
from hpcdiff.report import Report
from hpcdiff.rng import generator
from hpcdiff.spread.starters import starts
from hpcdiff.targeting.dominators import Samples
from hpcdiff.targeting.picks import Picks, check_files, delivered
from hpcdiff.targeting.process import candidate_mask, load_process, require_k
from hpcdiff.targeting.settings import BLOCK
from hpcdiff.targeting.trials import Judge, interval


@public
def choose_blockers(
    graph: GraphSource,
    k: int,
    *,
    output: PathLike | None = None,
    figure: PathLike | None = None,
    comm: Comm = None,
    **options: object,
) -> Picks:
    """The k nodes whose removal saves the most from a cascade. Named starters cannot be removed.

    The `options` are those of `hpcdiff block`, such as p, model, start and starters.
    `candidates` may also be a collection of ids.
    """
    with joined(comm) as world:
        values = completed(BLOCK, {"graph": graph, **options})
        check_files(world, output, figure, values)
        process, threads = load_process(values, world), world.threads(values["threads"])
        network, seed = process.graph, values["seed"]
        given = world.on_root(lambda: starts(network, values, np.zeros(0, np.int32)))
        named = np.unique(given.get("starters", [])).astype(np.int32)
        starters = named, given.get("random_starters", 0)
        allowed = candidate_mask(network, values["candidates"], world)
        allowed[named] = False
        require_k(k, allowed)

        start = time.perf_counter()
        candidates = np.flatnonzero(allowed)
        by_degree = candidates[np.argsort(-process.degree[candidates], kind="stable")]
        is_near = np.isin(by_degree, network.target[network.arcs_from(named)[1]])
        near_first = np.append(by_degree[is_near], by_degree[~is_near])
        samples = Samples(process, starters, world, threads, seed)
        samples.draw(values["samples"], k, allowed)
        picks, saved = samples.greedy(k, near_first)
        # Closing most of the ways out of the starters pays only at the end, which greedy misses.
        ring = near_first[: max(k, is_near.sum())]
        if is_near.any() and not np.isin(picks, ring).all():
            other, other_saved = samples.greedy(k, ring)
            picks = other if other_saved > saved else picks
        seconds = time.perf_counter() - start

        rivals = {"chosen": picks, "degree": by_degree[:k]}
        if is_near.any():
            rivals["starters_neighbours"] = near_first[:k]
        rivals["random"] = generator(seed, "random picks").permutation(candidates)[:k]
        trials = Judge(process, world, threads, seed, starters).compare(rivals, values["runs"])
        chosen = trials["chosen"]
        table = {"node": network.names(picks), "gain": chosen.gain, "saved": chosen.gain.cumsum()}
        report = Report(
            process.report(),
            blocked=k,
            spread_before=interval(chosen.reach + chosen.total),
            spread_after=interval(chosen.reach),
            saved=chosen.interval(),
            baselines=[{"picks": name, **trials[name].interval()} for name in list(rivals)[1:]],
            samples=samples.runs,
            runs=len(chosen.total),
            ranks=world.size,
            select_seconds=seconds,
        )
        curves = {name: (np.arange(1, k + 1), each.gain.cumsum()) for name, each in trials.items()}
        return delivered(Picks(table, report, "saved", curves), world, output, figure)
