"""Batches, taken in order, become the tables of a sweep's results."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import h5py
import numpy as np

from hpcdiff.aliases import Columns
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.storage.hdf5 import write_text
from hpcdiff.simulation.batches import add_totals, joined_columns
from hpcdiff.simulation.intervals import mean_interval, share_interval
from hpcdiff.simulation.model import Batch, Table, Total
from hpcdiff.simulation.plan import Plan
from hpcdiff.simulation.schedule import Task

type Store = h5py.File | dict[str, np.ndarray]  # with the same keys

_BUFFER_BYTES = 2**22
_CHUNK_ROWS = 2**16


class _GrowingTable:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._waiting: list[Columns] = []
        self._waiting_bytes = self._rows = 0
        self._offset = [0]
        self.columns: list[str] = []

    def append(self, columns: Columns) -> None:
        self.columns = list(columns)
        self._waiting.append(columns)
        self._rows += len(columns[self.columns[0]])
        self._waiting_bytes += sum(column.nbytes for column in columns.values())
        if self._waiting_bytes > _BUFFER_BYTES and isinstance(self._store, h5py.File):
            self._flush()

    def end_point(self) -> None:
        self._offset.append(self._rows)

    def close(self) -> None:
        if self._waiting:
            self._flush()
        self._store[f"offsets/{self._name}"] = np.array(self._offset)

    def _flush(self) -> None:
        for name, values in joined_columns(self._waiting).items():
            path = f"tables/{self._name}/{name}"
            if path in self._store:
                dataset: h5py.Dataset = self._store[path]
                dataset.resize((self._rows,))
                dataset[self._rows - len(values) :] = values
            elif self._waiting_bytes > _BUFFER_BYTES and isinstance(self._store, h5py.File):
                self._store.create_dataset(
                    path, data=values, maxshape=(None,), chunks=(_CHUNK_ROWS,)
                )
            else:
                self._store[path] = values
        self._waiting, self._waiting_bytes = [], 0


def write_tables(
    store: Store, plan: Plan, batches: Iterable[tuple[Task, Batch]]
) -> dict[str, dict[str, Any]]:
    """Write every table, and return what a reader must know of each."""
    tables = {name: _GrowingTable(store, name) for name in ("runs", *plan.record)}
    outputs = plan.model.outputs
    for point, parts in itertools.groupby(batches, key=lambda part: part[0].point):
        totals: Columns = {}
        for (_, first, runs), batch in parts:
            tables["runs"].append({"run": np.arange(first, first + runs), **batch.scalars})
            for name in tables.keys() & batch.tables.keys():
                tables[name].append(batch.tables[name])
            add_totals(totals, batch.totals)
        for name in plan.record:
            if isinstance(total := outputs[name], Total):
                tables[name].append(_means(total, totals[name], plan.runs, plan.points[point]))
        for table in tables.values():
            table.end_point()
    layout = {}
    for name, table in tables.items():
        table.close()
        nodes = outputs[name].nodes if name in outputs else ()
        layout[name] = {"columns": table.columns, "nodes": list(nodes)}
    return layout


def _means(total: Total, array: np.ndarray, runs: int, values: Mapping[str, Any]) -> Columns:
    sums = array[0] if array.ndim == 2 else array
    index = np.arange(len(sums)) * (values[total.step] if total.step else 1)
    columns = {total.index: index, total.value: sums / runs}
    if total.indicator:
        columns["low"], columns["high"] = share_interval(sums, runs)
    elif array.ndim == 2:
        columns["low"], columns["high"] = mean_interval(sums, array[1], runs)
    return {**columns, "total": sums}


def write_graphs(
    store: Store, plan: Plan, graph_of_point: Sequence[int], graph: Callable[[int], Graph]
) -> None:
    """Keep what the recorded tables need of each graph: its ids, or all of it."""
    outputs = [plan.model.outputs[name] for name in plan.record]
    whole = any(isinstance(output, Table) and output.keeps_graph for output in outputs)
    if not graph_of_point or not (whole or any(output.nodes for output in outputs)):
        return
    store["points/graph"] = np.array(graph_of_point)
    for number in range(max(graph_of_point) + 1):
        one = graph(number)
        if one.ids is not None:
            store_text(store, f"graphs/{number}/id", one.ids)
        if whole:
            stored = one.stored()
            store[f"graphs/{number}/offset"] = stored.offset
            store[f"graphs/{number}/target"] = stored.target
            store[f"graphs/{number}/directed"] = np.array(one.directed)


def store_text(store: Store, path: str, texts: Sequence[str] | np.ndarray) -> None:
    if isinstance(store, h5py.File):
        write_text(store, path, texts)
    else:
        store[path] = np.asarray(texts, dtype=object)
