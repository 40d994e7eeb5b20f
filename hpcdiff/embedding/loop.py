"""The epochs of any model: progress, divergence, convergence and checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hpcdiff.embedding.history import ran_away
from hpcdiff.embedding.learner import OBJECTIVE_UNITS
from hpcdiff.embedding.model import SpreadModel
from hpcdiff.embedding.restart import CHECKPOINT_KIND
from hpcdiff.embedding.schedule import own_epochs
from hpcdiff.embedding.settings import Run
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.errors import require
from hpcdiff.progress import Progress

type EpochCallback = Callable[[SpreadModel], object]

_EPOCHS_BETWEEN_SCORES = 10


def run_epochs(
    model: SpreadModel,
    run: Run,
    alarms: Alarms,
    checkpoint: Path | None,
    on_epoch: EpochCallback | None = None,
) -> bool:
    """Train until finished (True), or until stopped with a checkpoint written (False)."""
    history, world = model.history, model.world
    slabs = model.learner.state().values()
    state_bytes = sum(slab.total * slab.rows.itemsize * slab.rows[:1].size for slab in slabs)
    began = time.perf_counter()
    model.learner.start(restored_parts=bool(own_epochs(history)))
    starting = time.perf_counter() - began
    shown = run.progress and world.is_root
    with Progress("epoch", run.epochs, shown, len(history), log_all=True) as progress:
        while not model.finished(run):
            stop, save = _run_epoch(model, run, alarms, state_bytes, starting)
            starting = 0
            done = model.finished(run)
            if done or save or stop:
                _require_finite(model)
            if done or len(history) % _EPOCHS_BETWEEN_SCORES == 1:
                scores = model.learner.held_out_scores()
                history[-1] |= {f"held_out_{name}": value for name, value in scores.items()}
            progress.advance(status=_status(history[-1]))
            if on_epoch is not None:
                on_epoch(model)
            if checkpoint is not None and (stop or save) and not done:
                began = time.monotonic()
                model.save(checkpoint, CHECKPOINT_KIND)
                alarms.saved(time.monotonic() - began)
                if stop:
                    return False
    return True


def _run_epoch(
    model: SpreadModel, run: Run, alarms: Alarms, state_bytes: int, starting: float
) -> tuple[bool, bool]:
    """Run and record an epoch. Return whether any rank wants a stop, and a checkpoint."""
    world, number = model.world, len(model.history) + 1
    began = time.perf_counter() - starting
    share = model.learner.epoch(model.history, last=number == run.epochs)
    seconds = time.perf_counter() - began
    own = [
        share.objective,
        share.diverged,
        (seconds - share.wait_seconds) * 1e9,
        alarms.must_stop(seconds, state_bytes),
        alarms.checkpoint_due(),
    ]
    totals = world.sum(np.array([int(value) for value in own])).tolist()
    objective, diverged, compute_nanoseconds, stop, save = totals
    seconds = time.perf_counter() - began
    compute = compute_nanoseconds / 1e9 / world.size
    model.history.append(
        {
            "epoch": number,
            "objective": objective / OBJECTIVE_UNITS / model.learner.events,
            **share.record,
            "compute_seconds": compute,
            "wait_seconds": max(0.0, seconds - compute),
        }
    )
    _require_stable(not diverged and not ran_away(model.history), number)
    return bool(stop), bool(save)


def _require_finite(model: SpreadModel) -> None:
    """An epoch reports on the vectors that it read; this checks those that it wrote."""
    slabs = model.learner.state().values()
    extremes = [f(slab.rows, initial=0) for slab in slabs for f in (np.min, np.max)]
    _require_stable(not model.world.sum(int(not np.isfinite(extremes).all())), len(model.history))


def _require_stable(stable: bool, epoch: int) -> None:
    require(stable, f"training diverged in epoch {epoch}; lower --step or raise --l2")


def _status(epoch: dict[str, float]) -> str:
    status = (
        f"objective {epoch['objective']:.4f}  compute {epoch['compute_seconds']:.4f} s  "
        f"wait {epoch['wait_seconds']:.4f} s"
    )
    held_out = epoch.get("held_out_log_likelihood")
    return status if held_out is None else f"{status}  held out {held_out:.4f}"
