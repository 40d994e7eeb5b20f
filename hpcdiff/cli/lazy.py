"""Subcommands whose options are declared only once they are chosen."""

import argparse
import importlib
from collections.abc import Callable
from typing import Any


def configure_from(module: str, parser: argparse.ArgumentParser) -> None:
    """Let one of this package's modules declare its command."""
    importlib.import_module(f"hpcdiff.cli.{module}").configure(parser)


def configure_when_chosen(
    parser: argparse.ArgumentParser, configure: Callable[[argparse.ArgumentParser], None]
) -> None:
    """Delay `configure(parser)` and its imports, so that a command pays for no other."""

    def configure_and_parse(*args: Any, **options: Any) -> Any:
        del parser.parse_known_args
        configure(parser)
        return parser.parse_known_args(*args, **options)

    parser.parse_known_args = configure_and_parse  # type: ignore[method-assign]
