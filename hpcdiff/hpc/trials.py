"""Running a probe on a chosen number of ranks. As a program, this is what those ranks run."""

import json
import sys
from collections.abc import Callable
from typing import Any

from hpcdiff.errors import explain, require
from hpcdiff.hpc.launching import Launcher
from hpcdiff.hpc.probes import Row, time_link, time_training
from hpcdiff.hpc.projection import IDLE_BYTES
from hpcdiff.io.storage.hdf5 import to_json
from hpcdiff.memory import require_memory
from hpcdiff.parallel.launcher import detect_launch, join_job
from hpcdiff.parallel.world import World, joined

_PROBES: dict[str, Callable[..., Row]] = {"training": time_training, "link": time_link}


class Trials:
    """A lone process launches each trial. Ranks that were launched together lend their first."""

    def __init__(self, world: World, launcher: str | None, threads: int) -> None:
        self._world = world
        launched = world.size > 1 or detect_launch() is not None
        require(not (launched and launcher), "a launcher started this; it cannot start another")
        self._launcher = None if launched else Launcher(launcher, threads)
        self.capacity = self._launcher.capacity if self._launcher else world.size

    def check(self, ranks: int) -> None:
        if self._launcher:
            self._launcher.prefix(ranks)
            if self._launcher.is_local:
                require_memory(ranks * IDLE_BYTES, f"starting {ranks} ranks", "use --plan-ranks")
        else:
            size = self._world.size
            require(ranks <= size, f"cannot time {ranks} ranks in a job that has {size}")

    def run(self, probe: str, ranks: int, **options: object) -> Row:
        if self._launcher:
            return self._launcher.run(ranks, "-m", __name__, probe, to_json(options))
        world, result = self._world, {}
        comm: Any = world.comm and world.comm.Split(int(world.rank >= ranks))
        if world.rank < ranks:
            with joined(comm) as few:
                result = _PROBES[probe](few, **options)
        if comm:
            comm.Free()
        # These processes ran earlier trials, whose peaks would count.
        return world.on_root(lambda: result) | {"peak_bytes": None, "idle_bytes": None}


def main(probe: str, options: str) -> None:
    try:
        with joined(join_job()) as world:
            result = _PROBES[probe](world, **json.loads(options))
            if world.is_root:
                print(to_json(result), flush=True)
    except Exception as error:
        sys.exit(explain(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
