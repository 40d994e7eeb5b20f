"""Turning a column's batches into one array of codes, numbers or text."""

import unicodedata
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff._ext.cells import whole_numbers
from hpcdiff._ext.events import recode
from hpcdiff._ext.ids import Encoder
from hpcdiff.io.arranging.ranges import event_ranges
from hpcdiff.io.ids import (
    as_text,
    from_buffers,
    from_bytes,
    has_any_byte,
    matches,
    text_buffers,
    to_numbers,
)
from hpcdiff.io.tables.dates import (
    ORDERS,
    BadCell,
    from_digits,
    from_iso,
    from_timestamps,
    parse_dates,
)
from hpcdiff.io.tables.fields import MISSING, Field
from hpcdiff.io.tables.files import NOT_UTF8
from hpcdiff.io.tables.formulas import unguarded
from hpcdiff.parallel.threads import in_threads

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
# No-break spaces, and the byte-order marks of files that were joined end to end.
_AMID_UNSEEN = rb"(?s)^(?:\xc2\xa0|\xef\xbb\xbf)*(.+?)(?:\xc2\xa0)*$"
_SHORTENED = r"^\d[.,](\d{1,5}E\+1[1-9]|\d+[eE]\+1[5-9])$"  # 1.23457E+17 stands for many ids.
_WHOLE = r"^(0|-?[1-9]\d{0,14})(\.0+)?$|^\d(\.\d+)?[eE]\+0\d$|^$"  # pandas's 2.0, R's 1e+05
_GROUPED = r"^\d{1,3}(\D\d{3})+(\.\d+)?$"
_CLOCK = r"^(?:(?P<d>\d+) days?,? )?(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>[0-5]\d(?:\.\d+)?)$"
_BLOCK_VALUES = 1 << 23
_SPELLINGS = {"number", "date", "span", "sixties"}
_CONFLICTS = (
    *map(set, combinations(_SPELLINGS, 2)),
    {"point", "comma"},
    {"14 digits", "not 14 digits"},
    {f"not {order}" for order in ORDERS},
)

# For each field, what its cells show of how its numbers, dates or ids are spelled.
type Facts = dict[str, set[str]]


def in_conflict(facts: set[str]) -> bool:
    """Whether parts of a column that showed these may each have read it in their own way."""
    return any(facts >= conflict for conflict in _CONFLICTS)


class CellError(Exception):
    """A row of the whole table, and what is wrong with it."""

    def __init__(self, row: int | np.integer, message: str) -> None:
        self.row, self.message = int(row), message


class _Growing:
    """A column kept in large blocks. Joining frees them in turn, so it is never held twice."""

    def __init__(self, dtype: type) -> None:
        self._blocks: list[np.ndarray] = [np.empty(0, dtype)]
        self._used = 0  # of the last block

    def extend(self, values: np.ndarray) -> None:
        last = self._blocks[-1]
        if self._used + len(values) > len(last):
            self._blocks[-1], self._used = last[: self._used], 0
            size = max(4 * len(values), min(8 * len(last), _BLOCK_VALUES))
            self._blocks.append(np.empty(size, last.dtype))
        self._blocks[-1][self._used : self._used + len(values)] = values
        self._used += len(values)

    def finish(self) -> np.ndarray:
        self._blocks[-1] = self._blocks[-1][: self._used]
        end = sum(map(len, self._blocks))
        column = np.empty(end, self._blocks[0].dtype)
        while self._blocks:
            block = self._blocks.pop()
            column[end - len(block) : end] = block
            end -= len(block)
        return column


class Collector:
    def __init__(self, field: Field) -> None:
        self.field, self.rows = field, 0

    def add(self, cells: pa.Array) -> None:
        if len(cells):
            self._add(cells)
        self.rows += len(cells)

    def _add(self, cells: pa.Array) -> None:
        raise NotImplementedError

    def _refuse(self, bad: np.ndarray, first_row: int, cause: str) -> None:
        if bad.any():
            raise CellError(first_row + bad.argmax(), f"the {self.field.name} {cause}")

    def _text(self, cells: pa.Array) -> pa.Array:
        text = as_text(cells)
        return text.fill_null("") if text.null_count else text

    def _check_utf8(self, text: pa.Array, first_row: int) -> None:
        self._refuse(not_utf8(text), first_row, NOT_UTF8)


def not_utf8(text: pa.Array) -> np.ndarray:
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        cells = text.view(pa.large_binary()).to_pylist()
        return np.array([cell.decode(errors="ignore").encode() != cell for cell in cells])
    return np.zeros(len(text), bool)


class TextCollector(Collector):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self._parts = [from_buffers(np.zeros(1, np.int64), np.zeros(1, np.uint8))]

    def _add(self, cells: pa.Array) -> None:
        if hasattr(cells, "flatten") and not pa.types.is_struct(cells.type):  # Lists of words
            words = cells.cast(pa.large_list(pa.large_string()))
            cells = pc.binary_join(words, from_bytes([b" "])[0])
        text = pa.concat_arrays([self._text(cells)])  # The copy frees the batch's buffers.
        self._check_utf8(text, self.rows)
        self._parts.append(text)

    def finish(self) -> pa.Array:
        return pa.concat_arrays(self._parts)


