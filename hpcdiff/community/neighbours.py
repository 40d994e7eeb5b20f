"""The nodes whose vectors point most nearly the same way as a given node's."""

import difflib

import numpy as np

from hpcdiff.arguments import public
from hpcdiff.community.nodes import ModelSource, node_vectors
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.parallel.world import Comm, joined

_MOST_IDS_TO_SUGGEST_FROM = 100_000


@public
def neighbours(
    model: ModelSource, node: object, top: int = 10, *, min_events: int = 0, comm: Comm = None
) -> list[dict[str, str | float]]:
    """Rows of node, similarity (the cosine) and events, the most similar first.

    `min_events` leaves out nodes seen less often, whose vectors are mostly noise.
    """

    def find() -> list[dict]:
        require(top >= 1, f"top must be at least 1, not {top}")
        nodes = node_vectors(model)
        row = _row_of(str(node), nodes.id)
        lengths = np.sqrt(np.einsum("ij,ij->i", nodes.vector, nodes.vector))
        require(lengths[row] > 0, f"the model learnt nothing of node {str(node)!r}")
        dots = np.einsum("ij,j->i", nodes.vector, nodes.vector[row] / lengths[row])
        cosines = np.clip(dots / np.where(lengths > 0, lengths, 1), -1, 1)
        wanted = np.arange(len(cosines)) != row
        if nodes.events is not None:
            wanted &= nodes.events >= min_events
        rows = np.flatnonzero(wanted)
        return [
            {"node": str(nodes.id[other]), "similarity": float(cosines[other])}
            | ({} if nodes.events is None else {"events": int(nodes.events[other])})
            for other in rows[np.argsort(-cosines[rows], kind="stable")[:top]]
        ]

    with joined(comm) as world:
        return world.on_root(find)


def _row_of(name: str, ids: np.ndarray) -> int:
    if (rows := np.flatnonzero(ids == name)).size:
        return int(rows[0])
    alike = difflib.get_close_matches(name, ids[:_MOST_IDS_TO_SUGGEST_FROM].tolist())
    hint = f"similar ids are {', '.join(map(repr, alike))}" if alike else f"one id is {ids[0]!r}"
    raise HpcdiffError(f"the model has no node {name!r}; {hint}")
