"""Figures of the analysis of RPIs, and of the models fitted to them."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.gossip.fitting import GossipFit, load_gossip_fit
from hpcdiff.gossip.sweep_figures import CLASS_NAMES, draw_bars, label_sizes
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.plots.figure import new_figure
from hpcdiff.report import Report

_CURVES = {"data": "C0o", "theory": "C1-", "simulation": "C2x"}


@public
def plot_gossip(result: Report | GossipFit | PathLike, output: PathLike | None = None) -> Figure:
    """Draw what analyse_gossip or fit_gossip returned, or a fit's file."""
    if isinstance(result, str | os.PathLike):
        result = load_gossip_fit(result)
    if isinstance(result, GossipFit):
        return _draw_fit(result, output)
    analysed = isinstance(result, Mapping) and {"sizes", "gaps"} <= result.keys()
    require(analysed, "result must come from analyse_gossip or fit_gossip, or be a fit's file")
    return _draw_analysis(result, output)


def _column(rows: Sequence[Mapping[str, object]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def _draw_analysis(report: Report, output: PathLike | None) -> Figure:
    panels = [_sizes] * bool(report["sizes"]) + [_classes, _gaps]
    optional = {"weekdays": _weekdays, "hubs": _hubs, "shared_cells": _cells}
    panels += [draw for name, draw in optional.items() if report.get(name)]
    with new_figure(output, len(panels)) as (figure, all_axes):
        for draw, axes in zip(panels, all_axes, strict=True):
            draw(axes, report)
    return figure


def _sizes(axes: Axes, report: Report) -> None:
    for name, label, mark in ("rpis", "data", "o"), ("shuffled_rpis", "times shuffled", "x"):
        sizes, counts = _column(report["sizes"], "size"), _column(report["sizes"], name)
        if (counts > 0).any():
            axes.plot(sizes[counts > 0], counts[counts > 0], mark, markersize=4, label=label)
    label_sizes(axes, "RPIs", f"Sizes of {report['rpis']:,} RPIs")


def _classes(axes: Axes, report: Report) -> None:
    rows = report["topologies"]
    shares = {"data": _column(rows, "share"), "published": _column(rows, "published")}
    draw_bars(axes, TOPOLOGIES, shares)
    axes.set(xlabel="share of RPIs", title="Classes")


def _gaps(axes: Axes, report: Report) -> None:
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


def _weekdays(axes: Axes, report: Report) -> None:
    rows = report["weekdays"]
    draw_bars(axes, [row["weekday"] for row in rows], {"data": _column(rows, "mean_rpis")})
    axes.set(xlabel="mean RPIs a day", title="Weekdays")


def _hubs(axes: Axes, report: Report) -> None:
    hubs = report["hubs"]
    shares = {
        "data": [hubs["hubs_that_lead"], hubs["leaders_that_are_hubs"]],
        "published": [0.41, 0.64],
        "if unrelated": [hubs["leaders_among_subscribers"], hubs["share_of_subscribers"]],
    }
    draw_bars(axes, ["hubs\nthat lead", "leaders\nthat are hubs"], shares)
    axes.set(xlim=(0, 1), xlabel="share", title="Leaders and hubs")


def _cells(axes: Axes, report: Report) -> None:
    test = report["shared_cells"]
    cells = {"data": [test["cells_on_rpi_days"], test["cells_on_other_days"]]}
    draw_bars(axes, ["days with\nan RPI", "other days\nwith a call"], cells)
    title = f"{test['pairs']:,} pairs: {test['more']:,} share more, {test['fewer']:,} fewer"
    axes.set(xlabel="mean cells that both visit", title=title)


def _goodness(scores: Mapping[str, float | None]) -> str:
    names = {"r2_theory": "R² = {:.2f}", "r2_frequent": "{:.2f} on frequent sizes"}
    return "; ".join(text.format(scores[k]) for k, text in names.items() if scores[k] is not None)


def _draw_fit(fit: GossipFit, output: PathLike | None) -> Figure:
    table = {name: np.array(column) for name, column in fit.sizes.items()}
    day, tree = fit.report["day_model"], fit.report["tree_model"]
    curves = [
        ("dgx", "all", "DGX, all RPIs", fit.report["sizes"]),
        ("day", "with a leader", "Day model", day),
    ]
    for row in tree.get("topologies", ()):
        name = row["topology"]
        curves.append(("tree", name, f"Cascade model: {CLASS_NAMES[name]}", row))
    shown = []
    for model, topology, title, scores in curves:
        rows = (table["model"] == model) & (table["topology"] == topology)
        if table["data"][rows].any():
            shown.append((rows, f"{title}\n{_goodness(scores)}"))
    with new_figure(output, len(shown) + tree["fitted"], size=(4.6, 3.4)) as (figure, panels):
        if tree["fitted"]:
            shares = {name: _column(tree["topologies"], name) for name in _CURVES}
            draw_bars(panels[0], TOPOLOGIES, shares)
            panels.pop(0).set(xlabel="share of RPIs", title="Cascade model: classes")
        for axes, (rows, title) in zip(panels, shown, strict=True):
            for name, style in _CURVES.items():
                counts = table[name][rows].astype(float)
                if (counts > 0).any():
                    sizes = table["size"][rows][counts > 0]
                    axes.plot(sizes, counts[counts > 0], style, markersize=4, label=name)
            axes.set_yscale("log")
            axes.set_ylim(bottom=max(0.05, axes.get_ylim()[0]))
            label_sizes(axes, "RPIs", title)
    return figure
