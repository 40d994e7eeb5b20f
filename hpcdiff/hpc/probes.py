"""Short collective measurements: epochs of training, and the link between ranks."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.embedding.loop import run_epochs
from hpcdiff.embedding.settings import LayerSettings, Restarts, Run
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.embedding.tables import frozen_words
from hpcdiff.embedding.training import summarise, untrained
from hpcdiff.hpc.placement import placement
from hpcdiff.memory import peak_memory
from hpcdiff.parallel.ghosts import GhostTable
from hpcdiff.parallel.hosts import Host, own_host
from hpcdiff.parallel.world import World

type Row = dict[str, Any]

_WIDTH = frozen_words(128)
_BULK_ROWS = 2**18  # 18 MiB
_SMALL_MESSAGES = 32
_POLLS = 64
_LONGEST_SPIN_SECONDS = 3e-6


def time_training(world: World, data: str, dim: int, epochs: int, seed: int, **driving: Any) -> Row:
    """The median of `epochs` epochs, after one that warms the caches and the connections."""
    began, run = time.monotonic(), Run(epochs=epochs + 1, **driving)
    with untrained(data, LayerSettings(dim=dim), run, seed, world, Path()) as model:
        setup_seconds = time.monotonic() - began
        run_epochs(model, run, Alarms(Restarts(), began), None)
        report = summarise(model, run)
    timed = sorted(
        (e["compute_seconds"] + e["wait_seconds"], e["wait_seconds"]) for e in model.history[1:]
    )
    seconds, wait = statistics.median_low(timed)
    return {
        **placement(world, run.threads),
        **report("threads", "dim", "nodes", "cascades", "events"),
        "epoch_seconds": seconds,
        "compute_seconds": seconds - wait,
        "wait_seconds": wait,
        "setup_seconds": setup_seconds,
        **report("ghost_bytes", "peak_bytes"),
    }


def time_link(world: World) -> Row:
    """Every rank at once refreshes ghosts from the rank half the world away, as training would.

    So ranks on several hosts measure the network, and the share of it that each rank gets.
    """
    with own_host(world, ranks_per_table=1) as apart:
        return _link_speeds(apart) | placement(world)


def _link_speeds(host: Host) -> Row:
    world = host.world
    small = [_table(host, 1) for _ in range(_SMALL_MESSAGES)]

    def refresh_together() -> None:
        for table in small:
            table.begin()
            table.publish(len(table.own))
        for table in small:
            table.finish()

    latency = _typical(world, _stopwatch(small[0].refresh, 50), 9)
    message = _typical(world, _stopwatch(refresh_together, 5), 9) / _SMALL_MESSAGES
    idle_bytes = max(world.allgather(peak_memory()))
    bulk = _table(host, _BULK_ROWS)
    bulk_bytes = bulk.ghost_rows * _WIDTH * 4
    transfer = _typical(world, _stopwatch(bulk.refresh, 1), 5)
    copying = _typical(world, lambda: _seconds_polling(bulk, transfer), 3)
    blocks = np.arange(0, _BULK_ROWS, 2).reshape(8, -1)

    def pack() -> None:
        for rows in blocks:
            bulk.own.take(rows, axis=0)

    packing = _typical(world, _stopwatch(pack, 1), 5)
    return {
        "latency_seconds": latency,
        "bytes_per_second": bulk_bytes / transfer,
        "message_seconds": message,
        "copied_bytes_per_second": bulk_bytes / min(copying, transfer),
        "packed_bytes_per_second": bulk_bytes / 2 / packing,
        "idle_bytes": idle_bytes,
    }


def _table(host: Host, rows: int) -> GhostTable:
    world = host.world
    partner = (world.rank + world.size // 2) % world.size
    own = np.arange(rows)
    held = np.union1d(own + world.rank * rows, own + partner * rows)
    table = GhostTable(host, np.arange(world.size + 1) * rows, held, _WIDTH)
    table.table[:] = 1  # Untouched pages would all be one page.
    return table


def _stopwatch(work: Callable[[], None], repeats: int) -> Callable[[], float]:
    def seconds() -> float:
        began = time.perf_counter()
        for _ in range(repeats):
            work()
        return (time.perf_counter() - began) / repeats

    return seconds


def _typical(world: World, seconds: Callable[[], float], rounds: int) -> float:
    """The median, over rounds, of the ranks' median. The first round only warms up."""
    medians = [statistics.median(world.allgather(seconds())) for _ in range(rounds + 1)]
    return statistics.median(medians[1:])


def _seconds_polling(table: GhostTable, transfer_seconds: float) -> float:
    """The time that a transfer takes from the processor, when the link keeps up with ease."""
    spent = 0.0
    table.begin()
    for poll in range(1, _POLLS + 1):
        spent += _seconds_interrupted(1.5 * transfer_seconds / _POLLS)
        began = time.perf_counter()
        table.publish(len(table.own) * poll // _POLLS)
        spent += time.perf_counter() - began
    table.finish()
    return spent


def _seconds_interrupted(seconds: float) -> float:
    """Spin in place of computing, and add up the gaps in which the network had the core."""
    lost, last = 0.0, time.perf_counter()
    end = last + seconds
    while last < end:
        previous, last = last, time.perf_counter()
        if last - previous > _LONGEST_SPIN_SECONDS:
            lost += last - previous
    return lost
