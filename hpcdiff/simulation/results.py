"""What a simulation or a sweep found: tidy tables, in memory or in their HDF5 file."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hpcdiff.aliases import Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.storage.hdf5 import open_file, read_parameters, read_text
from hpcdiff.parallel.world import World
from hpcdiff.parameters import known_name
from hpcdiff.report import Report
from hpcdiff.simulation.assembly import Store
from hpcdiff.simulation.batches import joined_columns
from hpcdiff.simulation.declaration import KIND
from hpcdiff.simulation.intervals import describe

_BLOCK_ROWS = 2**19
_MOST_POINTS_REPORTED = 40

# named(names, codes) is the column names[codes]. No names: the codes' digits. Code -1: no value.
type Naming = Callable[[np.ndarray | None, np.ndarray], Any]


def _texts(names: np.ndarray | None, codes: np.ndarray) -> np.ndarray:
    if names is None:
        present, places = np.unique(codes, return_inverse=True)
        texts = np.array(list(map(str, present.tolist())), dtype=object)[places]
    else:
        texts = names[codes]
    texts[codes < 0] = None
    return texts


class Results:
    """Tables are dicts of arrays, which pandas.DataFrame and pyarrow.table accept as they are."""

    def __init__(self, store: Store, header: Mapping[str, Any], layout: Mapping[str, Any]) -> None:
        self._store, self._layout = store, layout["tables"]
        self.header = header  # all that was asked for
        self.model: str = header["model"]
        self.runs: int = header["runs"]  # at each point
        self.seed: int = header["seed"]
        self.grid: dict[str, list[Any]] = header["grid"]
        self.labels = {key: np.array(names, object) for key, names in layout["labels"].items()}
        self.graphs: list[dict[str, Any]] = layout["graphs"]  # the size of each
        self._columns: dict[str, Any] = {}
        self._ids: tuple[int, np.ndarray] | None = None

    def __repr__(self) -> str:
        size = f"{len(self.points)} points of {self.runs} runs"
        return f"Results({self.model}, {size}, tables: {', '.join(self.tables)})"

    def __getitem__(self, column: str) -> np.ndarray:
        """One column of the table of runs, such as "size", for all points in turn."""
        return self._column("runs", known_name(column, self.columns("runs"), "column"))[:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not isinstance(self._store, dict):
            self._store.close()

    @cached_property
    def points(self) -> list[dict[str, Any]]:
        """The value of every parameter at each point."""
        return [json.loads(text) for text in read_text(self._store["points/parameters"])]

    @property
    def tables(self) -> list[str]:
        return [*self._layout, "summary"]

    @property
    def report(self) -> Report:
        """What `simulate` and `sweep` print: one point's measures, or a small grid's means."""
        report = Report(model=self.model, runs=self.runs)
        if len(self.graphs) == 1:
            report["graph"] = {k: v for k, v in self.graphs[0].items() if v or k == "directed"}
        if not self.grid:
            measures = [{"measure": name, **row} for name, row in self.describe().items()]
            return Report(report, measures=measures)
        report["points"] = len(self.points)
        if len(self.points) <= _MOST_POINTS_REPORTED:
            shown = [name for name in self._summary if name in self.grid or name.endswith("_mean")]
            rows = zip(*(self._summary[name].tolist() for name in shown), strict=True)
            report["means"] = [dict(zip(shown, row, strict=True)) for row in rows]
        return report

    def columns(self, name: str) -> list[str]:
        return self._layout[name]["columns"]

    def rows(self, name: str) -> int:
        return len(self.points) if name == "summary" else int(self._offsets[name][-1])

    @public
    def table(self, name: str = "runs", point: int | None = None, codes: bool = False) -> Columns:
        """A table for one point or, led by the parameters that vary, for all.

        With `codes`, nodes and labels stay numbers.
        """
        return joined_columns(list(self.blocks(name, point, codes)))

    def summary(self) -> Columns:
        """For each point and measure: the mean, its 95% interval and the standard deviation."""
        return dict(self._summary)

    @cached_property
    def _summary(self) -> Columns:
        rows = [self.describe(point) for point in range(len(self.points))]
        columns = {**self._varied, "runs": np.full(len(rows), self.runs)}
        for measure, statistics in rows[0].items():
            for name in statistics:
                columns[f"{measure}_{name}"] = np.array([row[measure][name] for row in rows])
        return columns

    @public
    def describe(self, point: int = 0) -> dict[str, dict[str, float]]:
        """One point's summary, by measure. A labelled measure gives the share of each label."""
        described = {}
        slices = self._slices("runs", range(point, point + 1))
        for name in self.columns("runs")[1:]:
            column = self._column("runs", name)
            if name not in self.labels:
                described[name] = describe(column[rows] for rows in slices)
            for code, label in enumerate(self.labels.get(name, ())):
                described[f"{name}_{label}"] = describe(column[rows] == code for rows in slices)
        return described

    @public
    def blocks(
        self, name: str, point: int | None = None, codes: bool = False, named: Naming = _texts
    ) -> Iterator[Columns]:
        """The same rows as `table`, in pieces of bounded size."""
        name = known_name(name, self.tables, "recorded table")
        if name == "summary":
            rows = slice(None) if point is None else slice(point, point + 1)
            yield {key: column[rows] for key, column in self._summary.items()}
            return
        for points in self._sharing_ids() if point is None else [range(point, point + 1)]:
            for rows in self._slices(name, points):
                block = {key: self._column(name, key)[rows] for key in self.columns(name)}
                for key in () if codes else block:
                    if key in self.labels:
                        block[key] = named(self.labels[key], block[key])
                    elif key in self._layout[name]["nodes"]:
                        block[key] = named(self.node_ids(points[0]), block[key])
                if point is None and self.grid:
                    block = self._with_parameters(block, name, rows, named)
                yield block

    def _sharing_ids(self) -> list[range]:
        """Stretches of points that have one graph."""
        graphs = self._store["points/graph"][:] if "points/graph" in self._store else [0]
        cuts = [0, *(np.flatnonzero(np.diff(graphs)) + 1), len(self.points)]
        return [range(*ends) for ends in pairwise(cuts)]

    def _with_parameters(self, block: Columns, name: str, rows: slice, named: Naming) -> Columns:
        counts = np.diff(self._offsets[name].clip(rows.start, rows.stop))
        point = np.arange(len(counts)).repeat(counts)
        if "cascade" in block:  # Whoever trains on several points needs their runs apart.
            block["cascade"] = block["cascade"] + point * self.runs
        return {
            f"{key}_parameter" if key in block else key: (
                named(values, point) if values.dtype == object else values[point]
            )
            for key, values in self._varied.items()
        } | block

    @public
    def graph(self, point: int = 0) -> Graph:
        """The graph of a point, if a recorded table is one that keeps it."""
        kept = "graphs/0/offset" in self._store
        require(kept, "these results do not hold their graph; record a table that keeps it")
        group = f"graphs/{self._store['points/graph'][point]}"
        offset, target = self._store[f"{group}/offset"][:], self._store[f"{group}/target"][:]
        directed = bool(self._store[f"{group}/directed"][()])
        return Graph(len(offset) - 1, offset, target, directed, self.node_ids(point))

    @public
    def node_ids(self, point: int = 0) -> np.ndarray | None:
        """The id of each node number, or None if the numbers are the ids."""
        if "points/graph" not in self._store:
            return None
        number = int(self._store["points/graph"][point])
        if f"graphs/{number}/id" not in self._store:
            return None
        if self._ids is None or self._ids[0] != number:
            self._ids = number, read_text(self._store[f"graphs/{number}/id"])
        return self._ids[1]

    @public
    def export(self, path: PathLike, table: str = "runs") -> int:
        """Write a table as CSV or Parquet, and return its rows."""
        from hpcdiff.simulation.export import export_table

        return export_table(self, table, path)

    @public
    def plot(self, path: PathLike | None = None, figure: str | None = None) -> Figure:
        """Draw one of the model's figures; by default, its first."""
        from hpcdiff.simulation.figures import draw

        return draw(self, path, figure)

    @cached_property
    def _offsets(self) -> dict[str, np.ndarray]:
        return {name: self._store[f"offsets/{name}"][:] for name in self._layout}

    @cached_property
    def _varied(self) -> Columns:
        columns = {}
        for name in self.grid:
            values = [point[name] for point in self.points]
            if any(isinstance(value, str | list) for value in values):
                texts = [",".join(map(str, v)) if isinstance(v, list) else str(v) for v in values]
                columns[name] = np.array(texts, dtype=object)
            else:
                columns[name] = np.array([np.nan if value is None else value for value in values])
        return columns

    def _column(self, table: str, name: str) -> Any:
        path = f"tables/{table}/{name}"
        if path not in self._columns:
            self._columns[path] = self._store[path]
        return self._columns[path]

    def _slices(self, name: str, points: range) -> list[slice]:
        last = len(self.points) - 1
        require(0 <= points[0] <= last, f"there is no point {points[0]}; they are 0 to {last}")
        start, stop = self._offsets[name][[points.start, points.stop]].tolist()
        starts = range(start, max(stop, start + 1), _BLOCK_ROWS)
        return [slice(first, min(first + _BLOCK_ROWS, stop)) for first in starts]


@public
def read_results(path: PathLike) -> Results:
    """The results in a file, read on demand. Use them in a `with` block to close the file."""
    return open_results(path, World())


def open_results(path: PathLike, world: World) -> Results:
    """As `read_results`, on every rank at once."""
    file = open_file(path, KIND, world=world)
    return Results(file, read_parameters(file), json.loads(file.attrs["layout"]))
