"""The options that name a file of node labels."""

import argparse


def add_labels(parser: argparse.ArgumentParser, *flags: str, purpose: str) -> None:
    parser.add_argument(
        *flags,
        metavar="FILE",
        help=f"{purpose}: a table of node and label, or a file from `generate sbm`",
    )
    parser.add_argument(
        "--label-column", metavar="NAME", help="the label column's name, or position from 1"
    )
