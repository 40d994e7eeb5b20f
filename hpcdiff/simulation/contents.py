"""A sweep's summary and tables."""

from collections.abc import Iterator
from functools import partial

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.kinds import Batch, Kind, Tables
from hpcdiff.report import Report
from hpcdiff.simulation.results import read_results


def info(path: PathLike) -> Report:
    with read_results(path) as results:
        sizes = {"points": len(results.points), "runs": results.runs, "graphs": results.graphs}
        rows = {name: results.rows(name) for name in results.tables}
        return Report(model=results.model, **sizes, rows=rows)


def _blocks(table: str, path: PathLike) -> Iterator[Batch]:
    from hpcdiff.simulation.export import arrow_blocks

    with read_results(path) as results:
        yield from arrow_blocks(results, table)


def _write_cascades(path: PathLike, output: PathLike) -> Report:
    from hpcdiff.simulation.export import write_cascades

    with read_results(path) as results:
        return Report(events=write_cascades(results, output))


def tables(path: PathLike) -> Tables:
    """They depend on the model, and on what the sweep recorded."""
    return {name: partial(_blocks, name) for name in info(path)["rows"]}


SWEEP = Kind(info, tables, {"cascades": _write_cascades}, {".h5": "cascades"})
