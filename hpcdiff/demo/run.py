"""The whole path in one command: simulate cascades, train, and recover the planted communities."""

from pathlib import Path
from typing import Any

from hpcdiff.aliases import PathLike
from hpcdiff.embedding.training import train
from hpcdiff.parallel.world import World

_FILES = "data.h5", "model.h5", "labels.csv", "communities.png"


def run_demo(folder: PathLike, seed: int, world: World) -> dict[str, Any]:
    data, model, labels, picture = (Path(folder, name) for name in _FILES)

    def simulate() -> None:
        from hpcdiff.spread.sbm import generate_sbm

        Path(folder).mkdir(parents=True, exist_ok=True)
        generate_sbm("easy", seed=seed, output=data)

    def assess() -> dict[str, Any]:
        from hpcdiff.community.communities import communities
        from hpcdiff.community.layout import ModelView
        from hpcdiff.demo.figure import draw
        from hpcdiff.io.sources import read_cascades

        found = communities(model, truth=data, output=labels, seed=seed)
        draw(read_cascades(data), ModelView(model, data, seed=seed).excerpt, found, picture)
        scores = {name: found.report[name] for name in ("communities", "ars", "ami")}
        return scores | {"labels": str(labels), "figure": str(picture)}

    world.on_root(simulate)
    report = train(data, model, seed=seed, comm=world, progress=True)
    shown = "nodes", "cascades", "events", "ranks", "epochs", "train_seconds"
    return {name: report[name] for name in shown} | world.on_root(assess)
