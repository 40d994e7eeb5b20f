"""A command's result as text for people."""

from collections.abc import Mapping
from typing import Any


def render(report: Mapping[str, Any], indent: str = "") -> str:
    """Scalars as `name: value`, mappings indented, and lists of mappings as tables."""
    if "text" in report and not indent:
        return str(report["text"]).rstrip("\n")
    lines = []
    for key, value in report.items():
        label = f"{indent}{str(key).replace('_', ' ')}:"
        if isinstance(value, Mapping):
            lines += [label, render(value, indent + "  ")] if value else []
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            lines += [label, *_table(value, indent + "  ")]
        elif key != "exit_status":
            lines.append(f"{label} {_cell(value)}")
    return "\n".join(lines)


def _table(rows: list[Mapping[str, Any]], indent: str) -> list[str]:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([_cell(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def _cell(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value)) or "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "-" if value is None else str(value)
