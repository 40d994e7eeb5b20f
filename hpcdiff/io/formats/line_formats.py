"""Formats with one cascade a line."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched, chain, islice, pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import as_text, matches, take, to_numbers
from hpcdiff.io.read_options import LINE_FORMATS, FileOptions
from hpcdiff.io.tables.batches import Batch, Origin
from hpcdiff.io.tables.files import NOT_UTF8, read_blocks

type Line = tuple[int, str]  # its number, and its text without outer blanks

# For each format: a line as a pattern of nodes (N) and times (T), the same for messages, and the
# marks at which a spreadsheet may cut it into cells.
_SHAPES = {
    "deephawkes": (r"(?:[^\t]+\t){3} *\d+ *\t *\S+:T(?:\s.*)?", "", "\t"),
    "lines": (r"N\s*,\s*T(?:\s+N\s*,\s*T)*", "node,time node,time ...", " ,"),
    "user-time": (r"N(?:(?:\s+N)?\s+T(?:\s*,\s*N\s+T)*)?", "[root] node time,node time,...", ","),
    "seed-first": (r"N(?:\s+N\s+T)*", "seed node time node time ...", " "),
    "tag-first": (r"N(?:\s+T,N)*", "cascade time,node time,node ...", " "),
    "netinf": (r"N\s*,\s*T(?:\s*,\s*N\s*,\s*T)*", "node,time,node,time ...", ","),
    "infopath": (r"N\s*,\s*T(?:\s*,\s*N\s*,\s*T)*", "cascade;node,time,node,time ...", ","),
}
_WORD = r"[^\s,]+"
_TIME = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\d{4}-\d\d-\d\dT[^\s,]+)"
_NUMBER_FIRST = re.compile(rf"{_TIME}\s*([,;]|$)")
_DECIMAL_COMMA = re.compile(r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$")
_QUOTED_CELL = re.compile(r'(^|[,;\t])"[^"]*"([,;\t]|\s*$)')
_NODE = re.compile(r"\d+\s*,[^,]*$")
_COMMENT = re.compile(r"#(\s|[^,]*$)")
_TITLE = re.compile(r"(?i:(node.?)?id,\w+$)|(?!\d)(?!.*((, ?|\t.*:)[-+.]?\d|\S,[^\s,]))")
_SAMPLE_LINES = 100
_BATCH_LINES = 2048


def _pattern(form: str, time: str) -> str:
    return _SHAPES[form][0].replace("T", time).replace("N", _WORD)


@dataclass
class LineFile:
    path: Path
    format: str
    options: FileOptions
    resaved: str = ""  # a spreadsheet's separator, then the mark that it stands for
    unused: Counter[str] = field(default_factory=Counter)

    def refuse(self, number: int, cause: str) -> HpcdiffError:
        return HpcdiffError(f"{self.path}, line {number}: {cause}")

    def lines(self) -> Iterator[Line]:
        blocks = read_blocks(self.path, self.options)
        texts = (block[:-1].decode(errors="surrogateescape").split("\n") for block in blocks)
        # Looking a line ahead counts the file's last empty lines before its last batch is made.
        for (number, text), _ in pairwise(
            chain(self.content(chain.from_iterable(texts)), [(0, "")])
        ):
            if "\r" in text:
                raise self.refuse(number, "it holds a stray carriage return")
            if not text.isascii() and re.search("[\udc80-\udcff]", text):
                raise self.refuse(number, f"it {NOT_UTF8}")
            yield number, text

    def content(self, texts: Iterable[str]) -> Iterator[Line]:
        """The lines that are not empty, comments or a leading title."""
        self.unused, titled = Counter(lines_above_table=self.options.skip or 0), True
        for number, text in enumerate(texts, (self.options.skip or 0) + 1):
            text = (self._as_written(text) if self.resaved else text).strip().rstrip(",; \t")
            if not text or (self.options.comments is not False and _COMMENT.match(text)):
                self.unused["empty_or_comment_lines"] += 1
            elif titled := titled and self._is_title(text):
                self.unused["lines_above_table"] += 1
            else:
                yield number, text

    def _is_title(self, text: str) -> bool:
        event = text.split()[1:] and re.fullmatch(_pattern(self.format, _TIME), text)
        return self.options.skip is None and not event and bool(_TITLE.match(text))

    def _as_written(self, text: str) -> str:
        saved, own = self.resaved[0], self.resaved[1]
        with suppress(csv.Error):  # The format's pattern names what is wrong with the line.
            cells = next(csv.reader([text.strip("\r\n")], delimiter=saved, skipinitialspace=True))
            if own == "," != saved:
                cells = [_DECIMAL_COMMA.sub(r"\1.\2", cell) for cell in cells]
            return own.join(cells)
        return text

    def batch(self, numbers: np.ndarray, **columns: pa.Array) -> Batch:
        unused = self.unused.copy()
        self.unused.clear()
        return Batch(columns, Origin(str(self.path), "line", numbers), unused)


def detect_line_format(
    path: Path,
    sample: list[str],
    options: FileOptions,
    among: Sequence[str] = LINE_FORMATS,
    is_node: Callable[[str], object] = _NODE.match,
) -> LineFile | None:
    """How to read a file with these first lines, or None if it may be a table."""
    as_written = [LineFile(path, form, options) for form in among]
    resaved = [
        LineFile(path, form, options, saved + own)
        for saved, form in product(",;\t", among)
        for own in _SHAPES[form][2]
    ]
    sample = sample[: 3 * _SAMPLE_LINES]
    files = resaved + as_written if any(map(_QUOTED_CELL.search, sample)) else as_written + resaved
    return next(
        (f for f in files if _fits(f, list(islice(f.content(sample), _SAMPLE_LINES)), is_node)),
        None,
    )


def _fits(file: LineFile, lines: list[Line], is_node: Callable[[str], object]) -> bool:
    if file.format in ("netinf", "infopath"):
        listed = [text for i, (number, text) in enumerate(lines) if number == lines[0][0] + i]
        nodes = {text.partition(",")[0] for text in listed if is_node(text)}
        if 2 * len(nodes) <= len(listed):
            return False
        first = next(split_node_list(file)[1], None)
        return first is not None and (";" in first[1].partition(",")[0]) == (
            file.format != "netinf"
        )
    pattern = re.compile(_pattern(file.format, _TIME))
    rows = [text.replace(",", " ").split() for _, text in lines if pattern.fullmatch(text)]
    if 2 * len(rows) < len(lines) or max(map(len, rows), default=0) < 4:
        return False
    if file.format == "seed-first":  # Unlike a table, it is ragged or wide, and in order of time.
        unlike_table = len(set(map(len, rows))) > 1 or (len(rows[0]) > 5 and not file.resaved)
        return unlike_table and _rise(row[2::2] for row in rows)
    if file.format == "tag-first":  # It could be `cascade node,time node,time`.
        plain = _rise(row[1::2] for row in rows) and not _rise(row[2::2] for row in rows)
        known = plain or file.resaved or getattr(file.options, "format", None)
        require(
            known,
            f"{file.path} may have lines of time,node pairs; give --format tag-first or table",
        )
        return plain
    return True


def _rise(series: Iterable[list[str]]) -> bool:
    with suppress(ValueError):
        return all((np.diff(np.array(times, float)) >= 0).all() for times in series)
    return False


def split_node_list(file: LineFile) -> tuple[list[Line], Iterator[Line]]:
    """NetInf's `id,name` lines, and what follows the first gap that no further node does."""
    nodes, listed, lines = list[Line](), set(), file.lines()
    for line in lines:
        number = line[1].partition(",")[0].strip()
        if nodes and line[0] > nodes[-1][0] + 1 and (number in listed or not names_a_node(line[1])):
            return nodes, chain([line], lines)
        listed.add(number)
        nodes.append(line)
    return nodes, iter(())


