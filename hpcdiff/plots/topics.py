"""Figures of topics and of the graphs that their users form."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter

from hpcdiff.analysis.topic_graphs import TopicAnalysis
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.atomic import PathLike
from hpcdiff.plots.figure import figure, literal
from hpcdiff.simulation.model import Columns
from hpcdiff.simulation.parameters import known_name
from hpcdiff.simulation.topics import TOPICS, topic_mean_field

Panel = Callable[[Any, TopicAnalysis], None]
TopicPanel = Callable[[Any, Columns], None]

MOST_TOPICS_SHOWN = 8
_MOST_POINTS = 20_000
_USERS_STYLE: Any = {"color": "0.75", "linewidth": 3, "zorder": 1, "label": "users in the bin"}


def evolution(axes: Any, analysis: TopicAnalysis) -> None:
    rows = analysis.ranking()[:60]
    for rank, row in enumerate(rows):
        series, named = _with_silences(analysis, row), rank < 6
        label = literal(analysis.topics["topic"][row]) if named else None
        style = {"label": label, "zorder": 3} if named else {"color": "0.7", "linewidth": 0.6}
        axes.plot(series["time"], series["users"], **style)
    axes.set(ylabel="users in the bin", title=f"The {len(rows)} topics with the highest peaks")
    axes.set_ylim(0, 1.3 * analysis.topics["peak"].max())
    _label_time(axes, analysis)
    named_lines = axes.lines[:6]  # Given outright, since legends skip labels like _name.
    labels = [line.get_label() for line in named_lines]
    axes.legend(named_lines, labels, fontsize="x-small", ncols=3, loc="upper center")


def ranks(axes: Any, analysis: TopicAnalysis) -> None:
    count = len(analysis.topics["peak"])
    rank = np.unique(np.geomspace(1, count, _MOST_POINTS).round().astype(np.int64))
    for name, unit in ("spread", "users"), ("peak", "users"), ("lifetime", "bins"):
        falling = np.sort(analysis.topics[name])[::-1]
        axes.loglog(rank, falling[rank - 1], ".", markersize=3, label=f"{name} ({unit})")
    axes.set(xlabel="rank of the topic", ylabel="size")
    axes.legend(markerscale=3)


def spread_lifetime(axes: Any, analysis: TopicAnalysis) -> None:
    pairs = np.unique(analysis.topics["lifetime"] + 1j * analysis.topics["spread"])
    axes.loglog(pairs.real, pairs.imag, ".", alpha=0.5, rasterized=len(pairs) > _MOST_POINTS)
    axes.set(xlabel="lifetime (bins)", ylabel="spread (users)")


def mean_field(axes: Any, analysis: TopicAnalysis) -> None:
    values, topics, width = analysis.parameters, analysis.topics, analysis.bin
    if values is None:
        raise HpcdiffError("the mean field is drawn only for a simulated run")
    # Bins are counted from the one of a topic's birth, which falls anywhere within it.
    born = np.floor(topics["birth"] / width).repeat(np.diff(analysis.offset))
    age = np.rint(analysis.series["time"] / width - born).astype(np.int64)
    last_age = np.floor(values["duration"] / width) - 1 - np.floor(topics["birth"] / width)
    whole = age <= last_age.repeat(np.diff(analysis.offset))
    tweets = np.bincount(age[whole], analysis.series["tweets"][whole], 1)
    ages = np.arange(len(tweets))
    share_watched = 1 - np.searchsorted(np.sort(last_age), ages) / len(last_age)
    users = analysis.counts["users"]
    exposure = analysis.counts["topics_born"] * share_watched * users * values["tweet_rate"] * width
    with np.errstate(invalid="ignore"):
        share = tweets / exposure
    shown = ages[: max(3, np.searchsorted(np.cumsum(tweets), 0.999 * tweets.sum()) + 1)][:2000]
    lag = np.linspace(-1, 1, 201)
    own = {parameter.name: values[parameter.name] for parameter in TOPICS.parameters}
    curve = topic_mean_field((shown[:, None] + lag) * width, values["mean_degree"], **own)
    expected = np.average(curve, axis=1, weights=1 - np.abs(lag))
    axes.semilogy(shown * width, share[shown], ".", label="simulated")
    axes.semilogy(shown * width, expected, label="mean field")
    axes.set(xlabel="age of the topic", ylabel="mean share of all tweets")
    axes.legend()


def clusters(axes: Any, series: Columns) -> None:
    axes.plot(series["time"], series["users"], **_USERS_STYLE)
    for name in "largest", "second", "third":
        axes.plot(series["time"], series[name], linewidth=1, label=f"{name} cluster")
    axes.set(ylabel="users")
    _second_axis(axes, series, "clusters", "number of clusters")


def ratio(axes: Any, series: Columns) -> None:
    axes.plot(series["time"], series["users"], **_USERS_STYLE)
    axes.set(ylabel="users")
    _second_axis(axes, series, "ratio", "largest / second cluster")


def giant_share(axes: Any, series: Columns) -> None:
    axes.plot(series["time"], np.where(series["users"], series["users"], np.nan), ".-", **_USERS_STYLE)
    axes.plot(series["time"], series["adopters"], ".-", markersize=2, label="adopters so far")
    axes.set(ylabel="users", yscale="log")
    _second_axis(axes, series, "giant_share", "largest component's share", top=1)


def conductance(axes: Any, series: Columns) -> None:
    axes.plot(series["time"], series["users"], **_USERS_STYLE)
    axes.set(ylabel="users")
    _second_axis(axes, series, "conductance", "conductance", top=1)


def _second_axis(axes: Any, series: Columns, name: str, label: str, top: float = 0) -> None:
    right = axes.twinx()
    right.plot(series["time"], series[name], "k.-", linewidth=0.7, markersize=2, label=label)
    right.set(ylabel=label, ylim=(0, 1.03 * top or None))
    right.spines["right"].set_visible(True)
    axes.legend(
        handles=[*axes.lines, *right.lines],
        fontsize="x-small",
        ncols=3,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
    )


def _with_silences(analysis: TopicAnalysis, row: int) -> Columns:
    """A topic's series, with a row for the empty bin on each side of every active stretch."""
    series = analysis.series_at(row)
    time, width = series["time"], analysis.bin
    step: Any = np.timedelta64(round(width * 1e6), "us") if time.dtype.kind == "M" else width
    ends = np.flatnonzero(np.append(np.diff(time) > 1.5 * step, True))
    begins = np.append(0, ends[:-1] + 1)
    times = np.concatenate([time, time[begins] - step, time[ends] + step])
    order = np.argsort(times)
    before = np.concatenate([np.arange(len(time)), begins - 1, ends])[order]
    active = order < len(time)
    filled = {"time": times[order]}
    for name in "users", "clusters", "largest", "second", "third":
        filled[name] = np.where(active, series[name][before], 0)
    for name in "ratio", "conductance":
        filled[name] = np.where(active, series[name][before], np.nan)
    for name in "adopters", "giant_share":
        filled[name] = np.where(before >= 0, series[name][before], np.nan)
    return filled


