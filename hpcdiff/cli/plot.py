import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.label_options import add_labels
from hpcdiff.cli.options import add_seed, command, given, given_parameters
from hpcdiff.cli.outputs import add_figure
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

EXAMPLE = """hpcdiff plot model.h5 -o model.png
hpcdiff plot model.h5 --figure map --labels regions.csv -o map.pdf
hpcdiff plot data.h5 --figure agreement -o agreement.png
hpcdiff plot sweep.h5 -o sweep.png"""

FIGURES = """DATA is a model, cascades or the results of a sweep. Their figures:
  model     distances, map, training
  cascades  sizes, durations, growth, reports, crossing (with --labels), and
            agreement, which trains a model and scores it against the labels
  sweep     measures, and those of the model that was run"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE)
    parser.description = f"{parser.description}\n\n{FIGURES}"
    add_figure(parser, "the figure", "--output", required=True)
    parser.add_argument("--figure", metavar="NAME", help="one figure (default: an overview)")
    add_labels(parser, "--labels", "--truth", "--groups", purpose="group the nodes by these")
    parser.add_argument("-k", type=int, help="the number of communities to find")
    parser.add_argument("--nodes", type=int, metavar="N", help="nodes of a model to show (500)")
    add_seed(parser)
    add_data(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.figures import plot

    options = given(args, ("labels", "label_column", "k", "nodes", "seed"))
    source = args.data[0] if len(args.data) == 1 else args.data
    plot(source, args.output, args.figure, **options, **given_parameters(args))
    return Report(output=args.output)
