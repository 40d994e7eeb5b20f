"""The options that name files to write. All are checked before any work."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from hpcdiff.errors import require
from hpcdiff.io.atomic import check_figure_path, check_writable, names_hdf5

Check = Callable[[str], None]


def add_output(
    parser: argparse.ArgumentParser,
    what: str,
    flag: str = "--output",
    required: bool = True,
    check: Check | None = None,
) -> None:
    flags = ("-o", flag) if flag == "--output" else (flag,)
    name = parser.add_argument(*flags, required=required, metavar="FILE", help=what).dest
    parser.set_defaults(outputs={**(parser.get_default("outputs") or {}), name: check})


def add_table(
    parser: argparse.ArgumentParser, what: str, flag: str = "--output", required: bool = False
) -> None:
    add_output(parser, f"{what} (.csv, .parquet)", flag, required, check_table)


def add_figure(
    parser: argparse.ArgumentParser, what: str, flag: str = "--figure", required: bool = False
) -> None:
    add_output(parser, f"{what} (.png, .pdf, .svg)", flag, required, check_figure_path)


def check_table(path: str) -> None:
    from hpcdiff.io.write_table import check_table_path

    check_table_path(path)


def check_hdf5(path: str) -> None:
    require(names_hdf5(path), f"{path} will be an HDF5 file, so end its name with .h5")


def check_table_or_hdf5(path: str) -> None:
    if not names_hdf5(path):
        check_table(path)


def named_outputs(args: argparse.Namespace) -> dict[str, str]:
    """The files to write, by option."""
    names = getattr(args, "outputs", ())
    return {name: path for name in names if (path := getattr(args, name))}


def check_outputs(args: argparse.Namespace) -> None:
    """Each must suit its content, be writable, and be named by no other argument."""
    for name, path in named_outputs(args).items():
        others = [value for other, value in vars(args).items() if other != name]
        check_writable(path, [item for v in others for item in (v if isinstance(v, list) else [v])])
        if check := args.outputs[name]:
            check(path)


def table_report(name: str, columns: Mapping[str, Any], output: str | None) -> dict[str, Any]:
    """Write the columns to `output` and count the rows; with no output, report the rows."""
    if output is None:
        rows = zip(*columns.values(), strict=True)
        return {name: [dict(zip(columns, row, strict=True)) for row in rows]}
    from hpcdiff.io.write_table import write_table

    write_table(output, columns)
    return {name: len(next(iter(columns.values()))), "output": output}
