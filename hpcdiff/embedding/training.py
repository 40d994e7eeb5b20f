"""Training from users' data to a model file, on any number of ranks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.embedding import restart
from hpcdiff.embedding.history import MAX_EPOCHS
from hpcdiff.embedding.layer import LayerLearner
from hpcdiff.embedding.learner import Learner
from hpcdiff.embedding.loop import run_epochs
from hpcdiff.embedding.model import SpreadModel
from hpcdiff.embedding.origin import origin_of
from hpcdiff.embedding.pairwise import PairwiseLearner
from hpcdiff.embedding.schedule import trials
from hpcdiff.embedding.settings import MODELS, ModelSettings, PairwiseSettings, Restarts, Run
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.errors import require
from hpcdiff.io.sources import CascadeSource, ReadOptions, shared_cascades
from hpcdiff.io.storage.atomic import remove_partials
from hpcdiff.io.storage.claims import claimed
from hpcdiff.io.storage.outputs import as_anything, as_results, check_outputs
from hpcdiff.memory import peak_memory
from hpcdiff.parallel.hosts import own_host
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import known_name, split_options
from hpcdiff.progress import note
from hpcdiff.report import Report


@contextmanager
def untrained(
    source: CascadeSource,
    settings: ModelSettings,
    run: Run,
    seed: int,
    world: World,
    scratch: Path,
    **reading: object,
) -> Iterator[SpreadModel]:
    pairwise = isinstance(settings, PairwiseSettings)
    require(
        world.size == 1 or not pairwise,
        "the pairwise model runs on threads, not ranks. Without mpiexec or srun, run "
        f"`hpcdiff train DATA -o MODEL --model pairwise --threads {world.size}`",
    )
    with shared_cascades(source, world, scratch, **reading) as data, own_host(world) as host:
        learner: Learner = (
            PairwiseLearner(data, settings, run, seed, world)
            if isinstance(settings, PairwiseSettings)
            else LayerLearner(data, settings, run, seed, host)
        )
        parameters = {"model": "pairwise" if pairwise else "cascade", **learner.parameters()}
        origin = world.on_root(lambda: origin_of(source, reading, data.time_unit))
        yield SpreadModel(learner, data, parameters, seed, [], world, origin)


@public
def train(
    source: CascadeSource,
    output: PathLike,
    *,
    model: str = "cascade",
    seed: int = 0,
    warm_start: PathLike | None = None,
    comm: Comm = None,
    **options: object,
) -> Report:
    """Fit a model and write it to `output`, as `hpcdiff train` does; return its report.

    No rank holds the whole model. If the report's "finished" is false, a signal or `max_time`
    stopped the run, and `resume=True` continues it.
    """
    started = time.monotonic()
    checkpoint = restart.checkpoint_path(output)
    with joined(comm) as world:
        group = MODELS[known_name(model, MODELS, "model")]
        own, driving, saving, reading = split_options(
            options, group, Run, Restarts, ReadOptions, what=f"option of the {model} model"
        )
        settings, run, restarts = group(**own), Run(**driving), Restarts(**saving)
        with Alarms(restarts, started) as alarms, claimed(output, world):
            resuming = world.on_root(lambda: _prepare_output(output, source, restarts.resume))
            scratch = checkpoint.parent
            with untrained(source, settings, run, seed, world, scratch, **reading) as spread:
                report = {}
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
                return Report(finished=done, **written, **report, **summarise(spread, run))


def _prepare_output(output: PathLike, source: CascadeSource, resume: bool) -> bool:
    """Return whether there is a checkpoint to resume from."""
    checkpoint = restart.checkpoint_path(output)
    check_outputs((output, as_results), (checkpoint, as_anything), inputs=[source])
    require(
        resume or not checkpoint.exists(),
        f"{checkpoint} holds an unfinished run; continue it with --resume, or delete it",
    )
    remove_partials(checkpoint)
    remove_partials(output)
    return checkpoint.exists()


def _verdict(model: SpreadModel, run: Run) -> dict[str, object]:
    """What the responses that the first epochs withheld say of the model."""
    if not (tried := trials(model.history)):
        return {}
    lead, error = tried[-1]["withheld_lead"], tried[-1]["withheld_error"]
    better = lead > 3 * error
    verdict = "better than popularity" if better else "no better than popularity"
    if not better and run.progress and model.world.is_root:
        note("hpcdiff: the vectors predict withheld responses no better than popularity alone")
    return {"predicts": verdict, "withheld_lead": lead, "withheld_error": error}


def summarise(model: SpreadModel, run: Run) -> Report:
    history, world = model.history, model.world
    compute = sum(epoch["compute_seconds"] for epoch in history)
    wait = sum(epoch["wait_seconds"] for epoch in history)
    settled = model.converged(run)
    if run.epochs is None and len(history) >= MAX_EPOCHS and not settled and world.is_root:
        note(f"hpcdiff: not converged after {MAX_EPOCHS} epochs; --epochs allows more")
    last = history[-1].items()
    held_out = {k.removeprefix("held_out_"): v for k, v in last if k.startswith("held_out_")}
    return Report(
        {
            "model": model.parameters["model"],
            "dim": model.parameters["dim"],
            "nodes": len(model.data.nodes),
            "cascades": len(model.data.cascades),
            "events": model.learner.events,
            "epochs": len(history),
            "converged": settled,
            "objective": history[-1]["objective"],
            **_verdict(model, run),
            **({"held_out": held_out} if held_out else {}),
            "train_seconds": compute + wait,
            "compute_seconds": compute,
            "wait_seconds": wait,
            "events_per_second": model.learner.events * len(history) / (compute + wait),
            "ranks": world.size,
            **model.learner.resources(),
            "peak_bytes": max(world.allgather(peak_memory())),
        }
    )
