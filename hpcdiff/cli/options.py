"""How a command is declared, and the options that all commands spell alike."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hpcdiff.parallel.world import World
from hpcdiff.parameters import Parameter
from hpcdiff.report import Report

type Handler = Callable[[argparse.Namespace, World], Report]

_PARAMETER = "parameter_"


def command(
    parser: argparse.ArgumentParser, handler: Handler, example: str, parallel: bool = False
) -> None:
    """Make `parser` run `handler`: on every rank if `parallel`, else on the root alone.

    The handler's report is printed. An `exit_status` in it becomes the exit status, and a
    `text` is printed alone unless --json is given.
    """
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.allow_abbrev = False
    parser.epilog = "example:\n  " + example.replace("\n", "\n  ")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(handler=handler, parallel=parallel, parser=parser)


def subcommands(
    parser: argparse.ArgumentParser, example: str
) -> Callable[[str, str], argparse.ArgumentParser]:
    """Return a function (name, summary) that adds one subcommand's parser."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"example:\n  {example}"
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    return lambda name, summary: group.add_parser(name, help=summary, description=summary)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_parameters(group: Any, parameters: Iterable[Parameter]) -> None:
    """Their values stay text, and None if not given: the library converts and checks them."""
    for parameter in parameters:
        text = parameter.summary.replace("%", "%%")
        options: dict = {"dest": _PARAMETER + parameter.name, "help": text}
        if parameter.type is bool:
            options["action"] = argparse.BooleanOptionalAction
        elif parameter.type is str and parameter.choices:
            options["metavar"] = "|".join(parameter.choices)
        else:
            options["metavar"] = "ID,ID" if parameter.type is list else parameter.name.upper()
        group.add_argument(flag(parameter.name), **options).parameter = parameter


def declared_options(args: argparse.Namespace) -> Iterator[tuple[Any, Parameter | None, Any]]:
    """For each argument that has a value: argparse's action, any Parameter, and the value."""
    for action in args.parser._actions:
        if (value := getattr(args, action.dest, None)) is not None:
            yield action, getattr(action, "parameter", None), value


def given_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """Those from `add_parameters` that the user gave."""
    values = given(args, (name for name in vars(args) if name.startswith(_PARAMETER)))
    return {name.removeprefix(_PARAMETER): value for name, value in values.items()}


def given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
