"""The figures of any file, chosen by its kind."""

import os
from collections.abc import Collection
from typing import Any

from hpcdiff.aliases import Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.community import figures as of_models
from hpcdiff.community.layout import ModelView
from hpcdiff.community.learning import agreement_by_epoch
from hpcdiff.community.nodes import ModelSource
from hpcdiff.description import figures as of_cascades
from hpcdiff.description.describe import describe
from hpcdiff.embedding.estimator import Embedding
from hpcdiff.embedding.model import Model
from hpcdiff.errors import require
from hpcdiff.gossip.figures import plot_gossip
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource
from hpcdiff.io.storage.hdf5 import is_hdf5, open_file
from hpcdiff.io.storage.outputs import as_figure, check_outputs
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import Parameter, split_options
from hpcdiff.plots.figure import new_figure
from hpcdiff.plots.panels import draw_panels
from hpcdiff.simulation import figures as of_sweeps
from hpcdiff.simulation.results import Results

_ANALYSIS = (
    Parameter("bootstraps", int, None, "as in describe"),
    Parameter("estimator", object, None, "as in agreement_by_epoch"),
)


@public
def plot(
    source: ModelSource | CascadeSource | Results,
    output: PathLike | None = None,
    figure: str | None = None,
    *,
    comm: Comm = None,
    **options: object,
) -> Figure:
    """Draw a model, cascades or a sweep, in a file or in memory; by default, as an overview.

    A model takes `labels`, `label_column`, `k`, `nodes` and `seed`. Cascades take `labels`,
    `label_column`, `seed` and the options of `read_cascades`, and for "agreement" also `k`.
    """

    with joined(comm) as world:
        return world.on_root(lambda: _draw(source, output, figure, options))


def _draw(source: Any, output: PathLike | None, name: str | None, options: dict) -> Figure:
    view, analysis, reading = split_options(options, ModelView, _ANALYSIS, ReadOptions)
    check_outputs((output, as_figure), inputs=[source])
    kind, given = _kind(source), view | analysis | reading
    if kind == "cascades":
        return _cascades(source, output, name, **given)
    if kind == "model":
        _refuse(analysis | reading, "a model")
        require(name != "agreement", "the agreement figure trains a model: give it the data")
        return draw_panels(of_models.PANELS, ModelView(source, **view), output, name)
    kinds = "model", "cascades", "sweep", "gossip-model"
    require(kind in kinds, f"{source} is a {kind} file; plot draws {', '.join(kinds)} files")
    _refuse([option for option in given if option != "seed"], f"a {kind.replace('-', ' ')}")
    if kind == "sweep":
        return of_sweeps.draw(source, output, name)
    require(name is None, "a gossip model has one figure, so leave out --figure")
    return plot_gossip(source, output)


def _kind(source: object) -> str:
    if isinstance(source, str | os.PathLike) and is_hdf5(source):
        with open_file(source) as file:
            return file.attrs["kind"]
    if isinstance(source, Model | Embedding):
        return "model"
    return "sweep" if isinstance(source, Results) else "cascades"


def _refuse(options: Collection[str], what: str) -> None:
    names = ", ".join("-k" if name == "k" else "--" + name.replace("_", "-") for name in options)
    require(not options, f"{names} does not apply to {what}")


def _cascades(
    source: CascadeSource, output: PathLike | None, name: str | None, **options: Any
) -> Figure:
    known, labels = (*of_cascades.PANELS, "agreement"), options.pop("labels", None)
    require(name in (None, *known), f"unknown figure {name!r}; use {', '.join(known)}")
    foreign = ("nodes", "bootstraps") if name == "agreement" else ("nodes", "k", "estimator")
    _refuse([option for option in foreign if option in options], "this figure")
    if name != "agreement":
        if name not in (None, "reports"):
            options["bootstraps"] = 0
        return of_cascades.draw(describe(source, groups=labels, **options), output, name)
    require(labels is not None or is_hdf5(source), "name the nodes' true labels with --labels")
    rows = agreement_by_epoch(source, source if labels is None else labels, **options)
    with new_figure(output) as (figure, (axes,)):
        of_models.agreement(axes, rows)
    return figure
