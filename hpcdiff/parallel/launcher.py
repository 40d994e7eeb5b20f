"""Joining the job that a launcher started, and finding the launcher that fits the library."""

import os
import re
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from hpcdiff.errors import HpcdiffError, install_hint, require
from hpcdiff.parallel.world import World

# 1 makes a task work alone under any launcher. A higher count starts MPI under a launcher that
# leaves no trace in the environment, such as Blue Gene's runjob.
RANKS_VARIABLE = "HPCDIFF_RANKS"

# Each launcher's variables for the rank, the size and, failing that, the size on this host. One
# that srun may start comes before srun. SLURM_NTASKS is left out: a batch script sees it too.
_VARIABLES = (
    ("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", ""),
    ("a PMI launcher (MPICH's mpiexec, srun --mpi=pmi2 or Flux)", "PMI_RANK", "PMI_SIZE", ""),
    ("MPICH's mpiexec -pmi-port", "PMI_ID", "", "MPI_LOCALNRANKS"),
    ("Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", ""),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""),
    (f"a launcher declared by {RANKS_VARIABLE}", "PMI_RANK", RANKS_VARIABLE, ""),
    ("Cray's PALS", "PALS_RANKID", "", "PALS_LOCAL_SIZE"),
    ("a PMIx launcher", "PMIX_RANK", "", ""),
    ("a PMI launcher", "PMI_RANK", "", ""),
)
_SECONDS_FOR_ROOT_TO_SPEAK = 3.0


@dataclass(frozen=True)
class Launch:
    """What the launcher says about this process."""

    launcher: str
    size: int  # 0 when it does not say
    rank: int
    on_host: int = 0  # 0 when it does not say


def _count(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def detect_launch() -> Launch | None:
    if _count(RANKS_VARIABLE) == 1:
        return Launch(f"none, since {RANKS_VARIABLE} is 1", 1, 0)
    for launcher, rank, size, on_host in _VARIABLES:
        if _count(size or rank) is not None:
            return Launch(launcher, _count(size) or 0, _count(rank) or 0, _count(on_host) or 0)
    return None


def mpi_library() -> str:
    """Load the MPI library without starting it, and return its name and version."""
    import mpi4py

    mpi4py.rc.initialize = False
    mpi4py.rc.finalize = True
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        named = os.environ.get("MPI4PY_LIBMPI")
        require(not named, f"MPI4PY_LIBMPI names {named}, which cannot be loaded; mend or unset it")
        raise HpcdiffError(
            f"no MPI library was found: load your site's MPI module, or {install_hint('mpich')}"
        ) from error
    vendor, version = MPI.get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def srun_plugin(library: str) -> str:
    """The value of `srun --mpi=` that this library understands."""
    return "pmix" if library.startswith("Open MPI") else "pmi2"


def site_plugin() -> str:
    """The site's default for `srun --mpi=`, unless it has none or the library cannot use it."""
    fitting, default = srun_plugin(mpi_library()), "none"
    if shutil.which("scontrol"):
        import subprocess

        shown = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
        default = "".join(re.findall(r"(?m)^MpiDefault\s*=\s*(\w+)", shown.stdout)) or "none"
    useless = default == "none" or (default.startswith("pmix") and _is_mpich_without_pmix())
    return fitting if useless else default


def mismatch(launch: Launch, library: str) -> HpcdiffError:
    return HpcdiffError(
        f"{launch.launcher} started {launch.size or 'several'} processes, but it does not match "
        f"the MPI library ({library}), so each would work alone. Use that library's own mpiexec "
        f"or `srun --mpi={srun_plugin(library)}`, or point MPI4PY_LIBMPI at the launcher's libmpi"
    )


def _is_mpich_without_pmix() -> bool:
    from mpi4py import MPI

    build = MPI.Get_library_version()
    return "MPICH configure" in build and "pmix" not in build.lower()


def join_job() -> World:
    """The launcher's world; a world of one, with no MPI loaded, when there is no launcher."""
    launch = detect_launch()
    if launch is None or launch.size == 1:
        return World()
    try:
        return _start_mpi(launch)
    except HpcdiffError:
        if launch.rank:  # A launcher kills every process as soon as one fails.
            time.sleep(_SECONDS_FOR_ROOT_TO_SPEAK)
        raise


def _start_mpi(launch: Launch) -> World:
    library = mpi_library()
    only_pmix = "PMIX_RANK" in os.environ and "PMI_RANK" not in os.environ
    if only_pmix and _is_mpich_without_pmix():  # It would abort while starting, naming no cure.
        raise mismatch(launch, library)
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    if MPI.COMM_WORLD.size < max(launch.size, launch.on_host, launch.rank + 1):
        raise mismatch(launch, library)
    return World(MPI.COMM_WORLD)


def find_mpiexec() -> str | None:
    """The environment's own mpiexec comes first: it matches the library that mpi4py loads."""
    own = shutil.which("mpiexec", path=Path(sys.prefix, "bin"))
    return own if own and "MPI4PY_LIBMPI" not in os.environ else shutil.which("mpiexec")


def any_count_environment() -> dict[str, str]:
    """Settings that let Open MPI start more ranks than cores, in a container too."""
    return {
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }


def unbound_environment() -> dict[str, str]:
    """Settings that keep Open MPI from binding all of a rank's threads to one core."""
    return {
        "PRTE_MCA_hwloc_default_binding_policy": "none",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    }


def shared_core_environment() -> dict[str, str]:
    """Settings that let either MPI run more ranks than cores without spinning them away."""
    return {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", **any_count_environment()}