class IdCollector(Collector):
    def __init__(self, field: Field, encoder: Encoder) -> None:
        super().__init__(field)
        self._encoder, self._codes = encoder, _Growing(np.int32)

    def _add(self, cells: pa.Array) -> None:
        offsets, data = text_buffers(self._text(cells))
        if not self.field.blanks:
            self._refuse(offsets[1:] == offsets[:-1], self.rows, "is empty")
        self._codes.extend(self._encoder.encode(offsets, data))

    def finish(
        self, ids: pa.Array, new_code: np.ndarray | None, from_text: bool, with_gaps: bool
    ) -> np.ndarray:
        """`with_gaps` says whether the whole column `has_gaps`."""
        codes = self._codes.finish()
        if new_code is not None:
            in_threads(lambda part: recode(codes[part], new_code), event_ranges(len(codes)))
        faults = {NOT_UTF8: not_utf8(ids)}
        if has_any_byte(ids, b"\0"):  # HDF5 would cut the id short.
            faults["holds a NUL character"] = matches(ids, r"\x00")
        if from_text and has_any_byte(ids, b"+"):
            cause = "has lost digits in a spreadsheet; format its column as text and save it again"
            faults[cause] = matches(ids, _SHORTENED)
        if with_gaps and not self.field.blanks:
            missing = matches(ids, MISSING)
            word = ids[int(missing.argmax())].as_py()
            cause = f"is missing among numbers; to drop such rows, give --placeholder '{word}'"
            faults[cause] = missing
        for cause, bad in faults.items():
            self._refuse(bad[codes] if bad.any() else bad, 0, cause)
        return codes


def _all_match(ids: pa.Array, pattern: str) -> bool:
    return all(matches(part, pattern).all() for part in (ids[:99], ids))


def has_gaps(ids: pa.Array) -> bool:
    """Whether all of a column's ids are whole numbers, but for words such as NA."""
    numeric = has_any_byte(ids, b"nN#") and _all_match(ids, f"{_WHOLE}|{MISSING}")
    return numeric and matches(ids, MISSING).any() and not _all_match(ids, MISSING)


def tidied_ids(ids: pa.Array) -> pa.Array:
    """All of a column's ids, without what other programs add to them in text files."""
    if has_any_byte(ids, b"'\xa0\xef"):
        bare = pc.replace_substring_regex(ids.view(pa.large_binary()), _AMID_UNSEEN, rb"\1")
        ids = unguarded(bare.view(pa.large_string()))
    if has_any_byte(ids, b"\xcc\xcd") and not not_utf8(ids).any():
        composed = as_text([unicodedata.normalize("NFC", name) for name in ids.to_pylist()])
        ids = pc.if_else(pc.is_in(composed, ids), composed, ids)  # é spelt in both ways
    if has_any_byte(ids, b".+") and _all_match(ids, _WHOLE):
        numbers = pc.utf8_lpad(ids, 1, "0").cast(pa.float64())
        if not (to_numbers(numbers, float) % 1).any():
            ids = pc.if_else(
                pc.binary_length(ids).cast(pa.bool_()), as_text(numbers.cast(pa.int64())), ids
            )
    return ids


