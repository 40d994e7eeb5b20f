"""The hidden network of a pairwise model: its strongest links and its most influential nodes."""

import numpy as np

from hpcdiff.aliases import Columns, PathLike
from hpcdiff.arguments import public
from hpcdiff.embedding.model import Model, load_model
from hpcdiff.errors import require
from hpcdiff.memory import require_memory
from hpcdiff.parameters import Parameter

_TARGETS_PER_TILE = 128
_TILES_PER_BATCH = 64
_SOURCES_PER_BLOCK = 8192
_ROUNDING = 1e-4  # A float32 bound may fall this far short of a float32 rate that it covers.
_BYTES_PER_LINK = 200
_TOP = Parameter("top", int, None, "", low=1)


def _pairwise(source: PathLike | Model) -> Model:
    model = load_model(source, ("nodes/id", "nodes/influence", "nodes/selectivity"))
    require(
        model.parameters["model"] == "pairwise",
        "a cascade-layer model has no links between nodes; train with --model pairwise",
    )
    return model


class _Strongest:
    """Collects links, keeping the `top` strongest."""

    def __init__(self, top: int) -> None:
        self.threshold = -1.0
        self._top, self._held = top, 0
        self._parts: list[tuple[np.ndarray, ...]] = []

    def offer(self, sources: np.ndarray, targets: np.ndarray, rates: np.ndarray) -> None:
        """`rates` is a table of sources by targets."""
        row, column = np.divmod(np.flatnonzero(rates > self.threshold), len(targets))
        distinct = sources[row] != targets[column]
        row, column = row[distinct], column[distinct]
        self._parts.append((sources[row], targets[column], rates[row, column]))
        self._held += len(row)
        if self._held > 2 * self._top:
            self.links()

    def links(self) -> tuple[np.ndarray, ...]:
        columns = tuple(map(np.concatenate, zip(*self._parts, strict=True)))
        if len(columns[2]) > self._top:
            kept = np.argpartition(-columns[2], self._top - 1)[: self._top]
            columns = tuple(column[kept] for column in columns)
            self.threshold = float(columns[2].min())
        self._parts, self._held = [columns], len(columns[2])
        return columns


def strongest_pairs(
    influence: np.ndarray, selectivity: np.ndarray, top: int
) -> tuple[np.ndarray, ...]:
    """The rows (source, target) with the largest products, exactly, in no order.

    Targets alike in their main topic and strength form a tile. A source meets a tile only if its
    product with the tile's column maxima, which bounds all its rates there, could make the list.
    """
    reach = influence.max(axis=0)
    blocks = np.array_split(selectivity, -(-len(selectivity) // _SOURCES_PER_BLOCK))
    topic = np.concatenate([(block * reach).argmax(axis=1) for block in blocks])
    order = np.lexsort((-selectivity[np.arange(len(topic)), topic], topic))
    starts = range(0, len(order), _TARGETS_PER_TILE)
    tiles = [order[start : start + _TARGETS_PER_TILE] for start in starts]
    ceilings = np.array([selectivity[tile].max(axis=0) for tile in tiles]) * (1 + _ROUNDING)
    promising = np.argsort(-(ceilings @ reach), kind="stable")
    best = _Strongest(top)
    for first in range(0, len(tiles), _TILES_PER_BATCH):
        batch = promising[first : first + _TILES_PER_BATCH]
        rows = np.flatnonzero(influence @ ceilings[batch].max(axis=0) > best.threshold)
        for start in range(0, len(rows), _SOURCES_PER_BLOCK):
            block = rows[start : start + _SOURCES_PER_BLOCK]
            for tile, bounds in zip(batch, ceilings[batch] @ influence[block].T, strict=True):
                sources, targets = block[bounds > best.threshold], tiles[tile]
                if len(sources):
                    best.offer(sources, targets, influence[sources] @ selectivity[targets].T)
    return best.links()[:2]


@public
def strongest_edges(model: PathLike | Model, top: int) -> Columns:
    """Columns source, target and rate (per unit of the data's time), strongest first."""
    _TOP.checked(top)
    model = _pairwise(model)
    ids, parameters = model.node_ids, model.parameters
    influence, selectivity = model.arrays["nodes/influence"], model.arrays["nodes/selectivity"]
    top = min(top, len(ids) * (len(ids) - 1))
    require_memory(top * _BYTES_PER_LINK, f"listing {top:,} links", "lower --top")
    source, target = strongest_pairs(influence, selectivity, top)
    rate = np.empty(len(source))
    for start in range(0, len(rate), _SOURCES_PER_BLOCK):
        part = slice(start, start + _SOURCES_PER_BLOCK)
        pair = influence[source[part]], selectivity[target[part]]
        rate[part] = np.einsum("ij,ij->i", *pair, dtype=np.float64)
    order = np.lexsort((target, source, -rate))
    rate = (rate[order] + parameters["background"]) / parameters["window"]
    return {"source": ids[source[order]], "target": ids[target[order]], "rate": rate}


@public
def rank_influence(
    model: PathLike | Model, top: int | None = None, by_topic: bool = False
) -> Columns:
    """Nodes by their total rate to all others: columns [topic,] rank, node and influence."""
    if top is not None:
        _TOP.checked(top)
    model = _pairwise(model)
    influence, selectivity = model.arrays["nodes/influence"], model.arrays["nodes/selectivity"]
    everyone = selectivity.sum(axis=0, dtype=np.float64)
    scores = np.empty((len(everyone) if by_topic else 1, len(influence)))
    for start in range(0, len(influence), _SOURCES_PER_BLOCK):
        block = slice(start, start + _SOURCES_PER_BLOCK)
        rates = (everyone - selectivity[block]) * influence[block] / model.parameters["window"]
        scores[:, block] = rates.T if by_topic else rates.sum(axis=1)
    order = np.array([_best_first(row, top or len(row)) for row in scores])
    topic, rank = np.indices(order.shape).reshape(2, -1)
    node = order.ravel()
    columns = {"rank": rank + 1, "node": model.node_ids[node], "influence": scores[topic, node]}
    return {"topic": topic} | columns if by_topic else columns


def _best_first(scores: np.ndarray, top: int) -> np.ndarray:
    rows = np.argpartition(-scores, min(top, len(scores)) - 1)[:top]
    return rows[np.lexsort((rows, -scores[rows]))]
