"""Ghost rows saved by the stored order of rows, against a random order, and the order's cost."""

import numpy as np
import scipy.sparse
from harness import best_seconds, options, show
from inputs import skewed_cascades

from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.io.arranging.grouping import Blocks
from hpcdiff.io.arranging.locality import Side, locality_order
from hpcdiff.io.arranging.workspace import Workspace
from hpcdiff.io.sources import read_cascades
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.spread.sbm import generate_sbm

RANKS = (2, 64, 1024)


def with_shuffled_ids(data: CascadeData, rng: np.random.Generator) -> CascadeData:
    cascade = np.repeat(np.arange(len(data.cascades)), np.diff(data.cascades.offset))
    ids = rng.permutation(len(data.cascades)), rng.permutation(len(data.nodes))
    return build_cascades(*ids, cascade, data.cascades.partner, data.time)


def ghost_rows(events: scipy.sparse.csr_array, ranks: int) -> int:
    """Over all ranks, each owning a range of rows and one of columns, balanced by events."""
    cuts = np.arange(ranks + 1) * events.nnz // ranks
    sides = [(side, np.searchsorted(side.indptr, cuts)) for side in (events, events.T.tocsr())]
    total = 0
    for (side, own), (_, other) in sides, sides[::-1]:
        for rank in range(ranks):
            needed = np.unique(side.indices[side.indptr[own[rank]] : side.indptr[own[rank + 1]]])
            total += np.count_nonzero((needed < other[rank]) | (needed >= other[rank + 1]))
    return total


def as_side(events: scipy.sparse.csr_array) -> Side:
    workspace, offset = Workspace(), events.indptr.astype(np.int64)
    side = Side(Blocks.of(offset, workspace), workspace.spool())
    for block in side.blocks.numbers:
        side.partners.add(events.indices[side.blocks.events_in(block)].astype(np.int32))
    return side


def measure(name: str, data: CascadeData, repeats: int) -> dict[str, object]:
    rng = np.random.default_rng(0)
    data = with_shuffled_ids(data, rng)
    stored = scipy.sparse.csr_array(
        (np.ones(data.events, bool), data.cascades.partner, data.cascades.offset)
    )
    random = stored[rng.permutation(len(data.cascades))][:, rng.permutation(len(data.nodes))]
    sides = as_side(random), as_side(random.T.tocsr())
    seconds = best_seconds({"ordering_seconds": lambda: locality_order(*sides)}, repeats)
    saved = {f"saved_at_{n}": 1 - ghost_rows(stored, n) / ghost_rows(random, n) for n in RANKS}
    return {"data": name, "events": data.events, **saved, **seconds}


def main() -> None:
    args = options(__doc__).parse_args()
    inputs = {
        "easy SBM": lambda: generate_sbm("easy")[0],
        "hard SBM": lambda: generate_sbm("hard")[0],
        "SBM, 1,000 blocks": lambda: generate_sbm(blocks=1000, cascades=10_000)[0],
        "hubs, no locality": lambda: skewed_cascades(1_000_000),
    }
    for name in ("memetracker", "twitter") if args.data else ():
        inputs[name] = lambda name=name: read_cascades(args.data / name)
    show({"results": [measure(name, make(), args.repeats) for name, make in inputs.items()]}, args)


if __name__ == "__main__":
    main()
