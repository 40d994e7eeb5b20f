"""What the RPIs look like, who leads them, and how many chance alone would give."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hpcdiff.arguments import public
from hpcdiff.durations import Duration, in_time_unit
from hpcdiff.gossip.cells import shared_cell_test
from hpcdiff.gossip.days import UTC_OFFSET, Clock, by_weekday
from hpcdiff.gossip.detection import Rules, Trees, collect, find_trees, order, rules_and_reading
from hpcdiff.gossip.ordering import Stretch, distinct, order_calls, pair_keys
from hpcdiff.gossip.propagations import Propagations
from hpcdiff.gossip.records import CELLS, Calls, CallSource, read_calls, require_room
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.parallel.exchange import exchange, first_row, recut, to_root
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import Parameter, listed
from hpcdiff.report import Report
from hpcdiff.rng import generator, stream_key

HUB_SHARE = 0.05
SHUFFLES = Parameter("shuffles", int, 3, "time-shuffled controls", low=0, high=10_000)

_GAP_FACTORS = (0.25, 0.5, 1, 2, 3)
_BYTES_PER_CALL = 110


@public
def analyse_gossip(
    source: CallSource,
    *,
    gaps: Iterable[Duration] | None = None,
    shuffles: int = 3,
    seed: int = 0,
    utc_offset: float = 0.0,
    comm: Comm = None,
    **options: object,
) -> Report:
    """The report is on every rank. The other options are those of detect_gossip.

    Detection is repeated at each of `gaps` (by default, from a quarter of the gap to three times
    it), on the calls as they are and on `shuffles` copies whose start times are permuted.
    """
    rules, reading = rules_and_reading(options)
    shuffles, utc_offset = SHUFFLES.checked(shuffles), UTC_OFFSET.checked(utc_offset)
    stream_key(seed)
    with joined(comm) as world:
        calls = read_calls(source, world, **reading)
        require_room(world, len(calls), _BYTES_PER_CALL)
        clock = Clock(calls.seconds("counting days"), utc_offset) if calls.time_unit else None
        variants = _variants(rules, gaps, calls.time_unit)
        stretch, records = order(world, calls, rules)
        ordered, trees = stretch.calls, find_trees(world, stretch, calls, rules)
        found = collect(world, trees, calls, rules, records)
        friends = _count_friends(world, ordered, calls.codes)
        report = world.on_root(lambda: Report(found.report, hubs=_hubs(found, friends)))
        if clock and records["calls"]:
            report["weekdays"] = _weekdays(world, found, ordered, clock)
        if clock and any(name in calls.columns for name in CELLS):
            in_rpis = trees.calls(ordered)
            report["shared_cells"] = shared_cell_test(world, calls, ordered, in_rpis, clock, seed)

        def tallies(some: Stretch) -> list[Tally]:
            return [Tally(world, find_trees(world, some, calls, each)) for each in variants]

        real = tallies(stretch)
        chance = [tallies(_shuffled(world, ordered, calls, seed, copy)) for copy in range(shuffles)]
    main = [each.gap for each in variants].index(report["gap"])
    return Report(report | _against_chance(report, variants, real, chance, main))


class Tally:
    """The counts of one detection, on every rank."""

    def __init__(self, world: World, trees: Trees) -> None:
        sizes = trees.rpis["subscribers"]
        self.largest = max(world.allgather(int(sizes.max(initial=0))))
        self.sizes = world.sum(np.bincount(sizes, minlength=self.largest + 1))
        self.topologies = world.sum(np.bincount(trees.rpis["topology"], minlength=len(TOPOLOGIES)))
        self.led = world.sum(int(np.count_nonzero(trees.rpis["leader"] >= 0)))
        self.rpis = int(self.sizes.sum())


def _variants(rules: Rules, gaps: Iterable[Duration] | None, unit: str | None) -> list[Rules]:
    main = in_time_unit(rules.gap, unit)
    if gaps is None:
        gaps = [main * factor for factor in _GAP_FACTORS]
    every = {main, *(in_time_unit(gap, unit) for gap in listed(gaps))}
    return [replace(rules, gap=gap) for gap in sorted(every)]


def _against_chance(
    report: Report, variants: list[Rules], real: list[Tally], chance: list[list[Tally]], main: int
) -> dict[str, object]:
    def mean(values: list[int]) -> float | None:
        return float(np.mean(values)) if values else None

    controls = [tallies[main] for tallies in chance]
    sizes = np.zeros((1 + len(controls), max(t.largest for t in (real[main], *controls)) + 1), int)
    for row, tally in zip(sizes, (real[main], *controls), strict=True):
        row[: len(tally.sizes)] = tally.sizes
    counts = [tally.rpis for tally in controls]
    control = {"mean_rpis": mean(counts), "fewest": min(counts or [0]), "most": max(counts or [0])}
    return {
        "topologies": [
            {**row, "shuffled_rpis": mean([tally.topologies[code] for tally in controls])}
            for code, row in enumerate(report["topologies"])
        ],
        **({"shuffled": {"copies": len(controls), **control}} if controls else {}),
        "gaps": [
            {
                "gap": rules.gap,
                "rpis": tally.rpis,
                "with_leader": tally.led,
                "largest": tally.largest,
                "shuffled_rpis": mean([tallies[place].rpis for tallies in chance]),
            }
            for place, (rules, tally) in enumerate(zip(variants, real, strict=True))
        ],
        "sizes": [
            {"size": n, "rpis": int(sizes[0, n]), "shuffled_rpis": mean(sizes[1:, n].tolist())}
            for n in np.flatnonzero(sizes.any(axis=0)).tolist()
        ],
    }


def _shuffled(world: World, ordered: np.ndarray, calls: Calls, seed: int, copy: int) -> Stretch:
    """The same calls, each with the start of another: ordering by random keys permutes them."""
    rng: Any = generator(seed, "shuffle", copy)
    rng.bit_generator.advance(first_row(world, len(ordered)))
    durations = ordered["end"] - ordered["start"]
    columns = ordered["caller"], ordered["callee"], rng.random(len(ordered)), durations
    mixed = order_calls(world, columns, calls.codes).calls
    del columns, durations
    mixed["end"] -= mixed["start"]
    starts = recut(world, ordered["start"], world.allgather(len(mixed)))
    columns = mixed["caller"], mixed["callee"], starts, mixed["end"]
    return order_calls(world, columns, calls.codes)


def _count_friends(world: World, ordered: np.ndarray, codes: int) -> np.ndarray:
    """Each subscriber's distinct partners in calls."""
    pairs = distinct(pair_keys(ordered))
    if world.size > 1:
        # The lower code of a random pair is small more often than not, hence the square root.
        lowest = codes * (1 - np.sqrt(1 - np.arange(1, world.size) / world.size))
        parts = np.split(pairs, np.searchsorted(pairs, lowest.astype(np.int64) << 32))
        pairs = distinct(exchange(world, dict(enumerate(parts)), pairs))
    ends = pairs >> 32, pairs & 0xFFFFFFFF
    return world.sum(np.add(*(np.bincount(end, minlength=codes) for end in ends)))


def _hubs(found: Propagations, friends: np.ndarray) -> dict[str, object]:
    active = friends[friends > 0]
    if not len(active):
        return {}
    least = int(-np.quantile(-active, HUB_SHARE, method="inverted_cdf"))
    hubs, leaders = int((active >= least).sum()), found.leader_counts()[0]
    both = int((friends[leaders] >= least).sum())
    return {
        "least_friends": least,
        "hubs": hubs,
        "share_of_subscribers": hubs / len(active),
        "leaders_among_subscribers": len(leaders) / len(active),
        "hubs_that_lead": both / hubs,
        "leaders_that_are_hubs": both / len(leaders) if len(leaders) else None,
    }


def _weekdays(world: World, found: Propagations, ordered: np.ndarray, clock: Clock) -> list[dict]:
    day = clock.day(ordered["start"])
    firsts = np.flatnonzero(np.r_[True, day[1:] != day[:-1]][: len(day)])
    days, calls = to_root(world, day[firsts]), to_root(world, np.diff(firsts, append=len(day)))
    return world.on_root(lambda: by_weekday(clock.day(found.starts), days, calls))
