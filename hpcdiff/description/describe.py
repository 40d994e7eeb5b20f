"""What a set of cascades looks like, before any model."""

from dataclasses import asdict, dataclass

import numpy as np

from hpcdiff.aliases import ColumnName
from hpcdiff.arguments import public
from hpcdiff.description.crossing import Crossing
from hpcdiff.description.power_law import LEAST_TAIL, PowerLaw, fit_power_law
from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.io.labels import LabelSource, read_labels
from hpcdiff.io.sources import CascadeSource, shared_cascades
from hpcdiff.io.storage.cascades import CascadeData, Rows
from hpcdiff.io.storage.hdf5 import read_text
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.report import Report

SIZE_CLASSES = {"smaller half": 0, "next 40%": 0.5, "next 9%": 0.9, "largest 1%": 0.99}

_CURVE_POINTS = 73
_POINTS_PER_ROW = 8  # of the report's table
_EVENTS_PER_BLOCK = 1 << 20
_LISTED = 5


@dataclass(frozen=True)
class Description:
    """`report` is what the command prints. Times are in its `time_unit`."""

    report: Report
    sizes: np.ndarray  # of each cascade whose start was recorded
    durations: np.ndarray
    node_events: np.ndarray
    growth_times: np.ndarray
    growth: dict[str, np.ndarray]  # the mean size at those times, by class of final size
    power_law: PowerLaw | None
    crossing: Crossing | None

    def __repr__(self) -> str:
        return f"Description({len(self.sizes)} cascades over {len(self.node_events)} nodes)"


@public
def describe(
    source: CascadeSource,
    *,
    groups: LabelSource | None = None,
    label_column: ColumnName | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
    comm: Comm = None,
    **reading: object,
) -> Description:
    """Describe anything that `read_cascades` takes, with its options.

    `groups` gives nodes an attribute, such as a region: a table of node and label, or a mapping.
    """

    def work() -> Description:
        require(groups is not None or label_column is None, "a label column needs groups")
        with shared_cascades(source, World(), None, **reading) as data:
            crossing = None
            if groups is not None:
                labels = read_labels(groups, read_text(data.nodes.id), label_column)
                crossing = Crossing(data.cascades.offset[:], data.cascades.partner[:], labels)
            return _described(data, crossing, bootstraps, seed)

    with joined(comm) as world:
        return world.on_root(work)


def _described(
    data: CascadeData, crossing: Crossing | None, bootstraps: int, seed: int
) -> Description:
    offset, delay = data.cascades.offset[:], data.cascades.delay[:]
    sizes, node_events = np.diff(offset), np.diff(data.nodes.offset[:])
    rows = data.with_true_start
    if began_earlier := len(sizes) - len(rows):
        require(len(rows), "every cascade began before its first recorded event")
        delay, sizes = delay[np.repeat(np.logical_not(data.began_earlier), sizes)], sizes[rows]
        offset = np.concatenate([[0], np.cumsum(sizes)])
    unit, scale = _readable_unit(data.time_unit, delay[offset[1:] - 1])
    durations = delay[offset[1:] - 1].astype(np.float64) * scale
    times, growth = _growth(offset, delay)
    times = times * scale
    law = fit_power_law(node_events, bootstraps, seed)
    report = {
        "events": data.events,
        "cascades": len(data.cascades),
        **({"began_earlier": began_earlier} if began_earlier else {}),
        "nodes": len(node_events),
        "time_unit": unit,
        "size": _summary(sizes),
        "duration": _summary(durations),
        "reports_per_node": _summary(node_events),
        "power_law": asdict(law) | {"verdict": law.verdict}
        if law
        else {"verdict": f"no fit: it needs {LEAST_TAIL} nodes, not all equally active"},
        "mean_size_by_time": [
            {"time": float(times[at])} | {name: float(curve[at]) for name, curve in growth.items()}
            for at in range(0, len(times), _POINTS_PER_ROW)
        ],
        "largest_cascades": [
            {
                "cascade": _id(data.cascades, rows[row]),
                "size": int(sizes[row]),
                "time_to_half": float(delay[offset[row] + (sizes[row] - 1) // 2]) * scale,
                "duration": float(durations[row]),
            }
            for row in _largest(sizes)
        ],
        "busiest_nodes": [
            {"node": _id(data.nodes, row), "reports": int(node_events[row])}
            for row in _largest(node_events)
        ],
    }
    if crossing is not None:
        report["crossing"] = crossing.report()
    return Description(Report(report), sizes, durations, node_events, times, growth, law, crossing)


def _id(rows: Rows, row: int) -> str:
    return read_text(rows.id, slice(row, row + 1))[0]


def _readable_unit(unit: str | None, durations: np.ndarray) -> tuple[str | None, float]:
    """The largest unit, up to hours, in which the median duration is at least 1."""
    if unit is None or SECONDS[unit] >= SECONDS["h"] or not durations.any():
        return unit, 1.0
    seconds = float(np.median(durations[durations > 0])) * SECONDS[unit]
    readable = next((name for name in ("h", "m", "s") if SECONDS[name] <= seconds), unit)
    return readable, SECONDS[unit] / SECONDS[readable]


def _summary(values: np.ndarray) -> dict[str, float]:
    names = "least", "median", "90%", "99%", "most"
    quantiles = np.quantile(values, [0, 0.5, 0.9, 0.99, 1], method="inverted_cdf")
    return {"mean": float(values.mean()), **dict(zip(names, quantiles.tolist(), strict=True))}


def _largest(values: np.ndarray) -> np.ndarray:
    least = np.partition(values, -min(_LISTED, len(values)))[-min(_LISTED, len(values))]
    rows = np.flatnonzero(values >= least)
    return rows[np.argsort(-values[rows], kind="stable")[:_LISTED]]


def _growth(offset: np.ndarray, delay: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Mean sizes at times spaced evenly in the logarithm. Equal sizes share a class."""
    sizes = np.diff(offset)
    first_waits = delay[offset[:-1][sizes > 1] + 1]
    longest = float(delay[offset[1:] - 1].max())
    if longest == 0:
        return np.zeros(0), {}
    first_waits = first_waits[first_waits > 0]
    soon = np.quantile(first_waits, 0.1) if len(first_waits) else longest / 1000
    times = np.geomspace(min(float(soon), longest / 10), longest, _CURVE_POINTS)
    bounds = np.quantile(sizes, [*SIZE_CLASSES.values()][1:], method="inverted_cdf")
    size_class = np.searchsorted(bounds, sizes).astype(np.int8)
    event_class = np.repeat(size_class, sizes)
    counts = np.zeros((len(SIZE_CLASSES), _CURVE_POINTS), np.int64)
    for start in range(0, len(delay), _EVENTS_PER_BLOCK):
        block = slice(start, start + _EVENTS_PER_BLOCK)
        for number, row in enumerate(counts):
            delays = np.sort(delay[block][event_class[block] == number])
            row += np.searchsorted(delays, times.astype(np.float32), side="right")
    cascades = np.bincount(size_class, minlength=len(counts))
    curves = zip(SIZE_CLASSES, counts, cascades, strict=True)
    return times, {name: row / number for name, row, number in curves if number}
