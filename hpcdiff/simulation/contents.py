"""A sweep's summary and tables."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.kinds import Kind, Tables


def info(path: PathLike) -> dict[str, Any]:
    from hpcdiff.simulation.results import read_results

    with read_results(path) as results:
        return {
            "model": results.model,
            "points": len(results.points),
            "runs": results.runs,
            "graphs": results.graphs,
            "rows": {name: results.rows(name) for name in results.tables},
        }


def _blocks(table: str, path: PathLike) -> Iterator[dict[str, Any]]:
    from hpcdiff.simulation.export import arrow_blocks
    from hpcdiff.simulation.results import read_results

    with read_results(path) as results:
        yield from arrow_blocks(results, table)


def _write_cascades(path: PathLike, output: PathLike) -> dict[str, Any]:
    from hpcdiff.simulation.export import write_cascades
    from hpcdiff.simulation.results import read_results

    with read_results(path) as results:
        return {"events": write_cascades(results, output)}


def tables(path: PathLike) -> Tables:
    """They depend on the model, and on what the sweep recorded."""
    return {name: partial(_blocks, name) for name in info(path)["rows"]}


SWEEP = Kind(info, tables, {"cascades": _write_cascades}, {".h5": "cascades"})
