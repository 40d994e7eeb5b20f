"""Joining the job that a launcher started, and starting one."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from hpcdiff.errors import HpcdiffError, install_hint
from hpcdiff.parallel.world import World

# SLURM_NTASKS is left out: a plain process in a batch script sees it too.
_VARIABLES = (
    ("Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("a PMI launcher (MPICH's mpiexec or srun --mpi=pmi2)", "PMI_SIZE", "PMI_RANK"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)


@dataclass(frozen=True)
class Launch:
    """What the launcher says about this process."""

    launcher: str
    size: int
    rank: int


def detect_launch() -> Launch | None:
    for launcher, size, rank in _VARIABLES:
        if size in os.environ:
            return Launch(launcher, int(os.environ[size]), int(os.environ.get(rank, 0)))
    if "PMIX_RANK" in os.environ:  # PMIx does not publish the size.
        return Launch("a PMIx launcher", 0, int(os.environ["PMIX_RANK"]))
    return None


def mpi_library() -> str:
    """Load the MPI library without starting it, and return its name and version."""
    import mpi4py

    mpi4py.rc.initialize = False
    mpi4py.rc.finalize = True
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise HpcdiffError(
            f"no MPI library was found: load your site's MPI module, or {install_hint('mpich')}"
        ) from error
    vendor, version = MPI.get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def mismatch(launch: Launch, library: str) -> HpcdiffError:
    plugin = "pmix" if library.startswith("Open MPI") else "pmi2"
    return HpcdiffError(
        f"{launch.launcher} started {launch.size} processes, but it does not match the MPI "
        f"library ({library}), so each would work alone. Use that library's own mpiexec or "
        f"`srun --mpi={plugin}`, or point MPI4PY_LIBMPI at the launcher's libmpi"
    )


def join_job() -> World:
    """The launcher's world; a world of one, with no MPI loaded, when there is no launcher."""
    launch = detect_launch()
    if launch is None or launch.size == 1:
        return World()
    library = mpi_library()
    if "OMPI_COMM_WORLD_SIZE" in os.environ and library.startswith("MPICH"):
        raise mismatch(launch, library)  # MPICH would abort while starting, without a cure.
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


def shared_core_environment() -> dict[str, str]:
    """Settings that let either MPI run more ranks than cores, in a container too."""
    return {
        "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
