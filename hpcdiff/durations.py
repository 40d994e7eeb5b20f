"""Durations such as 90s, 20m, 2.5h and 7d, and the units of bare numbers."""

import math
import re
from datetime import timedelta

from hpcdiff.errors import HpcdiffError, require

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

type Duration = str | float | timedelta


def parse_duration(duration: Duration) -> tuple[float, str | None]:
    """The amount and its unit, which is None for a bare number."""
    if isinstance(duration, timedelta):
        duration = f"{duration.total_seconds()}s"
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*([a-z]*)\s*", str(duration))
    if not match or (match[2] and match[2] not in SECONDS) or math.isinf(float(match[1])):
        raise HpcdiffError(f"{duration!r} is not a duration; write it like 90s, 20m, 2.5h or 7d")
    return float(match[1]), match[2] or None


def any_duration(duration: Duration) -> Duration:
    parse_duration(duration)
    return duration


def positive_duration(duration: Duration) -> Duration:
    require(parse_duration(duration)[0] > 0, f"{duration} must be longer than 0")
    return duration


def in_time_unit(duration: Duration, time_unit: str | None) -> float:
    """A duration on the data's clock. A bare number is on that clock already."""
    amount, unit = parse_duration(duration)
    if unit is None:
        return amount
    if time_unit is None:
        raise HpcdiffError(
            f"cannot apply {duration} to times that are bare numbers; "
            f"name their unit with --time-unit ({', '.join(SECONDS)})"
        )
    require(time_unit in SECONDS, f"unknown time unit {time_unit!r}; use {', '.join(SECONDS)}")
    # Whole nanoseconds keep 2h in ms exact.
    return amount * round(SECONDS[unit] * 1e9) / round(SECONDS[time_unit] * 1e9)
