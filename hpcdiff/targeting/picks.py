"""What `seeds` and `block` return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hpcdiff.aliases import Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.io.storage.outputs import as_figure, as_table, check_outputs
from hpcdiff.parallel.world import World
from hpcdiff.plots.figure import new_figure
from hpcdiff.report import Report

_LABELS = {"spread": "mean spread", "saved": "mean number of nodes saved"}


@dataclass(frozen=True, eq=False)
class Picks:
    """Nodes in the order of picking. Iterating gives their ids, so it serves as `start=`."""

    table: Columns  # node, gain, the running total, and perhaps cost
    report: Report
    measure: str  # the name of the running total
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]]  # by method: the outlay, and that total

    @property
    def node(self) -> np.ndarray:
        return self.table["node"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.node)

    def __len__(self) -> int:
        return len(self.node)

    def __repr__(self) -> str:
        return f"Picks({len(self)} nodes, {self.measure} {self.report[self.measure]['mean']:.4g})"

    @public
    def plot(self, path: PathLike | None = None) -> Figure:
        """What the first so many picks achieve on fresh runs, beside simpler picks."""
        with new_figure(path, size=(6.4, 4.2)) as (figure, (axes,)):
            for name, (outlay, total) in self.curves.items():
                marker, label = "." if len(total) <= 30 else "", name.replace("s_", "s' ")
                axes.plot(np.append(0, outlay), np.append(0, total), marker=marker, label=label)
            outlay, final = self.curves["chosen"][0][-1], self.report[self.measure]
            axes.vlines(outlay, final["low"], final["high"], "C0", linewidth=3, alpha=0.5)
            with_costs = "cost" in self.table
            axes.set(xlabel="cost" if with_costs else "nodes picked", ylabel=_LABELS[self.measure])
            axes.locator_params(axis="x", integer=not with_costs)
            axes.legend()
        return figure


def check_files(
    world: World, output: PathLike | None, figure: PathLike | None, values: Mapping[str, object]
) -> None:
    inputs = [value for value in values.values() if not isinstance(value, list | tuple)]
    world.on_root(lambda: check_outputs((output, as_table), (figure, as_figure), inputs=inputs))


def delivered(
    picks: Picks, world: World, output: PathLike | None, figure: PathLike | None
) -> Picks:
    def write() -> None:
        if output is not None:
            from hpcdiff.io.tables.writer import write_table

            write_table(output, picks.table)
        if figure is not None:
            picks.plot(figure)

    world.on_root(write)
    files = {"output": output, "figure": figure}
    picks.report.update({name: str(path) for name, path in files.items() if path is not None})
    return picks
