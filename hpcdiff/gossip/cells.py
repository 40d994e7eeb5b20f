"""The shared-cell test: are two people in the same places more on days they share an RPI?"""

import numpy as np

from hpcdiff.gossip.days import Clock
from hpcdiff.gossip.ordering import distinct, pair_keys
from hpcdiff.gossip.records import CELLS, Calls
from hpcdiff.parallel.exchange import to_root
from hpcdiff.parallel.world import World
from hpcdiff.rng import generator


def shared_cell_test(
    world: World, calls: Calls, ordered: np.ndarray, in_rpis: np.ndarray, clock: Clock, seed: int
) -> dict[str, object]:
    """A sign test over the pairs that talk within an RPI on some days and outside any on others.

    Only the rows that concern subscribers in RPIs go to the root.
    """
    in_rpis = to_root(world, in_rpis)
    involved = np.zeros(calls.codes, bool)
    involved[in_rpis["caller"]] = involved[in_rpis["callee"]] = True
    involved = world.broadcast(involved)
    talks = ordered.compress(involved[ordered["caller"]] & involved[ordered["callee"]])
    talks = to_root(world, talks)
    one, other, day, inside = world.on_root(lambda: _matched_days(talks, in_rpis, clock, seed))
    if not len(day):
        return _sign_test(np.empty(0), np.empty(0))

    involved[:] = False
    involved[one] = involved[other] = True
    sightings = []
    for name in filter(calls.columns.__contains__, CELLS):
        who, cell = calls.columns[name.removesuffix("_cell")], calls.columns[name]
        rows = np.flatnonzero(involved[who] & (cell >= 0))
        when = _day_key(who[rows], clock.day(calls.columns["start"][rows]))
        sightings.append((to_root(world, when), to_root(world, cell[rows])))

    def test() -> dict[str, object]:
        seen, cell = map(np.concatenate, zip(*sightings, strict=True))
        shared = _shared(seen, cell, _day_key(one, day), _day_key(other, day))
        pair = np.unique(one << 32 | other, return_inverse=True)[1]
        days = np.bincount(pair, inside)
        return _sign_test(*(np.bincount(pair, shared * kind) / days for kind in (inside, ~inside)))

    return world.on_root(test)


def _day_key(number: np.ndarray, day: np.ndarray) -> np.ndarray:
    return number.astype(np.int64) << 32 | day & 0xFFFFFFFF


def _matched_days(
    talks: np.ndarray, in_rpis: np.ndarray, clock: Clock, seed: int
) -> tuple[np.ndarray, ...]:
    """For each day to compare: the two subscribers, the day, and whether they share an RPI.

    Each pair gives equally many days of both kinds, drawn at random. With more of one kind, the
    difference of the means would lean to one side even if RPIs made no difference.
    """
    pairs = distinct(pair_keys(in_rpis))

    def pair_days(some: np.ndarray) -> np.ndarray:
        keys = pair_keys(some)
        order = np.argsort(keys)  # Searching in order stays in the cache.
        keys, day = keys[order], clock.day(some["start"][order])
        pair = np.searchsorted(pairs[:-1], keys)
        return distinct(_day_key(pair, day)[pairs[pair] == keys])

    every = pair_days(talks)
    kind = 2 * (every >> 32)  # Twice the pair, plus 1 on a day with an RPI.
    kind[np.searchsorted(every, pair_days(in_rpis))] += 1
    counts = np.bincount(kind, minlength=2 * len(pairs))
    wanted = np.minimum(counts[::2], counts[1::2])
    rows = generator(seed, "cell days").permutation(np.flatnonzero(wanted[kind // 2]))
    rows = rows[np.argsort(kind[rows], kind="stable")]
    place = np.arange(len(rows)) - np.searchsorted(kind[rows], kind[rows])
    rows = rows[place < wanted[kind[rows] // 2]]
    pair = pairs[kind[rows] // 2]
    return pair >> 32, pair & 0xFFFFFFFF, every[rows] & 0xFFFFFFFF, kind[rows] % 2 == 1


def _shared(seen: np.ndarray, cell: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How many cells both visit. `seen`, `one` and `other` each name a subscriber and a day."""
    from scipy.sparse import csr_array

    names, row = np.unique(np.r_[one, other, seen], return_inverse=True)
    one, other, seen = np.split(row, [len(one), 2 * len(one)])
    shape = len(names), cell.max(initial=0) + 1
    visits = csr_array((np.ones(len(cell), bool), (seen, cell)), shape=shape)
    return visits[one].multiply(visits[other]).sum(axis=1)


def _sign_test(on_rpi_days: np.ndarray, on_other_days: np.ndarray) -> dict[str, object]:
    from scipy.special import bdtr

    more, fewer = int((on_rpi_days > on_other_days).sum()), int((on_rpi_days < on_other_days).sum())
    pairs = len(on_rpi_days)
    return {
        "pairs": pairs,
        "cells_on_rpi_days": float(on_rpi_days.mean()) if pairs else None,
        "cells_on_other_days": float(on_other_days.mean()) if pairs else None,
        "more": more,
        "fewer": fewer,
        # One-sided: the chance of so few on the other side if neither were favoured.
        "p_value": float(bdtr(fewer, more + fewer, 0.5)) if more + fewer else None,
    }
