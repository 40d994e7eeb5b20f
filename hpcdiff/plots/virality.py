"""The figures of a virality study, from the result of `evaluate_virality`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.plots.figure import new_figure

_LOOKS = {
    "count": ("early count", "tab:gray"),
    "BL": ("timing baseline (BL)", "tab:orange"),
    "IV": ("sum of vectors (IV)", "tab:green"),
    "default": ("default", "tab:blue"),
}
_MOST_POINTS = 5000
_POINTS_PER_MEDIAN = 20


@public
def draw_f1(result: Mapping[str, Any], path: PathLike | None = None) -> Figure:
    """F1 against the percentile that counts as viral, with 95% bands; one panel a window."""
    rows = _part(result, "by_percentile")
    windows = list(dict.fromkeys(row["window"] for row in rows))
    with new_figure(path, len(windows), len(windows)) as (figure, axes):
        for panel, window in zip(axes, windows, strict=True):
            for predictor, (name, colour) in _LOOKS.items():
                own = [r for r in rows if (r["window"], r["predictor"]) == (window, predictor)]
                level, f1, low, high = (
                    np.array([row[key] for row in own], float)
                    for key in ("percentile", "f1", "f1_low", "f1_high")
                )
                panel.plot(level, f1, "o-", color=colour, label=name, markersize=4)
                panel.fill_between(level, low, high, color=colour, alpha=0.1, linewidth=0)
            panel.set(xlabel="viral above this percentile of size", ylabel="F1")
            panel.set_ylim(bottom=0)
            panel.set_title(f"first {window}, size at {result['horizon']}")
        axes[0].legend()
    return figure


@public
def draw_divergence(result: Mapping[str, Any], path: PathLike | None = None) -> Figure:
    """The test cascades' sizes against their early adopters' divergence; one panel a window."""
    columns = _part(result, "predictions")
    windows = list(dict.fromkeys(columns["window"]))
    with new_figure(path, len(windows), len(windows)) as (figure, axes):
        for panel, window in zip(axes, windows, strict=True):
            shown = (columns["window"] == window) & ~np.isnan(columns["divergence"])
            _divergence_panel(
                panel,
                *(columns[name][shown] for name in ("divergence", "true_size", "early_count")),
            )
            panel.set(title=f"first {window}", ylabel=f"size at {result['horizon']}")
            panel.set_xlabel("divergence of early adopters (mean cosine distance)")
    return figure


def _part(result: Mapping[str, Any], name: str) -> Any:
    whole = isinstance(result, Mapping) and name in result
    require(whole, f"result must come from evaluate_virality, and hold {name!r}")
    return result[name]


def _divergence_panel(
    panel: Axes, divergence: np.ndarray, size: np.ndarray, count: np.ndarray
) -> None:
    """Medians are drawn by early count, which would otherwise explain the slope."""
    if not len(size):
        text = "no test cascade has two known early adopters"
        panel.text(0.5, 0.5, text, ha="center", transform=panel.transAxes)
        return
    panel.set_yscale("log")
    band = np.searchsorted(np.percentile(count, [40, 80]), count)
    stride = 1 + len(size) // _MOST_POINTS
    for number in np.unique(band):
        rows, colour = np.flatnonzero(band == number), f"C{number}"
        rows = rows[np.argsort(divergence[rows])]
        some = rows[::stride]
        panel.scatter(divergence[some], size[some], 6, colour, alpha=0.25, linewidths=0)
        groups = np.array_split(rows, int(np.clip(len(rows) // _POINTS_PER_MEDIAN, 1, 8)))
        medians = [[np.median(values[group]) for group in groups] for values in (divergence, size)]
        ends = " to ".join(map(str, dict.fromkeys([count[rows].min(), count[rows].max()])))
        panel.plot(*medians, "o-", color=colour, markersize=4, label=ends)
    panel.set_ylim(top=3 * size.max())  # Room for the legend.
    panel.legend(title="median, by early count", loc="upper center", ncols=3)
