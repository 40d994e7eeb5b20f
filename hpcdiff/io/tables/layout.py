"""Where a text file's table starts, what separates its cells and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from hpcdiff._ext.cells import Comments, is_error_value
from hpcdiff.io.tables.fields import Field, chosen_position, find_named

BLANKS = " "  # the separator that stands for any run of spaces and tabs

_SEPARATORS = ("\t", ";", ",", "|", BLANKS)
_SAMPLE_ROWS = 300
_HEADER_ROWS = 60
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_VALUE = re.compile(rf"{_NUMBER.pattern}|\d+[-/.]\d+[-/.]\d+.*")
_POINT_AS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_BELOW_THOUSAND = re.compile(r"-?\d{1,3}")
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
    lines_above: int = 0  # titles, comments and the header
    comments: int = Comments.NONE
    quoted: bool = True
    doubtful_header: bool = False  # it could be a row
    # What the sample shows:
    examples: Sequence[str] = ()  # each column's first cell that is not empty
    thousands: Sequence[tuple[int, int, str]] = ()  # column, line and cell, such as 1.250 among 980

    @property
    def filled(self) -> int:
        """The width without the empty columns at the end."""
        return max((column + 1 for column, cell in enumerate(self.examples) if cell), default=0)


class _Row(NamedTuple):
    start: int
    end: int  # the line after it
    cells: list[str]

    @property
    def marked(self) -> bool:
        return self.cells[0].startswith(("#", "%")) and not is_error_value(self.cells[0].encode())


class _Reading:
    """The sample as one separator would split it."""

    def __init__(self, lines: Sequence[str], separator: str) -> None:
        self.lines, self.separator = lines, separator
        self.rows = _split(lines, separator)
        body = [row for row in self.rows if not row.marked] or self.rows
        widths = Counter(len(row.cells) for row in reversed(body))
        self.width, agreeing = widths.most_common(1)[0] if body else (0, 0)
        self.agreement = agreeing / max(1, len(body))
        regular = [row for row in body if len(row.cells) == self.width]
        late = regular[len(regular) // 2 :]
        # The columns of numbers or dates, which tell data from a header.
        self.valued = [
            column
            for column in range(self.width)
            if all(_VALUE.fullmatch(row.cells[column]) for row in late)
        ]

    def names(self, row: _Row) -> list[str]:
        if not row.marked:
            return row.cells
        bare = self.lines[row.start].strip().lstrip("#%")
        cells = next((r.cells for r in _split([bare], self.separator)), [""])
        return cells if len(cells) > 1 else bare.replace(",", " ").split()

    def has_values(self, row: _Row) -> bool:
        return any(_VALUE.fullmatch(row.cells[c]) for c in self.valued if c < len(row.cells))

    def layout(self, header: list[str] | None, lines_above: int) -> Layout:
        if 0 in self.valued:
            comments = Comments.MARKED
        else:  # Ids may be hashtags.
            comments = Comments.SPACED if self.separator == BLANKS else Comments.NONE
        while header and not header[-1]:
            header = header[:-1]
        width = len(header) if header else self.width
        body = [row for row in self.rows if row.start >= lines_above and not row.marked]
        body = [row for row in body if len(row.cells) >= width]
        examples = [next((r.cells[c] for r in body if r.cells[c]), "") for c in range(width)]
        found = Layout(self.separator, width, header, lines_above, comments, examples=examples)
        # Semicolons come from the countries that write 1.250 for 1250.
        return replace(found, thousands=_thousands(body, width)) if self.separator == ";" else found


def _thousands(rows: Sequence[_Row], width: int) -> list[tuple[int, int, str]]:
    found = []
    for column in range(width):
        rest = [row for row in rows if not _BELOW_THOUSAND.fullmatch(row.cells[column])]
        pointed = all(_POINT_AS_THOUSANDS.fullmatch(row.cells[column]) for row in rest)
        if pointed and 0 < len(rest) < len(rows):
            found.append((column, rest[0].start + 1, rest[0].cells[column]))
    return found


def _split(lines: Sequence[str], separator: str) -> list[_Row]:
    if separator == BLANKS:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, start = [], 0
    with suppress(csv.Error):  # A vast cell ends the sample.
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(_Row(start, reader.line_num, cells))
            start = reader.line_num
    return rows


def find_layout(lines: Sequence[str], fields: Sequence[Field]) -> Layout | None:
    """Judge by the file's first lines. None if they are all empty."""
    needed = [field for field in fields if not field.optional]
    readings = [_Reading(lines[:_SAMPLE_ROWS], separator) for separator in _SEPARATORS]
    if not all(reading.rows for reading in readings):
        return None
    readings.sort(key=lambda reading: _merit(reading, len(needed)), reverse=True)
    return _with_known_header(readings, needed) or _by_position(readings[0], fields)


