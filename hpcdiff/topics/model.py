"""The topics model's parameters, tables and figures, with the map of regimes."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcdiff.aliases import ArrayLike, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.parameters import Parameter
from hpcdiff.plots.figure import literal, new_figure
from hpcdiff.simulation.figures import some
from hpcdiff.simulation.model import Model, Table
from hpcdiff.simulation.results import Results
from hpcdiff.topics.analysis import analyse_topics
from hpcdiff.topics.figures import OF_ALL, OF_EACH, plot_topics
from hpcdiff.topics.process import REGIMES, Topics, mean_share

if TYPE_CHECKING:
    from matplotlib.axis import Axis

PRESETS: dict[str, dict[str, float]] = {
    "sub-viral": {"global_weight": 1, "global_decay": 0.05, "local_decay": 10},
    "viral": {"global_weight": 0.0001, "global_decay": 1, "local_decay": 20},
    "super-viral": {"global_weight": 1000, "global_decay": 5, "local_decay": 10},
}
_COLOURS = "#8fb8de", "#d9d9d9", "#d1495b", "#edae49"


@public
def topic_mean_field(age: ArrayLike, degree: float = 20, **parameters: object) -> np.ndarray:
    """The share of all tweets that a topic of this age takes, when weights fluctuate little.

    `degree` is the mean number of users whom one reads, and the parameters are the model's.
    """
    require(np.asarray(age).dtype.kind in "iuf", f"age must be numbers, not {age!r:.80}")
    return mean_share(age, degree, TOPICS.completed(TOPICS.checked(parameters)))


def overview(results: Results, path: PathLike | None) -> Figure:
    many = len(results.points) > 1
    return regimes(results, path) if many else _first_run("overview", results, path)


def _first_run(name: str, results: Results, path: PathLike | None) -> Figure:
    return plot_topics(analyse_topics(results), path, name)


def regimes(results: Results, path: PathLike | None) -> Figure:
    """The commonest regime over the two longest axes, in a row for each value of the others."""
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.patches import Patch

    require(results.grid, "a map of regimes needs a sweep, such as jobs/topics.toml")
    names, shape = list(results.grid), [len(axis) for axis in results.grid.values()]
    axes_shown = sorted(sorted(range(len(names)), key=lambda axis: -shape[axis])[:2])
    up, across = [None, *(names[axis] for axis in axes_shown)][-2:]
    points = np.arange(len(results.points)).reshape(shape)
    points = np.moveaxis(points, axes_shown, range(-len(axes_shown), 0))
    points = points.reshape(-1, len(results.grid[up]) if up else 1, shape[axes_shown[-1]])
    summary = results.summary()
    regime = np.argmax([summary[f"regime_{name}_mean"] for name in REGIMES], axis=0)
    layers = points[some(len(points))]
    top_ratio = np.nanmax(np.append(summary["peak_ratio_mean"], 10))
    with new_figure(path, 2 * len(layers), 2, (5.8, 4.6)) as (figure, panels):
        for left, right, layer in zip(panels[::2], panels[1::2], layers, strict=True):
            style: dict[str, Any] = {"origin": "lower", "aspect": "auto"}
            colours = ListedColormap(_COLOURS)
            left.imshow(regime[layer], cmap=colours, vmin=-0.5, vmax=len(REGIMES) - 0.5, **style)
            image = right.imshow(
                summary["peak_ratio_mean"][layer], norm=LogNorm(1, top_ratio), **style
            )
            figure.colorbar(image, ax=right, label="top peak / median peak")
            if len(points) > 1:
                values = results.points[layer[0, 0]]
                others = [f"{name} = {values[name]}" for name in names if name not in (up, across)]
                left.set_title(literal(", ".join(others)))
            for panel in left, right:
                _label_axis(panel.xaxis, results, across)
                _label_axis(panel.yaxis, results, up)
        keys = [Patch(color=c, label=name) for c, name in zip(_COLOURS, REGIMES, strict=True)]
        figure.legend(handles=keys, loc="outside upper left", ncols=len(keys))
    return figure


def _label_axis(axis: Axis, results: Results, name: str | None) -> None:
    values = results.grid[name] if name else []
    places = range(0, len(values), 1 + len(values) // 9)
    labels = [f"{v:.3g}" if isinstance(v, float) else literal(v) for v in values]
    axis.set_ticks(places, [labels[place] for place in places], fontsize="small")
    axis.set_label_text((name or "").replace("_", " "))


_VIRAL = PRESETS["viral"]
_WEIGHT: dict[str, Any] = {"low": 1e-30, "high": 1e30}  # Their ratio must leave room in a float.

TOPICS = Model(
    name="topics",
    summary="topics that compete for attention",
    example="hpcdiff simulate topics --preset viral -o run.h5 --figure topics.png",
    parameters=(
        Parameter("topic_rate", float, 1.0, "λ1: new topics in a unit of time", above=0),
        Parameter("tweet_rate", float, 1.0, "λ2: each user's tweets in a unit of time", above=0),
        Parameter(
            "global_weight", float, _VIRAL["global_weight"], "A: a new topic's weight", **_WEIGHT
        ),
        Parameter("global_decay", float, _VIRAL["global_decay"], "α: its rate of decay", above=0),
        Parameter("local_weight", float, 1.0, "B: a new tweet's weight", **_WEIGHT),
        Parameter("local_decay", float, _VIRAL["local_decay"], "β: its rate of decay", above=0),
        Parameter("duration", float, 1200.0, "the time simulated, warm-up included", above=0),
        Parameter(
            "warm_up", float, None, "topics born sooner are not measured (default: duration / 6)", 0
        ),
        Parameter(
            "cool_down", float, None, "nor those born this near the end (default: duration / 60)", 0
        ),
        Parameter("bin", float, 1.0, "the width of the time bins", above=0),
    ),
    prepare=Topics,
    default_graph="watts-strogatz:10000,20,0.1",
    default_runs=1,
    presets=PRESETS,
    outputs={
        "topics": Table("each topic's peak, spread and lifetime", always=True, keeps_graph=True),
        "evolution": Table("each topic's distinct users and tweets in each bin"),
        "tweets": Table("every tweet's user, topic and time", nodes=("user",)),
    },
    labels={"regime": REGIMES},
    figures={
        "overview": overview,
        "regimes": regimes,
        **{name: partial(_first_run, name) for name in (*OF_ALL, *OF_EACH)},
    },
)
