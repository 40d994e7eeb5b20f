"""The options of every command that reads cascades."""

import argparse

from hpcdiff.cli.options import add_parameters
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.parameters import declared


def add_data(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    """The files arrive as `args.data`, and how to read them among `given_parameters`."""
    parser.add_argument(
        "data", nargs=nargs, metavar="DATA", help="an imported file, or files that import reads"
    )
    add_parameters(parser.add_argument_group("reading DATA"), declared(ReadOptions))
