"""What users may set."""

import math
from dataclasses import dataclass
from datetime import datetime

from hpcdiff.durations import Duration, any_duration, in_time_unit, parse_duration
from hpcdiff.embedding.settings import MODELS, dimension
from hpcdiff.errors import require
from hpcdiff.parameters import Checked, seed_setting, setting

MIN_LABELLED = 20
SPLITS = ("time", "random")

type Moment = str | float | datetime | None


@dataclass(kw_only=True, eq=False)
class Settings(Checked):
    model: str = setting(str, "cascade", "the embedding", choices=tuple(MODELS))
    dim: int = dimension(64)
    epochs: int | None = setting(
        int, None, "of each embedding (default: up to 10; pairwise, 30)", low=1
    )
    threads: int = setting(int, 8, "threads per rank, at most the cores that it was given", low=1)
    seed: int = seed_setting()
    progress: bool = setting(bool, False, "show the steps on standard error")


@dataclass(eq=False)
class Spans(Checked):
    window: Duration = setting(any_duration, "2h", "how much of a cascade is seen")
    horizon: Duration = setting(any_duration, "7d", "the age at which size is counted")

    def lengths(self, time_unit: str | None) -> tuple[float, float]:
        """Both on the data's clock."""
        short, long = (in_time_unit(span, time_unit) for span in (self.window, self.horizon))
        require(short > 0, "the window must be longer than 0")
        problem = f"the window ({self.window}) must be shorter than the horizon ({self.horizon})"
        require(short < long, problem)
        return short, long


def label(duration: Duration, time_unit: str | None) -> str:
    """The duration as text, with the data's unit if it has none of its own."""
    amount, unit = parse_duration(duration)
    return f"{amount:.15g}{unit or time_unit or ''}"


def watch_end(until: Moment, latest: float, time_unit: str | None) -> float:
    """When recording stopped, on the data's clock: `until`, or else the latest event."""
    if until is None:
        return latest
    moment = _as_time(until, time_unit)
    require(moment >= latest, f"the data go on after --until {until}; it is when recording stopped")
    return moment


def _as_time(moment: Moment, time_unit: str | None) -> float:
    import numpy as np
    import pyarrow as pa

    from hpcdiff.io.tables.dates import from_digits, from_iso

    text = str(moment).strip()
    if time_unit == "s" and len(text) == len("YYYYMMDDhhmmss") and text.isdigit():
        seconds = from_digits(np.array([float(text)]))
    else:
        try:
            if not math.isnan(number := float(text)):
                return number
            seconds = None
        except ValueError:
            seconds = from_iso(pa.array([text]))
    require(
        seconds is not None and not math.isnan(seconds[0]),
        f"--until is {text!r}; give a time like the data's, a date like 2024-05-31T18:00, or inf",
    )
    require(time_unit, "--until is a date, but the data's times are bare numbers")
    return float(seconds[0]) * in_time_unit("1s", time_unit)
