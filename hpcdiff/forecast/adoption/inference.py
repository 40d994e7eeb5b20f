"""A cascade's vector from its own events, with the model's nodes frozen."""

import numpy as np

from hpcdiff._ext import vectorised
from hpcdiff.embedding.clock import apply_clock
from hpcdiff.embedding.model import Model
from hpcdiff.embedding.schedule import PENALTY_POWER, penalty
from hpcdiff.embedding.silence import (
    SAMPLES_PER_RESPONSE,
    TILE,
    WEIGHT_UNITS,
    Pool,
    draw_pools,
    whole_weights,
)
from hpcdiff.embedding.tables import (
    PENALTIES,
    WEIGHTS,
    aligned_zeros,
    frozen_words,
    padded_width,
    span_of,
)
from hpcdiff.errors import require
from hpcdiff.parallel.world import World
from hpcdiff.rng import stream_key

_STEP, _STEPS, _LEAST_TILES = 2.0, 12, 8
_PENALTY_SHARE = 0.8  # of training's. The nodes are fixed here, so there is less to overfit.
_DIVERGED = 1  # among the kernel's sums


class Inference:
    """Every cascade meets the same silent samples, so none depends on another."""

    def __init__(self, model: Model, path: str) -> None:
        given, arrays = model.parameters, model.arrays
        self._kernel, self._dim = vectorised("layer", path), given["dim"]
        self._clock, self._power = arrays["clock"], given.get("power", 1.0)
        self._penalty_power = PENALTY_POWER if given["l2"] is None else 0
        events, sizes = arrays["nodes/events"], arrays["cascades/events"]
        offsets = arrays.get("nodes/offset", np.zeros(len(events), np.float32))
        log_events = np.log(np.maximum(events, 0.5), dtype=np.float32)
        self.prior = self._power * log_events + offsets

        self._nodes = aligned_zeros(len(events), frozen_words(self._dim)).view(np.int32)
        vectors, scratch = (
            np.ascontiguousarray(model.node_vectors),
            aligned_zeros(span_of(self._dim)),
        )
        self._kernel.freeze(self._nodes, vectors, offsets, log_events, scratch)
        key = stream_key(model.seed, "inference")
        pools, _ = draw_pools(whole_weights(events, 1, self._power), 0, key, World())
        self._pool = Pool(self._kernel, self._dim)
        self._pool.fill(self._nodes, pools[0])
        total_weight = whole_weights(sizes, 1, self._power).sum() / WEIGHT_UNITS
        own_penalty = _PENALTY_SHARE * model.history[-1].get("penalty", penalty([]))
        self._settings = {
            "rate": given["rate"],
            "bias": given["bias"],
            "silence": given["rate"] * given["silence"] * sizes.sum() / total_weight,
            "penalty": own_penalty if given["l2"] is None else given["l2"],
            "step": _STEP,
            "steps": _STEPS,
            "least_tiles": _LEAST_TILES,
            "tiles_per_response": SAMPLES_PER_RESPONSE / TILE,
            "offset_prior": 0,
            "withholds": False,
            "scored": False,
            "key": key,
            "first_row": -1,
            "objective_units": 1,
        }

    def vectors(self, offset: np.ndarray, node: np.ndarray, delay: np.ndarray) -> np.ndarray:
        """Cascade c has the events offset[c]:offset[c + 1], with delays in the model's unit."""
        kernel, sizes = self._kernel, np.diff(offset)
        count = len(sizes)
        node = np.concatenate([node, np.zeros(kernel.PADDING, np.int32)])
        time = np.concatenate([delay, np.zeros(kernel.PADDING)], dtype=np.float32)
        apply_clock(self._clock, time)
        vectors, facts = aligned_zeros(count, padded_width(self._dim)), aligned_zeros(5, count)
        facts[WEIGHTS] = whole_weights(sizes, 1, self._power) / WEIGHT_UNITS
        facts[PENALTIES] = np.maximum(sizes, 1) ** self._penalty_power
        frozen = np.empty((count, self._nodes.shape[1]), np.int32)
        arrays = vectors, facts, frozen, self._nodes, *self._pool.arrays, offset, node, time
        scratch = aligned_zeros(1, kernel.SCRATCH_ROWS * span_of(self._dim))
        sums = np.zeros((1, kernel.SUM_SLOTS), np.int64)
        kernel.half_step(*arrays, np.array([0, count]), scratch, sums, self._settings)
        require(not sums[0, _DIVERGED], "the model's values are too large to infer vectors from")
        return vectors[:, : self._dim]
