"""Joining the job that a launcher started, and finding the launcher that fits the library."""

import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from hpcdiff.errors import HpcdiffError, install_hint, require
from hpcdiff.parallel.world import World

# Set this under a launcher that leaves no trace in the environment, such as Blue Gene's runjob.
RANKS_VARIABLE = "HPCDIFF_RANKS"

# SLURM_NTASKS is left out: a plain process in a batch script sees it too.
_VARIABLES = (
    ("Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("a PMI launcher (MPICH's mpiexec or srun --mpi=pmi2)", "PMI_SIZE", "PMI_RANK"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
    (f"a launcher declared by {RANKS_VARIABLE}", RANKS_VARIABLE, "PMI_RANK"),
)
_SECONDS_FOR_ROOT_TO_SPEAK = 3.0


@dataclass(frozen=True)
class Launch:
    """What the launcher says about this process."""

    launcher: str
    size: int  # 0 when it does not say
    rank: int


def detect_launch() -> Launch | None:
    for launcher, size, rank in _VARIABLES:
        if os.environ.get(size, "").isdecimal():
            return Launch(launcher, int(os.environ[size]), int(os.environ.get(rank, 0)))
    for launcher, rank in ("a PMIx launcher", "PMIX_RANK"), ("a PMI launcher", "PMI_RANK"):
        if rank in os.environ:
            return Launch(launcher, 0, int(os.environ[rank]))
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


def mismatch(launch: Launch, library: str) -> HpcdiffError:
    return HpcdiffError(
        f"{launch.launcher} started {launch.size or 'several'} processes, but it does not match "
        f"the MPI library ({library}), so each would work alone. Use that library's own mpiexec "
        f"or `srun --mpi={srun_plugin(library)}`, or point MPI4PY_LIBMPI at the launcher's libmpi"
    )


def _offered_only_pmix_in_vain() -> bool:
    """An MPICH built without PMIx aborts under a PMIx launcher while starting, naming no cure."""
    from mpi4py import MPI

    build = MPI.Get_library_version()
    only_pmix = "PMIX_RANK" in os.environ and "PMI_RANK" not in os.environ
    return only_pmix and "MPICH configure" in build and "pmix" not in build.lower()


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
    if _offered_only_pmix_in_vain():
        raise mismatch(launch, library)
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    if MPI.COMM_WORLD.size < max(launch.size, launch.rank + 1):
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


def shared_core_environment() -> dict[str, str]:
    """Settings that let either MPI run more ranks than cores without spinning them away."""
    return {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", **any_count_environment()}
