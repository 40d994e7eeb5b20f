"""What an operation reports, as a dict for programs and as text for people."""

from collections.abc import Mapping
from typing import Any


class Report(dict[str, Any]):
    """The object that a command's --json prints. As text, it is what the command prints."""

    def __call__(self, *names: str) -> Report:
        """The entries with these names, or all."""
        return Report({name: self[name] for name in names or self})

    def without(self, *names: str) -> Report:
        return Report({name: value for name, value in self.items() if name not in names})

    def __str__(self) -> str:
        return render(self)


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
    return [
        (indent + "  ".join(map(str.ljust, row, widths, strict=True))).rstrip() for row in cells
    ]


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
