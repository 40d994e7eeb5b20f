"""For each cascade, the likeliest nodes that have not responded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcdiff._ext import vector_path
from hpcdiff._ext.shards import pairs_drawn
from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.durations import SECONDS
from hpcdiff.embedding.estimator import Embedding
from hpcdiff.embedding.model import Model, load_model
from hpcdiff.errors import require
from hpcdiff.forecast.adoption.candidates import Candidates
from hpcdiff.forecast.adoption.holdout import RECALL_AT, recall_report, require_unlearned
from hpcdiff.forecast.adoption.inference import Inference
from hpcdiff.forecast.adoption.ranking import Ranking
from hpcdiff.forecast.adoption.settings import Listing
from hpcdiff.io.labels import find_rows
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource, shared_cascades
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.io.storage.hdf5 import read_text
from hpcdiff.io.storage.outputs import as_table, check_outputs
from hpcdiff.memory import require_memory
from hpcdiff.parallel.partition import partition
from hpcdiff.parallel.rows import stream_to_root
from hpcdiff.parallel.threads import map_ahead
from hpcdiff.parallel.world import Comm, World, allowed_cores, joined
from hpcdiff.parameters import split_options
from hpcdiff.report import Report
from hpcdiff.rng import stream_key

_CASCADES_PER_TASK = 384  # Their vectors stay in the cache while all the nodes pass.
_NODES_PER_EVENT = 64  # Scoring this many nodes takes about as long as inferring from an event.
_ARRAYS = (
    *("nodes/id", "nodes/vector", "nodes/events", "nodes/offset"),
    *("cascades/id", "cascades/events", "clock"),
)


@public
def predict_next(
    model: PathLike | Model | Embedding,
    source: CascadeSource,
    *,
    output: PathLike | None = None,
    comm: Comm = None,
    **options: object,
) -> Candidates:
    """List the `top` likeliest further nodes of each cascade, as `hpcdiff next predict` does.

    The options are `top`, `holdout`, `seed`, `threads` and those of ReadOptions. Every rank gets
    the report, and the first alone gets the lists.
    """
    with joined(comm) as world:
        own, reading = split_options(options, Listing, ReadOptions)
        listing = Listing.of(own)
        world.on_root(lambda: check_outputs((output, as_table), inputs=[model, source]))
        loaded = _cascade_model(model)
        scratch = world.broadcast(Path(output or "").parent)
        with shared_cascades(source, world, scratch, **reading) as data:
            found = _predict(loaded, data, listing, world)
        if output is not None:
            world.on_root(lambda: found.save(output))
            found.report["output"] = str(output)
        return found


def _cascade_model(source: PathLike | Model | Embedding) -> Model:
    if isinstance(source, Embedding):
        require(hasattr(source, "model_"), "fit the estimator first")
        source = source.model_
    model = load_model(source, _ARRAYS)
    require(
        model.parameters["model"] == "cascade",
        "a pairwise model has no cascade vectors to rank nodes by; train without --model pairwise",
    )
    return model


@dataclass(frozen=True)
class _Lists:
    nodes: np.ndarray
    scores: np.ndarray
    # Events of unknown nodes, cascades with no other, hidden events, and two counts of hits.
    counts: np.ndarray


class _Lister:
    def __init__(
        self, model: Model, data: CascadeData, top: int, share: float, seed: int, path: str
    ) -> None:
        self._rows, self._top, self._share = data.cascades, top, share
        self._key = stream_key(seed, "holdout")  # As `train --holdout` draws.
        self._known = find_rows(read_text(data.nodes.id), model.node_ids).astype(np.int32)
        require((self._known >= 0).any(), "the data has none of the model's nodes")
        given, learned = data.time_unit, model.origin.time_unit
        self._time_scale = SECONDS[given] / SECONDS[learned] if given and learned else 1
        self._inference = Inference(model, path)
        self._ranking = Ranking(self._inference.prior, model.node_vectors, path)
        if share:
            self._popularity = Ranking(
                model.arrays["nodes/events"], model.node_vectors[:, :0], path
            )

    def __call__(self, cascades: range) -> _Lists:
        first, count = cascades.start, len(cascades)
        offset = self._rows.offset[first : first + count + 1]
        events, offset = slice(offset[0], offset[-1]), offset - offset[0]
        partner, delay = self._rows.partner[events], self._rows.delay[events]
        ids = np.arange(first, first + count, dtype=np.int32)
        hidden = pairs_drawn(self._key, offset, ids, partner, delay, True, self._share)
        node = self._known[partner]
        shown = np.setdiff1d(np.flatnonzero(node >= 0), hidden, assume_unique=True)
        seen = np.searchsorted(shown, offset), node[shown]
        vectors = self._inference.vectors(*seen, delay[shown] * float(self._time_scale))
        top = max(self._top, RECALL_AT if self._share else 0)
        nodes, scores = self._ranking.best(vectors, *seen, top)
        hits = [0, 0]
        if self._share:
            findable = hidden[node[hidden] >= 0]
            row = np.searchsorted(offset, findable, "right") - 1
            popular, _ = self._popularity.best(vectors[:, :0], *seen, RECALL_AT)
            hits = [(node[findable] == each[row, :RECALL_AT].T).sum() for each in (nodes, popular)]
        counts = np.array([(node < 0).sum(), (np.diff(seen[0]) == 0).sum(), len(hidden), *hits])
        return _Lists(nodes[:, : self._top], scores[:, : self._top], counts)


def _predict(model: Model, data: CascadeData, listing: Listing, world: World) -> Candidates:
    seed = model.seed if listing.seed is None else listing.seed
    if listing.holdout:
        require_unlearned(model, data, listing.holdout, seed)
    count, known = len(data.cascades), len(model.node_ids)
    top = min(listing.top, known)
    costs = data.cascades.offset[:] + np.arange(count + 1) * (1 + known // _NODES_PER_EVENT)
    first, last = partition(costs, world)[world.rank : world.rank + 2].tolist()
    needed = 2.2 * model.node_vectors.nbytes + 8 * top * (count if world.is_root else last - first)
    require_memory(world.gather_on_host(needed), "listing", "lower --top, or the ranks on a host")
    # Instruction sets round differently, so unlike hosts use the one that they all have.
    path = max(world.allgather(vector_path()), key=["avx512", "avx2", "portable"].index)
    lister = _Lister(model, data, top, listing.holdout, seed, path)

    own, counts = range(first, last), np.zeros(5, np.int64)
    rows = count if world.is_root else len(own)
    nodes, scores = (np.empty((rows, top), kind) for kind in (np.int32, np.float32))
    places = [slice(at, at + _CASCADES_PER_TASK) for at in range(0, len(own), _CASCADES_PER_TASK)]
    threads = world.threads(listing.threads or len(allowed_cores()))
    tasks = map_ahead(lambda place: lister(own[place]), places, threads)
    for place, lists in zip(places, tasks, strict=True):
        nodes[: len(own)][place], scores[: len(own)][place] = lists.nodes, lists.scores
        counts += lists.counts
    for array in nodes, scores:
        filled = 0
        for block in stream_to_root(world, array[: len(own)]):
            array[filled : filled + len(block)] = block
            filled += len(block)

    totals = world.sum(counts)
    unknown, blind, hidden = totals[:3].tolist()
    report = Report(cascades=count, top=top, events=data.events, events_of_unknown_nodes=unknown)
    report["cascades_without_known_nodes"] = blind
    if bool(data.time_unit) != bool(model.origin.time_unit):
        report["times"] = "taken to be in the training data's unit, since only one unit is known"
    if listing.holdout:
        report |= world.on_root(lambda: recall_report(model, data, hidden, totals[3:]))
    kept = slice(count if world.is_root else 0)
    ids = read_text(data.cascades.id, kept)
    return Candidates(ids, model.node_ids, nodes[kept], scores[kept], report)
