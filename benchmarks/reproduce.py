"""The community and virality studies of Lu and Szymanski's "Predicting Viral News Events".

python benchmarks/reproduce.py --data PUBLIC_DATA -o figures
python benchmarks/reproduce.py --study communities --ranks 1 2 -o figures
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import hpcdiff, options, show
from virality import virality_study

from hpcdiff import generate_sbm, load_model
from hpcdiff.community import figures as panels
from hpcdiff.community.communities import communities
from hpcdiff.community.layout import Excerpt
from hpcdiff.community.learning import agreement_by_epoch
from hpcdiff.errors import import_extra
from hpcdiff.parallel.launcher import shared_core_environment
from hpcdiff.plots.figure import new_figure

PUBLISHED = {"ars": 0.925, "ami": 0.930}
FIRST_BLOCKS = 5  # The talk shows the first 500 nodes.


def community_study(case: str, rank_counts: list[int], figures: Path) -> dict[str, Any]:
    import_extra("igraph", "analysis")
    os.environ.update(shared_core_environment())  # There may be more ranks than cores.
    with tempfile.TemporaryDirectory(dir=figures) as folder:
        data, model = Path(folder, "data.h5"), Path(folder, "model.h5")
        block = generate_sbm(case, output=data)[1].block
        rows = np.argsort(block, kind="stable")[: np.count_nonzero(block < FIRST_BLOCKS)]
        names = [str(number) for number in range(FIRST_BLOCKS)]
        runs, excerpts, first_vectors = [], [], None
        for ranks in rank_counts:
            trained = hpcdiff("train", data, "-o", model, ranks=ranks)
            vectors = load_model(model).node_vectors
            first_vectors = vectors if first_vectors is None else first_vectors
            excerpts.append(Excerpt(rows, vectors[rows], block[rows], names))
            found = communities(model, truth=data).report
            runs.append(
                {name: trained[name] for name in ("ranks", "epochs")}
                | found("communities", "ars", "ami")
                | {"same_vectors": np.array_equal(vectors, first_vectors)}
            )
        compared = communities(model, truth=data, network=data).report
        curve = agreement_by_epoch(data, data)

    by_ranks = figures / "communities-ranks.png"
    with new_figure(by_ranks, len(runs), len(runs), (4.4, 3.6)) as (_, drawn):
        for axes, nodes, ranks in zip(drawn, excerpts, rank_counts, strict=True):
            panels.distances(axes, nodes)
            axes.set_title(f"{ranks} rank{'s' * (ranks > 1)}")
    with new_figure(figures / "communities-training.png", 2) as (_, (left, right)):
        panels.agreement(left, curve)
        panels.node_map(right, excerpts[-1])
    tables = compared("pairwise_ars", "pairwise_ami")
    return {"published": PUBLISHED, "runs": runs, "by_epoch": curve, **tables}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="folder for the figures")
    parser.add_argument("--study", choices=["communities", "virality"], help="default: both")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 4, 16, 64])
    parser.add_argument("--case", choices=["easy", "hard"], default="easy")
    args = parser.parse_args()
    if args.data is None and args.study != "communities":
        parser.error("the virality study needs --data; or give --study communities")
    args.output.mkdir(parents=True, exist_ok=True)
    report = {}
    if args.study != "virality":
        report["communities"] = community_study(args.case, args.ranks, args.output)
    if args.study != "communities":
        report["virality"] = virality_study(args.data, args.output)
    show(report | {"figures": sorted(map(str, args.output.glob("*.png")))}, args)


if __name__ == "__main__":
    main()
