"""How to read a user's cascades."""

from dataclasses import dataclass
from typing import Any

from hpcdiff.aliases import ColumnName
from hpcdiff.durations import SECONDS
from hpcdiff.parameters import Checked, column_name, setting

FORMATS = ("table", "lines", "netinf", "infopath", "deephawkes", "gdelt")


def column_setting(role: str) -> Any:
    return setting(column_name, None, f"the {role} column's name, or position from 1")


@dataclass(kw_only=True, eq=False)
class TableOptions(Checked):
    """What the reader of any table with times takes."""

    time_unit: str | None = setting(
        str, None, "the unit of times that are bare numbers", choices=tuple(SECONDS)
    )
    date_format: str | None = setting(
        str, None, "dmy, mdy, ymd or a strptime pattern (default: the one reading that fits)"
    )


@dataclass(kw_only=True, eq=False)
class ReadOptions(TableOptions):
    format: str | None = setting(str, None, "(default: by each file's content)", choices=FORMATS)
    cascade_column: ColumnName | None = column_setting("cascade")
    node_column: ColumnName | None = column_setting("node")
    time_column: ColumnName | None = column_setting("time")

    @property
    def chosen_columns(self) -> dict[str, ColumnName]:
        roles = {"cascade": self.cascade_column, "node": self.node_column, "time": self.time_column}
        return {role: column for role, column in roles.items() if column is not None}