class NumberCollector(Collector):
    """Numbers; for a time field date-times too, and for a duration h:mm:ss or mm:ss."""

    def __init__(self, field: Field, date_format: str | None, facts: set[str]) -> None:
        """`facts` are those known of the rest of the column, and gain what these cells show."""
        super().__init__(field)
        self._facts = facts
        self._is_time = field.kind == "time"
        self._date_format = date_format if self._is_time else None
        self._values = _Growing(np.float64)
        # Unusual spellings wait for the end: only the whole column can settle their meaning.
        self._unread: list[tuple[np.ndarray, pa.Array]] = []
        self._first_row: dict[str, int] = {}  # of each spelling

    @property
    def spelling(self) -> str:
        """One of number; date or span, which are in seconds; and sixties, such as 01:05."""
        return next(iter(self._first_row), "number")

    def _add(self, cells: pa.Array) -> None:
        kind = cells.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            self._refuse(np.array([not self._is_time]), self.rows, "is a date, not a number")
            values, spelling = from_timestamps(cells), "date"
        elif pa.types.is_duration(kind):
            values, spelling = from_timestamps(cells.view(pa.timestamp(kind.unit))), "span"
        elif (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and not self._date_format:
            values, spelling = to_numbers(cells.cast(pa.float64(), safe=False), float), "number"
        else:
            self._add_text(self._text(cells))
            return
        if cells.null_count:
            values = np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, values)
        self._keep(values, spelling)

    def _add_text(self, text: pa.Array) -> None:
        if not self._date_format and (values := _plain_numbers(text)) is not None:
            if "point" not in self._facts and has_any_byte(text, b"."):
                self._facts.add("point")
            self._keep(values, "number")
        elif self._is_time and not self._date_format and (values := from_iso(text)) is not None:
            self._keep(values, "date")
        else:
            self._check_utf8(text, self.rows)
            text = pc.utf8_trim_whitespace(text)
            filled = np.diff(text_buffers(text)[0]) > 0
            if not self.field.blanks:
                self._refuse(~filled, self.rows, "is empty")
            if filled.any():
                self._unread.append((self.rows + np.flatnonzero(filled), text.filter(filled)))
            self._values.extend(np.full(len(text), np.nan))

    def _keep(self, values: np.ndarray, spelling: str) -> None:
        bad = np.isinf(values) if self.field.blanks else ~np.isfinite(values)
        self._refuse(bad, self.rows, "is missing or not finite")
        self._first_row.setdefault(spelling, self.rows)
        self._values.extend(values)

    def finish(self, time_unit: str | None) -> np.ndarray:
        values = self._values.finish()
        if self._unread:
            rows = np.concatenate([rows for rows, _ in self._unread])
            text = pa.concat_arrays([text for _, text in self._unread])
            try:
                values[rows] = self._read_unusual(text, int(rows[0]))
            except BadCell as bad:
                cell = text[bad.row].as_py()[:80]
                message = f"the {self.field.name} {cell!r} {bad.cause}"
                raise CellError(rows[bad.row], message) from None
        self._facts.update(self._first_row)
        if len(self._facts & _SPELLINGS) > 1:
            message = f"the {self.field.name} column mixes dates, clock times or bare numbers"
            raise CellError(max(self._first_row.values()), message)
        if self._is_time and "number" in self._first_row and time_unit is None:
            return self._dates_if_spelled(values)
        return values

    def _read_unusual(self, text: pa.Array, first_row: int) -> np.ndarray:
        pointed = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        numeric = (
            matches(pointed[:1000], f"{_NUMBER}|{_GROUPED}").mean() >= 0.5
            and self.spelling != "date"
        )
        if self.field.kind == "duration" and matches(text[:1000], _CLOCK).any():
            (values, spelling), cause = _clock_spans(text), "is not of the form h:mm:ss"
        elif self._is_time and (self._date_format or not numeric):
            values, spelling = parse_dates(text, self._date_format, self._facts), "date"
            cause = "is not a date-time in a known spelling; give its pattern with --date-format"
            if self._date_format:
                cause = f"does not match the date format {self._date_format}"
            elif np.isnan(values).all():
                cause = cause.replace("is not", "is neither a number nor")
        else:
            numbers = matches(pointed, _NUMBER)
            values, spelling, cause = np.full(len(text), np.nan), "number", "is not a number"
            values[numbers] = to_numbers(pointed.filter(numbers).cast(pa.float64()), float)
            commas = matches(text, ",") & numbers
            shown = {
                "point": matches(text, r"\.")[numbers].any(),
                "comma": commas.any(),
                "decimal comma": commas.any() and not matches(text, _THOUSANDS)[commas].all(),
            }
            self._facts.update(fact for fact, holds in shown.items() if holds)
            if commas.any() and ("point" in self._facts or "decimal comma" not in self._facts):
                raise BadCell(commas.argmax(), "is ambiguous; write numbers without commas")
        if not np.isfinite(values).all():
            raise BadCell(np.argmin(np.isfinite(values)), cause)
        self._first_row.setdefault(spelling, first_row)
        return values

    def _dates_if_spelled(self, values: np.ndarray) -> np.ndarray:
        """Numbers such as 20150218230000 are dates; 20150218 could be either."""
        low, high = values.min(), values.max()
        for length in 8, 12, 14:
            unit = 10 ** (length - 4)
            spelled = low >= 1900 * unit and high < 2100 * unit
            if spelled and length < 14:
                spelled = not np.isnan(from_digits(values * 10 ** (14 - length))).any()
            self._facts.add(f"{length} digits" if spelled else f"not {length} digits")
        if "not 14 digits" not in self._facts:
            dates = from_digits(values)
            self._refuse(np.isnan(dates), 0, "is not a valid YYYYMMDDhhmmss date-time")
            self._first_row = {"date": 0}
            return dates
        for length, pattern in (8, "%Y%m%d"), (12, "%Y%m%d%H%M"):
            if f"not {length} digits" not in self._facts:
                message = f"the {self.field.name} {values[0]:.0f} may be a date or a number"
                raise CellError(0, f"{message}; give --date-format {pattern} or --time-unit")
        return values


def _clock_spans(text: pa.Array) -> tuple[np.ndarray, str]:
    parts = pc.extract_regex(pc.replace_substring_regex(text, "^0$", "0:00"), _CLOCK).flatten()
    days, hours, minutes, seconds = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)
        for part in parts
    )
    values = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return values, "span" if has_any_byte(parts[1], b"0123456789") else "sixties"


def _plain_numbers(text: pa.Array) -> np.ndarray | None:
    if (values := whole_numbers(*text_buffers(text))) is not None:
        return values
    try:
        text[:1].cast(pa.float64())  # A failing cast is slow on a whole column.
        return to_numbers(text.cast(pa.float64()), float)
    except pa.ArrowInvalid:
        return None
