"""Figures of a set of cascades."""

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.description.describe import Description
from hpcdiff.description.power_law import tail_chances
from hpcdiff.errors import require
from hpcdiff.plots.panels import draw_panels

_MOST_POINTS = 400
_LONGEST_LINE = 1 << 20


def draw(
    description: Description, output: PathLike | None = None, figure: str | None = None
) -> Figure:
    """Draw one of PANELS, or all that apply."""
    panels = dict(PANELS)
    if description.crossing is None:
        require(figure != "crossing", "the crossing figure needs the nodes' groups (--groups)")
        del panels["crossing"]
    return draw_panels(panels, description, output, figure)


def _survival(axes: Axes, values: np.ndarray, label: str | None = None) -> None:
    """The share of the values that are at least x."""
    distinct, counts = np.unique(values, return_counts=True)
    share = np.cumsum(counts[::-1])[::-1] / len(values)
    if len(distinct) > _MOST_POINTS:  # Thinned evenly on both logarithmic axes.
        ranks = np.geomspace(1, len(distinct), _MOST_POINTS).astype(int)
        kept = np.union1d(ranks - 1, len(distinct) - ranks)
        distinct, share = distinct[kept], share[kept]
    axes.loglog(distinct, share, ".", markersize=4, label=label)


def _time_label(what: str, description: Description) -> str:
    unit = description.report["time_unit"]
    return f"{what} ({unit})" if unit else what


def _no_durations(axes: Axes) -> None:
    axes.text(0.5, 0.5, "every cascade lasts no time", ha="center", transform=axes.transAxes)
    axes.set_axis_off()


def sizes(axes: Axes, description: Description) -> None:
    _survival(axes, description.sizes)
    axes.set(title="Sizes", xlabel="nodes reached", ylabel="share of cascades at least as large")


def durations(axes: Axes, description: Description) -> None:
    lasting = description.durations > 0
    if not lasting.any():
        return _no_durations(axes)
    duration, size = description.durations[lasting], description.sizes[lasting]
    size_edges = np.unique(np.geomspace(size.min(), size.max() + 1, 40).round()) - 0.5
    edges = np.geomspace(duration.min() / 1.1, duration.max() * 1.1, 50), size_edges
    cells = axes.hist2d(duration, size, edges, norm="log", vmin=1, rasterized=True)[-1]
    axes.figure.colorbar(cells, label="cascades")
    axes.set(title="Size against duration", xscale="log", yscale="log", ylabel="nodes reached")
    axes.set_xlabel(_time_label("duration", description))


def growth(axes: Axes, description: Description) -> None:
    if not description.growth:
        return _no_durations(axes)
    for name, curve in reversed(description.growth.items()):
        axes.loglog(description.growth_times, curve, label=name)
    axes.legend(title="by final size")
    xlabel = _time_label("time since the first report", description)
    axes.set(title="Growth", xlabel=xlabel, ylabel="mean nodes reached")


def reports(axes: Axes, description: Description) -> None:
    _survival(axes, description.node_events)
    if law := description.power_law:
        chances = tail_chances(law.alpha, law.xmin, min(law.largest - law.xmin, _LONGEST_LINE) + 1)
        share = np.cumsum(chances[::-1])[::-1] * law.tail / len(description.node_events)
        shown = np.unique(np.geomspace(1, len(share) - 1, _MOST_POINTS).round().astype(int)) - 1
        label = f"power law from {law.xmin}: α = {law.alpha:.2f}"
        label += "" if law.p_value is None else f", p = {law.p_value:.2g}"
        axes.set_ylim(axes.get_ylim())
        axes.plot(law.xmin + shown, share[shown], color="C3", label=label)
        axes.legend(loc="lower left")
    axes.set(title="Reports per node", xlabel="reports", ylabel="share of nodes with as many")


def crossing(axes: Axes, description: Description) -> None:
    found = description.crossing
    assert found is not None
    for name, chosen in ("stay in one group", found.groups == 1), ("cross", found.groups > 1):
        if chosen.any():
            _survival(axes, found.sizes[chosen], label=f"{chosen.mean():.0%} {name}")
    axes.legend(loc="lower left")
    axes.set(title="Crossing groups", xlabel="nodes reached", ylabel="share at least as large")


PANELS = {panel.__name__: panel for panel in (sizes, durations, growth, reports, crossing)}
