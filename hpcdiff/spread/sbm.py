"""Cascades on a stochastic block model, kept with the truth that made them."""

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.graphs.generators import sbm
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.io.storage.cascades import CascadeData, create_cascades
from hpcdiff.io.storage.outputs import as_results, check_outputs
from hpcdiff.io.storage.truth import Truth, write_truth
from hpcdiff.memory import require_memory
from hpcdiff.parameters import completed
from hpcdiff.rng import stream_key
from hpcdiff.simulation.batches import joined_columns
from hpcdiff.spread.cascades import Spread
from hpcdiff.spread.sbm_settings import CASES, OPTIONS

_BYTES_PER_EVENT = 56  # The events as drawn, and their arranged copy.


@public
def generate_sbm(
    case: str = "easy", *, output: PathLike | None = None, **options: object
) -> tuple[CascadeData, Truth]:
    """Each cascade starts at a random node, crosses edges after Exp(1) delays and ends at `cut`.

    The `options` are blocks, block_size, p_in, p_out, cascades, cut and seed. `case` sets what is
    not given. Its probabilities are scaled so that a node has as many edges inside and outside
    its block as it has in 100 blocks of 100.
    """
    values = completed(OPTIONS, {"case": case, **options})
    case, blocks, block_size, p_in, p_out, cascades, cut, seed = values.values()
    check_outputs((output, as_results))
    case_p_in, case_p_out, case_cascades = CASES[case]
    cascades, cut = cascades or case_cascades, float(cut)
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
    low, high = source[once], graph.target[once]
    edges = row.take(np.column_stack([low, high]))
    return Truth(ids, reached // block_size, edges, graph.names(unreached), unreached // block_size)
