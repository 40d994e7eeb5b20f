"""Where a text file's table starts, what separates its cells and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hpcdiff._ext.cells import Comments
from hpcdiff.errors import require
from hpcdiff.io.read_options import BLANKS, FileOptions
from hpcdiff.io.tables.fields import MISSING, Field, chosen_position, find_named

_SAMPLE_ROWS = 300
_HEADER_ROWS = 60
_VALUE = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*")
_HEADING_WORDS = re.compile(
    r"((node|vertex|user|person|member|account|site|outlet|domain|friend|name|id|country|team"
    r"|source|target|from|to|src|dst)[ _.]?){1,3}[ab]?\d*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None = None
    lines_above: int = 0  # titles, comments and the header, after the lines to skip
    comments: int = Comments.NONE
    doubtful_header: bool = False  # it could be a row
    rows: Sequence[list[str]] = ()  # a sample
    ragged: bool = False  # rows may lack cells that nobody reads


class _Row(NamedTuple):
    start: int
    end: int  # the line after it
    cells: list[str]
    marked: bool  # with # or %


def _split(lines: Sequence[str], separator: str, options: FileOptions) -> list[_Row]:
    texts = (line.replace("\r", " ") for line in lines)
    if separator == BLANKS:
        texts = (line.replace("\t", " ").strip() + "\n" for line in texts)
    quote = None if options.quotes is False else '"'
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, quotechar=quote)
    rows, start = list[_Row](), 0
    with suppress(csv.Error):  # A vast cell ends the sample.
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                marked = options.comments is not False and cells[0].startswith(("#", "%"))
                rows.append(_Row(start, reader.line_num, cells, marked))
            start = reader.line_num
            if len(rows) == _SAMPLE_ROWS:
                break
    return rows


class _Reading:
    """The sample as one separator would split it."""

    def __init__(self, lines: Sequence[str], separator: str, options: FileOptions) -> None:
        self.lines, self.separator, self.options = lines, separator, options
        self.rows = _split(lines, separator, options)
        self.body = [row.cells for row in self.rows if not row.marked]
        body = self.body or [row.cells for row in self.rows] or [[]]
        self.width, agreeing = Counter(map(len, reversed(body))).most_common(1)[0]
        self.agreement = agreeing / len(body)
        late = [cells for cells in body if len(cells) == self.width][agreeing // 2 :]
        # The columns of numbers or dates, which tell data from a header.
        self.valued = [
            place
            for place, column in enumerate(zip(*late, strict=True))
            if any(map(_VALUE.fullmatch, column)) and all(map(_is_value, column))
        ]

    def merit(self, needed: int) -> tuple[bool, bool, bool, float]:
        # Cells often hold spaces, so other separators win even if titles lower their agreement.
        words = {len(" ".join(cells).split()) for cells in self.body}
        mixed = self.separator == "\t" and self.agreement < 1 and len(words) == 1
        plain = self.separator != BLANKS and not mixed and self.agreement >= 0.5
        return self.width >= max(2, needed), self.width > 1, plain, self.agreement

    def names(self, row: _Row) -> list[str]:
        if not row.marked or row.cells[0] == "#" != self.separator.replace(BLANKS, "#"):
            return row.cells
        bare = self.lines[row.start].strip().lstrip("#%")
        cells = next((r.cells for r in _split([bare], self.separator, self.options)), [""])
        return cells if len(cells) > 1 else bare.replace(",", " ").split()

    def has_values(self, row: _Row) -> bool:
        return any(_is_value(row.cells[c]) for c in self.valued if c < len(row.cells))

    def may_be_data(self, row: _Row) -> bool:
        """False for a comment, a title or a header."""
        regular = len(row.cells) == self.width and sum(map(bool, row.cells)) >= min(2, self.width)
        if not row.marked:
            return regular and (self.has_values(row) or not self.valued)
        spaced = self.lines[row.start].strip()[1:2] in " \t#%"
        if self.options.comments or spaced or (self.separator == BLANKS and 0 in self.valued):
            return False
        first = next((r.start for r in self.rows if not r.marked), -1)
        hashtags = any(other.marked and other.start > first for other in self.rows)
        return regular and (self.has_values(row) if self.valued else hashtags)

    def is_title(self, row: _Row) -> bool:
        """One that is unlike the rows, where an empty line or a column of numbers shows it."""
        if row.marked or row.cells[0].startswith("sep="):  # The second is for spreadsheets.
            return not self.may_be_data(row)
        if self.options.header is not None or self.options.skip is not None:
            return False
        near = [other for other in self.rows if other.start >= row.start][:6]
        gap = any(a.end < b.start for a, b in pairwise(near))
        worded = near[1:] and not all(map(_VALUE.fullmatch, row.cells[0].split()))
        unlike = sum(map(bool, row.cells)) != self.width and not self.may_be_data(row)
        return bool(worded and unlike and (gap or 0 in self.valued))

    def layout(self, header: list[str] | None, above: int, doubtful: bool = False) -> Layout:
        comments = Comments.AMONG_NUMBERS if 0 in self.valued else Comments.AMONG_TEXT
        if self.options.comments is not None:
            comments = Comments.ALL if self.options.comments else Comments.NONE
        while header and not header[-1]:
            header = header[:-1]
        body = [row for row in self.rows if row.start >= above and not row.marked]
        counted = [self.lines[row.start].startswith(f'"{i}"') for i, row in enumerate(body, 1)]
        if header and len(header) + 1 == self.width and all(counted):  # R names no row numbers.
            header = ["", *header]
        width = len(header) if header else self.width
        rows = [row.cells[:width] for row in body if len(row.cells) >= width]
        return Layout(self.separator, width, header, above, comments, doubtful, rows)


def _is_value(cell: str) -> bool:
    return bool(not cell or _VALUE.fullmatch(cell) or re.match(MISSING, cell))


def find_layout(
    lines: Sequence[str], fields: Sequence[Field], options: FileOptions, source: object
) -> Layout | None:
    """Judge by the file's first lines. None if they are all empty."""
    needed = [field for field in fields if not field.optional]
    readings = [_Reading(lines, mark, options) for mark in options.separator or "\t;,| "]
    if not all(reading.rows for reading in readings):
        return None
    readings.sort(key=lambda reading: reading.merit(len(needed)), reverse=True)
    named = [field for field in needed if chosen_position(field) is None]
    for reading in readings if named and options.header is not False else []:
        if layout := _under_known_header(reading, named, source):
            return layout
    return _by_position(readings[0], fields)


