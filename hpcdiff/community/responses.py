"""Who responded to what, from wherever that can still be found."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from hpcdiff.community.nodes import NodeVectors
from hpcdiff.embedding.model import Model
from hpcdiff.errors import require
from hpcdiff.io.labels import find_rows
from hpcdiff.io.sources import CascadeSource, read_cascades

_ALONE = "none, so the vectors alone decide"


def find_responses(
    nodes: NodeVectors, data: CascadeSource | None, reading: Mapping[str, object]
) -> tuple[csr_array | None, str]:
    """Ones in a matrix of the model's nodes by cascades, and where they are from, or why not."""
    if data is not None:
        side = read_cascades(data, **reading).nodes
        rows = find_rows(nodes.id, side.id)
        require((rows >= 0).any(), "the data has none of the model's nodes")
        empty_last_row = np.append(side.offset, side.offset[-1])
        return _ones(empty_last_row, side.partner)[rows], "from the given data"
    model = nodes.model
    if model is not None and model.responses is not None:
        return _ones(*model.responses), "from the training data"
    if model is not None and "nodes/partner" in model.arrays:
        return _of_format_1(model), "from the model file"
    if model is None or not model.origin.paths:
        return None, f"{_ALONE}: no file of the training data is known; name it with --data"
    if (found := model.origin.data(model.data_fingerprint)) is not None:
        return find_responses(nodes, found, {})[0], "from the training data"
    first, *others = model.origin.paths
    where = f"{first} and {len(others)} more" if others else first
    return None, f"{_ALONE}: the training data ({where}) has moved or changed; name it with --data"


def _of_format_1(model: Model) -> csr_array:
    partner = model.arrays["nodes/partner"]
    offset = np.append(0, np.cumsum(model.arrays["nodes/events"]))
    intact = offset[-1] == len(partner) and partner.min() >= 0
    require(intact, "the model is damaged: its responses do not match its nodes")
    return _ones(offset, partner)


def _ones(offset: np.ndarray, partner: np.ndarray) -> csr_array:
    offset = offset.astype(np.int32 if offset[-1] < 2**31 else np.int64)
    return csr_array((np.ones(len(partner), bool), partner, offset))
