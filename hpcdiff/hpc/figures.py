"""Figures of a `bench` report: measured scaling, time against size, and the plan."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.io.storage.outputs import as_folder, check_outputs
from hpcdiff.plots.figure import new_figure

type Rows = Sequence[Mapping[str, Any]]

_PANEL = (4.4, 3.6)
_SIZES = {"dim": "dimension", "nodes": "nodes", "cascades": "cascades"}


@public
def plot_bench(
    report: Mapping[str, Any], folder: PathLike | None = None, format: str = "png"
) -> dict[str, Figure]:
    """Whichever of "scaling", "sizes" and "plan" the report has, saved by name in a `folder`."""
    require(isinstance(report, Mapping), f"report must come from bench, not {report!r:.80}")
    if folder is not None:
        check_outputs((folder, as_folder))
        Path(folder).mkdir(parents=True, exist_ok=True)
    figures: dict[str, Figure] = {}

    @contextmanager
    def drawn(name: str, panels: int, columns: int) -> Iterator[list[Axes]]:
        path = None if folder is None else Path(folder, f"{name}.{format}")
        with new_figure(path, panels, columns, _PANEL) as (figures[name], axes):
            yield axes

    if kinds := [kind for kind in ("strong", "weak") if kind in report]:
        with drawn("scaling", 3 * len(kinds), 3) as axes:
            for row, kind in enumerate(kinds):
                _measured(axes[3 * row : 3 * row + 3], report[kind], kind)
    if sizes := [size for size in _SIZES if f"by_{size}" in report]:
        with drawn("sizes", len(sizes), 3) as axes:
            for size, panel in zip(sizes, axes, strict=True):
                _against_size(panel, report[f"by_{size}"], size)
    if "plan" in report:
        timed = [row for row in report["plan"] if "epoch_seconds" in row]
        with drawn("plan", 4 if timed else 2, 4) as axes:
            _planned_load(axes[-2:], report["plan"])
            if timed:
                _planned_time(axes[:2], timed, report.get("strong", []))
    return figures


def _column(rows: Rows, name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def _rank_axis(axes: Axes, ranks: np.ndarray) -> None:
    axes.set_xscale("log", base=2)
    axes.set_xticks(ranks, [f"{count:.0f}" for count in ranks])
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.tick_params(axis="x", labelrotation=45 if len(ranks) > 7 else 0)
    axes.set_xlabel("ranks")


def _measured(panels: list[Axes], rows: Rows, kind: str) -> None:
    speedup, efficiency, parts = panels
    ranks, shared = _column(rows, "ranks"), _column(rows, "oversubscribed") > 0
    speedup.plot(ranks, ranks / ranks[0], ":", color="grey", label="ideal")
    speedup.plot(ranks, _column(rows, "speedup"), "o-", label="measured")
    speedup.set_yscale("log", base=2)
    speedup.yaxis.set_major_formatter("{x:g}")
    speedup.set(title=f"{kind.capitalize()} scaling", ylabel="speedup in events a second")
    speedup.legend()
    efficiency.axhline(1, linestyle=":", color="grey")
    efficiency.plot(ranks, _column(rows, "efficiency"), "o-")
    efficiency.set(
        title="Efficiency", ylim=(0, 1.1 * max(1, *(r["efficiency"] or 0 for r in rows)))
    )
    for axes in speedup, efficiency:
        _rank_axis(axes, ranks)
        axes.set_xlim(ranks[0] / 1.2, ranks[-1] * 1.2)
        for count in ranks[shared]:
            where: dict = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "center"}
            axes.text(count, 0.03, "oversubscribed", color="grey", **where)
    labels = [f"{count:.0f}" for count in ranks]
    compute, wait = (1e3 * _column(rows, f"{name}_seconds") for name in ("compute", "wait"))
    for heights, bottom, name in (compute, 0, "compute"), (wait, compute, "wait"):
        bars = parts.bar(labels, heights, bottom=bottom, label=name)
        for bar, hatched in zip(bars, shared, strict=True):
            bar.set(hatch="//" if hatched else None, alpha=0.5 if hatched else 1)
    title = "An epoch" + (" (hatched: oversubscribed)" if shared.any() else "")
    parts.set(title=title, xlabel="ranks", ylabel="ms", ylim=(0, 1.2 * (compute + wait).max()))
    parts.legend(ncols=2, loc="upper center")


def _against_size(axes: Axes, rows: Rows, size: str) -> None:
    axes.plot(_column(rows, size), 1e3 * _column(rows, "epoch_seconds"), "o-")
    shared = ", oversubscribed" if rows[0]["oversubscribed"] else ""
    ranks = f"{rows[0]['ranks']} rank{'s' * (rows[0]['ranks'] > 1)}{shared}"
    axes.set(title=f"An epoch on {ranks}", xlabel=_SIZES[size], ylabel="ms")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.locator_params(axis="x", nbins=5)


def _planned_time(panels: list[Axes], plan: Rows, strong: Rows) -> None:
    time, shares = panels
    ranks, seconds = _column(plan, "ranks"), _column(plan, "epoch_seconds")
    ideal = plan[0]["compute_seconds"] * ranks[0] / ranks
    time.plot(ranks, ideal, ":", color="grey", label="ideal")
    time.plot(ranks, seconds, "--", label="projected")
    if runs := [row for row in strong if not row["oversubscribed"]]:
        time.plot(_column(runs, "ranks"), _column(runs, "epoch_seconds"), "o", label="measured")
    time.set(title="An epoch (projected)", ylabel="seconds", yscale="log")
    _rank_axis(time, ranks)
    time.legend()
    parts = [row["parts_seconds"] for row in plan]
    labels, bottom = [f"{count:.0f}" for count in ranks], np.zeros(len(plan))
    for name in parts[0]:
        share = _column(parts, name) / seconds
        shares.bar(labels, share, bottom=bottom, label=name)
        bottom += share
    shares.set(title="Shares of an epoch (projected)", xlabel="ranks", ylim=(0, 1.25))
    shares.set_yticks([0, 0.5, 1])
    shares.tick_params(axis="x", labelrotation=45 if len(ranks) > 7 else 0)
    shares.legend(ncols=3, loc="upper center", fontsize="small", columnspacing=1)


def _planned_load(panels: list[Axes], plan: Rows) -> None:
    memory, counts = panels
    ranks = _column(plan, "ranks")

    def positive(name: str) -> np.ndarray:
        values = _column(plan, name)
        return np.where(values > 0, values, np.nan)

    memory.plot(ranks, positive("peak_bytes") / 2**20, "--", label="in all (projected)")
    memory.plot(ranks, positive("ghost_bytes") / 2**20, "o-", label="its host's ghosts")
    memory.set(title="The worst rank's memory", ylabel="MiB", yscale="log")
    for name in "events", "messages_received", "peers":
        counts.plot(ranks, positive(name), "o-", label=name.replace("_", " "))
    counts.set(title="The worst rank's epoch", yscale="log")
    for axes in panels:
        _rank_axis(axes, ranks)
        axes.legend()
