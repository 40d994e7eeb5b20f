"""`hpcdiff generate posts`."""

import argparse

from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.io.storage.outputs import as_folder
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.tbasic.settings import GENERATE


def configure(parser: argparse.ArgumentParser) -> None:
    command(
        parser,
        run,
        "hpcdiff generate posts -o data\n"
        "hpcdiff generate posts --users 20000 --weight intercept=-4 --weight H=0 -o data",
    )
    text = "the folder for posts.csv, follows.csv, topics.csv and the true model, truth.h5"
    add_output(parser, text, content=as_folder)
    group = parser.add_argument_group("parameters")
    add_parameters(group, GENERATE)
    text = "a true coefficient, named as `tbasic fit` reports it; may be repeated"
    group.add_argument("--weight", action="append", default=[], metavar="TERM=VALUE", help=text)
    add_seed(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.tbasic.generator import generate_posts, require_replaceable

    require_replaceable(args.output)
    weights = dict(weight.partition("=")[::2] for weight in args.weight)
    made = generate_posts(weights=weights, seed=args.seed, **given_parameters(args))
    made.save(args.output)
    return Report(made.report, output=args.output)
