"""A figure made of named panels, of which the user may choose one."""

from collections.abc import Callable, Mapping

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import new_figure

type Panel[T] = Callable[[Axes, T], None]


def draw_panels[T](
    panels: Mapping[str, Panel[T]], subject: T, path: PathLike | None, chosen: str | None
) -> Figure:
    require(chosen in (None, *panels), f"unknown figure {chosen!r}; use {', '.join(panels)}")
    names = list(panels) if chosen is None else [chosen]
    with new_figure(path, len(names), 2 if len(names) == 4 else 3) as (figure, all_axes):
        for name, axes in zip(names, all_axes, strict=True):
            panels[name](axes, subject)
    return figure
