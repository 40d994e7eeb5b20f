"""The sweep engine: every model's runs, shared among the ranks and gathered in order."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.sources import GraphSource
from hpcdiff.io.storage.atomic import remove_partials
from hpcdiff.io.storage.claims import claimed
from hpcdiff.io.storage.hdf5 import create_file, open_file, to_json
from hpcdiff.io.storage.outputs import as_results, check_outputs
from hpcdiff.memory import require_disk, require_memory
from hpcdiff.parallel.sharing import share_work
from hpcdiff.parallel.signals import StopSignals
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.progress import Progress, note
from hpcdiff.rng import stream_key
from hpcdiff.simulation import assembly
from hpcdiff.simulation.batches import joined_batches
from hpcdiff.simulation.declaration import KIND
from hpcdiff.simulation.journal import Journal
from hpcdiff.simulation.model import Batch, Model, Runner
from hpcdiff.simulation.plan import RUNS, Plan, make_plan, read_plan
from hpcdiff.simulation.preparation import Preparation
from hpcdiff.simulation.results import Results, open_results
from hpcdiff.simulation.schedule import Keep, Outcome, Pacer, Schedule, Task, missing_tasks

_BYTES_PER_RUN = 16  # At least: its number and one measure.
_TOO_LARGE = "holding these runs", "give an output file, to which they are streamed"


class Stopped(HpcdiffError):
    """SIGUSR1 or SIGTERM ended a sweep early. Its finished runs are saved."""


@public
def simulate(
    model: str | Model,
    graph: GraphSource | None = None,
    *,
    runs: int | None = None,
    seed: int = 0,
    record: Iterable[str] = (),
    output: PathLike | None = None,
    progress: bool = False,
    comm: Comm = None,
    **parameters: object,
) -> Results:
    """Run a model many times with one set of parameters: a sweep of one point.

    `graph` is anything that `load_graph` takes, and `record` names further tables to keep.
    The results are in memory on every rank or, given an `output`, in that HDF5 file.
    """
    given = parameters if graph is None else {"graph": graph, **parameters}
    with joined(comm) as world:
        plan = make_plan(model, given, {}, runs, seed, record)
        return _run(plan, world, output, False, progress)


@public
def sweep(
    model: str | Model | PathLike,
    grid: Mapping[str, object] | None = None,
    *,
    runs: int | None = None,
    seed: int | None = None,
    record: Iterable[str] = (),
    output: PathLike | None = None,
    resume: bool = False,
    progress: bool = False,
    comm: Comm = None,
    **parameters: object,
) -> Results:
    """Run a model at every combination of the values in `grid`, or run a sweep file.

    `runs` and `seed` override a file's values, and `record` adds to them. With `resume`, work
    that an earlier call finished for the same `output` is kept.
    """
    with joined(comm) as world:
        if isinstance(model, os.PathLike) or (isinstance(model, str) and "." in model):
            require(not grid and not parameters, "a sweep file holds its own parameters and grid")
            plan = read_plan(model, world, runs, seed, record)
        else:
            plan = make_plan(
                model, parameters, {} if grid is None else grid, runs, seed or 0, record
            )
        return _run(plan, world, output, resume, progress)


def run_prepared(
    runner: Runner, runs: int, seed: int = 0, record: Iterable[str] = (), comm: Comm = None
) -> Batch:
    """All the runs of a runner that every rank holds, as one batch on every rank."""
    with joined(comm) as world:
        pending = [Task(0, 0, RUNS.checked(runs))]
        parts = _gather_runs(world, lambda _: runner, seed, list(record), pending, False)
    return joined_batches([batch for _, batch in parts])


def _run(
    plan: Plan, world: World, output: PathLike | None, resume: bool, progress: bool
) -> Results:
    if output is None:
        require(not resume, "only a sweep with an output file can resume")
        return run_in_memory(plan, world, progress)
    world.on_root(lambda: check_outputs((output, as_results), inputs=[plan.file, *plan.inputs()]))
    run_to_file(plan, world, output, resume, progress)
    return open_results(output, world)


def run_in_memory(plan: Plan, world: World, progress: bool) -> Results:
    preparation = Preparation(plan, world)
    pending = missing_tasks(len(plan.points), plan.runs, [])
    parts = _gather_runs(world, preparation.runner, plan.seed, plan.record, pending, progress)
    store: assembly.Store = {}
    return Results(store, plan.header(), _write(store, preparation, parts))


def _run_tasks(
    world: World,
    runner_of: Callable[[int], Runner],
    seed: int,
    record: list[str],
    pending: list[Task],
    keep: Keep,
    progress: Progress,
    signals: StopSignals,
) -> None:
    # All points share their streams, so a point's runs do not depend on the grid around it.
    key = stream_key(seed, "runs")
    pacers: dict[int, Pacer] = {}

    def work(task: Task) -> Outcome:
        if task.point not in pacers:
            pacers.clear()
            pacers[task.point] = Pacer(runner_of(task.point), key, record, world.size)
        return pacers[task.point].run(task, keep, signals)

    schedule = Schedule(pending, world.size, progress)
    with progress:
        share_work(world, schedule.next_task, work)
    if world.broadcast(schedule.stopped):
        raise Stopped("stopped by a signal before the last run")


def _gather_runs(
    world: World,
    runner_of: Callable[[int], Runner],
    seed: int,
    record: list[str],
    pending: list[Task],
    shown: bool,
) -> list[tuple[Task, Batch]]:
    runs = sum(task.runs for task in pending)
    require_memory(2 * _BYTES_PER_RUN * runs, *_TOO_LARGE)
    parts: list[tuple[Task, Batch]] = []
    held, next_check = 0, 2**27

    def keep(task: Task, batch: Batch) -> None:
        nonlocal held, next_check
        parts.append((task, batch))
        held += batch.nbytes
        if held > next_check:
            require_memory(2 * held * world.size, *_TOO_LARGE)
            next_check += 2**27

    progress = Progress("runs", runs, shown and world.is_root)
    _run_tasks(world, runner_of, seed, record, pending, keep, progress, StopSignals())
    everyone = world.broadcast(world.gather(parts))
    return sorted((part for some in everyone for part in some), key=lambda part: part[0])


def run_to_file(plan: Plan, world: World, output: PathLike, resume: bool, shown: bool) -> None:
    with StopSignals() as signals, claimed(output, world) as claim:
        preparation = Preparation(plan, world)
        identity = world.on_root(preparation.identity)
        journal = Journal(output, identity)
        if resume and world.on_root(lambda: _is_finished(output, identity)):
            return
        total = len(plan.points) * plan.runs
        folder, work = journal.folder.resolve().parent, f"storing {total:,} runs"
        world.on_root(lambda: require_disk(_BYTES_PER_RUN * total, folder, work, "ask for fewer"))
        done = world.on_root(lambda: journal.start(resume))
        pending = missing_tasks(len(plan.points), plan.runs, done)
        kept = sum(task.runs for task in done)
        if kept and shown and world.is_root:
            note(f"resuming: {kept} of {total} runs are done")
        progress = Progress("runs", total, shown and world.is_root, kept)
        runner_of, keep = preparation.runner, journal.append
        _run_tasks(world, runner_of, plan.seed, plan.record, pending, keep, progress, signals)
        world.on_root(claim.require_held)
        world.on_root(lambda: _finish(preparation, output, identity))


def _finish(preparation: Preparation, output: PathLike, identity: str) -> None:
    plan, journal = preparation.plan, Journal(output, identity)
    batches = journal.batches(len(plan.points), plan.runs)
    remove_partials(output)
    with create_file(output, KIND, plan.header(), plan.seed) as file:
        file.attrs["layout"] = to_json(_write(file, preparation, batches))
        file.attrs["identity"] = identity
    journal.remove()


def _is_finished(output: PathLike, identity: str) -> bool:
    """Whether `output` holds this very sweep. One that holds another is never resumed over."""
    if not Path(output).exists():
        return False
    with open_file(output, KIND) as file:
        same = file.attrs["identity"] == identity
    require(
        same or Journal(output).folder.exists(),
        f"{output} holds a sweep with other parameters, inputs, tables or version; "
        "choose another output, or leave out --resume to replace it",
    )
    return same


def _write(
    store: assembly.Store, preparation: Preparation, batches: Iterable[tuple[Task, Batch]]
) -> dict[str, Any]:
    plan = preparation.plan
    assembly.store_text(store, "points/parameters", plan.point_texts())
    assembly.write_graphs(store, plan, preparation.graph_of_point, preparation.graph)
    return {
        "tables": assembly.write_tables(store, plan, batches),
        "labels": dict(plan.model.labels),
        "graphs": preparation.graph_reports,
    }
