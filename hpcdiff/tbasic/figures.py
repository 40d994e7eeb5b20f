"""The figure of a sweep over T-BaSIC's parameters."""

from hpcdiff.aliases import Figure, PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import new_figure
from hpcdiff.simulation.figures import point_label, some
from hpcdiff.simulation.results import Results

_BIN_NAMES = {"1d": "day", "1h": "hour", "1w": "week"}


def bin_name(width: str | None) -> str:
    return _BIN_NAMES.get(str(width), f"bin of {width}" if width else "bin")


def curves(results: Results, output: PathLike | None = None) -> Figure:
    require("curve" in results.tables, 'this figure needs the curve: add record = ["curve"]')
    with new_figure(output) as (figure, (axes,)):
        for point in some(len(results.points)):
            curve = results.table("curve", point)
            bins = curve["bins_elapsed"] + 1
            axes.plot(bins, curve["adopters"], ".-", label=point_label(results, point))
            axes.fill_between(bins, curve["low"], curve["high"], alpha=0.25, linewidth=0)
        width = None if "bin" in results.grid else results.points[0]["bin"]
        axes.set(xlabel=bin_name(width), ylabel="mean adopters, with 95% interval", ylim=(0, None))
        if len(results.points) > 1:
            axes.legend(fontsize="x-small")
    return figure
