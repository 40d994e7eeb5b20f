"""One topic's forecast: choosing the topic, running it, and the curve with its band."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcdiff.aliases import Axes, Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.tables.reader import Field, read_table
from hpcdiff.parallel.world import Comm
from hpcdiff.plots.figure import literal, new_figure
from hpcdiff.report import Report
from hpcdiff.simulation.engine import run_prepared
from hpcdiff.tbasic.attributes import History
from hpcdiff.tbasic.corpus import Corpus
from hpcdiff.tbasic.diffusion import Outset, TopicSpread, observe
from hpcdiff.tbasic.figures import bin_name
from hpcdiff.tbasic.model import Fitted
from hpcdiff.tbasic.settings import seconds
from hpcdiff.tbasic.text import folded
from hpcdiff.tbasic.topics import Definition, TopicSource, define_topics, find_topics

BAND = 0.05, 0.95


@dataclass(frozen=True)
class Forecast:
    """Each array has a value for each bin, but `real` stops where the posts do."""

    topic: str
    bin: str
    time: np.ndarray  # when each bin begins
    adopters: np.ndarray  # the mean number of users who adopt: T-BaSIC's own volume
    volume: np.ndarray  # posts: those observed, then the adopters times the adjustment
    low: np.ndarray  # with `high`, the band that holds 90% of the runs' volumes
    high: np.ndarray
    real: np.ndarray
    first_users: int
    first_users_absent_from_graph: int
    adjustment: float
    runs: int

    def table(self) -> Columns:
        real = np.full(len(self.volume), np.nan)
        real[: len(self.real)] = self.real
        curves = {
            name: getattr(self, name) for name in ("time", "adopters", "volume", "low", "high")
        }
        return {"bin": np.arange(1, len(real) + 1), **curves, "real": real}

    @property
    def report(self) -> Report:
        table = self.table()
        if self.time.dtype.kind == "M":
            table["time"] = np.datetime_as_string(self.time, "s", "UTC")
        table["real"] = np.array(
            [*map(int, self.real), *[None] * (len(self.time) - len(self.real))]
        )
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        names = "topic", "first_users", "runs", "bin", "adjustment"
        return Report(
            {name: getattr(self, name) for name in names},
            total_volume=float(self.volume.sum()),
            bins=[dict(zip(table, row, strict=True)) for row in rows],
        )

    @public
    def plot(self, path: PathLike | None = None) -> Figure:
        """Predicted against real volume."""
        with new_figure(path, size=(6.4, 4.2)) as (figure, (axes,)):
            self.draw(axes)
            axes.legend(fontsize="small")
        return figure

    def draw(self, axes: Axes, skipped: int = 0, remark: str = "") -> None:
        bins = np.arange(1, len(self.volume) + 1)[skipped:]
        if len(real := self.real[skipped:]):
            axes.plot(bins[: len(real)], real, ".-", color="black", label="real")
        label = f"predicted (c = {self.adjustment:.2f})"
        axes.plot(bins, self.volume[skipped:], ".-", color="C0", label=label)
        band = self.low[skipped:], self.high[skipped:]
        axes.fill_between(bins, *band, color="C0", alpha=0.2, linewidth=0, label="90% of runs")
        axes.plot(bins, self.adopters[skipped:], "--", color="C1", label="unadjusted")
        title = literal(self.topic[:32]) + remark
        axes.set(title=title, xlabel=bin_name(self.bin), ylabel="posts", ylim=(0, None))
        axes.locator_params("x", integer=True, nbins=10, steps=None)


class Case:
    """A topic ready to run, and what its forecast is to be shown with."""

    def __init__(
        self, corpus: Corpus, name: str, bin: str, runner: TopicSpread, posts: np.ndarray
    ) -> None:
        bins, outset = runner.bins, runner.outset
        self.name, self.bin, self.runner = name, bin, runner
        self.time = corpus.time_column(outset.start + bins.width * np.arange(bins.count))
        self.real = bins.real_volume(corpus, posts, outset.start)
        self.absent = int((~corpus.in_graph[outset.user]).sum())

    def forecast(self, runs: int, seed: int, comm: Comm = None) -> Forecast:
        runner, bins, outset = self.runner, self.runner.bins, self.runner.outset
        batch = run_prepared(runner, runs, seed, ["new"], comm)
        new = batch.tables["new"]["adopters"].reshape(-1, bins.count)
        mean, posted = new.mean(axis=0), bins.tally(outset.post_time - outset.start)
        low, high = posted + runner.adjustment * np.quantile(new, BAND, axis=0)
        return Forecast(
            self.name,
            self.bin,
            self.time,
            bins.tally(outset.time - outset.start) + mean,
            posted + runner.adjustment * mean,
            low,
            high,
            self.real,
            len(outset.user),
            self.absent,
            runner.adjustment,
            runs,
        )


def observed_case(
    corpus: Corpus, history: History, topic: int, fitted: Fitted, period: str | None = None
) -> Case:
    """The case of one of the history's topics, started from its first users."""
    posts, settings = history.topics.posts(topic), fitted.settings
    outset = observe(corpus, posts, seconds(period or settings["bin"]), settings["first_users"])
    runner = TopicSpread(corpus.graph, history, topic, outset, fitted)
    return Case(corpus, history.topics.names[topic], settings["bin"], runner, posts)


