import argparse

from hpcdiff.cli.options import command, given
from hpcdiff.cli.outputs import add_table, table_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, "hpcdiff neighbours model.h5 bbc.co.uk --top 20")
    parser.add_argument("model", metavar="MODEL", help="a file from `hpcdiff train`")
    parser.add_argument("node", metavar="NODE", help="the node's id")
    parser.add_argument("--top", metavar="N", help="how many (default: 10)")
    parser.add_argument("--min-events", metavar="N", help="leave out nodes seen less often")
    add_table(parser, "a table of node,similarity,events")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.community.neighbours import neighbours

    rows = neighbours(args.model, args.node, **given(args, ("top", "min_events")))
    columns = {name: [row[name] for row in rows] for name in ("node", "similarity", "events")}
    return Report(node=args.node, **table_report("neighbours", columns, args.output))
