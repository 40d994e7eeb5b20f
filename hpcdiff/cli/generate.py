"""`hpcdiff generate`: a table of generators, each a module with `configure(parser)`."""

import argparse
from functools import partial

from hpcdiff.cli.lazy import configure_from, configure_when_chosen
from hpcdiff.cli.options import subcommands

GENERATORS = {
    "sbm": ("generate_sbm", "cascades on a stochastic block model"),
    "posts": ("generate_posts", "posts on a follower graph, for `hpcdiff tbasic`"),
    "calls": ("generate_calls", "call records, for `hpcdiff gossip`"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, "hpcdiff generate sbm --case hard -o data.h5")
    for name, (module, summary) in GENERATORS.items():
        configure_when_chosen(add(name, summary), partial(configure_from, module))
