"""Formats with one cascade a line: `node,time` pairs, NetInf, InfoPath and DeepHawkes."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff._ext.ids import Encoder
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.formats.resaved import Resaving
from hpcdiff.io.ids import from_bytes, take, text_buffers, to_numbers
from hpcdiff.io.tables.batches import Batch, Origin
from hpcdiff.io.tables.collectors import NOT_UTF8
from hpcdiff.io.tables.files import read_blocks

# Where a spreadsheet may cut each format's lines into cells.
_CUT_AT = {"deephawkes": "\t", "lines": " ,", "netinf": ",", "infopath": ","}
_SAMPLE_LINES = 300
_TIME = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\d{4}-\d\d-\d\dT[^\s,]+)"
_TWO_PAIRS = re.compile(rf"\s*[^\s,]+, ?{_TIME}\s+[^\s,]+, ?{_TIME}(\s|$)".encode())
_PATHS = re.compile(rf"([^\t]+\t){{3}} *\d+ *\t *[^\s:]+:{_TIME}(\s|$)".encode())
_NUMBER_FIRST = re.compile(rf"{_TIME}\s*([,;]|$)".encode())
_NETINF_NODE = re.compile(rb"\d+\s*,[^,]*$")
_CASCADE_ID = re.compile(rb"[^,]*;")
_QUOTED_CELL = re.compile(rb'(^|[,;\t])"[^"]*"([,;\t]|\s*$)')
_COMMENT = re.compile(rb"#(\s|[^,]*$)")
_TITLE = re.compile(rb"(?i:(node.?)?id,\w+$)|(?!\d)(?!.*((, ?|\t.*:)[-+.]?\d|\S,[^\s,]))")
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


@dataclass(frozen=True)
class LineFile:
    path: Path
    format: str
    resaving: Resaving | None = None

    def blocks(self) -> Iterator[Lines]:
        first = 1
        for block in read_blocks(self.path):
            texts, kept = _content(block.splitlines(), self.resaving, titled=first == 1)
            numbers = first + np.array(kept, np.int64)
            first += len(texts)
            if kept:
                yield Lines(self.path, [texts[i] for i in kept], numbers, len(texts) - len(kept))


def detect_line_format(
    path: Path,
    sample: list[str],
    among: Collection[str] = tuple(_CUT_AT),
    is_node: Callable[[bytes], object] = _NETINF_NODE.match,
) -> LineFile | None:
    """How to read a file with these first lines, or None if it may be a table."""
    lines = [line.encode() for line in sample[:_SAMPLE_LINES]]
    as_written = [LineFile(path, form) for form in among]
    resaved = [
        LineFile(path, form, Resaving(separator, original))
        for separator in ",;\t"
        for form in among
        for original in _CUT_AT[form]
    ]
    quoted = any(map(_QUOTED_CELL.search, lines))
    for file in resaved + as_written if quoted else as_written + resaved:
        texts, kept = _content(lines, file.resaving, titled=True)
        if kept and _fits(file, Lines(path, [texts[i] for i in kept], np.array(kept)), is_node):
            return file
    return None


def _fits(file: LineFile, sample: Lines, is_node: Callable[[bytes], object]) -> bool:
    texts = sample.texts
    if file.format == "deephawkes":
        return bool(_PATHS.match(texts[0]))
    if file.format == "lines":
        return any(map(_TWO_PAIRS.match, texts[:1] if texts[0].count(b",") > 1 else texts))
    listed = texts[: (sample.numbers - sample.numbers[0] == np.arange(len(texts))).sum()]
    if 2 * len({text.partition(b",")[0] for text in listed if is_node(text)}) <= len(listed):
        return False
    for lines in after_node_list(file, []):
        return file.format == ("infopath" if _CASCADE_ID.match(lines.texts[0]) else "netinf")
    return False


def _content(
    lines: list[bytes], resaving: Resaving | None, titled: bool
) -> tuple[list[bytes], list[int]]:
    """The lines stripped, and which of them are not empty, comments or a leading title."""
    if resaving:
        lines = list(map(resaving.undone, lines))
    texts = [line.strip().rstrip(b",; \t") for line in lines]
    kept = [i for i, text in enumerate(texts) if text and not _COMMENT.match(text)]
    if titled:
        kept = list(dropwhile(lambda i: _TITLE.match(texts[i]), kept))
    return texts, kept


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


def pair_batches(file: LineFile) -> Iterator[Batch]:
    """`node,time node,time ...`"""
    for lines in file.blocks():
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


def after_node_list(file: LineFile, node_lines: list[Lines]) -> Iterator[Lines]:
    """What follows the first gap that no further node does. Earlier lines go to `node_lines`."""
    blocks, last, listed = file.blocks(), None, set()
    for lines in blocks:
        steps = np.diff(lines.numbers, prepend=lines.numbers[0] - 1 if last is None else last)
        cut, last = 0, lines.numbers[-1]
        for text, gap in zip(lines.texts, (steps > 1).tolist(), strict=True):
            number = text.partition(b",")[0].strip()
            if gap and (number in listed or not names_a_node(text)):
                break
            listed.add(number)
            cut += 1
        node_lines.append(Lines(file.path, lines.texts[:cut], lines.numbers[:cut]))
        if cut < len(lines.texts):
            yield Lines(file.path, lines.texts[cut:], lines.numbers[cut:])
            yield from blocks


def names_a_node(text: bytes) -> bool:
    """Whether this is `id,name`, and hardly an edge or an event."""
    number, _, name = (part.strip() for part in text.partition(b","))
    return number.isdigit() and bool(name) and (name == number or not _NUMBER_FIRST.match(name))


def node_names(node_lines: list[Lines]) -> tuple[pa.Array, pa.Array]:
    """The ids of the node list and their names; the ids again unless the names are distinct."""
    names: dict[bytes, bytes] = {}
    for lines in node_lines:
        for line, text in enumerate(lines.texts):
            number, _, name = (part.strip() for part in text.partition(b","))
            if not number.isdigit() or number in names:
                raise lines.refuse(line, "the node list needs one `id,name` line for each node")
            if name.decode(errors="ignore").encode() != name:
                raise lines.refuse(line, f"the name {NOT_UTF8}")
            names[number] = name
    ids = from_bytes(list(names))
    distinct = len(set(names.values()) - {b""}) == len(names)
    return ids, from_bytes(list(names.values())) if distinct else ids


def netinf_batches(file: LineFile) -> Iterator[Batch]:
    """`id,name` lines, an empty line, then `node,time,node,time...`; InfoPath puts `id;` first."""
    path, with_ids = file.path, file.format == "infopath"
    node_lines: list[Lines] = []
    known, names, spreads = Encoder(), None, False
    for lines in after_node_list(file, node_lines):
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


def deephawkes_batches(file: LineFile) -> Iterator[Batch]:
    """Id, root, publication time, count and `u1/u2:delay` paths, separated by tabs."""
    for lines in file.blocks():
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
