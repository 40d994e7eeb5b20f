"""Call records with planted gossip: leaders' days and cascade trees among everyday calls."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

import hpcdiff._ext.call_models as kernel
from hpcdiff.aliases import ArrayLike, Columns, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.gossip import day_model, tree_model
from hpcdiff.gossip.days import DAY
from hpcdiff.gossip.dgx import DGX
from hpcdiff.gossip.fitted import FITTED
from hpcdiff.gossip.records import CELLS, Calls, numbered_calls, table_of, write_calls_file
from hpcdiff.io.storage.outputs import as_table_or_hdf5, check_outputs, names_hdf5
from hpcdiff.memory import require_memory
from hpcdiff.parameters import Parameter, completed
from hpcdiff.rng import generator, stream_key
from hpcdiff.simulation.model import Runner

FIRST_MONDAY = 1704067200  # 2024-01-01, UTC

# Everyday calls, in this project's own rough picture of them.
_HOURLY = 3, 2, 1, 1, 1, 2, 4, 8, 13, 16, 18, 18, 18, 17, 17, 18, 19, 20, 20, 18, 15, 12, 8, 5
_DAILY = 10, 10, 10, 10, 11, 8, 7
_REPLY_SHARE = 0.15
_AGAIN_SHARE = 0.3  # of the pairs in trees, who also talk at some other time
_REPLY_PAUSE, _TREE_PAUSE, _DURATION = DGX(5.5, 1.5), DGX(4.5, 1.0, high=600), DGX(4.2, 1.0)
_FRIENDS_APART = 7919  # A subscriber's friends lie at multiples of this from them.
_BYTES_PER_CALL = 70

PARAMETERS = (
    Parameter("calls", int, 100_000, "calls in all", low=1, high=2**31 - 1),
    Parameter("subscribers", int, None, "subscribers (default: calls / 10)", 2000, 2**31 - 1),
    Parameter("days", int, 24, "days, from Monday 1 January 2024", low=1, high=3650),
    Parameter("leader_share", float, 0.05, "share of calls from leaders' days", low=0, high=1),
    Parameter("tree_share", float, 0.02, "share of calls from cascade trees", low=0, high=1),
    Parameter("call_centre", int, 0, "everyday calls that go to one number", low=0),
    Parameter("cells", int, 0, "antenna cells, if any", low=0, high=2**31 - 1),
    *day_model.SHAPE,
    *tree_model.SHAPE,
    FITTED,
)


@public
def generate_calls(*, seed: int = 0, output: PathLike | None = None, **options: object) -> Calls:
    """Calls in order of time, in whole seconds since 1970. The options are the PARAMETERS.

    `output` is a calls file if it ends in .h5, and otherwise a table.
    """
    values = completed(PARAMETERS, options)
    total = values["calls"]
    subscribers = values["subscribers"] or max(2000, total // 10)
    require(values["leader_share"] + values["tree_share"] <= 1, "the shares add up to more than 1")
    needed = _BYTES_PER_CALL * total + 40 * subscribers
    require_memory(needed, f"generating {total:,} calls", "ask for fewer")
    check_outputs((output, as_table_or_hdf5), inputs=[values["fitted"]])
    town = _Town(subscribers, values["days"], seed)
    days, trees = town.plant_days(values), town.plant_trees(values)
    planted = len(days["start"]) + len(trees["start"])
    everyday = total - planted
    require(values["call_centre"] <= everyday, f"there are only {everyday:,} everyday calls")
    parts = [days, trees, *town.everyday_calls(everyday, values["call_centre"], trees)]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(days)}
    if values["cells"]:
        columns.update(town.cells(columns, planted, values["cells"]))
    # Sorting a start and a row in one integer is several times as fast as argsort.
    order = np.minimum(columns["start"], 2**31 - 1).astype(np.int64) << 32
    order |= np.arange(total, dtype=np.int32)
    order.sort()
    order &= 0xFFFFFFFF
    for name in columns:
        columns[name] = columns[name].take(order)
    del order
    columns["start"] += FIRST_MONDAY
    calls = numbered_calls(columns, "s")
    if output is not None:
        _write(output, calls, {**values, "subscribers": subscribers, **town.truth}, seed)
    return calls


def _write(output: PathLike, calls: Calls, parameters: Mapping[str, object], seed: int) -> None:
    if names_hdf5(output):
        write_calls_file(output, calls, parameters, seed)
    else:
        from hpcdiff.io.tables.writer import write_table

        write_table(output, table_of(calls))


@dataclass
class _Town:
    """Regular subscribers have the lowest numbers, and leaders the rest."""

    regular: int
    days: int
    seed: int

    def __post_init__(self) -> None:
        self.rng, self.truth = generator(self.seed, "calls"), dict[str, object]()

    def plant_days(self, values: Mapping[str, Any]) -> Columns:
        wanted = int(values["calls"] * values["leader_share"])
        if not wanted:
            return _calls([], [], [], [])
        model = day_model.day_model(_own(values, day_model.SHAPE))
        self.truth["day"] = asdict(model)
        sizes, table = self._runs(model, "calls", "calls", wanted, 0)
        # Leaders are rare, and each is at work on few days, so that their days seldom touch.
        leaders = min(self.regular // 2, max(self.regular // 50, 20 * len(sizes) // self.days + 1))
        require(
            len(sizes) <= leaders * self.days, "too many leaders' days; add subscribers or days"
        )
        self.regular -= leaders
        leader, day = np.divmod(self.rng.choice(leaders * self.days, len(sizes), False), self.days)
        start = table["start"] + DAY * np.repeat(day, sizes)
        caller = self.regular + np.repeat(leader, sizes)
        return _calls(caller, self._strangers(sizes), start, table["duration"])

    def plant_trees(self, values: Mapping[str, Any]) -> Columns:
        wanted = int(values["calls"] * values["tree_share"])
        if not wanted:
            return _calls([], [], [], [])
        # Five calls are the fewest that detection admits by default.
        model = replace(tree_model.tree_model(_own(values, tree_model.SHAPE)), min_size=6)
        self.truth["tree"] = asdict(model)
        sizes, table = self._runs(model, "trees", "size", wanted, 1)
        parent, who = table["parent"], self._strangers(sizes)
        duration = np.minimum(self._draw(_DURATION, len(who)), DAY)
        start = kernel.call_starts(parent, self._draw(_TREE_PAUSE, len(who)), duration)
        start += np.repeat(self._starts(len(sizes)), sizes)
        called = np.flatnonzero(parent >= 0)
        informer = called - table["node"][called] + parent[called]
        return _calls(who[informer], who[called], start[called], duration[called])

    def everyday_calls(self, count: int, to_centre: int, trees: Columns) -> Iterator[Columns]:
        """Callers differ in activity and favour a few friends, who sometimes make a call soon."""
        activity = self.rng.lognormal(0, 0.8, self.regular)
        made = self.rng.multinomial(count - int(_REPLY_SHARE * count), activity / activity.sum())
        caller = np.repeat(np.arange(self.regular, dtype=np.int32), made)
        first = self._calls_by(caller, self._starts(len(caller)))
        again = min(int(_AGAIN_SHARE * len(trees["caller"])), len(caller) // 10)
        rows = self.rng.choice(len(caller), again, replace=False, shuffle=False)
        for name in "caller", "callee":
            first[name][rows] = trees[name][:again]
        rows = self.rng.choice(len(caller), count - len(caller), replace=False, shuffle=False)
        pause = first["duration"][rows] + self._draw(_REPLY_PAUSE, len(rows))
        replies = self._calls_by(first["callee"][rows], first["start"][rows] + pause)
        back = self.rng.random(len(rows)) < 0.5
        replies["callee"][back] = caller[rows[back]]
        rows = self.rng.choice(count, to_centre, replace=False, shuffle=False)
        for part, chosen in (
            (first, rows[rows < len(caller)]),
            (replies, rows[rows >= len(caller)] - len(caller)),
        ):
            part["callee"][chosen] = 0
            part["caller"][chosen] = np.maximum(part["caller"][chosen], 1)
            yield part

    def cells(self, columns: Columns, planted: int, cells: int) -> Columns:
        """People are mostly at home, but the two ends of a planted call are often in one cell."""
        found = {}
        for name in CELLS:
            home = columns[name.removesuffix("_cell")] % np.int32(cells)
            away = self.rng.integers(cells, size=len(home), dtype=np.int32)
            found[name] = np.where(self.rng.random(len(home), np.float32) < 0.7, home, away)
        together = np.flatnonzero(self.rng.random(planted) < 0.3)
        found["callee_cell"][together] = found["caller_cell"][together]
        return found

    def _calls_by(self, caller: np.ndarray, start: np.ndarray) -> Columns:
        friend = np.ceil(4 * self.rng.standard_exponential(len(caller), np.float32)).astype(
            np.int32
        )
        step = 1 + friend * _FRIENDS_APART % (self.regular - 1)
        np.negative(step, out=step, where=self.rng.integers(2, size=len(step), dtype=bool))
        callee = (caller + step.astype(np.int64)) % self.regular
        return _calls(caller, callee, start, self._draw(_DURATION, len(caller)))

    def _starts(self, count: int) -> np.ndarray:
        weights = np.outer(np.resize(_DAILY, self.days), _HOURLY).ravel()
        hours = np.repeat(np.arange(len(weights), dtype=np.int32), weights)
        start = 3600.0 * hours[self.rng.integers(len(hours), size=count, dtype=np.int32)]
        start += self.rng.integers(3600, size=count, dtype=np.int16)
        return start

    def _strangers(self, sizes: np.ndarray) -> np.ndarray:
        """Groups of regular subscribers, chosen uniformly, with nobody twice in a group."""
        group = np.repeat(np.arange(len(sizes)), sizes) * self.regular
        who = self.rng.integers(self.regular, size=len(group))
        rows = np.arange(len(who))
        while len(rows):
            order = rows[np.argsort(group[rows] + who[rows], kind="stable")]
            again = order[1:][np.diff(group[order] + who[order]) == 0]
            who[again] = self.rng.integers(self.regular, size=len(again))
            rows = rows[np.isin(group[rows], group[again])]
        return who

    def _draw(self, dgx: DGX, count: int) -> np.ndarray:
        return kernel.Draws(dgx.draw_table()).sample(int(self.rng.integers(2**63)), count)

    def _runs(
        self, model: Runner, table: str, size: str, calls: int, roots: int
    ) -> tuple[np.ndarray, Columns]:
        """The sizes and rows of as many whole runs as fit in `calls`; `roots` rows are no call."""
        key, batches, runs, made = stream_key(self.seed, "calls", table), [], 0, 0
        while made <= calls:
            batches.append(model(key, runs, (calls - made) // 8 + 1, [table]))
            runs += len(batches[-1])
            made += int((batches[-1].scalars[size] - roots).sum())
        sizes = np.concatenate([batch.scalars[size] for batch in batches])
        sizes = sizes[np.cumsum(sizes - roots) <= calls]
        parts = [batch.tables[table] for batch in batches]
        return sizes, {c: np.concatenate([p[c] for p in parts])[: sizes.sum()] for c in parts[0]}


def _own(values: Mapping[str, Any], shape: tuple[Parameter, ...]) -> dict[str, Any]:
    return {parameter.name: values[parameter.name] for parameter in (*shape, FITTED)}


def _calls(caller: ArrayLike, callee: ArrayLike, start: ArrayLike, duration: ArrayLike) -> Columns:
    parties = {"caller": np.asarray(caller, np.int32), "callee": np.asarray(callee, np.int32)}
    return {**parties, "start": np.asarray(start, float), "duration": np.asarray(duration, float)}
