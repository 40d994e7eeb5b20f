"""`hpcdiff topics analyse`: topics, and the graphs that their users form."""

import argparse
from pathlib import Path
from typing import Any

from hpcdiff.cli.data_options import add_times
from hpcdiff.cli.options import command, subcommands
from hpcdiff.cli.outputs import add_table, named_outputs, table_report
from hpcdiff.errors import require
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

_ROLES = "user", "topic", "time", "follower", "followee"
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
    parser.add_argument(
        "--bin", help="the time bin (default: the simulation's; 1d; or 1 for times with no unit)"
    )
    parser.add_argument(
        "--next-bin-only",
        action="store_true",
        help="in the cumulative graph, link only tweets that are one bin apart",
    )
    add_table(parser, "a row for each topic")
    add_table(parser, "a row for each topic and bin", "--series")
    parser.add_argument("--figures", metavar="DIR", help="draw every figure in this folder")
    parser.add_argument("--figure-format", choices=("png", "pdf", "svg"), default="png")
    parser.add_argument(
        "--topic",
        action="append",
        default=[],
        metavar="ID",
        help="a topic to draw; may be repeated (default: a viral and a non-viral one)",
    )
    group = parser.add_argument_group("for results")
    group.add_argument("--point", type=int, default=0, help="the point of a sweep (default: 0)")
    group.add_argument("--run", type=int, default=0, help="the run at that point (default: 0)")
    group = parser.add_argument_group("for tables")
    group.add_argument("--follows", metavar="FILE", help="rows of follower, followee")
    group.add_argument("--graph", help="instead: an edge list or a generator, as for `simulate`")
    group.add_argument(
        "--directed", action="store_const", const=True, help="in --graph, `u v` lets u inform v"
    )
    group.add_argument("--graph-seed", type=int, default=0, metavar="N", help="of a random --graph")
    for role in _ROLES:
        group.add_argument(f"--{role}-column", metavar="NAME", help="its name, or position from 1")
    add_times(group)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.topics.analysis import analyse_topics

    _check_figures(args)
    names = "follows", "graph", "directed", "graph_seed", "bin", "next_bin_only", "point", "run"
    reading = "time_unit", "date_format", *(f"{role}_column" for role in _ROLES)
    options = {name: getattr(args, name) for name in (*names, *reading)}
    analysis = analyse_topics(args.data[0] if len(args.data) == 1 else args.data, **options)
    analysis.rows_of(args.topic)
    report = analysis.summary()
    written: dict[str, Any] = {**named_outputs(args)}
    for name, path in written.items():
        table_report("rows", analysis.series if name == "series" else analysis.topics, path)
    if args.figures:
        from hpcdiff.topics.figures import plot_all

        Path(args.figures).mkdir(parents=True, exist_ok=True)
        written["figures"] = list(
            map(str, plot_all(analysis, args.figures, args.topic, args.figure_format))
        )
    return report | written


def _check_figures(args: argparse.Namespace) -> None:
    require(args.figures or not args.topic, "--topic chooses what is drawn, so it needs --figures")
    if args.figures:
        folder = Path(args.figures).resolve()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        require(nearest.is_dir(), f"cannot draw in {args.figures}: {nearest} is not a folder")
        check_writable(nearest / "evolution.png")
