"""Calendar days on the data's clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.errors import require

DAY = 86400
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_WEEKDAY_OF_1970 = 3
_FIRST_CALENDAR_DAY = 3652  # 1980. Earlier times are taken to count from a study's start.


@dataclass(frozen=True)
class Clock:
    seconds: float  # in one unit of time
    utc_offset: float = 0.0  # hours by which local time is ahead

    def __post_init__(self) -> None:
        require(abs(self.utc_offset) <= 24, "the UTC offset must be from -24 to 24 hours")

    def day(self, times: Any) -> np.ndarray:
        return np.floor((times * self.seconds + 3600 * self.utc_offset) / DAY).astype(np.int64)


def by_weekday(days: np.ndarray, first: int, last: int) -> list[dict[str, Any]]:
    """The mean number of `days` that fall on each weekday, among the days `first` to `last`."""
    dated = last >= _FIRST_CALENDAR_DAY
    shift = _WEEKDAY_OF_1970 * dated
    counts = np.bincount((days + shift) % 7, minlength=7).tolist()
    rows = []
    for weekday, count in enumerate(counts):
        seen = len(range(first + (weekday - shift - first) % 7, last + 1, 7))
        name = WEEKDAYS[weekday] if dated else f"day {weekday}"
        rows.append({"weekday": name, "days": seen, "mean_rpis": count / seen if seen else None})
    return rows
