import argparse
import os
from dataclasses import fields
from typing import Any

from hpcdiff.cli.data_options import add_data, read_options
from hpcdiff.cli.options import Report, add_output, add_seed, command
from hpcdiff.embedding.settings import MODELS, Run
from hpcdiff.parallel.world import World
from hpcdiff.progress import note

EXAMPLE = """hpcdiff train data.h5 -o model.h5
mpiexec -n 2 hpcdiff train data.h5 -o model.h5 --dim 64 --holdout 0.1
srun hpcdiff train data.h5 -o model.h5 --resume --max-time 55m"""


def _settings() -> dict[str, dict[str, Any]]:
    """Each setting's field in every model that has it."""
    found: dict[str, dict[str, Any]] = {}
    for model, entry in MODELS.items():
        for item in (*fields(entry.settings), *fields(Run)):
            if item.metadata:
                found.setdefault(item.name, {})[model] = item
    return found


def _help(items: dict[str, Any]) -> str:
    texts = {
        model: item.metadata["summary"]
        + ("" if item.default is None else f" (default: {item.default})")
        for model, item in items.items()
    }
    if len(texts) == len(MODELS) and len(set(texts.values())) == 1:
        return texts.popitem()[1]
    return "; ".join(f"{model}: {text}" for model, text in texts.items())


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    add_output(parser, "the model file")
    add_seed(parser)
    parser.add_argument("--model", choices=list(MODELS), default="cascade")
    add_data(parser)
    tuning = parser.add_argument_group("training")
    for name, items in _settings().items():
        kind = next(iter(items.values())).metadata["kind"]
        tuning.add_argument(f"--{name.replace('_', '-')}", type=kind, help=_help(items))
    restarts = parser.add_argument_group(
        "restarts",
        "SIGUSR1, SIGTERM and --max-time write OUTPUT.checkpoint and exit with status "
        f"{os.EX_TEMPFAIL}.",
    )
    restarts.add_argument(
        "--resume", action="store_true", help="continue from the checkpoint, if there is one"
    )
    restarts.add_argument(
        "--checkpoint-every",
        default=Run.checkpoint_every,
        metavar="DURATION",
        help="time between checkpoints (default: %(default)s)",
    )
    restarts.add_argument("--max-time", metavar="DURATION", help="stop before this much wall time")
    restarts.add_argument("--warm-start", metavar="MODEL", help="start from an older model's nodes")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.embedding.training import train

    names = [*_settings(), "model", "seed", "resume", "checkpoint_every", "max_time", "warm_start"]
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    report = train(args.data, args.output, comm=world, progress=True, **given, **read_options(args))
    if report["finished"]:
        return report
    if world.is_root:
        note(f"hpcdiff: stopped after epoch {report['epochs']}; run it again with --resume")
    return report | {"exit_status": os.EX_TEMPFAIL}
