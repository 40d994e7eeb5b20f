"""Random numbers keyed by the work they serve, so no result depends on who does the work.

Kernels use the streams of ext/common/rng.h; array code takes a NumPy generator from here.
"""

import hashlib
import numbers

import numpy as np

from hpcdiff.errors import require


def stream_key(seed: int, *purpose: str | int) -> int:
    """A 64-bit key for one purpose, such as ("pool", epoch). Kernels add the item's index."""
    require(
        isinstance(seed, numbers.Integral) and 0 <= seed < 2**63,
        f"the seed must be a whole number from 0 to 2^63 - 1, not {seed!r}",
    )
    label = "\0".join(str(part) for part in (seed, *purpose))
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=8).digest(), "little")


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(stream_key(seed, *purpose))
