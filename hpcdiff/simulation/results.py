"""What a simulation or a sweep found: tidy tables, in memory or in their HDF5 file."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike
from hpcdiff.io.hdf5 import open_file, read_parameters, read_text
from hpcdiff.simulation.assembly import Store, joined_columns
from hpcdiff.simulation.graph import Graph
from hpcdiff.simulation.intervals import describe
from hpcdiff.simulation.model import Columns
from hpcdiff.simulation.parameters import known_name

KIND = "sweep"
_BLOCK_ROWS = 2**19


class Results:
    """Tables are dicts of arrays, which pandas.DataFrame and pyarrow.table accept as they are."""

    def __init__(self, store: Store, header: Mapping[str, Any], layout: Mapping[str, Any]) -> None:
        self._store, self._layout = store, layout["tables"]
        self.model: str = header["model"]
        self.runs: int = header["runs"]  # at each point
        self.seed: int = header["seed"]
        self.grid: dict[str, list[Any]] = header["grid"]
        self.labels: dict[str, list[str]] = layout["labels"]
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
        return ["summary", *self._layout]

    def columns(self, name: str) -> list[str]:
        return self._layout[name]["columns"]

    def rows(self, name: str) -> int:
        return len(self.points) if name == "summary" else int(self._offsets[name][-1])

    def table(self, name: str = "runs", point: int | None = None, codes: bool = False) -> Columns:
        """A table for one point, or for all, led by the parameters that vary.

        With `codes`, nodes and labels stay numbers.
        """
        return joined_columns(list(self.blocks(name, point, codes)))

    def summary(self) -> Columns:
        """For each point and measure: the mean, its 95% interval and the standard deviation."""
        rows = [self.describe(point) for point in range(len(self.points))]
        columns = {name: np.array(values) for name, values in self._varied.items()}
        columns["runs"] = np.full(len(rows), self.runs)
        for measure, statistics in rows[0].items():
            for name in statistics:
                columns[f"{measure}_{name}"] = np.array([row[measure][name] for row in rows])
        return columns

    def describe(self, point: int = 0) -> dict[str, dict[str, float]]:
        """One point's summary, by measure. A labelled measure gives the share of each label."""
        described = {}
        slices = self._slices("runs", point)
        for name in self.columns("runs")[1:]:
            column = self._column("runs", name)
            if name not in self.labels:
                described[name] = describe(column[rows] for rows in slices)
            for code, label in enumerate(self.labels.get(name, ())):
                described[f"{name}_{label}"] = describe(column[rows] == code for rows in slices)
        return described

    def blocks(self, name: str, point: int | None = None, codes: bool = False) -> Iterator[Columns]:
        """The same rows as `table`, in pieces of bounded size."""
        name = known_name(name, self.tables, "table (it may not have been recorded)")
        if name == "summary":
            rows = slice(None) if point is None else slice(point, point + 1)
            yield {key: column[rows] for key, column in self.summary().items()}
            return
        for each in range(len(self.points)) if point is None else [point]:
            for rows in self._slices(name, each):
                block = {key: self._column(name, key)[rows] for key in self.columns(name)}
                if not codes:
                    block = {key: self._named(name, key, each, block[key]) for key in block}
                if "cascade" in block:  # Whoever trains on several points needs them apart.
                    block["cascade"] = block["cascade"] + each * self.runs
                count = rows.stop - rows.start
                varied = self._varied if point is None else {}
                yield {
                    key: values[each : each + 1].repeat(count) for key, values in varied.items()
                } | block

    def graph(self, point: int = 0) -> Graph:
        """The graph of a point, if a recorded table is one that keeps it."""
        kept = "graphs/0/offset" in self._store
        require(kept, "these results do not hold their graph; record a table that keeps it")
        group = f"graphs/{self._store['points/graph'][point]}"
        offset, target = self._store[f"{group}/offset"][:], self._store[f"{group}/target"][:]
        directed = bool(self._store[f"{group}/directed"][()])
        return Graph(len(offset) - 1, offset, target, directed, self.node_ids(point))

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

    def export(self, path: PathLike, table: str = "runs") -> int:
        """Write a table as CSV or Parquet, and return its rows."""
        from hpcdiff.simulation.export import export_table

        return export_table(self, table, path)

    def plot(self, path: PathLike, figure: str | None = None) -> None:
        import importlib

        importlib.import_module("hpcdiff.plots.sweep").draw(self, path, figure)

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

    def _slices(self, name: str, point: int) -> list[slice]:
        require(0 <= point < len(self.points), f"points are numbered 0 to {len(self.points) - 1}")
        start, stop = self._offsets[name][point : point + 2].tolist()
        starts = range(start, max(stop, start + 1), _BLOCK_ROWS)
        return [slice(first, min(first + _BLOCK_ROWS, stop)) for first in starts]

    def _named(self, table: str, column: str, point: int, codes: np.ndarray) -> np.ndarray:
        if column in self.labels:
            return np.array(self.labels[column], dtype=object)[codes]
        if column not in self._layout[table]["nodes"]:
            return codes
        ids = self.node_ids(point)
        if ids is None:
            present, places = np.unique(codes, return_inverse=True)
            names = np.array(list(map(str, present.tolist())), dtype=object)[places]
        else:
            names = ids[codes]
        names[codes < 0] = None
        return names


def read_results(path: PathLike) -> Results:
    """The results in a file, read on demand. Use them in a `with` block to close the file."""
    file = open_file(path, KIND)
    return Results(file, read_parameters(file), json.loads(file.attrs["layout"]))


def names_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".hdf")
