"""How to read a user's cascades."""

from dataclasses import dataclass, fields
from typing import Any

from hpcdiff.durations import SECONDS
from hpcdiff.errors import require

FORMATS = ("table", "lines", "netinf", "infopath", "deephawkes", "gdelt")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # one of FORMATS; by default, judged by each file's content
    cascade_column: str | int | None = None  # a name, or a position from 1
    node_column: str | int | None = None
    time_column: str | int | None = None
    time_unit: str | None = None  # of bare numbers
    date_format: str | None = None  # dmy, mdy, ymd or a strptime pattern

    @classmethod
    def checked(cls, options: dict[str, Any]) -> "ReadOptions":
        known = [field.name for field in fields(cls)]
        for name in options:
            require(name in known, f"unknown option {name!r}; use {', '.join(known)}")
        for name, choices in ("format", FORMATS), ("time_unit", SECONDS):
            value = options.get(name)
            require(
                value is None or value in choices,
                f"unknown {name.replace('_', ' ')} {value!r}; use {', '.join(choices)}",
            )
        return cls(**options)

    @property
    def chosen_columns(self) -> dict[str, str | int]:
        roles = {"cascade": self.cascade_column, "node": self.node_column, "time": self.time_column}
        return {role: column for role, column in roles.items() if column is not None}
