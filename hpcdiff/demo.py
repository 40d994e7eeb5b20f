"""The whole path in one command: simulate cascades, train, and recover the planted communities."""

from pathlib import Path
from typing import Any

from hpcdiff.embedding.model import load_model
from hpcdiff.embedding.training import train
from hpcdiff.io.atomic import PathLike
from hpcdiff.parallel.world import World


def run_demo(folder: PathLike, seed: int, world: World) -> dict[str, Any]:
    data, model, picture = (Path(folder, n) for n in ("data.h5", "model.h5", "communities.png"))

    def simulate() -> None:
        from hpcdiff.simulation.sbm import generate_sbm

        Path(folder).mkdir(parents=True, exist_ok=True)
        generate_sbm("easy", seed=seed, output=data)

    def assess() -> dict[str, Any]:
        from sklearn.cluster import KMeans
        from sklearn.metrics import adjusted_rand_score
        from sklearn.preprocessing import normalize

        from hpcdiff.plots.figure import figure
        from hpcdiff.simulation.sbm import read_truth

        vectors, blocks = normalize(load_model(model).node_vectors), read_truth(data).block
        labels = KMeans(100, n_init=3, random_state=seed).fit_predict(vectors)
        shown = vectors[blocks.argsort(kind="stable")[:500]]
        with figure(picture) as axes:
            axes.imshow(1 - shown @ shown.T)
        return {"ars": adjusted_rand_score(blocks, labels), "figure": str(picture)}

    world.on_root(simulate)
    report = train(data, model, seed=seed, comm=world, progress=True)
    shown = "nodes", "cascades", "events", "ranks", "epochs", "train_seconds"
    return {name: report[name] for name in shown} | world.on_root(assess)
