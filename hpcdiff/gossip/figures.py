"""Figures of the analysis of RPIs, and of the models fitted to them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import LogFormatter, LogLocator, NullFormatter, StrMethodFormatter

from hpcdiff.aliases import PathLike
from hpcdiff.durations import SECONDS
from hpcdiff.gossip.fitting import GossipFit, load_gossip_fit
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.plots.figure import figure

_CURVES = {"data": "C0o", "theory": "C1-", "simulation": "C2x"}
_NAMES = dict(
    zip(
        TOPOLOGIES,
        ("star", "initial call + star", "star + node", "string", "star + strings", "other"),
        strict=True,
    )
)


def plot_gossip(result: Any, output: PathLike) -> None:
    """Draw what analyse_gossip or fit_gossip returned, or a fit's file."""
    if isinstance(result, Mapping):
        _draw_analysis(result, output)
    else:
        _draw_fit(result if isinstance(result, GossipFit) else load_gossip_fit(result), output)


def draw_bars(axes: Any, names: Sequence[str], series: Mapping[str, Any]) -> None:
    """Groups of horizontal bars, the first name on top."""
    height = 0.8 / len(series)
    for place, (label, values) in enumerate(series.items()):
        offset = (place + 0.5) * height - 0.4
        axes.barh(np.arange(len(names)) + offset, np.array(values, float), height, label=label)
    axes.set_yticks(range(len(names)), [_NAMES.get(name, name) for name in names])
    axes.invert_yaxis()
    if len(series) > 1:
        axes.legend(fontsize="small")


def label_sizes(axes: Any, counted: str, title: str | None = None) -> None:
    axes.set(xscale="log", yscale="log", xlabel="subscribers", ylabel=counted, title=title)
    low, high = axes.get_xlim()
    steps = range(1, 10) if high < 5 * low else (1, 2, 5) if high < 300 * low else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_minor_formatter(LogFormatter())
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")


def _column(rows: Sequence[Mapping[str, Any]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def _draw_analysis(report: Mapping[str, Any], output: PathLike) -> None:
    panels = [_sizes] * bool(report["sizes"]) + [_classes, _gaps]
    optional = {"weekdays": _weekdays, "hubs": _hubs, "shared_cells": _cells}
    panels += [draw for name, draw in optional.items() if report.get(name)]
    with figure(output, -(-len(panels) // 3), min(3, len(panels))) as axes:
        for draw, panel in zip(panels, axes, strict=False):
            draw(panel, report)
        for panel in axes[len(panels) :]:
            panel.set_visible(False)


def _sizes(axes: Any, report: Mapping[str, Any]) -> None:
    for name, label, mark in ("rpis", "data", "o"), ("shuffled_rpis", "times shuffled", "x"):
        sizes, counts = _column(report["sizes"], "size"), _column(report["sizes"], name)
        if (counts > 0).any():
            axes.plot(sizes[counts > 0], counts[counts > 0], mark, markersize=4, label=label)
    label_sizes(axes, "RPIs", f"Sizes of {report['rpis']:,} RPIs")


def _classes(axes: Any, report: Mapping[str, Any]) -> None:
    rows = report["topologies"]
    shares = {"data": _column(rows, "share"), "published": _column(rows, "published")}
    draw_bars(axes, TOPOLOGIES, shares)
    axes.set(xlabel="share of RPIs", title="Classes")


def _gaps(axes: Any, report: Mapping[str, Any]) -> None:
    unit, rows = report["time_unit"], report["gaps"]
    scale = SECONDS[unit] / 60 if unit else 1
    lines = {
        "rpis": "data",
        "shuffled_rpis": "times shuffled",
        "with_leader": "data, with a leader",
    }
    for name, label in lines.items():
        if rows[0][name] is not None:
            axes.plot(scale * _column(rows, "gap"), _column(rows, name), "o-", label=label)
    axes.set(xlabel="gap T" + " (minutes)" * bool(unit), ylabel="RPIs", title="Other gaps")
    axes.set_ylim(bottom=0)
    axes.legend(fontsize="small")


def _weekdays(axes: Any, report: Mapping[str, Any]) -> None:
    rows = report["weekdays"]
    draw_bars(axes, [row["weekday"] for row in rows], {"data": _column(rows, "mean_rpis")})
    axes.set(xlabel="mean RPIs a day", title="Weekdays")


def _hubs(axes: Any, report: Mapping[str, Any]) -> None:
    hubs = report["hubs"]
    shares = {
        "data": [hubs["hubs_that_lead"], hubs["leaders_that_are_hubs"]],
        "published": [0.41, 0.64],
        "if unrelated": [hubs["leaders_among_subscribers"], hubs["share_of_subscribers"]],
    }
    draw_bars(axes, ["hubs\nthat lead", "leaders\nthat are hubs"], shares)
    axes.set(xlim=(0, 1), xlabel="share", title="Leaders and hubs")


def _cells(axes: Any, report: Mapping[str, Any]) -> None:
    test = report["shared_cells"]
    cells = {"data": [test["cells_on_rpi_days"], test["cells_on_other_days"]]}
    draw_bars(axes, ["days with\nan RPI", "other days\nwith a call"], cells)
    title = f"{test['pairs']:,} pairs: {test['more']:,} share more, {test['fewer']:,} fewer"
    axes.set(xlabel="mean cells that both visit", title=title)


def _goodness(scores: Mapping[str, Any]) -> str:
    names = {"r2_theory": "R² = {:.2f}", "r2_frequent": "{:.2f} on frequent sizes"}
    return "; ".join(text.format(scores[k]) for k, text in names.items() if scores[k] is not None)


def _draw_fit(fit: GossipFit, output: PathLike) -> None:
    table = {name: np.array(column) for name, column in fit.sizes.items()}
    day, tree = fit.report["day_model"], fit.report["tree_model"]
    curves = [
        ("dgx", "all", "DGX, all RPIs", fit.report["sizes"]),
        ("day", "with a leader", "Day model", day),
    ]
    for row in tree.get("topologies", ()):
        name = row["topology"]
        curves.append(("tree", name, f"Cascade model: {_NAMES[name]}", row))
    shown = []
    for model, topology, title, scores in curves:
        rows = (table["model"] == model) & (table["topology"] == topology)
        if table["data"][rows].any():
            shown.append((rows, f"{title}\n{_goodness(scores)}"))
    panels = len(shown) + tree["fitted"]
    with figure(output, -(-panels // 3), min(3, panels), (4.6, 3.4)) as axes:
        axes = list(np.atleast_1d(axes))
        if tree["fitted"]:
            shares = {name: _column(tree["topologies"], name) for name in _CURVES}
            draw_bars(axes[0], TOPOLOGIES, shares)
            axes.pop(0).set(xlabel="share of RPIs", title="Cascade model: classes")
        for rows, title in shown:
            for name, style in _CURVES.items():
                counts = table[name][rows].astype(float)
                if (counts > 0).any():
                    sizes = table["size"][rows][counts > 0]
                    axes[0].plot(sizes, counts[counts > 0], style, markersize=4, label=name)
            axes[0].set_yscale("log")
            axes[0].set_ylim(bottom=max(0.05, axes[0].get_ylim()[0]))
            label_sizes(axes.pop(0), "RPIs", title)
        for unused in axes:
            unused.set_visible(False)
