"""Predicted against real volume."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import figure, literal
from hpcdiff.simulation.figures import point_label, some
from hpcdiff.simulation.results import Results

if TYPE_CHECKING:
    from hpcdiff.tbasic.evaluation import Evaluation
    from hpcdiff.tbasic.forecast import Forecast

_MOST_PANELS = 6
_BIN_NAMES = {"1d": "day", "1h": "hour", "1w": "week"}


def draw_forecast(forecast: Forecast, output: PathLike) -> None:
    with figure(output, panel=(6.4, 4.2)) as axes:
        _draw_volume(axes, forecast, 0)
        axes.legend(fontsize="small")


def draw_evaluation(evaluation: Evaluation, output: PathLike) -> None:
    """The scored bins of test topics at even steps from the best overall gain to the worst."""
    gain = evaluation.topics()["gain_overall"]
    ranked = np.argsort(-gain, kind="stable")[: max(1, np.isfinite(gain).sum())]
    shown = ranked[
        np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_PANELS)).round().astype(int)
    ]
    columns = min(3, len(shown))
    with figure(output, -(-len(shown) // columns), columns, (4.4, 3.3)) as axes:
        panels = np.atleast_1d(axes)
        for panel, topic in zip(panels, shown, strict=False):
            score = f"gain {gain[topic]:.0%}" if np.isfinite(gain[topic]) else "no gain defined"
            _draw_volume(panel, evaluation.forecasts[topic], 1, f": {score}")
        for panel in panels[len(shown) :]:
            panel.set_visible(False)
        panels[0].legend(fontsize="small")
        if len(shown) < len(gain):
            panels[0].figure.suptitle(
                f"{len(shown)} of {len(gain)} test topics, from best to worst"
            )


def _draw_volume(axes: Any, forecast: Forecast, skipped: int, remark: str = "") -> None:
    bins = np.arange(1, len(forecast.volume) + 1)[skipped:]
    if len(real := forecast.real[skipped:]):
        axes.plot(bins[: len(real)], real, ".-", color="black", label="real")
    label = f"predicted (c = {forecast.adjustment:.2f})"
    axes.plot(bins, forecast.volume[skipped:], ".-", color="C0", label=label)
    band = forecast.low[skipped:], forecast.high[skipped:]
    axes.fill_between(bins, *band, color="C0", alpha=0.2, linewidth=0, label="90% of runs")
    axes.plot(bins, forecast.adopters[skipped:], "--", color="C1", label="unadjusted")
    title = literal(forecast.topic[:32]) + remark
    axes.set(title=title, xlabel=_bin_name(forecast.bin), ylabel="posts", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _bin_name(width: str | None) -> str:
    return _BIN_NAMES.get(str(width), f"bin of {width}" if width else "bin")


def curves(results: Results, output: PathLike) -> None:
    require("curve" in results.tables, 'this figure needs the curve: add record = ["curve"]')
    with figure(output) as axes:
        for point in some(len(results.points)):
            curve = results.table("curve", point)
            bins = curve["bins_elapsed"] + 1
            axes.plot(bins, curve["adopters"], ".-", label=point_label(results, point))
            axes.fill_between(bins, curve["low"], curve["high"], alpha=0.25, linewidth=0)
        width = None if "bin" in results.grid else results.points[0]["bin"]
        axes.set(xlabel=_bin_name(width), ylabel="mean adopters, with 95% interval", ylim=(0, None))
        if len(results.points) > 1:
            axes.legend(fontsize="x-small")


FIGURES = {"curves": curves}
