"""What a spreading model gives the sweep engine."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hpcdiff.aliases import Columns, Figure, PathLike
from hpcdiff.errors import require
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.parameters import Parameter, checked, declared, known_name

if TYPE_CHECKING:
    from hpcdiff.simulation.results import Results

# By name, the function that loads each model. hpcdiff/models.py lists those that are built in.
MODELS: dict[str, Callable[[], Model]] = {}

type Draw = Callable[[Results, PathLike | None], Figure]


@dataclass
class Batch:
    """What consecutive runs gave. Every array holds numbers."""

    scalars: Columns  # one value a run
    tables: dict[str, Columns] = field(default_factory=dict)
    totals: Columns = field(default_factory=dict)  # integer sums over these runs

    def __len__(self) -> int:
        return len(next(iter(self.scalars.values())))

    @property
    def nbytes(self) -> int:
        groups = self.scalars, self.totals, *self.tables.values()
        return sum(column.nbytes for group in groups for column in group.values())


# runner(key, first, count, record) does runs first, first + 1… and returns from 1 to `count` of
# them, with the tables and totals named in `record`. Run r draws only from the stream (key, r).
type Runner = Callable[[int, int, int, Collection[str]], Batch]


@dataclass(frozen=True)
class Table:
    """Rows that each run adds when asked to.

    The first column is the run's number. If it is called `cascade`, it is shown so that runs of
    different points have different numbers.
    """

    help: str
    nodes: tuple[str, ...] = ()  # columns of node numbers, shown as ids; -1 is no node
    always: bool = False  # recorded unasked
    keeps_graph: bool = False  # its analysis needs the graph, so the results hold that too


@dataclass(frozen=True)
class Total:
    """An integer array summed over runs, and shown as a table of means.

    A shorter array counts as padded with zeros. The table has confidence intervals if each run
    adds 0 or 1 (`indicator`), or if the array has two rows: sums, then sums of squares.
    """

    help: str
    index: str  # what a place in the array stands for; "node" is shown as an id
    value: str = "mean"
    step: str | None = None  # the parameter by which a place is multiplied, such as a bin's width
    indicator: bool = False
    always: bool = False

    @property
    def nodes(self) -> tuple[str, ...]:
        return ("node",) if self.index == "node" else ()


@dataclass(frozen=True)
class Model:
    name: str
    example: str  # a command line, for --help
    parameters: tuple[Parameter, ...]
    # prepare(graph, values) refuses what is impossible. It is called for every point of a grid
    # before any run, and again by each rank that takes up the point.
    prepare: Callable[[Any, Mapping[str, Any]], Runner]
    uses_graph: bool = True
    default_graph: str | None = None
    default_runs: int = 1000
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    outputs: Mapping[str, Table | Total] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # column: its codes' names
    figures: Mapping[str, Draw] = field(default_factory=dict)  # the first is the default
    figure_records: tuple[str, ...] = ()  # the outputs that --figure switches on
    summary: str = ""  # a line for --help

    @cached_property
    def all_parameters(self) -> dict[str, Parameter]:
        """The model's own parameters, after those that choose a preset and a graph."""
        common = []
        if self.presets:
            text = "a named set of values, which other parameters override"
            common.append(Parameter("preset", str, None, text, choices=tuple(self.presets)))
        if self.uses_graph:
            common += [replace(GRAPH_OPTIONS[0], default=self.default_graph), *GRAPH_OPTIONS[1:]]
        return {parameter.name: parameter for parameter in (*common, *self.parameters)}

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return checked(self.all_parameters.values(), given, f"{self.name} parameter")

    def completed(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Checked values, with the rest filled in from the preset and the defaults."""
        defaults = {name: parameter.default for name, parameter in self.all_parameters.items()}
        preset = self.checked(self.presets[values["preset"]]) if "preset" in values else {}
        full = {**defaults, **preset, **values}
        for name, parameter in self.all_parameters.items():
            missing = parameter.required and full[name] is None
            require(not missing, f"{self.name} needs {name}: {parameter.help}")
        return full

    def recorded(self, asked: Iterable[str]) -> list[str]:
        names = {known_name(name, self.outputs, f"{self.name} output") for name in asked}
        return [name for name, output in self.outputs.items() if output.always or name in names]


_GRAPH_HELP = (
    "an edge list, or complete:N, ring:N, watts-strogatz:N,DEGREE,P, barabasi-albert:N,LINKS, "
    "erdos-renyi:N,P or sbm:BLOCKS,SIZE,P_IN,P_OUT"
)
GRAPH_OPTIONS = (
    Parameter("graph", object, None, _GRAPH_HELP, required=True),
    Parameter("directed", bool, None, "an edge `u v` lets u inform v, but not v u"),
    Parameter("graph_seed", int, None, "seed of a random graph (default: seed)", 0),
    *declared(GraphOptions),
)


def find_model(model: str | Model) -> Model:
    if isinstance(model, Model):
        return model
    return MODELS[known_name(model, MODELS, "model")]()