def _under_known_header(reading: _Reading, named: list[Field], source: object) -> Layout | None:
    for index, row in enumerate(reading.rows[:_HEADER_ROWS]):
        names = reading.names(row)
        found = [find_named(field, names) for field in named]
        # A name such as u or node1 is as likely an id, and a comment may mention names in passing.
        weak = all(re.fullmatch(r".|node\d", names[places[0]]) for places in found if places)
        if not all(found) or (weak and not row.marked and named[0].chosen is None):
            continue
        lacks_names = len(names) < reading.width and reading.valued
        in_passing = row.marked or (reading.separator == BLANKS and not lacks_names)
        if len(names) != reading.width and in_passing:
            continue
        last = reading.rows[index - 1]
        lines = row.start + (reading.options.skip or 0)
        require(
            not (index and last.end == row.start and reading.may_be_data(last)),
            f"{source}, line {lines + 1} looks like a header, but the line above it like a row; "
            f"give --skip {lines} or --no-header",
        )
        return reading.layout(names, row.end)
    return None


def _by_position(reading: _Reading, fields: Sequence[Field]) -> Layout:
    """Only the first row that is no title can be a header."""
    index = next((i for i, row in enumerate(reading.rows) if not reading.is_title(row)), 0)
    row, later = reading.rows[index], [other.cells for other in reading.rows[index + 1 :]]
    above, given = reading.rows[index - 1].end if index else 0, reading.options.header
    if given is not None:
        return reading.layout(row.cells, row.end) if given else reading.layout(None, above)
    # pandas and R leave the corner empty, above row numbers or a matrix's names.
    corner, *names = row.cells
    numbered = names == list(map(str, range(len(names)))) or not any(map(_is_value, names))
    if (
        corner in ("", "Unnamed: 0")
        and names[1:]
        and numbered
        and later
        and (0 in reading.valued or later[0][0] in names)
    ):
        return reading.layout(row.cells, row.end)
    cells = {cell for other in later if other != row.cells for cell in other}
    known = any(find_named(field, row.cells) for field in fields if not field.optional)
    worded = any(map(_HEADING_WORDS.fullmatch, row.cells)) > any(
        map(_HEADING_WORDS.fullmatch, cells)
    )
    if reading.valued:
        names = [cell for place, cell in enumerate(row.cells) if place in reading.valued and cell]
        is_header = bool(names) and not any(map(_is_value, names))
    else:
        is_header = known or worded
    complete = len(row.cells) + (reading.lines[row.start][0] == '"') >= reading.width
    if is_header and complete and cells.isdisjoint(filter(None, row.cells)):
        return reading.layout(row.cells, row.end, doubtful=True)
    return reading.layout(None, above)
