"""What a sweep is to do: a model, a grid of points, and the runs at each."""

import itertools
import math
import numbers
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.generators import names_generator
from hpcdiff.io.storage.hdf5 import to_json
from hpcdiff.parallel.world import World
from hpcdiff.parameters import SEED, Parameter, known_name, spelling
from hpcdiff.simulation.model import Model, find_model

MAX_POINTS = 1_000_000
RUNS = Parameter("runs", int, None, "runs at each point", low=1, high=10**12)
GRAPH_PARAMETERS = ("graph", "directed", "graph_seed")


@dataclass(frozen=True)
class Plan:
    model: Model
    runs: int
    seed: int
    record: list[str]
    fixed: dict[str, Any]
    grid: dict[str, list[Any]]  # the last parameter varies fastest
    points: list[dict[str, Any]]  # the value of every parameter
    file: Path | None  # the sweep file, in whose folder relative paths start

    def located(self, point: int) -> dict[str, Any]:
        """A point's values, with paths that can be opened from here."""
        return {
            name: self._located(value) if self.model.all_parameters[name].type is object else value
            for name, value in self.points[point].items()
        }

    def _located(self, value: object) -> object:
        if isinstance(value, str | os.PathLike) and not names_generator(value):
            return str(Path(self.file.parent if self.file else "", value))
        return value

    def inputs(self) -> list[object]:
        """The files and objects that parameters stand for, each once."""
        axes = {name: [value] for name, value in self.fixed.items()} | self.grid
        declared = self.model.all_parameters
        given = [v for name, axis in axes.items() if declared[name].type is object for v in axis]
        return [self._located(value) for value in given if not names_generator(value)]

    def header(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "runs": self.runs,
            "seed": self.seed,
            "record": self.record,
            "parameters": {name: _shown(value) for name, value in self.fixed.items()},
            "grid": {name: _shown_axis(axis) for name, axis in self.grid.items()},
        }

    def point_texts(self) -> list[str]:
        """Each point's values, as JSON."""
        varied = itertools.product(*map(_shown_axis, self.grid.values()))
        return [
            to_json(
                {k: _shown(v) for k, v in point.items()} | dict(zip(self.grid, own, strict=True))
            )
            for point, own in zip(self.points, varied, strict=True)
        ]


def make_plan(
    model: str | Model,
    parameters: Mapping[str, object],
    grid: Mapping[str, object],
    runs: int | None,
    seed: int,
    record: str | Iterable[str],
    file: Path | None = None,
) -> Plan:
    model = find_model(model)
    fixed = model.checked(parameters)
    require(isinstance(grid, Mapping), f"grid must map names to values, not {grid!r:.80}")
    axes: dict[str, list[Any]] = {}
    for key, values in grid.items():
        name = known_name(key, model.all_parameters, f"{model.name} parameter")
        require(name not in fixed and name not in axes, f"{name} is given twice")
        axes[name] = [model.all_parameters[name].checked(value) for value in _axis(name, values)]
    # Graphs vary slowest, so that a rank makes each only once.
    axes = dict(sorted(axes.items(), key=lambda axis: axis[0] not in GRAPH_PARAMETERS))
    count = math.prod(map(len, axes.values()))
    require(count <= MAX_POINTS, f"the grid has {count:,} points; the limit is {MAX_POINTS:,}")
    points = [
        model.completed({**fixed, **dict(zip(axes, values, strict=True))})
        for values in itertools.product(*axes.values())
    ]
    runs = RUNS.checked(model.default_runs if runs is None else runs)
    record = model.recorded(_names(record))
    return Plan(model, runs, SEED.checked(seed), record, fixed, axes, points, file)


def _axis(name: str, values: object) -> list[Any]:
    if isinstance(values, Mapping):
        return _spaced(name, values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise HpcdiffError(f"the grid's {name} must be a list, or {{from = A, to = B, count = N}}")
    listed = list(values)
    require(listed, f"the grid's {name} has no values")
    return listed


def _spaced(name: str, given: Mapping[str, Any]) -> list[float]:
    keys = {
        "from": Parameter(f"{name}.from", float, None, ""),
        "to": Parameter(f"{name}.to", float, None, ""),
        "count": Parameter(f"{name}.count", int, None, "", low=2, high=MAX_POINTS),
        "log": Parameter(f"{name}.log", bool, False, ""),
    }
    named = _with_known_keys(given, keys, f"key of the grid's {name}")
    start, stop, count, log = (key.checked(named.get(k, key.default)) for k, key in keys.items())
    require(
        not log or min(start, stop) > 0, f"the grid's {name} must be positive to have log = true"
    )
    spaced = np.geomspace(start, stop, count) if log else np.linspace(start, stop, count)
    return [float(f"{value:.12g}") for value in spaced]  # 0.3, not 0.30000000000000004


def _with_known_keys(given: Mapping[str, Any], known: Iterable[str], what: str) -> dict[str, Any]:
    named = {known_name(key, known, what): value for key, value in given.items()}
    require(len(named) == len(given), f"a {what} is given twice")
    return named


def read_plan(
    path: PathLike, world: World, runs: int | None, seed: int | None, record: Iterable[str]
) -> Plan:
    """The plan in a sweep file. `runs` and `seed` override its own, and `record` adds to it."""
    require(world.on_root(Path(path).is_file), f"{path}: no such file")
    content = world.on_root(Path(path).read_bytes)
    try:
        keys = _sweep_keys(tomllib.loads(content.decode("utf-8-sig")))
        return make_plan(
            keys["model"],
            keys.get("parameters", {}),
            keys.get("grid", {}),
            keys.get("runs") if runs is None else runs,
            keys.get("seed", 0) if seed is None else seed,
            [*_names(keys.get("record", [])), *_names(record)],
            Path(path),
        )
    except UnicodeDecodeError:
        raise HpcdiffError(f"{path} is not a sweep file, which is TOML saved as UTF-8") from None
    except (HpcdiffError, tomllib.TOMLDecodeError) as error:
        raise HpcdiffError(f"{path}: {error}") from None


def _sweep_keys(content: Mapping[str, Any]) -> dict[str, Any]:
    known = "model", "runs", "seed", "record", "parameters", "grid"
    model = next((value for key, value in content.items() if spelling(key) == "model"), None)
    require(model, 'begin the file with a model, such as: model = "ic"')
    parameters = set(map(spelling, find_model(str(model)).all_parameters)) - set(known)
    for key in content:
        require(spelling(key) not in parameters, f"{key} belongs under [parameters] or [grid]")
    keys = _with_known_keys(content, known, "key")
    for table in "parameters", "grid":
        require(isinstance(keys.get(table, {}), dict), f"write {table} as a section, [{table}]")
        for key in keys.get(table, {}):
            require(spelling(key) not in ("runs", "seed", "record"), f"put {key} above [{table}]")
    return keys


def _names(record: object) -> list[str]:
    return Parameter("record", list, None, "").checked(record) if record else []


def _shown(value: object) -> object:
    """A value as JSON can hold it. What exists only in memory is described."""
    if isinstance(value, list | tuple) and all(isinstance(v, str | numbers.Real) for v in value):
        return list(value)
    if value is None or isinstance(value, str | numbers.Real):
        return value
    return os.fspath(value) if isinstance(value, os.PathLike) else f"<{type(value).__name__}>"


def _shown_axis(values: list[Any]) -> list[Any]:
    """Objects in memory are numbered, so that their points can be told apart."""
    return [
        f"{shown[:-1]} {number}>" if shown == f"<{type(value).__name__}>" else shown
        for number, (value, shown) in enumerate(zip(values, map(_shown, values), strict=True))
    ]
