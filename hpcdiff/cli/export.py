import argparse

from hpcdiff.cli.options import command
from hpcdiff.cli.outputs import add_output
from hpcdiff.io.storage.outputs import as_anything
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="any HDF5 file written by hpcdiff")
    add_output(
        parser, "a table (.csv, .tsv, .csv.gz or .parquet), or word2vec text", content=as_anything
    )
    parser.add_argument(
        "--table", metavar="NAME", help="one of those that `info` lists (default: the first)"
    )
    parser.add_argument(
        "--format", metavar="F", help="word2vec, for a model (default: by the output's ending)"
    )
    command(
        parser,
        _export,
        "hpcdiff export data.h5 --table cascades -o cascades.csv\n"
        "hpcdiff export model.h5 --format word2vec -o vectors.txt",
    )


def _export(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.contents import export

    return export(args.file, args.output, args.table, args.format)
