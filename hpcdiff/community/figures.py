"""Figures of a trained model."""

from collections.abc import Mapping, Sequence

import numpy as np

from hpcdiff.aliases import Axes
from hpcdiff.community.layout import Excerpt, ModelView
from hpcdiff.embedding.history import History
from hpcdiff.plots.figure import literal
from hpcdiff.plots.panels import Panel

_LONGEST_NAME = 14


def _short(name: str) -> str:
    return literal(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…")


def distances(axes: Axes, nodes: Excerpt) -> None:
    low, high = np.quantile(nodes.distances, [0.01, 0.9])
    image = axes.imshow(nodes.distances, cmap="Blues_r", vmin=low, vmax=high)
    axes.figure.colorbar(image, label="cosine distance", shrink=0.85)
    sizes, names = np.bincount(nodes.group), [_short(name) for name in nodes.names]
    middles = np.cumsum(sizes) - (sizes + 1) / 2
    axes.set_xticks(middles, names, rotation=90 if max(map(len, names)) > 3 else 0)
    axes.set_yticks(middles, names)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(f"Distances between {len(nodes.group)} nodes")


def node_map(axes: Axes, nodes: Excerpt, named: bool = True) -> None:
    places = nodes.map()
    for group, name in enumerate(nodes.names):
        members = places[nodes.group == group]
        axes.scatter(
            members[:, 0], members[:, 1], s=14, color=f"C{group}", linewidths=0, alpha=0.85
        )
        if named:
            x, y = members[np.linalg.norm(members[:, None] - members, axis=2).sum(1).argmin()]
            box = {"boxstyle": "round", "fc": "white", "ec": f"C{group}", "alpha": 0.85}
            axes.text(x, y, _short(name), ha="center", va="center", fontsize=8, bbox=box)
    axes.set(title="Multidimensional scaling", aspect="equal")
    axes.set_axis_off()


def training(axes: Axes, history: History) -> None:
    for key, label in ("objective", "training objective"), ("held_out_log_likelihood", "held out"):
        if scored := [(epoch["epoch"], epoch[key]) for epoch in history if key in epoch]:
            axes.plot(*zip(*scored, strict=True), ".-", markersize=3, label=label)
    if len(axes.lines) > 1:
        axes.legend()
    axes.set(title="Training", xlabel="epoch", ylabel="objective (nats per event)")


def agreement(axes: Axes, rows: Sequence[Mapping[str, float]]) -> None:
    epochs = [int(row["epoch"]) for row in rows]
    for key, label in ("ars", "adjusted Rand score"), ("ami", "adjusted mutual information"):
        axes.plot(epochs, [row[key] for row in rows], "o-", markersize=4, label=label)
    axes.set(title="Agreement with the truth", xlabel="epoch", xscale="log", ylim=(-0.03, 1.03))
    ticks = [epoch for epoch in epochs if epoch.bit_count() == 1]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.legend(loc="best")


PANELS: dict[str, Panel[ModelView]] = {
    "distances": lambda axes, view: distances(axes, view.excerpt),
    "map": lambda axes, view: node_map(axes, view.excerpt),
    "training": lambda axes, view: training(axes, view.history),
}