def _merit(reading: _Reading, needed: int) -> tuple[bool, bool, bool, float]:
    # Cells often hold spaces, so other separators win even if titles lower their agreement.
    marked = reading.separator not in (BLANKS, "\t") or (
        reading.separator == "\t" and not _is_mixed_with_spaces(reading)
    )
    wide = reading.width >= max(2, needed)
    return wide, reading.width > 1, marked and reading.agreement >= 0.5, reading.agreement


def _is_mixed_with_spaces(reading: _Reading) -> bool:
    rows = [row for row in reading.rows if not row.marked]
    widths = {len(" ".join(row.cells).split()) for row in rows}
    return reading.agreement < 1 and len(widths) == 1


def _with_known_header(readings: list[_Reading], needed: Sequence[Field]) -> Layout | None:
    named = [field for field in needed if chosen_position(field) is None]
    for reading in readings if named else []:
        for index, row in enumerate(reading.rows[:_HEADER_ROWS]):
            names = reading.names(row)
            if all(find_named(field, names) for field in named):
                # A comment or title may mention the names in passing.
                lacks_names = len(names) < reading.width and any(
                    map(reading.has_values, reading.rows[index + 1 : index + 2])
                )
                in_passing = row.marked or (reading.separator == BLANKS and not lacks_names)
                if len(names) == reading.width or not in_passing:
                    return reading.layout(names, row.end)
            elif not row.marked and len(row.cells) == reading.width and _is_data(reading, row):
                break
    return None


def _is_data(reading: _Reading, row: _Row) -> bool:
    """Whether a header cannot follow this row."""
    titled = row.end < len(reading.lines) and not reading.lines[row.end].strip(" \t,;\r\n")
    return (
        all(row.cells)
        and not titled
        and len(reading.valued) == reading.width
        and all(_VALUE.fullmatch(cell) for cell in row.cells)
    )


def _by_position(reading: _Reading, fields: Sequence[Field]) -> Layout:
    """Skip what is plainly not data; a header of unknown names may come last."""
    header, lines_above = None, 0
    for index, row in enumerate(reading.rows[:_HEADER_ROWS]):
        regular = len(row.cells) == reading.width
        later = reading.rows[index + 1 :]
        is_hint = row.cells[0].startswith("sep=")  # for spreadsheets
        if is_hint or (row.marked and _is_comment(reading, row, later)):
            pass
        elif (
            regular
            and all(row.cells[c] for c in reading.valued)
            and (_is_header(reading, row, later, fields))
        ):
            header = row.cells
        elif header or not _is_title(reading, row, later):
            break
        lines_above = row.end
    unasked = all(field.chosen is None for field in fields)
    doubtful = bool(header) and unasked and len(reading.valued) < len(header or ())
    return replace(reading.layout(header, lines_above), doubtful_header=doubtful)


def _is_comment(reading: _Reading, row: _Row, later: list[_Row]) -> bool:
    if len(row.cells) != reading.width or 0 in reading.valued:
        return True
    if reading.lines[row.start].strip()[1:2] in " \t#%":
        return True
    hashtags = any(a.marked > b.marked for a, b in zip(later[1:], later, strict=False))
    return not (reading.has_values(row) or hashtags or all(other.marked for other in later))


def _is_header(reading: _Reading, row: _Row, later: list[_Row], fields: Sequence[Field]) -> bool:
    if reading.valued:
        return not reading.has_values(row)
    known = [row.cells[c] for field in fields for c in find_named(field, row.cells)]
    if not any(_HEADING_WORDS.fullmatch(cell) for other in later for cell in other.cells):
        known += filter(_HEADING_WORDS.fullmatch, row.cells)
    return any(len(name) > 1 and all(name not in r.cells for r in later) for name in known)


def _is_title(reading: _Reading, row: _Row, later: list[_Row]) -> bool:
    if not later or _VALUE.fullmatch(row.cells[0]):
        return False
    gap = any(a.end < b.start for a, b in zip([row, *later[:4]], later[:5], strict=False))
    unlike = sum(map(bool, row.cells)) != reading.width and not (
        len(row.cells) == reading.width and reading.has_values(row)
    )
    return unlike and (gap or 0 in reading.valued)
