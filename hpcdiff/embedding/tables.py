"""The shapes in which kernels hold vectors. ext/embedding/frozen.pxi lays out frozen rows."""

import math
from types import ModuleType

import numpy as np

# The rows of a side's `facts`.
SQUARES, OFFSETS, WEIGHTS, PENALTIES, LOG_EVENTS = range(5)


def padded_width(dim: int) -> int:
    """Rows are whole cache lines; the spare columns stay zero."""
    return -(-dim // 16) * 16


def span_of(dim: int) -> int:
    """The values in a frozen row."""
    return 64 if dim <= 64 else -(-dim // 128) * 128


def frozen_words(dim: int) -> int:
    return 16 * -(-dim // 128) + 2


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    flat = np.zeros(math.prod(shape) + 16, np.float32)
    skip = -flat.ctypes.data % 64 // 4
    return flat[skip : skip + math.prod(shape)].reshape(shape)


def thawed(kernel: ModuleType, frozen: np.ndarray, dim: int) -> tuple[np.ndarray, ...]:
    """The vectors, offsets and logs of events that frozen rows stand for."""
    vectors, extras = (np.empty((len(frozen), size), np.float32) for size in (span_of(dim), 2))
    kernel.thaw(frozen, vectors, extras)
    return vectors[:, :dim], *extras.T
