"""The options of every command that reads cascades, or any other table with times."""

import argparse
from typing import Any

from hpcdiff.durations import SECONDS

# As in io.sources, which is too slow to import for --help.
_FORMATS = "table, lines, netinf, infopath, deephawkes or gdelt"
_ROLES = ("cascade", "node", "time")


def add_times(parser: Any) -> None:
    parser.add_argument(
        "--time-unit", choices=list(SECONDS), help="the unit of times that are bare numbers"
    )
    parser.add_argument(
        "--date-format",
        metavar="F",
        help="dmy, mdy, ymd or a strptime pattern (default: the one reading that fits)",
    )


def add_data(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    """The files arrive as `args.data`."""
    parser.add_argument(
        "data", nargs=nargs, metavar="DATA", help="an imported file, or files that import reads"
    )
    group = parser.add_argument_group("reading DATA")
    group.add_argument("--format", metavar="F", help=f"{_FORMATS} (default: by content)")
    for role in _ROLES:
        group.add_argument(
            f"--{role}-column", metavar="NAME", help=f"the {role} column's name, or position from 1"
        )
    add_times(group)


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords for read_cascades and its like."""
    names = ("format", *(f"{role}_column" for role in _ROLES), "time_unit", "date_format")
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
