"""What this installation runs on, what is wrong with it, and the cure."""

import os
import shutil
import sys
from pathlib import Path

from hpcdiff._ext import vector_path
from hpcdiff._ext.cpu import has_openmp
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, install_hint
from hpcdiff.hpc.launching import Launcher, probe
from hpcdiff.hpc.placement import placement
from hpcdiff.memory import memory_limit
from hpcdiff.parallel.launcher import detect_launch, find_mpiexec, mpi_library, srun_plugin
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.report import Report
from hpcdiff.version import __version__

_TRIAL_SECONDS = 60


@public
def doctor(comm: Comm = None) -> Report:
    """Report on the job that this is part of. A lone process starts two ranks as a trial.

    "problems" lists what stops parallel runs, each with its cure; "advice" lists the rest.
    """
    with joined(comm) as world:
        problems: list[str] = []
        advice: list[str] = []
        mpi = _check_launchers(problems, advice) if world.size == 1 else _describe_job()
        where = placement(world)
        if where["oversubscribed"]:
            advice.append("ranks share cores, which is slow: start no more ranks than cores")
        paths = sorted(set(world.allgather(vector_path())))
        if len(paths) > 1:
            advice.append("the hosts' processors differ, so training uses the slowest vector path")
        if not has_openmp():
            advice.append("built without OpenMP, so --threads has no effect: use ranks instead")
        return Report(
            hpcdiff=__version__,
            python=sys.executable,
            **mpi,
            **where,
            threads_per_rank=min(world.allgather(world.threads(os.cpu_count() or 1))),
            openmp=bool(has_openmp()),
            vector_path=", ".join(paths),
            memory_gib=min(world.allgather(memory_limit())) / 2**30,
            advice=advice,
            problems=problems,
        )


def _describe_job() -> dict[str, str | None]:
    launch, library = detect_launch(), mpi_library()
    launcher = launch.launcher if launch else "unknown"
    return {"mpi_library": library, "launcher": launcher, "srun_mpi": srun_plugin(library)}


def _check_launchers(problems: list[str], advice: list[str]) -> dict[str, str | None]:
    try:
        library = probe(mpi_library)
    except HpcdiffError as error:
        # One process needs no MPI, so only a library that was asked for by name is missed.
        (problems if "MPI4PY_LIBMPI" in os.environ else advice).append(str(error))
        return {"mpi_library": None, "launcher": None}
    launcher = Launcher()
    report = {"mpi_library": library, "launcher": str(launcher) or None}
    report["srun_mpi"] = srun_plugin(library)
    if detect_launch():  # A launcher started this one rank, and they do not nest.
        return report | _describe_job()
    if not launcher.available:
        cure = f"load your site's MPI module, or {install_hint('mpich')}"
        advice.append(f"mpiexec was not found: unless you use srun, {cure}")
        return report
    try:
        trial = launcher.run(2, "-m", "hpcdiff", "doctor", "--json", timeout=_TRIAL_SECONDS)
        report["trial_ranks"] = trial["ranks"]
    except HpcdiffError as error:
        problems.append(str(error))
    fitting, typed = find_mpiexec(), shutil.which("mpiexec")
    if fitting and typed and not Path(typed).samefile(fitting):
        advice.append(f"`mpiexec` on PATH is {typed}, which may be another MPI's: use {fitting}")
    return report
