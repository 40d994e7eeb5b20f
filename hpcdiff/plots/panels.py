"""A figure made of named panels, of which the user may choose one."""

from collections.abc import Callable, Mapping
from typing import Any

from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike
from hpcdiff.plots.figure import figure

Panel = Callable[[Any, Any], None]


def draw_panels(
    panels: Mapping[str, Panel], subject: object, output: PathLike, chosen: str | None
) -> list[str]:
    require(chosen in (None, *panels), f"unknown figure {chosen!r}; use {', '.join(panels)}")
    names = list(panels) if chosen is None else [chosen]
    rows = 1 if len(names) <= 3 else 2
    columns = -(-len(names) // rows)
    with figure(output, rows, columns) as drawn:
        all_axes = [drawn] if len(names) == 1 else list(drawn)
        for name in names:
            panels[name](all_axes.pop(0), subject)
        for spare in all_axes:
            spare.remove()
    return names
