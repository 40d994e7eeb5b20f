"""Ids for cascades that have none: made from their events, so the order of lines cannot matter."""

import zlib

import numpy as np
import pyarrow as pa

from hpcdiff.io.ids import as_text


def _mixed(bits: np.ndarray) -> np.ndarray:
    for multiplier in 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53:
        bits = (bits ^ bits >> np.uint64(33)) * np.uint64(multiplier)
    return bits ^ bits >> np.uint64(33)


def name_cascades(
    node_ids: pa.Array, node: np.ndarray, time: np.ndarray, starts: np.ndarray
) -> pa.Array:
    """`first node@first time~checksum` for the events from each of `starts` to the next.

    Cascades that would share an id, such as identical lines, get `~2`, `~3` and so on.
    """
    names = node_ids.to_pylist()
    node_sums = np.fromiter((zlib.crc32(name.encode()) for name in names), np.uint64, len(names))
    time = time + 0.0  # -0.0 becomes 0.0
    checksum = np.add.reduceat(_mixed(_mixed(time.view(np.uint64)) + node_sums[node]), starts)
    first_time = np.minimum.reduceat(time, starts)
    is_first = time == np.repeat(first_time, np.diff(starts, append=len(time)))
    first_node = np.minimum.reduceat(np.where(is_first, node, len(names)), starts)

    ids, copies = [""] * len(starts), dict[str, int]()
    order = np.argsort(checksum, kind="stable")
    columns = (order, first_node[order], first_time[order], checksum[order] >> np.uint64(40))
    for cascade, first, start, short in zip(*(c.tolist() for c in columns), strict=True):
        name = f"{names[first]}@{repr(start).removesuffix('.0')}~{short:06x}"
        copy = copies[name] = copies.get(name, 0) + 1
        ids[cascade] = name if copy == 1 else f"{name}~{copy}"
    return as_text(ids)
