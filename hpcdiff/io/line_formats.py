"""Formats with one cascade a line: `node,time` pairs, NetInf, InfoPath and DeepHawkes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff._ext.ids import Encoder
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.batches import Batch, Origin
from hpcdiff.io.files import read_blocks
from hpcdiff.io.ids import from_bytes, take, text_buffers, to_numbers

_TIME = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\d{4}-\d\d-\d\dT[^\s,]+)"
_TWO_PAIRS = re.compile(rf"\s*[^\s,]+, ?{_TIME}\s+[^\s,]+, ?{_TIME}(\s|$)")
_PATHS = re.compile(rf"([^\t]+\t){{3}} *\d+ *\t *[^\s:]+:{_TIME}(\s|$)")
_NETINF_NODE = re.compile(r"\s*(\d+)\s*,[^,]*$")
_COMMENT = re.compile(rb"#(\s|[^,]*$)")
_TITLE = re.compile(rb"(?!\d)(?!.*([,:] ?[-+.]?\d|\S,[^\s,]))")
_SPACES_AT_COMMA = re.compile(rb"[ \t]*,[ \t]*")


@dataclass(frozen=True)
class Lines:
    """Lines of a file that are not empty, stripped."""

    path: Path
    texts: list[bytes]
    numbers: np.ndarray
    skipped: int = 0

    def refuse(self, line: int | np.integer, cause: str) -> HpcdiffError:
        return HpcdiffError(f"{self.path}, line {self.numbers[line]}: {cause}")

    def batch(self, line_of_event: np.ndarray, **columns: pa.Array) -> Batch:
        origin = Origin(str(self.path), "line", self.numbers[line_of_event])
        return Batch(columns, origin, self.skipped)


def detect_line_format(path: Path, sample: list[str]) -> str | None:
    """The format of a file with these first lines, or None if it may be a table."""
    texts, kept = _content([line.encode() for line in sample], titled=True)
    lines = [texts[i].decode() for i in kept]
    if not lines:
        return None
    if _PATHS.match(lines[0]):
        return "deephawkes"
    if any(map(_TWO_PAIRS.match, lines[:1] if lines[0].count(",") > 1 else lines)):
        return "lines"
    nodes = [_NETINF_NODE.match(line) for line in takewhile(str.strip, sample[kept[0] :])]
    if _NETINF_NODE.match(lines[0]) and 2 * sum(map(bool, nodes)) >= len(nodes):
        for block in after_node_list(path, []):
            return "infopath" if re.match(rb"[^,]*;", block.texts[0]) else "netinf"
    return None


def _content(lines: list[bytes], titled: bool) -> tuple[list[bytes], list[int]]:
    """The lines stripped, and which of them are not empty, comments or a leading title."""
    texts = [line.strip().rstrip(b", ") for line in lines]
    kept = [i for i, text in enumerate(texts) if text and not _COMMENT.match(text)]
    if titled:
        kept = list(dropwhile(lambda i: _TITLE.match(texts[i]), kept))
    return texts, kept


def _read_lines(path: Path) -> Iterator[Lines]:
    first = 1
    for block in read_blocks(path):
        texts, kept = _content(block.splitlines(), titled=first == 1)
        numbers = first + np.array(kept, np.int64)
        first += len(texts)
        if kept:
            yield Lines(path, [texts[i] for i in kept], numbers, len(texts) - len(kept))


def _flattened(lists: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """All items, and the list that each came from."""
    sizes = np.diff(to_numbers(lists.offsets, np.int32))
    return lists.values, np.repeat(np.arange(len(lists)), sizes)


def _halves(
    items: pa.Array, mark: str, lines: Lines, line: np.ndarray, form: str
) -> tuple[pa.Array, pa.Array]:
    halves = pc.split_pattern(items, mark, max_splits=1, reverse=True)
    first = to_numbers(halves.offsets, np.int32)
    if (lone := np.diff(first) != 2).any():
        item = items[lone.argmax()].as_buffer().to_pybytes().decode(errors="replace")
        raise lines.refuse(line[lone.argmax()], f"{item[:80]!r} is not of the form {form}")
    return take(halves.values, first[:-1]), take(halves.values, first[:-1] + 1)


def pair_batches(path: Path) -> Iterator[Batch]:
    """`node,time node,time ...`"""
    for lines in _read_lines(path):
        texts = [
            _SPACES_AT_COMMA.sub(b",", text) if b", " in text or b" ," in text else text
            for text in lines.texts
        ]
        items, line = _flattened(pc.ascii_split_whitespace(from_bytes(texts)))
        node, time = _halves(items, ",", lines, line, "node,time")
        offsets, data = text_buffers(node)
        if len(commas := np.flatnonzero(data[: offsets[-1]] == ord(","))):
            event = np.searchsorted(offsets, commas[0], "right") - 1
            raise lines.refuse(line[event], "node,time pairs must be separated by spaces")
        yield lines.batch(line, node=node, time=time)


def after_node_list(path: Path, node_lines: list[Lines]) -> Iterator[Lines]:
    """What follows the first gap. The lines before it go to `node_lines`."""
    blocks, last = _read_lines(path), None
    for lines in blocks:
        steps = np.diff(lines.numbers, prepend=lines.numbers[0] - 1 if last is None else last)
        cut, last = int(np.append(steps > 1, True).argmax()), lines.numbers[-1]
        node_lines.append(Lines(path, lines.texts[:cut], lines.numbers[:cut]))
        if cut < len(lines.texts):
            yield Lines(path, lines.texts[cut:], lines.numbers[cut:])
            yield from blocks


def node_names(node_lines: list[Lines]) -> tuple[pa.Array, pa.Array]:
    """The ids of the node list and their names; the ids again unless the names are distinct."""
    names: dict[bytes, bytes] = {}
    for lines in node_lines:
        for line, text in enumerate(lines.texts):
            number, _, name = (part.strip() for part in text.partition(b","))
            if not number.isdigit() or number in names:
                raise lines.refuse(line, "the node list needs one `id,name` line for each node")
            names[number] = name
    ids = from_bytes(list(names))
    distinct = len(set(names.values()) - {b""}) == len(names)
    return ids, from_bytes(list(names.values())) if distinct else ids


def netinf_batches(path: Path, with_ids: bool) -> Iterator[Batch]:
    """`id,name` lines, an empty line, then `node,time,node,time...`; InfoPath puts `id;` first."""
    node_lines: list[Lines] = []
    known, names, spreads = Encoder(), None, False
    for lines in after_node_list(path, node_lines):
        if names is None:
            ids, names = node_names(node_lines)
            known.encode(*text_buffers(ids))
        texts, columns = lines.texts, {}
        if with_ids:
            heads, marks, texts = zip(*(text.partition(b";") for text in texts), strict=True)  # type: ignore[assignment]
            if not all(marks):
                raise lines.refuse(marks.index(b""), "the line does not start with `cascade id;`")
        lists = pc.split_pattern(
            from_bytes([t.replace(b";", b",").rstrip(b",") for t in texts]), ","
        )
        items, line = _flattened(lists)
        if (odd := np.bincount(line) % 2).any():
            raise lines.refuse(odd.argmax(), "nodes and times do not come in pairs")
        items, line = pc.ascii_trim_whitespace(items), line[::2]
        node, time = (take(items, np.arange(first, len(items), 2)) for first in (0, 1))
        codes = known.encode(*text_buffers(node))
        if (unknown := codes >= len(names)).any():
            name = node[unknown.argmax()].as_buffer().to_pybytes().decode(errors="replace")
            raise lines.refuse(line[unknown.argmax()], f"node {name!r} is not in the node list")
        if with_ids:
            columns["cascade"] = take(from_bytes([head.strip() for head in heads]), line)
        spreads = spreads or with_ids or len(line) > len(lines.texts)
        yield lines.batch(line, **columns, node=take(names, codes), time=time)
    require(names is not None, f"{path} has no empty line followed by cascades after its nodes")
    require(spreads, f"{path} has one pair on every line: it looks like a network, not cascades")


def deephawkes_batches(path: Path) -> Iterator[Batch]:
    """Id, root, publication time, count and `u1/u2:delay` paths, separated by tabs."""
    for lines in _read_lines(path):
        rows = [[cell.strip() for cell in text.split(b"\t")] for text in lines.texts]
        for line_index, row in enumerate(rows):
            if len(row) == 4 and row[3] in (b"0", b"1"):
                row.append(b"")
            if len(row) != 5:
                raise lines.refuse(line_index, f"{len(row)} tab-separated fields, not 5")
            if not row[4].startswith(row[1] + b":") and b" " + row[1] + b":" not in row[4]:
                row[4] = (row[1] + b":0 " + row[4]).strip()
        ids, _, published, _, paths = map(from_bytes, zip(*rows, strict=True))
        items, line = _flattened(pc.ascii_split_whitespace(paths))
        route, delay = _halves(items, ":", lines, line, "u1/u2:time")
        steps = pc.split_pattern(route, "/", max_splits=1, reverse=True)
        node = take(steps.values, to_numbers(steps.offsets, np.int32)[1:] - 1)
        yield lines.batch(
            line, cascade=take(ids, line), node=node, time=take(published, line), delay=delay
        )