def _label_time(axes: Any, analysis: TopicAnalysis) -> None:
    if analysis.series["time"].dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator(), tz="UTC"))
        axes.set_xlabel("time (UTC)")
    else:
        axes.set_xlabel(f"time ({analysis.time_unit})" if analysis.time_unit else "time")


def contrasting_rows(analysis: TopicAnalysis) -> list[int]:
    """The topic with the highest peak, and the widest of those with under a tenth of that peak
    or, failing them, the one with the median peak."""
    ranking, peak = analysis.ranking(), analysis.topics["peak"]
    minor = ranking[peak[ranking] < peak.max() / 10]
    other = minor[analysis.topics["spread"][minor].argmax()] if len(minor) else ranking[len(ranking) // 2]
    return list(dict.fromkeys([int(ranking[0]), int(other)]))


OF_ALL: dict[str, Panel] = {
    "evolution": evolution,
    "ranks": ranks,
    "spread-lifetime": spread_lifetime,
    "mean-field": mean_field,
}
OF_EACH: dict[str, TopicPanel] = {
    "clusters": clusters,
    "ratio": ratio,
    "giant-share": giant_share,
    "conductance": conductance,
}


def plot_topics(
    analysis: TopicAnalysis, path: PathLike, name: str = "overview", topics: Iterable[object] = ()
) -> None:
    """Draw one figure. Those of single topics show `topics`, or a viral and a non-viral one."""
    name = known_name(name, ["overview", *OF_ALL, *OF_EACH], "figure")
    if name in OF_EACH:
        rows = chosen_rows(analysis, topics)
        across = min(len(rows), 2)
        with figure(path, -(-len(rows) // across), across, (5.8, 4.3)) as axes:
            panels = np.atleast_1d(axes)
            for panel, row in zip(panels, rows, strict=False):
                OF_EACH[name](panel, _with_silences(analysis, row))
                panel.set_title(f"topic {literal(analysis.topics['topic'][row])}")
                _label_time(panel, analysis)
            for panel in panels[len(rows) :]:
                panel.set_visible(False)
    elif name in OF_ALL:
        with figure(path, panel=(7.5, 4.5)) as axes:
            OF_ALL[name](axes, analysis)
    else:
        names = _possible(analysis)
        with figure(path, *((2, 2) if len(names) == 4 else (1, 3))) as axes:
            for panel, each in zip(axes, names, strict=True):
                OF_ALL[each](panel, analysis)


def chosen_rows(analysis: TopicAnalysis, topics: Iterable[object]) -> list[int]:
    rows = analysis.rows_of([topics] if isinstance(topics, str) else topics)
    require(len(rows) <= MOST_TOPICS_SHOWN, f"a figure shows at most {MOST_TOPICS_SHOWN} topics")
    return rows or contrasting_rows(analysis)


def _possible(analysis: TopicAnalysis) -> list[str]:
    return [name for name in OF_ALL if analysis.parameters or name != "mean-field"]


def plot_all(
    analysis: TopicAnalysis, folder: PathLike, topics: Iterable[object] = (), ending: str = "png"
) -> list[Path]:
    paths = [Path(folder, f"{name}.{ending}") for name in (*_possible(analysis), *OF_EACH)]
    for path in paths:
        plot_topics(analysis, path, path.stem, topics)
    return paths
