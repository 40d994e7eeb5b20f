"""The whole path in one command: simulate cascades, train, and recover the planted communities."""

from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.embedding.training import train
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

_FILES = "data.h5", "model.h5", "labels.csv", "communities.png"


def run_demo(folder: PathLike, seed: int, world: World) -> Report:
    data, model, labels, picture = (Path(folder, name) for name in _FILES)

    def simulate() -> None:
        from hpcdiff.spread.sbm import generate_sbm

        Path(folder).mkdir(parents=True, exist_ok=True)
        generate_sbm("easy", seed=seed, output=data)

    def assess() -> Report:
        from hpcdiff.community.communities import communities
        from hpcdiff.community.layout import ModelView
        from hpcdiff.demo.figure import draw
        from hpcdiff.io.sources import read_cascades

        found = communities(model, truth=data, output=labels, seed=seed)
        draw(read_cascades(data), ModelView(model, data, seed=seed).excerpt, found, picture)
        scores = found.report("communities", "ars", "ami")
        return Report(scores, labels=str(labels), figure=str(picture))

    world.on_root(simulate)
    report = train(data, model, seed=seed, comm=world, progress=True)
    shown = "nodes", "cascades", "events", "ranks", "epochs", "train_seconds"
    return Report(report(*shown), **world.on_root(assess))
