"""The options of every command that reads cascades, or any other table with times."""

import argparse
from dataclasses import fields
from typing import Any

from hpcdiff.cli.options import given
from hpcdiff.durations import SECONDS
from hpcdiff.io.read_options import FORMATS, ReadOptions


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
    group.add_argument("--format", choices=FORMATS, help="(default: by each file's content)")
    for role in "cascade", "node", "time":
        group.add_argument(
            f"--{role}-column", metavar="NAME", help=f"the {role} column's name, or position from 1"
        )
    add_times(group)


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords for read_cascades and its like."""
    return given(args, (field.name for field in fields(ReadOptions)))
