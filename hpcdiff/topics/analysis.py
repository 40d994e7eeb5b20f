"""Each topic's lifetime, evolving and cumulative evolving graphs, and their measures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from hpcdiff._ext.topic_graphs import COLUMNS, GROUP, TopicGraphs
from hpcdiff.aliases import Columns, PathLike, TableSource
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.padding import padded_rows
from hpcdiff.graphs.sources import GraphSource, Network
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import split_options
from hpcdiff.report import Report
from hpcdiff.simulation.results import Results, read_results
from hpcdiff.topics.settings import Measuring, Reading
from hpcdiff.topics.sources import Activity, observed_activity, simulated_activity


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

    @public
    def rows_of(self, topics: Iterable[object]) -> list[int]:
        """The rows of these topics in the table `topics`."""
        row = {str(name): place for place, name in enumerate(self.topics["topic"].tolist())}
        several = isinstance(topics, Iterable) and not isinstance(topics, str)
        names = list(map(str, topics if several else [topics]))
        for name in names:
            require(name in row, f"unknown topic {name!r}; one that exists is {next(iter(row))!r}")
        return [row[name] for name in names]

    @public
    def series_at(self, row: int) -> Columns:
        start, stop = self.offset[row : row + 2]
        return {name: column[start:stop] for name, column in self.series.items()}

    def ranking(self) -> np.ndarray:
        """Rows by peak, then by spread, the highest first."""
        return np.lexsort((-self.topics["spread"], -self.topics["peak"]))

    @property
    def report(self) -> Report:
        """The counts, and the ten topics with the highest peaks."""
        shown = "topic", "peak", "spread", "lifetime", "peak_cluster_share", "giant_share"
        return Report(
            self.counts,
            topics=len(self.offset) - 1,
            bin=f"{self.bin:g}{self.time_unit or ''}",
            **{f"median_{name}": np.median(self.topics[name]) for name in shown[1:4]},
            highest_peaks=[
                {name: self.topics[name][row] for name in (*shown, "conductance")}
                for row in self.ranking()[:10]
            ],
        )


@public
def analyse_topics(
    source: Results | TableSource,
    follows: Network | TableSource | None = None,
    *,
    graph: GraphSource | None = None,
    comm: Comm = None,
    **options: object,
) -> TopicAnalysis:
    """Measure every topic, and the graphs that its users form over time.

    `source` is one `run` at one `point` of the topics model's results (or their file), or a
    table of (user, topic, time) rows. A table needs `follows`, whose rows or edges run from
    follower to followee, or a `graph` as `simulate` takes it, whose arcs run the other way.
    The `options` are those of `hpcdiff topics analyse`, such as `bin` and `user_column`.
    """
    measuring, reading = split_options(options, Measuring, Reading)
    chosen = Measuring(**measuring)

    def activity() -> Activity:
        if not isinstance(source, Results) and not is_hdf5(source):
            simulated = chosen.point or chosen.run
            require(not simulated, "point and run are for the results of a simulation")
            return observed_activity(source, follows, graph, chosen.bin, Reading(**reading))
        require(
            follows is None and graph is None and reading.keys() <= {"graph_seed"},
            "results hold their own graph and times, so leave out the options that read tables",
        )
        if isinstance(source, Results):
            return simulated_activity(source, chosen.point, chosen.run, chosen.bin)
        with read_results(cast(PathLike, source)) as results:
            return simulated_activity(results, chosen.point, chosen.run, chosen.bin)

    with joined(comm) as world:
        return world.on_root(lambda: measure_graphs(activity(), chosen.next_bin_only))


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
