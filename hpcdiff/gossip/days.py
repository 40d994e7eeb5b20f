"""Calendar days on the data's clock."""

from dataclasses import dataclass

import numpy as np

from hpcdiff.parameters import Parameter

DAY = 86400
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
UTC_OFFSET = Parameter("utc_offset", float, 0.0, "hours that local time is ahead of UTC", -24, 24)

_LEAST_COVER = 0.02  # of the calls on a usual day
_WEEKDAY_OF_1970 = 3
_FIRST_CALENDAR_DAY = 3652  # 1980. Earlier times are taken to count from a study's start.


@dataclass(frozen=True)
class Clock:
    seconds: float  # in one unit of time
    utc_offset: float = 0.0  # hours by which local time is ahead

    def day(self, times: np.ndarray) -> np.ndarray:
        return np.floor((times * self.seconds + 3600 * self.utc_offset) / DAY).astype(np.int64)


def by_weekday(rpi_days: np.ndarray, days: np.ndarray, calls: np.ndarray) -> list[dict]:
    """The mean RPIs on each weekday, given how many `calls` there were on `days`.

    Days that the records hardly cover, such as the minutes after the last midnight, are left out.
    """
    days, place = np.unique(days, return_inverse=True)
    calls = np.bincount(place, calls)
    usual = np.quantile(calls, 0.5, weights=calls, method="inverted_cdf")
    covered = days[calls >= _LEAST_COVER * usual]
    dated = covered[-1] >= _FIRST_CALENDAR_DAY
    names = WEEKDAYS if dated else [f"day {day}" for day in range(7)]
    counted, rpis = (
        np.bincount((some + _WEEKDAY_OF_1970 * dated) % 7, minlength=7).tolist()
        for some in (covered, rpi_days[np.isin(rpi_days, covered)])
    )
    return [
        {"weekday": name, "days": count, "mean_rpis": found / count if count else None}
        for name, count, found in zip(names, counted, rpis, strict=True)
    ]
