"""From a plan's points to runners, with everything checked before the first run."""

import hashlib
import pickle
from pathlib import Path
from typing import Any

from hpcdiff.errors import HpcdiffError
from hpcdiff.graphs.generators import names_generator
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.graphs.sources import GraphSource, load_graph
from hpcdiff.io.storage.hdf5 import to_json
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.simulation.model import Runner
from hpcdiff.simulation.plan import Plan
from hpcdiff.version import __version__

_CACHED_ARCS = 2**26


class Preparation:
    """Making one is collective. It raises on every rank if any point is impossible."""

    def __init__(self, plan: Plan, world: World) -> None:
        self.plan = plan
        self.graph_of_point: list[int] = []
        self._recipes: list[tuple[GraphSource, bool | None, int, dict[str, Any]]] = []
        if plan.model.uses_graph:
            self._find_graphs()
        # The root alone reads files: thousands of ranks may share one file system.
        self._read = world.on_root(self._read_graphs)
        self._generated: dict[int, Graph] = {}
        self._reports: dict[int, dict[str, int]] = {}
        self._latest: tuple[int, Runner] | None = None
        self.graph_reports = self._check(world)

    def _find_graphs(self) -> None:
        numbers: dict[tuple[object, ...], int] = {}
        for point, values in enumerate(self.plan.points):
            source = values["graph"]
            seed = self.plan.seed if values["graph_seed"] is None else values["graph_seed"]
            name = source if isinstance(source, str) else id(source)
            reading = {each.name: values[each.name] for each in declared(GraphOptions)}
            key = name, values["directed"], seed if names_generator(source) else 0, str(reading)
            if key not in numbers:
                numbers[key] = len(self._recipes)
                self._recipes.append((self.plan.located(point)["graph"], *key[1:3], reading))
            self.graph_of_point.append(numbers[key])

    def _read_graphs(self) -> dict[int, Graph]:
        return {
            number: load_graph(source, directed, **reading)
            for number, (source, directed, _, reading) in enumerate(self._recipes)
            if not names_generator(source)
        }

    def graph(self, number: int) -> Graph:
        if number in self._read:
            return self._read[number]
        if number not in self._generated:
            if sum(len(graph.target) for graph in self._generated.values()) > _CACHED_ARCS:
                self._generated.clear()
            self._generated[number] = load_graph(*self._recipes[number][:3])
        return self._generated[number]

    def runner(self, point: int) -> Runner:
        if self._latest is None or self._latest[0] != point:
            self._latest = graph = None
            if self.graph_of_point:
                graph = self.graph(self.graph_of_point[point])
                size = {"nodes": graph.nodes, "edges": graph.edges, "directed": graph.directed}
                self._reports[self.graph_of_point[point]] = {**size, **graph.report}
            self._latest = point, self.plan.model.prepare(graph, self.plan.located(point))
        return self._latest[1]

    def _check(self, world: World) -> list[dict[str, int]]:
        """Prepare every point on some rank, and return what was learnt of the graphs."""
        points, failures = len(self.plan.points), []
        # Backwards, so that a rank ends with the point that it is likeliest to start on.
        for point in reversed(range(world.rank % points, points, world.size)):
            try:
                self.runner(point)
            except (HpcdiffError, OSError) as error:
                failures.append((point, self._with_place(error, point)))
                break
        shared = world.allgather((failures, self._reports))
        if failures := [failure for some, _ in shared for failure in some]:
            raise HpcdiffError(min(failures)[1])
        reports = {number: report for _, some in shared for number, report in some.items()}
        return [reports[number] for number in sorted(reports)]

    def _with_place(self, error: Exception, point: int) -> str:
        values = self.plan.points[point]
        place = ", ".join(f"{name} = {values[name]}" for name in self.plan.grid)
        return f"{error} (at {place})" if place else str(error)

    def identity(self) -> str:
        """A digest of all that decides the results, so that no two sweeps are ever mixed."""
        digest = hashlib.sha256(to_json([__version__, self.plan.header()]).encode())
        for graph in self._read.values():
            digest.update(graph.fingerprint.encode())
        graphs = [source for source, *_ in self._recipes]
        graph_files = {source for source in graphs if isinstance(source, str)}
        for source in self.plan.inputs():
            if not isinstance(source, str):
                if not any(source is graph for graph in graphs):
                    digest.update(pickle.dumps(source))
            elif source not in graph_files and Path(source).is_file():
                with Path(source).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
