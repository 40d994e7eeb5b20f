"""Tweets and who follows whom, from a simulation's results or from users' tables."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np

from hpcdiff.aliases import TableSource
from hpcdiff.durations import Duration, in_time_unit, parse_duration
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import GraphSource, Network, load_graph
from hpcdiff.io.tables.fields import Field
from hpcdiff.io.tables.social import FOLLOW_FIELDS, TIME_FIELD, USER_FIELD
from hpcdiff.memory import require_memory
from hpcdiff.rng import stream_key
from hpcdiff.simulation.results import Results
from hpcdiff.topics.cells import Cells
from hpcdiff.topics.process import Topics
from hpcdiff.topics.settings import Reading

POST_FIELDS = (
    USER_FIELD,
    Field("topic", "id", ("hashtag", "label", "cascade"), position=1, blanks=True),
    replace(TIME_FIELD, position=2),
)
_BYTES_PER_CELL = 400


@dataclass(frozen=True)
class Activity:
    cells: Cells
    follows: Graph  # Row u lists those whom u follows.
    names: np.ndarray  # of the cells' topics
    counts: dict[str, int]  # for the report
    dated: bool = False  # times are seconds since 1970, UTC
    time_unit: str | None = None
    birth: np.ndarray | None = None  # of simulated topics
    parameters: Mapping[str, Any] | None = None  # of the simulation

    def __post_init__(self) -> None:
        cells = len(self.cells.bin)
        require_memory(_BYTES_PER_CELL * cells, f"analysing {cells:,} cells", "use a wider bin")


def simulated_activity(results: Results, point: int, run: int, width: Duration | None) -> Activity:
    """A run whose tweets were not recorded is repeated, which is as quick as reading them."""
    require(results.model == "topics", f"these are results of {results.model}, not of topics")
    require(0 <= run < results.runs, f"runs are numbered 0 to {results.runs - 1}")
    stored = _rows_of_run(results, "topics", point, run)
    require(len(stored["topic"]), "no measured topic was tweeted in this run; simulate for longer")
    graph, values = results.graph(point), results.points[point]
    width = values["bin"] if width is None else width
    require(not parse_duration(width)[1], "simulated time has no unit; give the bin as a number")
    width = _width(width, None)
    measured = range(stored["topic"][0], stored["topic"][-1] + 1)
    if "tweets" in results.tables:
        table = _rows_of_run(results, "tweets", point, run)
        tweets = table["user"], table["topic"], table["time"]
    else:
        again = Topics(graph, values).tweets(stream_key(results.seed, "runs"), run)
        tweets = again.user, again.topic, again.time
    cells = Cells.gather(*tweets, width).of_topics(measured)
    measures = cells.measures()
    require(
        all(np.array_equal(measures[name], stored[name]) for name in ("tweets", "spread")),
        "this installation does not repeat the stored run; simulate again with --record tweets",
    )
    born = results["topics_born"][point * results.runs + run]
    counts = {"tweets": len(tweets[0]), "users": graph.nodes, "topics_born": int(born)}
    follows, values = graph.reversed(), {**values, "mean_degree": graph.arcs / graph.nodes}
    return Activity(cells, follows, cells.topics, counts, birth=stored["birth"], parameters=values)


def _rows_of_run(results: Results, table: str, point: int, run: int) -> dict[str, np.ndarray]:
    parts: dict[str, list[np.ndarray]] = {}
    for block in results.blocks(table, point, codes=True):
        runs = block.pop("run")
        start, stop = np.searchsorted(runs, [run, run + 1])
        for name, column in block.items():
            whole = stop - start == len(runs)
            parts.setdefault(name, []).append(column if whole else column[start:stop].copy())
        if stop < len(runs):
            break
    return {name: np.concatenate(parts.pop(name)) for name in list(parts)}


def observed_activity(
    posts: TableSource,
    follows: Network | TableSource | None,
    graph: GraphSource | None,
    width: Duration | None,
    options: Reading,
) -> Activity:
    from hpcdiff.io.tables.reader import read_table  # Simulated runs do without its slow imports.

    network = _follow_graph(follows, graph, options)
    table = read_table(posts, POST_FIELDS, options)
    width = _width(("1d" if table.time_unit else 1) if width is None else width, table.time_unit)
    number, network, absent = _numbered_as_in(network, table.id_text["user"])
    names = table.ids("topic")
    blank = int(names[0] == "")  # Ids are in order of length.
    require(len(names) > blank, "no post has a topic")
    user, topic, time = number[table["user"]], table["topic"], table["time"]
    if (time[1:] < time[:-1]).any():
        order = np.argsort(time)
        user, topic, time = user[order], topic[order], time[order]
    cells = Cells.gather(user, topic, time, width).of_topics(range(blank, len(names)))
    counts = {
        "tweets": len(user),
        "tweets_without_topic": len(user) - int(cells.tweets.sum()),
        "users": len(number),
        "users_absent_from_graph": absent,
        **table.unused,
    }
    return Activity(cells, network, names[cells.topics], counts, table.dated, table.time_unit)


def _width(width: Duration, time_unit: str | None) -> float:
    amount = in_time_unit(width, time_unit)
    require(amount > 0, "the bin must be longer than 0")
    return amount


def _numbered_as_in(graph: Graph, ids: Any) -> tuple[np.ndarray, Graph, int]:
    """Each id's node, the graph with a lone node for each id that it lacked, and their count."""
    import pyarrow.compute as pc

    from hpcdiff.io.ids import as_text

    known = as_text(np.arange(graph.nodes) if graph.ids is None else graph.ids)
    number = np.array(pc.index_in(ids, known).fill_null(-1), np.int32)
    absent = np.flatnonzero(number < 0)
    require(
        len(absent) < len(ids),
        f"no user who posts is in the graph: the posts have ids such as {ids[0].as_py()!r}, "
        f"and the graph such as {known[0].as_py()!r}",
    )
    number[absent] = graph.nodes + np.arange(len(absent))
    offset = np.pad(graph.offset, (0, len(absent)), "edge")
    return number, Graph(len(offset) - 1, offset, graph.target, graph.directed), len(absent)


def _follow_graph(
    follows: Network | TableSource | None, graph: GraphSource | None, options: Reading
) -> Graph:
    """The graph whose row u lists those whom u follows."""
    require(
        (follows is None) != (graph is None),
        "give either the follower graph (--follows) or a graph as `simulate` takes it (--graph)",
    )
    columns, second = (options.follower_column, options.followee_column), options.for_second_file()
    if graph is not None:
        require(not any(columns), "follower and followee columns are for --follows")
        loaded = load_graph(graph, options.directed, options.graph_seed, **asdict(second))
        return loaded.stored().reversed()
    require(options.directed is None, "`directed` is for --graph; follows are always directed")
    if isinstance(follows, Network):
        return load_graph(follows)
    from hpcdiff.io.tables.reader import read_table, with_choices

    table = read_table(cast(TableSource, follows), with_choices(FOLLOW_FIELDS, options), second)
    ids, ends = table.ids("follower"), (table["follower"], table["followee"])
    return Graph.from_edges(len(ids), *ends, directed=True, ids=ids)
