"""The options that name files to write. All are checked before any work."""

import argparse
from collections.abc import Mapping
from typing import Any

from hpcdiff.cli.options import declared_options
from hpcdiff.io.storage.outputs import (
    Content,
    as_figure,
    as_folder,
    as_results,
    as_table,
    check_outputs,
)
from hpcdiff.parameters import Parameter, column_name
from hpcdiff.report import Report


def add_output(
    parser: argparse.ArgumentParser | argparse._ArgumentGroup,
    what: str,
    flag: str = "--output",
    required: bool = True,
    content: Content = as_results,
    default: str | None = None,
) -> None:
    flags = ("-o", flag) if flag == "--output" else (flag,)
    metavar = "DIR" if content is as_folder else "FILE"
    option = parser.add_argument(
        *flags, required=required, default=default, metavar=metavar, help=what
    )
    parser.set_defaults(outputs={**(parser.get_default("outputs") or {}), option.dest: content})


def add_table(
    parser: argparse.ArgumentParser, what: str, flag: str = "--output", required: bool = False
) -> None:
    add_output(parser, f"{what} (.csv, .parquet)", flag, required, as_table)


def add_figure(
    parser: argparse.ArgumentParser, what: str, flag: str = "--figure", required: bool = False
) -> None:
    add_output(parser, f"{what} (.png, .pdf, .svg)", flag, required, as_figure)


def named_outputs(args: argparse.Namespace) -> dict[str, str]:
    """The files to write, by option."""
    names = getattr(args, "outputs", ())
    return {name: path for name in names if (path := getattr(args, name))}


def check_named_outputs(args: argparse.Namespace, *inputs: object) -> None:
    """No output may be named by another argument, or be one of `inputs`."""
    named = named_outputs(args)
    others = [
        value
        for action, parameter, value in declared_options(args)
        if action.dest not in named and _may_name_a_file(action, parameter)
    ]
    outputs = ((path, args.outputs[name]) for name, path in named.items())
    check_outputs(*outputs, inputs=[*others, *inputs])


def _may_name_a_file(action: argparse.Action, parameter: Parameter | None) -> bool:
    if parameter is None:
        return not action.choices and action.metavar != "NAME"
    only_choices = parameter.type is str and parameter.choices
    return not only_choices and parameter.type not in (int, float, bool, list, column_name)


def table_report(name: str, columns: Mapping[str, Any], output: str | None) -> Report:
    """Write the columns to `output` and count the rows; with no output, report the rows."""
    if output is None:
        rows = zip(*columns.values(), strict=True)
        return Report({name: [dict(zip(columns, row, strict=True)) for row in rows]})
    from hpcdiff.io.tables.writer import write_table

    write_table(output, columns)
    return Report({name: len(next(iter(columns.values())))}, output=output)
