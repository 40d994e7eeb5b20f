import argparse

from hpcdiff.cli.options import command
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="any HDF5 file written by hpcdiff")
    command(parser, _info, "hpcdiff info model.h5")


def _info(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.contents import info

    return info(args.file)
