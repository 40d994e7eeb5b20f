"""Cascades on a stochastic block model, kept with the truth that made them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hpcdiff._ext.spread import TimedCascades
from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike
from hpcdiff.io.build import build_cascades
from hpcdiff.io.cascades import KIND, CascadeData, create_cascades
from hpcdiff.io.hdf5 import open_file, read_text, write_text
from hpcdiff.rng import stream_key
from hpcdiff.simulation.generators import sbm_edges
from hpcdiff.simulation.graph import Graph

CASES = {
    "easy": {"p_in": 0.1, "p_out": 0.0002, "cascades": 5000},
    "hard": {"p_in": 0.08, "p_out": 0.0005, "cascades": 2000},
}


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
    preset = CASES[case]
    nodes = blocks * block_size
    p_in = min(1, preset["p_in"] * 100 / block_size) if p_in is None else p_in
    p_out = min(1, preset["p_out"] * 9900 / max(1, nodes - block_size)) if p_out is None else p_out
    cascades = int(preset["cascades"]) if cascades is None else cascades
    edges = sbm_edges(blocks, block_size, p_in, p_out, seed)
    graph = Graph.from_edges(nodes, edges[:, 0], edges[:, 1], directed=False)
    kernel = TimedCascades(graph.offset, graph.target, np.ones((1, 1)), np.inf, np.ones(1), True, cut, np.zeros(0, np.int32), np.zeros(0), 1)
    size, done, parts = np.empty(cascades, np.int64), 0, []
    while done < cascades:
        room = nodes + 2**22
        node, time, parent = np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32)
        runs = kernel.run(stream_key(seed, "sbm cascades"), done, size[done:], node, time, parent)
        used = size[done : done + runs].sum()
        parts.append((node[:used], time[:used]))
        done += runs
    node, time = map(np.concatenate, zip(*parts))
    cascade = np.repeat(np.arange(cascades, dtype=np.int32), size)
    seen = np.bincount(node, minlength=nodes) > 0
    node = (np.cumsum(seen, dtype=np.int32) - 1)[node]
    data = build_cascades(_names(np.arange(cascades)), _names(np.flatnonzero(seen)), cascade, node, time)
    reached, unreached = data.nodes.id.astype(np.int64), np.flatnonzero(~seen)
    row = np.empty(nodes, np.int32)
    row[np.concatenate([reached, unreached])] = np.arange(nodes)
    truth = Truth(data.nodes.id, reached // block_size, row[edges], _names(unreached), unreached // block_size)
    if output is not None:
        parameters = dict(generator="sbm", blocks=blocks, block_size=block_size, p_in=p_in, p_out=p_out, cascades=cascades, cut=cut)
        with create_cascades(output, data, parameters, seed) as file:
            for name in "block", "edges", "unreached_block":
                file[f"truth/{name}"] = getattr(truth, name)
            write_text(file, "truth/unreached_id", truth.unreached_id)
    return data, truth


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


def _names(numbers: np.ndarray) -> np.ndarray:
    return np.array(list(map(str, numbers.tolist())), dtype=object)