def names_a_node(text: str) -> bool:
    """Whether this is `id,name`, and hardly an edge or an event."""
    number, _, name = (part.strip() for part in text.partition(","))
    return number.isdigit() and bool(name) and (name == number or not _NUMBER_FIRST.match(name))


def node_names(file: LineFile, nodes: list[Line]) -> dict[str, str]:
    """Each id's name; the id again unless the names are distinct."""
    names: dict[str, str] = {}
    for line, text in nodes:
        number, _, name = (part.strip() for part in text.partition(","))
        if not number.isdigit() or number in names:
            raise file.refuse(line, "the node list needs one `id,name` line for each node")
        names[number] = name
    file.unused["node_list_lines"] = len(names)
    return names if len(set(names.values()) - {""}) == len(names) else {n: n for n in names}


def line_batches(file: LineFile) -> Iterator[Batch]:
    """Node and time; the cascade, if the format has ids; and DeepHawkes's delay."""
    if file.format in ("netinf", "infopath"):
        return _netinf_batches(file)
    parse = _deephawkes_batch if file.format == "deephawkes" else _pair_batch
    groups = batched(file.lines(), _BATCH_LINES, strict=False)
    return (parse(file, *zip(*lines, strict=True)) for lines in groups)


def _pair_batch(
    file: LineFile, numbers: Sequence[int], texts: Sequence[str], ids: Sequence[str] = ()
) -> Batch:
    lines, pattern = as_text(texts), _pattern(file.format, _WORD)
    if (bad := ~matches(lines, f"^(?:{pattern})$")).any():
        text, good = texts[bad.argmax()], re.match(pattern, texts[bad.argmax()])
        cause = f"{text[good.end() if good else 0 :].strip()[:40]!r} breaks the form"
        raise file.refuse(numbers[bad.argmax()], f"{cause} {_SHAPES[file.format][1]}")
    words = pc.ascii_split_whitespace(pc.replace_substring(lines, ",", " "))
    starts = to_numbers(words.offsets, np.int32)
    pairs, led = np.divmod(np.diff(starts), 2)  # A root or a tag may come before the pairs.
    line = np.repeat(np.arange(len(texts)), pairs)
    node = (starts[:-1] + led - 2 * (np.cumsum(pairs) - pairs))[line] + 2 * np.arange(len(line))
    time, columns = node + 1, {"cascade": take(as_text(ids), line)} if ids else {}
    file.unused["dropped_without_time"] += int((pairs == 0).sum())
    if file.format == "tag-first":
        node, time, columns["cascade"] = time, node, take(words.values, starts[line])
    elif len(rooted := np.flatnonzero(led * pairs)):  # A root takes its first response's time.
        first = np.searchsorted(line, rooted)
        node, time = np.insert(node, first, starts[rooted]), np.insert(time, first, time[first])
        line = np.insert(line, first, rooted)
    node, time = take(words.values, node), take(words.values, time)
    return file.batch(np.array(numbers)[line], **columns, node=node, time=time)


