"""What `seeds` and `block` share."""

import argparse
from collections.abc import Callable
from typing import Any

from hpcdiff.cli.options import given_parameters
from hpcdiff.cli.outputs import table_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def picks_report(choose: Callable[..., Any], args: argparse.Namespace, world: World) -> Report:
    """Without an output, the report lists the picks."""
    options = {"graph": None, **given_parameters(args)}
    picks = choose(k=args.k, output=args.output, figure=args.figure, comm=world, **options)
    return Report(picks.report | ({} if args.output else table_report("picks", picks.table, None)))
