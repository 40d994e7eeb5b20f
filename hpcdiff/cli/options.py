"""How a command is declared, and the options that all commands spell alike."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from hpcdiff.parallel.world import World

Report = Mapping[str, Any]
Handler = Callable[[argparse.Namespace, World], Report]


def command(
    parser: argparse.ArgumentParser, handler: Handler, example: str, parallel: bool = False
) -> None:
    """Make `parser` run `handler`: on every rank if `parallel`, else on the root alone.

    The handler's report is printed. An `exit_status` in it becomes the exit status, and a
    `text` is printed alone unless --json is given.
    """
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.allow_abbrev = False
    parser.epilog = "example:\n  " + example.replace("\n", "\n  ")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(handler=handler, parallel=parallel)


def subcommands(
    parser: argparse.ArgumentParser, example: str
) -> Callable[[str, str], argparse.ArgumentParser]:
    """Return a function (name, summary) that adds one subcommand's parser."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"example:\n  {example}"
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    return lambda name, summary: group.add_parser(name, help=summary, description=summary)


def add_output(parser: argparse.ArgumentParser, what: str, required: bool = True) -> None:
    """The dispatcher checks that it is writable, and not an input, before any work."""
    parser.add_argument("-o", "--output", required=required, metavar="FILE", help=what)


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")


def table_report(name: str, columns: Mapping[str, Any], output: str | None) -> Report:
    """Write the columns to `output` and count the rows; with no output, report the rows."""
    if output is None:
        rows = zip(*columns.values(), strict=True)
        return {name: [dict(zip(columns, row, strict=True)) for row in rows]}
    from hpcdiff.io.write_table import write_table

    write_table(output, columns)
    return {name: len(next(iter(columns.values()))), "output": output}
