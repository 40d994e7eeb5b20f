"""Ids for cascades that have none: made from their events, so the order of lines cannot matter."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from hpcdiff.aliases import PathLike
from hpcdiff.io.arranging.loose import LooseEvents
from hpcdiff.io.arranging.ranges import slices
from hpcdiff.io.ids import as_text, take, to_numbers

_NAMES_AT_ONCE = 1 << 16
_LINE_BITS = 40


def _mixed(bits: np.ndarray) -> np.ndarray:
    for multiplier in 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53:
        bits = (bits ^ bits >> np.uint64(33)) * np.uint64(multiplier)
    return bits ^ bits >> np.uint64(33)


def _texts(ids: pa.Array) -> Iterable[str]:
    return (text for part in slices(len(ids), _NAMES_AT_ONCE) for text in ids[part].to_pylist())


def line_numbers(file: int, lines: Sequence[int] | np.ndarray) -> pa.Array:
    """The cascades' ids until they are named. They sort by file and then by line."""
    return as_text(np.asarray(lines, np.int64) + (file << _LINE_BITS))


def write_line_ids(path: PathLike, names: pa.Array, numbers: pa.Array, files: list[Path]) -> None:
    from hpcdiff.io.tables.writer import coded, write_table

    file, line = np.divmod(to_numbers(numbers.cast(pa.int64()), np.int64), 1 << _LINE_BITS)
    write_table(path, {"cascade": names, "file": coded(list(map(str, files)), file), "line": line})


def name_cascades(events: LooseEvents, taken: pa.Array | None = None) -> pa.Array:
    """`first node@first time~checksum` for each cascade. The nodes' ids must be sorted.

    Cascades that would share an id, with each other or with one that is `taken`, get `~2`, `~3`
    and so on.
    """
    nodes, count = events.nodes.texts, len(events.cascades.texts)
    node_sums = np.fromiter((zlib.crc32(name.encode()) for name in _texts(nodes)), np.uint64)
    checksum, first_time = np.zeros(count, np.uint64), np.full(count, np.inf)
    for cascade, node, signed in events.blocks():
        time = signed + 0.0  # -0.0 becomes 0.0
        np.add.at(checksum, cascade, _mixed(_mixed(time.view(np.uint64)) + node_sums[node]))
        np.minimum.at(first_time, cascade, time)
    first_node = np.full(count, len(nodes), np.int32)
    for cascade, node, time in events.blocks():
        is_first = time == first_time[cascade]
        np.minimum.at(first_node, cascade[is_first], node[is_first])

    used = Counter(_without_copy(name) for name in _texts(taken)) if taken is not None else {}
    order, parts = np.argsort(checksum, kind="stable"), []
    copies, last = Counter[str](), None
    for part in slices(count, _NAMES_AT_ONCE):
        rows, ids = order[part], []
        columns = take(nodes, first_node[rows]), first_time[rows], checksum[rows] >> np.uint64(40)
        for first, start, short in zip(*(column.tolist() for column in columns), strict=True):
            if short != last:  # Equal names have equal checksums, so they are neighbours.
                copies, last = Counter(), short
            name = f"{first}@{repr(start).removesuffix('.0')}~{short:06x}"
            copies[name] += 1
            copy = copies[name] + used.get(name, 0)
            ids.append(name if copy == 1 else f"{name}~{copy}")
        parts.append(as_text(ids))
    return take(pa.concat_arrays(parts), np.argsort(order))


def _without_copy(name: str) -> str:
    node, _, rest = name.rpartition("@")
    return f"{node}@{'~'.join(rest.split('~')[:2])}"
