"""Cascades on a stochastic block model, kept with the truth that made them."""

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.graphs.generators import sbm
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.io.storage.cascades import CascadeData, create_cascades
from hpcdiff.io.storage.truth import Truth, write_truth
from hpcdiff.memory import require_memory
from hpcdiff.parameters import Parameter, known_name
from hpcdiff.rng import stream_key
from hpcdiff.simulation.batches import joined_columns
from hpcdiff.spread.cascades import Spread

CASES = {"easy": (0.1, 0.0002, 5000), "hard": (0.08, 0.0005, 2000)}  # p in, p out, cascades
_BYTES_PER_EVENT = 56  # The events as drawn, and their arranged copy.


def generate_sbm(
    case: str = "easy",
    *,
    blocks: int = 100,
    block_size: int = 100,
    p_in: float | None = None,
    p_out: float | None = None,
    cascades: int | None = None,
    cut: float = 0.45,
    seed: int = 0,
    output: PathLike | None = None,
) -> tuple[CascadeData, Truth]:
    """Each cascade starts at a random node, crosses edges after Exp(1) delays and ends at `cut`.

    `case` sets what is not given. Its probabilities are scaled so that a node has as many
    edges inside and outside its block as it has in 100 blocks of 100.
    """
    case_p_in, case_p_out, case_cascades = CASES[known_name(case, CASES, "case")]
    cascades = case_cascades if cascades is None else cascades
    for name, count in ("blocks", blocks), ("block_size", block_size), ("cascades", cascades):
        Parameter(name, int, None, "", low=1, high=2**31 - 1).checked(count)
    require(cut >= 0, f"cut must be a time that is not negative, not {cut}")
    if p_in is None:
        p_in = min(1, case_p_in * (99 / max(1, block_size - 1)))
    if p_out is None:
        p_out = min(1, case_p_out * (9900 / max(1, (blocks - 1) * block_size)))
    graph = sbm(blocks, block_size, p_in, p_out, seed=seed)
    data = _simulate(graph, cascades, cut, seed)
    truth = _truth(graph, data.nodes.id, block_size)
    if output is not None:
        parameters = {"generator": "sbm", "blocks": blocks, "block_size": block_size}
        parameters |= {"p_in": p_in, "p_out": p_out, "cascades": cascades, "cut": cut}
        with create_cascades(output, data, parameters, seed) as file:
            write_truth(file, truth)
    return data, truth


def _simulate(graph: Graph, cascades: int, cut: float, seed: int) -> CascadeData:
    spread = Spread(graph, 1.0, delay=1.0, exponential=True, horizon=cut, random_starters=1)
    key, parts, done, events = stream_key(seed, "sbm cascades"), [], 0, 0
    while done < cascades:
        batch = spread(key, done, min(cascades - done, 2**20), ["cascades"])
        part = batch.tables["cascades"]
        parts.append({**part, "cascade": part["cascade"].astype(np.int32)})
        done, events = done + len(batch), events + len(part["node"])
        expected = events / done * cascades
        work = f"arranging about {expected:,.0f} events"
        require_memory(_BYTES_PER_EVENT * expected, work, "use fewer cascades or a lower cut")
    cascade, node, time = joined_columns(parts).values()
    parts.clear()
    return build_cascades(np.arange(cascades), np.arange(graph.nodes), cascade, node, time)


def _truth(graph: Graph, ids: np.ndarray, block_size: int) -> Truth:
    reached = ids.astype(np.int64)
    row = np.full(graph.nodes, -1, np.int32)
    row[reached] = np.arange(len(reached))
    unreached = np.flatnonzero(row < 0)
    row[unreached] = np.arange(len(reached), graph.nodes)
    source = graph.source()
    once = source < graph.target
    edges = np.stack([row[source[once]], row[graph.target[once]]], axis=1)
    return Truth(ids, reached // block_size, edges, graph.names(unreached), unreached // block_size)
