"""Training from users' data to a model file, on any number of ranks."""

import importlib
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from hpcdiff.embedding import restart
from hpcdiff.embedding.history import MAX_EPOCHS, converged
from hpcdiff.embedding.loop import run_epochs
from hpcdiff.embedding.model import SpreadModel
from hpcdiff.embedding.settings import MODELS, Run
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike, check_writable, remove_partials
from hpcdiff.io.sources import ReadOptions, shared_cascades
from hpcdiff.memory import peak_memory
from hpcdiff.parallel.world import World, joined
from hpcdiff.progress import note


def split_options(model: str, options: Mapping[str, Any]) -> tuple[Any, Run, dict[str, Any]]:
    """Sort keyword options into the model's settings, the run's and the reader's."""
    require(model in MODELS, f"unknown model {model!r}; use {' or '.join(MODELS)}")
    groups = MODELS[model].settings, Run, ReadOptions
    names = [[item.name for item in fields(group)] for group in groups]
    known = [name for group in names for name in group]
    for name in options:
        require(name in known, f"the {model} model has no option {name}; it has {', '.join(known)}")
    settings, run, reading = ({n: options[n] for n in group if n in options} for group in names)
    return groups[0](**settings), Run(**run), reading


@contextmanager
def untrained(
    source: Any, model: str, options: Mapping[str, Any], seed: int, world: World, scratch: Path
) -> Iterator[SpreadModel]:
    settings, run, reading = split_options(model, options)
    require(
        world.size == 1 or MODELS[model].spreads_over_ranks,
        f"the {model} model runs on threads, not ranks. Without mpiexec or srun, run "
        f"`hpcdiff train DATA -o MODEL --model {model} --threads {world.size}`",
    )
    module, name = MODELS[model].learner.split(":")
    with shared_cascades(source, world, scratch, **reading) as data:
        learner = getattr(importlib.import_module(module), name)(data, settings, run, seed, world)
        yield SpreadModel(learner, data, {"model": model, **learner.parameters()}, seed, [], world)


def train(
    source: Any,
    output: PathLike,
    *,
    model: str = "cascade",
    seed: int = 0,
    warm_start: PathLike | None = None,
    comm: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Fit a model and write it to `output`, as `hpcdiff train` does; return its report.

    No rank holds the whole model. If the report's "finished" is false, a signal or `max_time`
    stopped the run, and `resume=True` continues it.
    """
    started = time.monotonic()
    checkpoint = restart.checkpoint_path(output)
    with joined(comm) as world:
        run = split_options(model, options)[1]
        inputs = source if isinstance(source, list | tuple) else [source]
        with Alarms(run, started) as alarms:
            resuming = world.on_root(lambda: _prepare_output(output, inputs, run))
            with untrained(source, model, options, seed, world, checkpoint.parent) as spread:
                report: dict[str, Any] = {}
                if resuming:
                    restart.resume(spread, checkpoint, run)
                    report["resumed_from_epoch"] = len(spread.history)
                elif warm_start is not None:
                    report["warm_nodes"] = restart.warm_start(spread, warm_start)
                done = run_epochs(spread, run, alarms, checkpoint)
                if done:
                    spread.save(output)
                    world.on_root(lambda: checkpoint.unlink(missing_ok=True))
                written = {"output": str(output)} if done else {"checkpoint": str(checkpoint)}
                return {"finished": done} | written | report | summarise(spread, run)


def _prepare_output(output: PathLike, inputs: Any, run: Run) -> bool:
    """Return whether there is a checkpoint to resume from."""
    check_writable(output, inputs)
    checkpoint = restart.checkpoint_path(output)
    check_writable(checkpoint)
    require(
        run.resume or not checkpoint.exists(),
        f"{checkpoint} holds an unfinished run; continue it with --resume, or delete it",
    )
    remove_partials(checkpoint)
    remove_partials(output)
    return checkpoint.exists()


def summarise(model: SpreadModel, run: Run) -> dict[str, Any]:
    history, world = model.history, model.world
    compute = sum(epoch["compute_seconds"] for epoch in history)
    wait = sum(epoch["wait_seconds"] for epoch in history)
    settled = converged(history, run.tolerance)
    if run.epochs is None and len(history) >= MAX_EPOCHS and not settled and world.is_root:
        note(f"hpcdiff: not converged after {MAX_EPOCHS} epochs; --epochs allows more")
    last = history[-1].items()
    held_out = {k.removeprefix("held_out_"): v for k, v in last if k.startswith("held_out_")}
    return {
        "model": model.parameters["model"],
        "dim": model.parameters["dim"],
        "nodes": len(model.data.nodes),
        "cascades": len(model.data.cascades),
        "events": model.learner.events,
        "epochs": len(history),
        "converged": settled,
        "objective": history[-1]["objective"],
        **({"held_out": held_out} if held_out else {}),
        "train_seconds": compute + wait,
        "compute_seconds": compute,
        "wait_seconds": wait,
        "events_per_second": model.learner.events * len(history) / (compute + wait),
        "ranks": world.size,
        **model.learner.resources(),
        "peak_bytes": max(world.allgather(peak_memory())),
    }
