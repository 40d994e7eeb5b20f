"""Starting ranks from a plain process, through mpiexec or, inside an allocation, srun."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.parallel.launcher import (
    RANKS_VARIABLE,
    any_count_environment,
    find_mpiexec,
    shared_core_environment,
    site_plugin,
    unbound_environment,
)
from hpcdiff.parallel.world import allowed_cores

_PROBE = """
from hpcdiff.errors import HpcdiffError
from hpcdiff.parallel import launcher
try:
    print(launcher.{}())
except HpcdiffError as error:
    raise SystemExit(str(error))
"""


def probe(question: Callable[[], str]) -> str:
    """Call a function of `launcher` in a child, so that this process stays free of MPI."""
    code = _PROBE.format(question.__name__)
    child = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    require(child.returncode == 0, child.stderr.strip())
    return child.stdout.strip()


def _total(variable: str) -> int:
    """The sum of one of Slurm's lists of counts by node, such as 16(x3),8."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get(variable, ""))
    return sum(int(count) * int(nodes or 1) for count, nodes in groups)


class Launcher:
    """`command` is a launcher with its options; by default srun in a Slurm job, else mpiexec."""

    def __init__(self, command: str | None = None, threads: int = 1) -> None:
        self._threads = threads
        self._nodes = int(os.environ.get("SLURM_JOB_NUM_NODES", 0))
        try:
            self._words = shlex.split(command or "")
        except ValueError as error:
            raise HpcdiffError(f"cannot read the launcher {command!r}: {error}") from error
        if self._words:
            require(shutil.which(self._words[0]), f"the launcher {self._words[0]} was not found")
        elif self._nodes and shutil.which("srun"):
            self._words = ["srun"]
        elif mpiexec := find_mpiexec():
            self._words = [mpiexec]
        is_srun = bool(self._words) and Path(self._words[0]).name == "srun"
        self._in_allocation = is_srun and self._nodes > 0
        self.is_local = not command and not self._in_allocation
        if self._in_allocation and not any(word.startswith("--mpi") for word in self._words):
            plugin = os.environ.get("SLURM_MPI_TYPE") or probe(site_plugin)
            self._words.append(f"--mpi={plugin}")

    def __str__(self) -> str:
        return shlex.join(self._words)

    @property
    def available(self) -> bool:
        return bool(self._words)

    @property
    def capacity(self) -> int:
        """How many ranks can have cores of their own."""
        if self._in_allocation:
            cores = _total("SLURM_JOB_CPUS_PER_NODE") // self._threads
            return max(1, min(_total("SLURM_TASKS_PER_NODE"), cores))
        return max(1, len(allowed_cores()) // self._threads) if self.available else 1

    def prefix(self, ranks: int) -> list[str]:
        """The words that start a program on `ranks` ranks."""
        if not self._in_allocation:
            require(
                self.available or ranks == 1,
                f"{ranks} ranks need mpiexec, which was not found; see `hpcdiff doctor`",
            )
            return [*self._words, "-n", str(ranks)] if ranks > 1 else []
        # Left alone, srun would spread even two ranks over all the nodes.
        nodes = min(self._nodes, math.ceil(ranks * self._nodes / self.capacity))
        return [
            *self._words,
            f"--nodes={nodes}",
            f"--ntasks={ranks}",
            f"--ntasks-per-node={math.ceil(ranks / nodes)}",
            f"--cpus-per-task={self._threads}",
            "--overcommit" if ranks > self.capacity else "--cpu-bind=cores",
        ]

    def run(self, ranks: int, *arguments: str, timeout: float | None = None) -> Any:
        """Run this Python with `arguments`, and return the JSON on its last line."""
        settings = shared_core_environment() if ranks > self.capacity else any_count_environment()
        settings["OPENBLAS_NUM_THREADS"] = "1"
        settings |= unbound_environment() if self._threads > 1 else {}
        settings |= {name: v for name, v in os.environ.items() if name != RANKS_VARIABLE}
        prefix = self.prefix(ranks)
        with subprocess.Popen(
            [*prefix, sys.executable, "-P", *arguments],
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as child:
            try:
                output, errors = child.communicate(timeout=timeout)
            except subprocess.TimeoutExpired as error:
                raise HpcdiffError(f"`{shlex.join(prefix)}` hung for {timeout:g} s") from error
            finally:
                child.terminate()  # A launcher passes this on; SIGKILL would orphan its ranks.
        if child.returncode:
            ours = errors.partition("hpcdiff: error: ")[2].partition("\n")[0]
            where = f"under `{shlex.join(prefix)}`: " if prefix else ""
            raise HpcdiffError(where + (ours or errors.strip() or f"status {child.returncode}"))
        return json.loads(output[output.rfind("\n{") + 1 :].partition("\n")[0])