def _netinf_batches(file: LineFile) -> Iterator[Batch]:
    nodes, cascades = split_node_list(file)
    names, spreads = node_names(file, nodes), False
    known, shown = as_text(list(names)), as_text(list(names.values()))
    for lines in batched(cascades, max(_BATCH_LINES, len(names) // 8), strict=False):
        (numbers, texts), ids = zip(*lines, strict=True), []
        if file.format == "infopath":
            ids = [text.partition(";")[0].strip() for text in texts]
            texts = tuple(text.partition(";")[2].strip() for text in texts)
        batch = _pair_batch(file, numbers, [text.replace(";", ",") for text in texts], ids)
        codes = pc.index_in(batch.columns["node"], known)
        if codes.null_count:
            row = pc.index(codes.is_null(), True).as_py()
            node = batch.columns["node"][row].as_py()
            raise file.refuse(batch.origin.numbers[row], f"node {node!r} is not in the node list")
        batch.columns["node"] = shown.take(codes)
        spreads = spreads or bool(ids) or len(codes) > len(lines)
        yield batch
    problem = "has no cascades after its nodes and an empty line; it looks like a network"
    require(spreads, f"{file.path} {problem}")


def _deephawkes_batch(file: LineFile, numbers: Sequence[int], texts: Sequence[str]) -> Batch:
    """Id, root, publication time, count and `u1/u2:delay` paths, separated by tabs."""
    rows = [[cell.strip() for cell in text.split("\t")] for text in texts]
    for number, row in zip(numbers, rows, strict=True):
        if len(row) == 4 and row[3] in ("0", "1"):
            row.append("")
        if len(row) != 5:
            raise file.refuse(number, f"{len(row)} tab-separated fields, not 5")
        if f" {row[1]}:" not in f" {row[4]}":
            row[4] = f"{row[1]}:0 {row[4]}".strip()
    ids, _, published, _, paths = map(as_text, zip(*rows, strict=True))
    items = pc.ascii_split_whitespace(paths)
    line = np.repeat(np.arange(len(rows)), np.diff(to_numbers(items.offsets, np.int32)))
    if (bad := ~matches(items.values, ":")).any():
        item = items.values[bad.argmax()].as_py()[:40]
        raise file.refuse(numbers[line[bad.argmax()]], f"{item!r} is not of the form u1/u2:time")
    halves = pc.split_pattern(items.values, ":", max_splits=1, reverse=True).values
    route, delay = (take(halves, np.arange(half, len(halves), 2)) for half in (0, 1))
    steps = pc.split_pattern(route, "/", max_splits=1, reverse=True)
    node = take(steps.values, to_numbers(steps.offsets, np.int32)[1:] - 1)
    columns = {"cascade": take(ids, line), "node": node, "time": take(published, line)}
    return file.batch(np.array(numbers)[line], **columns, delay=delay)
