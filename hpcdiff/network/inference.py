"""From cascades to a table of arcs."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcdiff.aliases import Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import GraphSource
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource, shared_cascades
from hpcdiff.io.storage.outputs import as_figure, as_table, check_outputs
from hpcdiff.network.arcs import Arcs
from hpcdiff.network.events import Events, Timeline
from hpcdiff.network.figures import draw_sizes
from hpcdiff.network.fitting import Fit, Fitter, Validation
from hpcdiff.network.prior import chance_from
from hpcdiff.network.settings import NetworkSettings
from hpcdiff.network.sizes import Imitator, Starts, balanced, scaled
from hpcdiff.network.targets import Crew
from hpcdiff.network.ties import Ties, read_ties, score
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import split_options
from hpcdiff.progress import Progress, note
from hpcdiff.report import Report
from hpcdiff.rng import generator, stream_key


@dataclass(frozen=True)
class InferredNetwork:
    """Arcs, surest first. Their `source` and `target` are places in `node_ids`."""

    node_ids: np.ndarray
    arcs: Columns
    held_out_sizes: np.ndarray
    simulated_sizes: np.ndarray
    report: Report

    def columns(self) -> Columns:
        """The table that `save` writes, fit for pandas.DataFrame."""
        return self.arcs | {end: self.node_ids[self.arcs[end]] for end in ("source", "target")}

    @property
    def graph(self) -> Graph:
        """For simulations with p="edge" and delay="edge". It also has the nodes without arcs."""
        values = {"weight": self.arcs["probability"], "delay": self.arcs["delay"]}
        ends, ids = (self.arcs["source"], self.arcs["target"]), self.node_ids
        return Graph.from_edges(len(ids), *ends, directed=True, ids=ids, values=values)

    @public
    def save(self, path: PathLike) -> None:
        from hpcdiff.io.tables.writer import coded, write_table

        ends = {end: coded(self.node_ids, self.arcs[end]) for end in ("source", "target")}
        write_table(path, self.arcs | ends)

    @public
    def plot(self, path: PathLike | None = None) -> Figure:
        """The sizes of simulated and of held-out cascades."""
        return draw_sizes(self.held_out_sizes, self.simulated_sizes, path)

    def __repr__(self) -> str:
        return f"InferredNetwork({len(self.arcs['source'])} arcs among {len(self.node_ids)} nodes)"


@public
def infer_network(
    source: CascadeSource,
    *,
    graph: GraphSource | None = None,
    truth: GraphSource | None = None,
    output: PathLike | None = None,
    figure: PathLike | None = None,
    progress: bool = False,
    comm: Comm = None,
    **options: object,
) -> InferredNetwork:
    """Who passes news to whom, with what probability and after what mean delay.

    With `graph`, only its ties can be arcs, and all are listed. With `truth`, the report scores
    the arcs. The `options` are those of `hpcdiff network` and of `read_cascades`.
    """
    with joined(comm) as world:
        own, reading = split_options(options, NetworkSettings, ReadOptions)
        settings, outputs = NetworkSettings.of(own), ((output, as_table), (figure, as_figure))
        world.on_root(lambda: check_outputs(*outputs, inputs=[source, graph, truth]))
        with shared_cascades(source, world, Path(output or "").parent, **reading) as opened:
            data = opened.loaded()

        def ties(given: GraphSource | None, ids: np.ndarray, what: str) -> Ties | None:
            return None if given is None else read_ties(given, ids, settings.directed, what)

        known = world.on_root(lambda: ties(graph, np.asarray(data.nodes.id), "graph"))
        ids = known.ids if known else np.asarray(data.nodes.id)
        true = world.on_root(lambda: ties(truth, ids, "truth"))

        began = time.perf_counter()
        window = in_time_unit(settings.window, data.time_unit) if settings.window else None
        timeline = Timeline(data, len(ids), window)
        crew = Crew(world, world.threads(settings.threads))
        fitter = Fitter(timeline, known.key if known else None, settings, crew)
        held_out = _held_out(timeline, settings)
        events, seen, unseen = timeline.events(held_out)
        with Progress("round", None, progress and world.is_root) as rounds:
            validation = fitter.validated(seen, unseen, rounds)
        del seen, unseen
        fit = fitter.completed(validation.fit, events)

        def finish() -> InferredNetwork:
            outcome = _Outcome(timeline, events, held_out, validation, fit, settings)
            network = outcome.network(ids)
            network.report.update(time_unit=data.time_unit, ranks=world.size, threads=crew.threads)
            network.report["events_after_window"] = data.events - len(timeline.time)
            network.report["seconds"] = time.perf_counter() - began
            if true:
                network.report["truth"] = score(outcome.listed_keys, true, timeline, events)
            if output:
                network.save(output)
                network.report["output"] = str(output)
            if figure:
                network.plot(figure)
            return network

        return world.on_root(finish)


def _held_out(timeline: Timeline, settings: NetworkSettings) -> np.ndarray:
    """The same share of the cascades that drew a response, and of the rest."""
    answered = timeline.earlier[timeline.offset[1:] - 1] > 0
    require(answered.sum() > 1, "a network needs at least two cascades with a later response")
    order = generator(settings.seed, "network holdout").permutation(timeline.cascades)
    held_out = np.zeros(timeline.cascades, bool)
    for group, least in (order[answered[order]], 1), (order[~answered[order]], 0):
        held_out[group[: max(least, round(settings.holdout * len(group)))]] = True
    return held_out


class _Outcome:
    """Chooses the arcs to list, calibrates them and describes them."""

    def __init__(
        self,
        timeline: Timeline,
        events: Events,
        held_out: np.ndarray,
        validation: Validation,
        fit: Fit,
        settings: NetworkSettings,
    ) -> None:
        self._timeline, self._events, self._held_out = timeline, events, held_out
        self._validation, self._fit, self._seed = validation, fit, settings.seed
        self._least = 0 if fit.prior.closed else settings.confidence
        if not fit.prior.closed and validation.gain <= 0:
            note("hpcdiff: arcs do not help to predict the held-out cascades, so none is listed")
            self._least = np.inf
        self._arcs = balanced(fit, self._least)
        self._log_odds = fit.log_odds[chance_from(fit.log_odds) >= self._least]
        self._listed = np.argsort(-self._log_odds, kind="stable")
        self.listed_keys = self._arcs.key[self._listed]

    def _imitator(self, arcs: Arcs, fit: Fit) -> Imitator:
        return Imitator(arcs, fit.prior, stream_key(self._seed, "network sizes"))

    def _starts(self, chosen: np.ndarray) -> Starts:
        order = generator(self._seed, "network starts").permutation(np.flatnonzero(chosen))
        return Starts.of(self._timeline, order)

    def _scale(self) -> float:
        """That at which simulated cascades are as large as those seen, less outside news."""
        timeline, fit = self._timeline, self._fit
        if fit.prior.closed or not len(self._listed):
            return 1.0
        starters = np.count_nonzero(timeline.earlier == 0)
        own_share = starters / (starters + float(fit.tally.from_outside[:, 0].sum()))
        mean_size = own_share * len(timeline.time) / timeline.cascades
        starts = self._starts(np.ones(timeline.cascades, bool))
        return self._imitator(self._arcs, fit).scale_for(starts, mean_size)

    def network(self, ids: np.ndarray) -> InferredNetwork:
        timeline, fit, validation = self._timeline, self._fit, self._validation
        belief, log_odds = self._arcs.belief[self._listed], self._log_odds[self._listed]
        scale = self._scale()
        arcs = {
            "source": self._arcs.source[self._listed],
            "target": self._arcs.target[self._listed],
            "probability": scaled(belief["mean"], scale).astype(np.float32),
            "delay": timeline.window / fit.prior.rates(belief),
            "evidence": log_odds,
            "responses": chance_from(log_odds) * belief["responses"],
        }
        seen = np.diff(timeline.offset)[self._held_out]
        blind = self._imitator(balanced(validation.fit, self._least), validation.fit)
        simulated = blind.sizes(self._starts(self._held_out), scale)
        explained = arcs["responses"].sum(dtype=np.float64) / self._events.responses.sum()
        report = Report(
            arcs=len(belief),
            likely_arcs=int(np.count_nonzero(log_odds > 0)),
            nodes=timeline.nodes,
            cascades=timeline.cascades,
            events=len(timeline.time),
            explained=float(explained),
            held_out={
                "cascades": len(seen),
                "responses": validation.responses,
                "log_likelihood": validation.log_likelihood,
                "gain_over_no_arcs": validation.gain,
                "mean_size": float(seen.mean()),
                "simulated_mean_size": float(simulated.mean()),
            },
            prior={
                "tilt": fit.prior.tilt,
                "pooling": fit.prior.pooling,
                "mutual": fit.prior.mutual,
                "delay": timeline.window / float(fit.prior.rate),
            },
            calibration=scale,
            rounds=validation.rounds,
            window=timeline.window,
        )
        return InferredNetwork(ids, arcs, seen, simulated, report)
