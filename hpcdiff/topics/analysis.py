"""Each topic's lifetime, evolving and cumulative evolving graphs, and their measures."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff._ext.topic_graphs import COLUMNS, GROUP, TopicGraphs
from hpcdiff.aliases import Columns
from hpcdiff.durations import Duration
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.padding import padded_rows
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.parallel.world import joined
from hpcdiff.simulation.results import Results, read_results
from hpcdiff.topics.sources import (
    Activity,
    follow_graph,
    observed_activity,
    simulated_activity,
)


@dataclass(frozen=True)
class TopicAnalysis:
    """The tables are dicts of arrays, which pandas.DataFrame and pyarrow.table accept."""

    topics: Columns  # a row for each topic
    series: Columns  # a row for each topic and bin with tweets
    offset: np.ndarray  # where each topic's rows begin in `series`, and an end
    bin: float  # on the data's clock, which is seconds for dates
    time_unit: str | None
    counts: dict[str, int]
    parameters: dict[str, Any] | None  # of the simulation, if it was one

    def __repr__(self) -> str:
        return f"TopicAnalysis({len(self.offset) - 1} topics, {self.counts['tweets']} tweets)"

    def rows_of(self, topics: Iterable[object]) -> list[int]:
        """The rows of these topics in the table `topics`."""
        row = {str(name): place for place, name in enumerate(self.topics["topic"].tolist())}
        names = list(map(str, topics))
        for name in names:
            require(name in row, f"unknown topic {name!r}; one that exists is {next(iter(row))!r}")
        return [row[name] for name in names]

    def series_at(self, row: int) -> Columns:
        start, stop = self.offset[row : row + 2]
        return {name: column[start:stop] for name, column in self.series.items()}

    def ranking(self) -> np.ndarray:
        """Rows by peak, then by spread, the highest first."""
        return np.lexsort((-self.topics["spread"], -self.topics["peak"]))

    def summary(self, top: int = 10) -> dict[str, Any]:
        """The counts, and the topics with the highest peaks."""
        shown = "topic", "peak", "spread", "lifetime", "peak_cluster_share", "giant_share"
        return {
            **self.counts,
            "topics": len(self.offset) - 1,
            "bin": f"{self.bin:g}{self.time_unit or ''}",
            **{f"median_{name}": np.median(self.topics[name]) for name in shown[1:4]},
            "highest_peaks": [
                {name: self.topics[name][row] for name in (*shown, "conductance")}
                for row in self.ranking()[:top]
            ],
        }


def analyse_topics(
    source: Any,
    follows: Any = None,
    *,
    graph: Any = None,
    directed: bool | None = None,
    graph_seed: int = 0,
    bin: Duration | None = None,
    next_bin_only: bool = False,
    point: int = 0,
    run: int = 0,
    time_unit: str | None = None,
    date_format: str | None = None,
    user_column: str | int | None = None,
    topic_column: str | int | None = None,
    time_column: str | int | None = None,
    follower_column: str | int | None = None,
    followee_column: str | int | None = None,
    comm: Any = None,
) -> TopicAnalysis:
    """Measure every topic, and the graphs that its users form over time.

    `source` is one `run` at one `point` of the topics model's results (or their file), or a
    table of (user, topic, time) rows. A table needs `follows`, whose rows or edges run from
    follower to followee, or a `graph` as `simulate` takes it, whose arcs run the other way.
    With `next_bin_only`, the cumulative graph links only tweets that are one bin apart.
    """
    in_posts = {"user": user_column, "topic": topic_column, "time": time_column}
    in_follows = {"follower": follower_column, "followee": followee_column}

    def activity() -> Activity:
        if not isinstance(source, Results) and not is_hdf5(source):
            require(not point and not run, "point and run are for the results of a simulation")
            network = follow_graph(follows, graph, directed, in_follows, graph_seed)
            return observed_activity(source, network, bin, in_posts, time_unit, date_format)
        for_tables = follows, graph, directed, time_unit, date_format
        require(
            all(v is None for v in (*for_tables, *in_posts.values(), *in_follows.values())),
            "results hold their own graph and times, so leave out the options that read tables",
        )
        with (
            nullcontext(source) if isinstance(source, Results) else read_results(source) as results
        ):
            return simulated_activity(results, point, run, bin)

    with joined(comm) as world:
        return world.on_root(lambda: measure_graphs(activity(), next_bin_only))


def measure_graphs(activity: Activity, next_bin_only: bool = False) -> TopicAnalysis:
    cells, follows = activity.cells, activity.follows
    sizes = len(cells.topics), len(cells.bin), len(cells.bin)
    rows = [np.zeros((size, len(COLUMNS)), np.int64) for size in sizes]
    member_offset = np.append(0, np.cumsum(cells.users))
    _kernel(follows).measure(
        cells.offset, cells.bin, member_offset, cells.members, next_bin_only, *rows
    )
    lifetime, evolving, cumulative = (dict(zip(COLUMNS, part.T, strict=True)) for part in rows)
    adopters = cells.running_total(cells.new_users)
    so_far = {name: cells.running_total(cumulative[name]) for name in COLUMNS[-2:]}
    series = {
        "topic": cells.spread_over_cells(activity.names),
        "time": cells.time,
        "tweets": cells.tweets,
        "users": cells.users,
        **{name: evolving[name] for name in ("clusters", "largest", "second", "third")},
        "ratio": evolving["largest"] / np.maximum(evolving["second"], 1),
        "conductance": _conductance(evolving, follows),
        "adopters": adopters,
        "cumulative_clusters": cumulative["clusters"],
        "cumulative_largest": cumulative["largest"],
        "giant_share": cumulative["largest"] / adopters,
        "cumulative_conductance": _conductance(so_far, follows),
    }
    measures = cells.measures()
    topics = {
        "topic": activity.names,
        **({} if activity.birth is None else {"birth": activity.birth}),
        **measures,
        "peak_cluster_share": evolving["largest"][cells.at_peak()] / measures["peak"],
        "giant_share": series["giant_share"][cells.offset[1:] - 1],
        "lifetime_edges": lifetime["edges"],
        "lifetime_clusters": lifetime["clusters"],
        "lifetime_largest": lifetime["largest"],
        "lifetime_second": lifetime["second"],
        "conductance": _conductance(lifetime, follows),
    }
    if activity.dated:
        unit, ticks = ("s", 1) if cells.width.is_integer() else ("us", 1e6)
        for table, name in (series, "time"), (topics, "first_time"), (topics, "peak_time"):
            table[name] = np.rint(table[name] * ticks).astype(np.int64).view(f"datetime64[{unit}]")
    counts = {**activity.counts, "edges": follows.edges}
    parameters = None if activity.parameters is None else dict(activity.parameters)
    return TopicAnalysis(
        topics, series, cells.offset, cells.width, activity.time_unit, counts, parameters
    )


def _kernel(follows: Graph) -> TopicGraphs:
    degree, every = follows.out_degree(), padded_rows(follows, GROUP)
    if follows.directed:
        return TopicGraphs(degree, every, every)
    lower = follows.target < follows.source()
    offset = np.append(0, np.cumsum(lower))[follows.offset]
    half = Graph(follows.nodes, offset, follows.target[lower], directed=True)
    return TopicGraphs(degree, every, padded_rows(half, GROUP))


def _conductance(induced: Columns, follows: Graph) -> np.ndarray:
    """The share of a set's arcs that leave it; NaN if it has none."""
    inside = induced["edges"] * (1 if follows.directed else 2)
    with np.errstate(invalid="ignore"):
        return (induced["arcs_from_members"] - inside) / induced["arcs_from_members"]
