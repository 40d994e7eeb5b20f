"""Date-times in their common spellings, as seconds since 1970. With no offset, they are UTC."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.io.ids import to_numbers

_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_DAY_AND_HOUR = re.compile(r"(.*?)(?:t|,? +)(\d\d?)")
_REST_OF_CLOCK = re.compile(
    r"([0-5]\d)(?::((?:[0-5]\d|60)(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)? ?"
    r"(?:([-+])([01]?\d):?([0-5]\d)?)?"
)
_YEAR_LAST = r"^(.*) (\d\d?:\d\d.*) (\d{4})$"  # Wed Oct 10 20:19:24 +0000 2018
_BASIC_ISO = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_ANY_ORDER = "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"
ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}


class BadCell(Exception):
    """A cell that cannot be read, by its row in the column at hand."""

    def __init__(self, row: int | np.integer, cause: str) -> None:
        self.row, self.cause = int(row), cause


def from_timestamps(stamps: pa.Array) -> np.ndarray:
    if not pa.types.is_timestamp(stamps.type):
        stamps = stamps.cast(pa.timestamp("ms"))
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[stamps.type.unit]
    whole, part = np.divmod(to_numbers(stamps.view(pa.int64()), np.int64), per_second)
    return whole + part / per_second


def from_iso(texts: pa.Array) -> np.ndarray | None:
    """The fast way, for a column that is all ISO 8601, with offsets or without."""
    for zone in None, "UTC":
        try:
            texts[:1].cast(pa.timestamp("us", zone))  # A failing cast is slow on a whole column.
            return from_timestamps(texts.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def from_digits(numbers: np.ndarray) -> np.ndarray:
    """Numbers that spell YYYYMMDDhhmmss; NaN for those that do not."""
    day, clock = np.divmod(np.nan_to_num(numbers).clip(0, 1e15).astype(np.int64), 1_000_000)
    distinct, index = np.unique(day, return_inverse=True)
    days = np.array([_day(f"{d // 10_000} {d // 100 % 100} {d % 100}", "ymd") for d in distinct])
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    valid = (hour < 24) & (minute < 60) & (second < 60) & (numbers == np.floor(numbers))
    return np.where(valid, days[index] * 86400 + hour * 3600 + minute * 60 + second, np.nan)


def parse_dates(texts: pa.Array, date_format: str | None, facts: set[str]) -> np.ndarray:
    """NaN for what is no date. `date_format` is one of ORDERS or a strptime pattern.

    `facts`, such as "not dmy", come from the rest of the column, and gain what these texts show.
    """
    if date_format is not None and date_format not in ORDERS:
        return _all_by_pattern(texts, date_format)
    if re.match(_YEAR_LAST, texts[0].as_py()):
        texts = pc.replace_substring_regex(texts, _YEAR_LAST, r"\1 \3 \2")
    elif re.match(_BASIC_ISO, texts[0].as_py()):
        texts = pc.replace_substring_regex(texts, _BASIC_ISO, r"\1-\2-\3T\4:\5:\6")
    # Both sides of the first colon have few distinct values, however long the column is.
    halves = pc.split_pattern(pc.ascii_lower(texts), ":", max_splits=1)
    first = to_numbers(halves.offsets, np.int32)
    timed = np.diff(first) == 2
    left, right = halves.values.take(first[:-1]), halves.values.take(first[1:] - 1)
    *days, hour = _each_distinct(left, _day_and_hour).T
    seconds, half_day = _each_distinct(right, _rest_of_clock).T
    hour = np.where(np.isnan(half_day), hour, np.where(hour <= 12, hour % 12 + half_day, np.nan))
    clock = np.where(timed, hour * 3600 + seconds, np.where(np.isnan(hour), 0, np.nan))
    if date_format is not None:
        return days[list(ORDERS).index(date_format)] * 86400 + clock
    failures = {f"not {order}": np.isnan(d).sum() for order, d in zip(ORDERS, days, strict=True)}
    fewest = min(failures.values())
    if not fewest:
        facts.update(fact for fact, count in failures.items() if count)
        if facts >= failures.keys():
            cause = "has its day, month and year in another order than other rows"
            raise BadCell(np.argmax(np.isnan(days).any(axis=0)), cause)
    best, *rivals = (
        reading
        for reading, (fact, count) in zip(days, failures.items(), strict=True)
        if count == fewest and (fewest or fact not in facts)
    )
    for rival in rivals if not fewest else []:
        if (rival != best).any():
            raise BadCell(
                np.argmax(rival != best),
                "is ambiguous: day, month or year first? Give --date-format dmy, mdy or ymd",
            )
    return best * 86400 + clock


def _each_distinct(texts: pa.Array, parse: Callable[[str], object]) -> np.ndarray:
    coded = texts.dictionary_encode()
    values = np.array([parse(text) for text in coded.dictionary.to_pylist()], np.float64)
    return values[to_numbers(coded.indices, np.int32)]


def _all_by_pattern(texts: pa.Array, pattern: str) -> np.ndarray:
    """Arrow is fast, but lacks %f, and takes 30 February for a day early in March."""
    stamps = pc.strptime(texts, pattern, "s", error_is_null=True)
    sound = pc.and_(pc.greater(pc.day(stamps), 3), pc.greater(pc.year(stamps), 999))
    doubtful = np.flatnonzero(~sound.fill_null(False).to_numpy(zero_copy_only=False))
    if "%z" in pattern.lower():
        doubtful = np.arange(len(texts))
    seconds = from_timestamps(stamps)
    seconds[doubtful] = _each_distinct(texts.take(doubtful), lambda t: _by_pattern(t, pattern))
    return seconds


def _by_pattern(text: str, pattern: str) -> float:
    try:
        moment = datetime.strptime(text, pattern)
    except ValueError, re.error:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_day(text: str) -> bool:
    """Whether this is a date with no time of day."""
    return not np.isnan([_day(text.lower(), order) for order in ORDERS]).all()


def _day_and_hour(text: str) -> list[float]:
    """The day as each of ORDERS reads it, then the hour."""
    if (match := _DAY_AND_HOUR.fullmatch(text)) and int(match[2]) < 24:
        days = [_day(match[1], order) for order in ORDERS]
        if not np.isnan(days).all():
            return [*days, int(match[2])]
    return [*(_day(text, order) for order in ORDERS), np.nan]


@lru_cache(1 << 12)
def _day(text: str, order: str) -> float:
    parts = re.split(r"[-/., ]+", _WEEKDAY.sub("", text).strip(", ."))
    if len(parts) != 3 or sum(map(str.isdecimal, parts)) < 2:
        return np.nan
    plain = " ".join(part[:3] if part.isalpha() else part for part in parts)
    readings = (_by_pattern(plain, pattern) / 86400 for pattern in (*ORDERS[order], *_ANY_ORDER))
    return next((day for day in readings if not np.isnan(day)), np.nan)


def _rest_of_clock(text: str) -> tuple[float, float]:
    """Seconds past the hour less the zone's offset, then 0 for a.m. or 12 for p.m."""
    match = _REST_OF_CLOCK.fullmatch(text)
    if not match:
        return np.nan, np.nan
    minute, second, half, sign, zone_hour, zone_minute = match.groups("0")
    offset = (int(zone_hour) * 3600 + int(zone_minute) * 60) * (-1 if sign == "-" else 1)
    seconds = int(minute) * 60 + float(second.replace(",", ".")) - offset
    return seconds, {"a": 0, "p": 12}.get(half, np.nan)
