"""Cascades on a stochastic block model, kept with the truth that made them."""

from dataclasses import dataclass

import numpy as np

from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike
from hpcdiff.io.build import build_cascades
from hpcdiff.io.cascades import KIND, CascadeData, create_cascades
from hpcdiff.io.hdf5 import open_file, read_text, write_text
from hpcdiff.memory import require_memory
from hpcdiff.parameters import Parameter, known_name
from hpcdiff.rng import stream_key
from hpcdiff.simulation.batches import joined_columns
from hpcdiff.simulation.generators import sbm
from hpcdiff.simulation.graph import Graph
from hpcdiff.simulation.spread import Spread

CASES = {"easy": (0.1, 0.0002, 5000), "hard": (0.08, 0.0005, 2000)}  # p in, p out, cascades
_BYTES_PER_EVENT = 56  # The events as drawn, and their arranged copy.


@dataclass(frozen=True)
class Truth:
    """The hidden network. Rows follow the data's nodes; nodes never reached come after them."""

    id: np.ndarray  # text, for the nodes of the data
    block: np.ndarray  # for the nodes of the data
    edges: np.ndarray  # (edges, 2) rows, each undirected edge once
    unreached_id: np.ndarray
    unreached_block: np.ndarray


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
            for name in "block", "edges", "unreached_block":
                file[f"truth/{name}"] = getattr(truth, name)
            write_text(file, "truth/unreached_id", truth.unreached_id)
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


def read_truth(path: PathLike) -> Truth:
    """The network and blocks that `generate_sbm` stored in a data file."""
    with open_file(path, KIND) as file:
        require("truth" in file, f"{path} holds no true network; `hpcdiff generate sbm` stores one")
        truth = file["truth"]
        return Truth(
            read_text(file["nodes/id"]),
            truth["block"][:],
            truth["edges"][:],
            read_text(truth["unreached_id"]),
            truth["unreached_block"][:],
        )