def chosen_case(
    corpus: Corpus, fitted: Fitted, topics: TopicSource, values: Mapping[str, Any]
) -> Case:
    """The case that the values of settings.FORECAST describe."""
    fitted, named = _overridden(fitted, values), values["start"] is not None
    at = -math.inf if values["at"] is None else _read_time(corpus, values["at"])
    if named and values["at"] is None:
        at = corpus.time[-1]
    definition = _chosen_topic(corpus, topics, values)
    definition = replace(definition, start=definition.start if at == -math.inf else at)
    found = find_topics(corpus, [definition], fitted.settings["match"])
    history = History(corpus, found, seconds(fitted.settings["history"]))
    if not named:
        found.require_posts()
        case = observed_case(corpus, history, 0, fitted, values["observe"])
        require(
            case.absent < len(case.runner.outset.user),
            f"none of the first users of {case.name!r} is in the follower graph, so it cannot "
            "spread; observe it for longer with --observe, or name users with --start",
        )
        return case
    require(at > corpus.time[0], "the topic starts before the first post, so users have no history")
    unused = values["observe"] is None and values["first_users"] is None
    require(unused, "start names the first users, so leave out observe and first_users")
    users = np.unique(corpus.numbers(values["start"]))
    for name in corpus.names(users[~corpus.in_graph[users]]):
        raise HpcdiffError(f"user {name!r} is absent from the follower graph")
    times = np.full(len(users), at)
    runner = TopicSpread(corpus.graph, history, 0, Outset(at, users, times, at, times), fitted)
    case = Case(corpus, definition.name, fitted.settings["bin"], runner, found.post)
    if not case.real.any():
        case.real = np.zeros(0)
    return case


def _overridden(fitted: Fitted, values: Mapping[str, Any]) -> Fitted:
    names = "first_users", "bin", "horizon", "delays"
    settings = fitted.settings | {name: values[name] for name in names if values[name] is not None}
    weights = fitted.weights.copy()
    weights[0] += math.log(values["odds"])
    scale = fitted.delay_scale if values["delay_scale"] is None else values["delay_scale"]
    return replace(fitted, weights=weights, delay_scale=scale, settings=settings)


def _chosen_topic(corpus: Corpus, topics: TopicSource, values: Mapping[str, Any]) -> Definition:
    name = values["topic"]
    if values["keywords"] is not None:
        require(topics is None, "give keywords or topics, not both")
        return define_topics(
            corpus, [values["keywords"]] if name is None else {name: values["keywords"]}
        )[0]
    if name is None:
        require(values["start"], "name the topic with --topic or --keywords, or users with --start")
        return Definition("new topic", [])
    defined = define_topics(corpus, topics)
    for definition in defined:
        if folded(definition.name) == folded(name):
            return definition
    some = ", ".join(repr(definition.name) for definition in defined[:3])
    raise HpcdiffError(f"topic {name!r} has no posts; the topics have names such as {some}")


def _read_time(corpus: Corpus, text: str) -> float:
    try:
        return float(corpus.seconds(read_table({"at": [text]}, [Field("at", "time")]), "at")[0])
    except HpcdiffError:
        raise HpcdiffError(
            f"cannot read the time {text!r}; write it like 2024-03-01T09:30"
        ) from None
