"""The figures of any file, chosen by its kind."""

from typing import Any

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.hdf5 import is_hdf5, open_file
from hpcdiff.parallel.world import joined


def plot(
    source: Any, output: PathLike, figure: str | None = None, *, comm: Any = None, **options: Any
) -> None:
    """Draw a model, cascades or a sweep, in a file or in memory; by default, as an overview.

    A model takes `labels`, `label_column`, `k`, `nodes` and `seed`. Cascades take `labels`,
    `label_column`, `seed` and the options of `read_cascades`, and for "agreement" also `k`.
    """

    def draw() -> None:
        check_writable(output, source if isinstance(source, list) else [source])
        check_figure_path(output)
        kind = _kind(source)
        if kind not in _DRAWERS:
            raise HpcdiffError(f"{source} is a {kind} file; plot draws {', '.join(_DRAWERS)} files")
        _DRAWERS[kind](source, output, figure, **options)

    with joined(comm) as world:
        world.on_root(draw)


def _kind(source: Any) -> str:
    if is_hdf5(source):
        with open_file(source) as file:
            return file.attrs["kind"]
    if hasattr(getattr(source, "model_", source), "node_vectors"):
        return "model"
    return "sweep" if type(source).__name__ == "Results" else "cascades"


def _refuse(options: dict[str, Any], what: str) -> None:
    names = ", ".join("-k" if name == "k" else "--" + name.replace("_", "-") for name in options)
    require(not options, f"{names} does not apply to {what}")


def _model(
    source: Any,
    output: PathLike,
    figure: str | None,
    labels: Any = None,
    label_column: str | int | None = None,
    k: int | None = None,
    nodes: int = 500,
    seed: int = 0,
    **others: Any,
) -> None:
    from hpcdiff.community.figures import PANELS
    from hpcdiff.community.layout import ModelView
    from hpcdiff.plots.panels import draw_panels

    _refuse(others, "a model")
    require(figure != "agreement", "the agreement figure trains a model: give it the data")
    draw_panels(PANELS, ModelView(source, labels, label_column, k, nodes, seed), output, figure)


def _cascades(
    source: Any, output: PathLike, figure: str | None, labels: Any = None, **options: Any
) -> None:
    from hpcdiff.description.describe import describe
    from hpcdiff.description.figures import PANELS, draw

    known = *PANELS, "agreement"
    require(figure in (None, *known), f"unknown figure {figure!r}; use {', '.join(known)}")
    foreign = ("nodes",) if figure == "agreement" else ("nodes", "k")
    _refuse({name: None for name in foreign if name in options}, "this figure")
    if figure == "agreement":
        return _agreement(source, output, labels, options)
    if figure not in (None, "reports"):
        options["bootstraps"] = 0
    draw(describe(source, groups=labels, **options), output, figure)


def _agreement(source: Any, output: PathLike, labels: Any, options: dict[str, Any]) -> None:
    from hpcdiff.community.figures import agreement
    from hpcdiff.community.learning import agreement_by_epoch
    from hpcdiff.plots.figure import figure

    require(labels is not None or is_hdf5(source), "name the nodes' true labels with --labels")
    rows = agreement_by_epoch(source, source if labels is None else labels, **options)
    with figure(output) as axes:
        agreement(axes, rows)


def _sweep(source: Any, output: PathLike, figure: str | None, **options: Any) -> None:
    from hpcdiff.simulation.figures import draw

    _refuse({name: None for name in options if name != "seed"}, "a sweep")
    draw(source, output, figure)


def _gossip_fit(source: Any, output: PathLike, figure: str | None, **options: Any) -> None:
    from hpcdiff.gossip.figures import plot_gossip

    require(figure is None, "a gossip model has one figure, so leave out --figure")
    _refuse({name: None for name in options if name != "seed"}, "a gossip model")
    plot_gossip(source, output)


_DRAWERS: dict[str, Any] = {
    "model": _model,
    "cascades": _cascades,
    "sweep": _sweep,
    "gossip-model": _gossip_fit,
}
