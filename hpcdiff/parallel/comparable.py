"""A call's arguments as small plain values, which ranks can compare."""

import numbers
import os
import zlib
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

_ROWS_SAMPLED = 1000


def comparable(value: Any) -> object:
    """Tables and arrays count by their shape and a sample. Other objects give None."""
    if isinstance(value, str | os.PathLike | date | timedelta):
        return str(value)
    if isinstance(value, numbers.Real):
        return value if value == value else "nan"
    if isinstance(value, Mapping):
        return {str(key): comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        items = [comparable(item) for item in _sample(value)]
        return items if len(items) == len(value) else (len(value), items)
    if hasattr(value, "fingerprint"):
        return f"data with the fingerprint {value.fingerprint}"
    if getattr(value, "shape", ()) and hasattr(value, "__array__"):
        some = _sample(value)
        rows = some.to_pylist() if hasattr(some, "to_pylist") else some.__array__().tolist()
        return f"data of shape {value.shape} and checksum {zlib.crc32(ascii(rows).encode())}"
    return None


def _sample(rows: Any) -> Any:
    return rows[:: 1 + len(rows) // _ROWS_SAMPLED]
