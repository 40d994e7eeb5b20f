"""How to read a user's files. What is not given is judged by each file's content."""

from dataclasses import dataclass
from typing import Any

from hpcdiff.aliases import ColumnName
from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.parameters import Checked, column_name, setting

LINE_FORMATS = "deephawkes", "lines", "user-time", "seed-first", "tag-first", "netinf", "infopath"
BLANKS = " "  # the separator that stands for any run of spaces and tabs

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}


def column_setting(role: str) -> Any:
    return setting(column_name, None, f"the {role} column's name, or position from 1")


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise HpcdiffError(f"{name!r} is unknown; use one such as cp1252 or utf-16") from None
    return name


def _separator(name: str) -> str:
    mark = _SEPARATORS.get(name, name)
    valid = len(mark) == 1 and str.isascii(mark) and mark not in '"\r\n\0'
    require(valid, f"give one character, tab or space, not {name!r}")
    return mark


@dataclass(kw_only=True, eq=False)
class FileOptions(Checked):
    """What the reader of any file takes."""

    encoding: str | None = setting(_encoding, None, "such as cp1252 or utf-16 (default: utf-8)")
    separator: str | None = setting(_separator, None, "between cells: a character, tab or space")
    header: bool | None = setting(bool, None, "whether the first row names the columns")
    skip: int | None = setting(int, None, "lines to leave out at the top of each file", low=0)
    quotes: bool | None = setting(bool, None, "whether quotes enclose cells, or are plain text")
    comments: bool | None = setting(bool, None, "whether all lines that start with # or % are such")
    sheet: str | None = setting(str, None, "the sheet of a workbook")
    placeholder: list[str] | None = setting(list, None, "ids that are nobody, as [deleted] is")

    def chosen(self, role: str) -> ColumnName | None:
        return getattr(self, f"{role}_column", None)

    def for_second_file(self) -> FileOptions:
        """What holds for all of a command's files, unlike the layout of one table."""
        return FileOptions(encoding=self.encoding, placeholder=self.placeholder)


@dataclass(kw_only=True, eq=False)
class TableOptions(FileOptions):
    """What the reader of any table with times takes."""

    time_unit: str | None = setting(
        str, None, "the unit of times that are bare numbers", choices=tuple(SECONDS)
    )
    date_format: str | None = setting(
        str, None, "dmy, mdy, ymd or a strptime pattern (default: the one reading that fits)"
    )


@dataclass(kw_only=True, eq=False)
class ReadOptions(TableOptions):
    format: str | None = setting(
        str, None, "(default: by each file's content)", choices=("table", "gdelt", *LINE_FORMATS)
    )
    cascade_column: ColumnName | None = column_setting("cascade")
    node_column: ColumnName | None = column_setting("node")
    time_column: ColumnName | None = column_setting("time")
