"""`hpcdiff topics analyse`: topics, and the graphs that their users form."""

import argparse

from hpcdiff.cli.options import add_parameters, command, given_parameters, subcommands
from hpcdiff.cli.outputs import add_output, add_table, named_outputs, table_report
from hpcdiff.errors import require
from hpcdiff.io.storage.outputs import as_folder
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report
from hpcdiff.topics.settings import Measuring, Reading

_EXAMPLE = (
    "hpcdiff topics analyse run.h5 -o topics.csv --figures figures\n"
    "hpcdiff topics analyse posts.csv --follows follows.csv --bin 1h --series series.csv"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, _EXAMPLE.partition("\n")[0])
    parser = add("analyse", "measure each topic, its clusters and its conductance over time")
    command(parser, run, _EXAMPLE)
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="results of `simulate topics` (.h5), or tables of user, topic and time",
    )
    add_parameters(parser, declared(Measuring))
    add_table(parser, "a row for each topic")
    add_table(parser, "a row for each topic and bin", "--series")
    add_output(parser, "draw every figure in this folder", "--figures", False, as_folder)
    parser.add_argument("--figure-format", choices=("png", "pdf", "svg"), default="png")
    parser.add_argument(
        "--topic",
        action="append",
        default=[],
        metavar="ID",
        help="a topic to draw; may be repeated (default: a viral and a non-viral one)",
    )
    group = parser.add_argument_group("for tables")
    group.add_argument("--follows", metavar="FILE", help="rows of follower, followee")
    group.add_argument("--graph", help="instead: an edge list or a generator, as for `simulate`")
    add_parameters(group, declared(Reading))


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.topics.analysis import analyse_topics
    from hpcdiff.topics.figures import plot_all

    require(args.figures or not args.topic, "--topic chooses what is drawn, so it needs --figures")
    source = args.data[0] if len(args.data) == 1 else args.data
    analysis = analyse_topics(source, args.follows, graph=args.graph, **given_parameters(args))
    analysis.rows_of(args.topic)
    report = Report(analysis.report, **named_outputs(args))
    for table, path in (analysis.topics, args.output), (analysis.series, args.series):
        if path:
            table_report("rows", table, path)
    if args.figures:
        report["figures"] = plot_all(analysis, args.figures, args.topic, args.figure_format)
    return report
