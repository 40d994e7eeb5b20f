"""Figures of topics and of the graphs that their users form."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.aliases import Axes, Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.parameters import known_name
from hpcdiff.plots.figure import literal, new_figure
from hpcdiff.plots.panels import Panel, draw_panels
from hpcdiff.topics.analysis import TopicAnalysis
from hpcdiff.topics.process import mean_share

MOST_TOPICS_SHOWN = 6
_MOST_POINTS = 20_000
_BODY = 0.95  # of a topic's tweets; stragglers would squeeze the rest of a real topic to a line


def evolution(axes: Axes, analysis: TopicAnalysis) -> None:
    rows = analysis.ranking()[:60]
    curves = [_drawn_series(analysis, row)[0] for row in rows]
    span = np.ptp(np.concatenate([curve["bin"] for curve in curves]))
    apart = span > 50 * max(np.ptp(curve["bin"]) for curve in curves[:6])
    for rank, curve in enumerate(curves):
        time = curve["bin"] - curve["bin"][0] - 1 if apart else curve["time"]
        style: dict[str, Any] = {"zorder": 3} if rank < 6 else {"color": "0.7", "linewidth": 0.6}
        axes.plot(time, curve["users"], **style)
    axes.set(ylabel="users in the bin", title=f"The {len(rows)} topics with the highest peaks")
    axes.set_ylim(0, 1.25 * analysis.topics["peak"].max())
    if apart:
        axes.set_xlabel("bins since the topic's first tweet")
        axes.set_xlim(-1, max(np.ptp(curve["bin"]) for curve in curves[:6]))
    else:
        _label_time(axes, analysis)
    labels = list(map(literal, analysis.topics["topic"][rows[:6]]))
    axes.legend(axes.lines[:6], labels, fontsize="x-small", ncols=3, loc="upper center")


def ranks(axes: Axes, analysis: TopicAnalysis) -> None:
    count = len(analysis.topics["peak"])
    rank = np.unique(np.geomspace(1, count, _MOST_POINTS).round().astype(np.int64))
    for name, unit in ("spread", "users"), ("peak", "users"), ("lifetime", "bins"):
        falling = np.sort(analysis.topics[name])[::-1]
        axes.loglog(rank, falling[rank - 1], ".", markersize=3, label=f"{name} ({unit})")
    axes.set(xlabel="rank of the topic", ylabel="size")
    axes.legend(markerscale=3)


def spread_lifetime(axes: Axes, analysis: TopicAnalysis) -> None:
    from matplotlib.ticker import LogFormatter

    pairs = np.unique(analysis.topics["lifetime"] + 1j * analysis.topics["spread"])
    axes.loglog(pairs.real, pairs.imag, ".", alpha=0.5, rasterized=len(pairs) > _MOST_POINTS)
    axes.set(xlabel="lifetime (bins)", ylabel="spread (users)")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(LogFormatter())
        axis.set_minor_formatter(LogFormatter())


def mean_field(axes: Axes, analysis: TopicAnalysis) -> None:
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
    curve = mean_share((shown[:, None] + lag) * width, values["mean_degree"], values)
    expected = np.average(curve, axis=1, weights=1 - np.abs(lag))
    axes.semilogy(shown * width, share[shown], ".", label="simulated")
    axes.semilogy(shown * width, expected, label="mean field")
    axes.set(xlabel="age of the topic", ylabel="mean share of all tweets")
    axes.legend()


def _drawn_series(analysis: TopicAnalysis, row: int) -> tuple[Columns, bool]:
    """A topic's series with the empty bin on each side of every active stretch, and whether
    a long tail was left out."""
    series, width = analysis.series_at(row), analysis.bin
    time, dated = series["time"], series["time"].dtype.kind == "M"
    step: Any = np.timedelta64(round(width * 1e6), "us") if dated else width
    bins = np.rint((time - analysis.series["time"][0]) / step).astype(np.int64)
    body = np.searchsorted(np.cumsum(series["tweets"]), _BODY * series["tweets"].sum())
    cut = bool(bins[-1] - bins[0] > 4 * (bins[body] - bins[0]) + 20)
    kept = bins[bins <= bins[body] + 5] if cut else bins
    drawn = np.unique([kept - 1, kept, kept + 1])
    times = time[0] + (drawn - bins[0]) * step
    watched = times <= analysis.series["time"].max() + step / 2
    drawn, filled = drawn[watched], {"bin": drawn[watched], "time": times[watched]}
    latest = np.searchsorted(bins, drawn, "right") - 1
    active = bins[latest] == drawn
    for name in "users", "clusters", "largest", "second", "third":
        filled[name] = np.where(active, series[name][latest], 0)
    for name in "ratio", "conductance":
        filled[name] = np.where(active, series[name][latest], np.nan)
    for name in "adopters", "giant_share", "cumulative_conductance":
        filled[name] = np.where(latest >= 0, series[name][latest], np.nan)
    return filled, cut


def _one_topic(upper: Axes, lower: Axes, analysis: TopicAnalysis, row: int, name: str) -> None:
    """Users above, and a measure of their graph below."""
    series, cut = _drawn_series(analysis, row)
    with_users, measures, label = OF_EACH[name]
    upper.fill_between(series["time"], series["users"], color="0.8", label="users in the bin")
    for axes, lines in (upper, with_users), (lower, measures):
        for column, text in lines.items():
            axes.plot(series["time"], series[column], ".-", markersize=2, linewidth=0.8, label=text)
    tail = ", without its tail" if cut else ""
    title = f"topic {literal(analysis.topics['topic'][row])}{tail}"
    upper.set(title=title, ylabel="users", yscale="log" if name == "giant-share" else "linear")
    upper.legend(fontsize="x-small")
    upper.sharex(lower)
    upper.tick_params(labelbottom=False)
    lower.set_ylabel(label)
    lower.set_ylim(0, 1.03 if name in ("giant-share", "conductance") else None)
    if len(measures) > 1:
        lower.legend(fontsize="x-small")
    _label_time(lower, analysis)
    upper.xaxis.get_offset_text().set_visible(False)


def _label_time(axes: Axes, analysis: TopicAnalysis) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if analysis.series["time"].dtype.kind == "M":
        axes.xaxis.set_major_formatter(
            ConciseDateFormatter(axes.xaxis.get_major_locator(), tz="UTC")
        )
        axes.set_xlabel("time (UTC)")
    else:
        axes.set_xlabel(f"time ({analysis.time_unit})" if analysis.time_unit else "time")


def contrasting_rows(analysis: TopicAnalysis) -> list[int]:
    """The topic with the highest peak, and the widest that ended with under a tenth of that peak
    or, if there is none, the one with the median peak."""
    ranking, peak, time = analysis.ranking(), analysis.topics["peak"], analysis.series["time"]
    minor = (peak < peak.max() / 10) & (time[analysis.offset[1:] - 1] < time.max())
    widest = (analysis.topics["spread"] * minor).argmax()
    other = widest if minor.any() else ranking[len(ranking) // 2]
    return list(dict.fromkeys([int(ranking[0]), int(other)]))


OF_ALL: dict[str, Panel[TopicAnalysis]] = {
    "evolution": evolution,
    "ranks": ranks,
    "spread-lifetime": spread_lifetime,
    "mean-field": mean_field,
}
# The lines drawn with the users, the lines drawn below them, and the lower axis's label.
OF_EACH: dict[str, tuple[dict[str, str], dict[str, str], str]] = {
    "clusters": (
        {name: f"{name} cluster" for name in ("largest", "second", "third")},
        {"clusters": ""},
        "number of clusters",
    ),
    "ratio": ({}, {"ratio": ""}, "largest / second cluster"),
    "giant-share": (
        {"adopters": "adopters so far"},
        {"giant_share": ""},
        "giant component's share",
    ),
    "conductance": (
        {},
        {"conductance": "users in the bin", "cumulative_conductance": "adopters so far"},
        "conductance",
    ),
}


@public
def plot_topics(
    analysis: TopicAnalysis,
    path: PathLike | None = None,
    name: str = "overview",
    topics: Iterable[object] = (),
) -> Figure:
    """Draw one figure. Those of single topics show `topics`, or a viral and a non-viral one."""
    require(isinstance(analysis, TopicAnalysis), "analysis must be what analyse_topics returns")
    name = known_name(name, ["overview", *OF_ALL, *OF_EACH], "figure")
    if name in OF_EACH:
        rows = chosen_rows(analysis, topics)
        with new_figure(path, 2 * len(rows), len(rows), (5.8, 2.8)) as (figure, panels):
            for place, row in enumerate(rows):
                _one_topic(panels[place], panels[len(rows) + place], analysis, row, name)
        return figure
    if name == "overview":
        return draw_panels(_possible(analysis), analysis, path, None)
    with new_figure(path, size=(7.5, 4.5)) as (figure, (axes,)):
        OF_ALL[name](axes, analysis)
    return figure


def chosen_rows(analysis: TopicAnalysis, topics: Iterable[object]) -> list[int]:
    rows = analysis.rows_of(topics)
    require(len(rows) <= MOST_TOPICS_SHOWN, f"a figure shows at most {MOST_TOPICS_SHOWN} topics")
    return rows or contrasting_rows(analysis)


def _possible(analysis: TopicAnalysis) -> dict[str, Panel[TopicAnalysis]]:
    return {k: panel for k, panel in OF_ALL.items() if analysis.parameters or k != "mean-field"}


def plot_all(
    analysis: TopicAnalysis, folder: PathLike, topics: Iterable[object] = (), ending: str = "png"
) -> list[str]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder, f"{name}.{ending}") for name in (*_possible(analysis), *OF_EACH)]
    for path in paths:
        plot_topics(analysis, path, path.stem, topics)
    return list(map(str, paths))
