"""Ids stay text. Models see integer codes, given in an order that the input cannot change."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hpcdiff._ext.ids import rank_texts
from hpcdiff.aliases import ArrayLike
from hpcdiff.errors import HpcdiffError

_FEW_TEXTS = 1 << 18
_BYTES_AT_ONCE = 1 << 20


def as_text(values: ArrayLike) -> pa.Array:
    """Ids of any type as Arrow text. Whole numbers have no decimal point."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if not isinstance(values, pa.Array):
        values = as_arrow(values)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_floating(values.type):
        numbers = np.nan_to_num(values.to_numpy(zero_copy_only=False))
        if np.abs(numbers).max(initial=0) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1):
            raise HpcdiffError("ids this large lose digits as floats; give integers or text")
        if (numbers == np.round(numbers)).all():
            values = values.cast(pa.int64())
    return values if values.type == pa.large_string() else values.cast(pa.large_string())


def as_arrow(values: ArrayLike) -> pa.Array | pa.ChunkedArray:
    """A column of any library. One that mixes types becomes text."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    # pa.array imports pandas, which takes longer than writing most tables.
    if isinstance(values, np.ndarray) and values.dtype.kind in "TU":
        values = values.astype(object)
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iuf":
        return from_numbers(values)
    small = isinstance(values, list | tuple | np.ndarray) and len(values) < _FEW_TEXTS
    if small and all(isinstance(value, str) for value in values):
        return from_bytes([value.encode() for value in values])
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        return pa.array([None if v is None or v != v else str(v) for v in values], pa.string())


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and bytes of large_string or large_binary texts, as the kernels take them."""
    _, offsets, data = texts.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(data or b"\0", np.uint8),
    )


def has_any_byte(texts: pa.Array, wanted: bytes) -> bool:
    """Far quicker than matching a pattern, which most columns then do not need."""
    offsets, data = text_buffers(texts)
    used = data[offsets[0] : offsets[-1]]
    parts = (used[at : at + _BYTES_AT_ONCE].tobytes() for at in range(0, len(used), _BYTES_AT_ONCE))
    return any(byte in part for part in parts for byte in wanted)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    import pyarrow.compute as pc

    return to_numbers(pc.match_substring_regex(texts, pattern).cast(pa.uint8()), bool)


def from_buffers(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def from_bytes(texts: Sequence[bytes]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return from_buffers(offsets, np.frombuffer(b"".join(texts), np.uint8))


def take(texts: pa.Array, rows: np.ndarray) -> pa.Array:
    return texts.take(from_numbers(rows))


def from_numbers(values: np.ndarray) -> pa.Array:
    """NaN becomes null."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    known = values == values if values.dtype.kind == "f" else np.True_
    validity = None if known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(values)])


def to_numbers(values: pa.Array, dtype: type) -> np.ndarray:
    """A view of numbers that have no nulls. Arrow's own would import pandas too."""
    size = np.dtype(dtype).itemsize
    return np.frombuffer(values.buffers()[1] or b"", dtype, len(values), size * values.offset)


def to_objects(texts: pa.Array) -> np.ndarray:
    return np.fromiter(texts.to_pylist(), object, len(texts))


def sort_ids(ids: pa.Array) -> tuple[pa.Array, np.ndarray | None]:
    """The distinct ids, shortest first and then by bytes, so that 9 comes before 10.

    Also returns each old code's new one, or None if nothing moved.
    """
    ranks = rank_texts(*text_buffers(ids))
    codes = np.arange(len(ids), dtype=np.int32)
    if np.array_equal(ranks, codes):
        return ids, None
    old_code = np.empty(ranks.max() + 1, np.int64)
    old_code[ranks] = codes
    return take(ids, old_code), ranks
