"""Undirected graphs made to order, and their names such as watts-strogatz:1000,10,0.1."""

import inspect
from collections.abc import Callable

import numpy as np

from hpcdiff._ext.graphs import attach_preferentially, rewire
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.graph import Graph, require_size
from hpcdiff.rng import generator, stream_key


def complete(nodes: int, *, seed: int = 0) -> Graph:
    """Every pair of nodes joined. No edge is stored."""
    return Graph.complete(nodes)


def ring(nodes: int, degree: int = 2, *, seed: int = 0) -> Graph:
    """Each node joined to its `degree` nearest on a circle."""
    return watts_strogatz(nodes, degree, 0.0)


def watts_strogatz(nodes: int, degree: int, p: float, *, seed: int = 0) -> Graph:
    """A ring whose edges are each rewired with probability p: a small world."""
    fits = degree % 2 == 0 and 2 <= degree < nodes
    require(fits, f"the degree must be even, at least 2 and below the node count, not {degree}")
    _require_probability(p)
    require_size(nodes, nodes * degree / 2)
    near_end = np.arange(nodes)
    far_end = ((near_end[:, None] + np.arange(1, degree // 2 + 1)) % nodes).astype(np.int32)
    rewire(stream_key(seed, "watts-strogatz"), far_end, np.full(nodes, degree, np.int32), p)
    return Graph.from_edges(nodes, near_end.repeat(degree // 2), far_end.ravel(), directed=False)


def barabasi_albert(nodes: int, links: int, *, seed: int = 0) -> Graph:
    """Each new node joined to `links` others, chosen by degree: a scale-free graph."""
    require(1 <= links < nodes, f"links must be at least 1 and below the node count, not {links}")
    require_size(nodes, nodes * links)
    edges = np.empty(((nodes - links) * links, 2), np.int32)
    key = stream_key(seed, "barabasi-albert")
    attach_preferentially(key, edges, np.zeros(nodes, np.int32), links)
    return Graph.from_edges(nodes, *edges.T, directed=False)


def erdos_renyi(nodes: int, p: float, *, seed: int = 0) -> Graph:
    """Each pair of nodes joined with probability p."""
    return sbm(1, nodes, p, 0.0, seed=seed)


def sbm(blocks: int, block_size: int, p_in: float, p_out: float, *, seed: int = 0) -> Graph:
    """A stochastic block model. Node i is in block i // block_size."""
    require(blocks >= 1 and block_size >= 1, "there must be at least one block of one node")
    _require_probability(p_in)
    _require_probability(p_out)
    nodes = blocks * block_size
    block_pairs, all_pairs = block_size * (block_size - 1) // 2, nodes * (nodes - 1) // 2
    require_size(nodes, blocks * block_pairs * p_in + all_pairs * p_out)
    rng = generator(seed, "sbm")
    block, pair = np.divmod(_successes(blocks * block_pairs, p_in, rng), max(block_pairs, 1))
    within = _pairs(pair) + block * block_size
    between = _pairs(_successes(all_pairs, p_out, rng))
    between = between[:, between[0] // block_size != between[1] // block_size]
    return Graph.from_edges(nodes, *np.hstack([within, between]), directed=False)


GENERATORS: dict[str, Callable[..., Graph]] = {
    "complete": complete,
    "ring": ring,
    "watts-strogatz": watts_strogatz,
    "barabasi-albert": barabasi_albert,
    "erdos-renyi": erdos_renyi,
    "sbm": sbm,
}
_SHORT_NAMES = {"ws": "watts-strogatz", "ba": "barabasi-albert", "er": "erdos-renyi"}


def _generator_name(text: str) -> str:
    name = text.partition(":")[0].strip().lower().replace("_", "-")
    return _SHORT_NAMES.get(name, name)


def names_generator(source: object) -> bool:
    return isinstance(source, str) and ":" in source and _generator_name(source) in GENERATORS


def _arguments(name: str) -> list[inspect.Parameter]:
    return list(inspect.signature(GENERATORS[name]).parameters.values())[:-1]


def usage(name: str) -> str:
    return f"{name}:{','.join(argument.name.upper() for argument in _arguments(name))}"


def generate_graph(text: str, seed: int) -> Graph:
    """The graph with a name such as complete:1000."""
    name, given = _generator_name(text), text.partition(":")[2].replace(":", ",").split(",")
    try:
        inspect.signature(GENERATORS[name]).bind(*given)
        numbers = [a.annotation(word) for a, word in zip(_arguments(name), given, strict=False)]
    except TypeError, ValueError:
        raise HpcdiffError(f"cannot make the graph {text}; write it as {usage(name)}") from None
    try:
        return GENERATORS[name](*numbers, seed=seed)
    except HpcdiffError as error:
        raise HpcdiffError(f"cannot make the graph {text}: {error}") from None


def _require_probability(p: float) -> None:
    require(0 <= p <= 1, f"a probability must be from 0 to 1, not {p}")


def _successes(trials: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """Which of `trials` coin flips succeed, found by jumping from one success to the next."""
    found = [np.full(1, -1 if p else trials)]
    while found[-1][-1] < trials:
        jumps = rng.geometric(p, int((trials - found[-1][-1]) * p) + 1)
        found.append(found[-1][-1] + np.cumsum(np.minimum(jumps, trials + 1)))
    positions = np.concatenate(found)[1:]
    return positions[positions < trials]


def _pairs(index: np.ndarray) -> np.ndarray:
    """The low and high ends of the pairs with these places in (0,1), (0,2), (1,2), (0,3)…"""
    high = ((1 + np.sqrt(1 + 8.0 * index)) / 2).astype(np.int64)
    high -= high * (high - 1) // 2 > index  # The square root may round either way.
    high += high * (high + 1) // 2 <= index
    return np.stack([index - high * (high - 1) // 2, high])
