"""Running a plan straight into users' files, whose names the caller has checked."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.outputs import names_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.simulation.engine import run_in_memory, run_to_file
from hpcdiff.simulation.plan import Plan
from hpcdiff.simulation.results import Results, read_results


def run_and_deliver(
    plan: Plan,
    world: World,
    output: str | None,
    files: Mapping[str, str],
    figure: str | None,
    resume: bool | None,
) -> Report:
    """`files` maps tables to paths. `output` is the results' own file or, when `resume` is
    None because the work cannot be resumed, may be the table of runs."""
    if output and resume is None and not names_hdf5(output):
        files, output = {"runs": output, **files}, ""
    if figure:
        plan = replace(plan, record=plan.model.recorded([*plan.record, *plan.model.figure_records]))
    paths = [path for path in (output, figure, *files.values()) if path]

    def finish(results: Results) -> Report:
        for table, path in files.items():
            results.export(path, table)
        if figure:
            results.plot(figure)
        return results.report

    def finish_from(path: PathLike) -> Report:
        with read_results(path) as results:
            return finish(results)

    if not paths:
        results = run_in_memory(plan, world, True)
        return world.on_root(lambda: finish(results))
    if resume is not None:
        run_to_file(plan, world, paths[0], resume, True)
        return world.on_root(lambda: finish_from(paths[0]))
    # Beside the output, since that is a place which all ranks can reach.
    beside = Path(paths[0]).resolve().parent
    scratch = Path(world.on_root(lambda: tempfile.mkdtemp(prefix=".simulating-", dir=beside)), "h5")
    try:
        run_to_file(plan, world, scratch, False, True)
        return world.on_root(
            lambda: finish_from(scratch.replace(Path(output).resolve()) if output else scratch)
        )
    finally:
        if world.is_root:
            shutil.rmtree(scratch.parent, ignore_errors=True)
