"""What a scaling study may be asked for."""

from dataclasses import dataclass
from functools import partial

from hpcdiff.embedding.settings import EXCHANGES, LayerSettings, Run, dimension
from hpcdiff.errors import require
from hpcdiff.parameters import Checked, known_name, listed, setting

STUDIES = ("strong", "weak", "dim", "nodes", "cascades", "plan")
FEWEST_EVENTS = 1000
MAX_RANKS = 16384  # Counting takes time in proportion to the square of the ranks.
PLANNED_RANKS = (1, 4, 16, 64, 256, 1024, 4096)


def rank_counts(counts: object, most: int = MAX_RANKS) -> list[int]:
    """The distinct counts, in rising order."""
    found = sorted({int(each) if str(each).isdecimal() else 0 for each in listed(counts)})
    valid = found and found[0] >= 1 and found[-1] <= most
    require(valid, f"ranks must be whole numbers from 1 to {most}, not {counts!r}")
    return found


def _studies(names: object) -> list[str]:
    return [known_name(name, STUDIES, "study") for name in listed(names) or [""]]


@dataclass(kw_only=True, eq=False)
class StudyOptions(Checked):
    studies: list[str] | None = setting(
        _studies, None, f"some of {','.join(STUDIES)} (default: all; with DATA, strong,dim,plan)"
    )
    ranks: list[int] | None = setting(
        partial(rank_counts, most=2**20), None, "N,N to time (default: doubling up to the cores)"
    )
    plan_ranks: list[int] | None = setting(rank_counts, None, "N,N to plan (default: 1,4,...4096)")
    ranks_per_host: int | None = setting(
        int, None, "plan hosts of this many ranks (default: as timed; 1 with --bandwidth)", low=1
    )
    launcher: str | None = setting(str, None, "(default: srun in a Slurm job, else mpiexec)")
    events: int | None = setting(
        int,
        None,
        "size of the generated data (default: 2 M, or 250,000 a rank if that is more)",
        low=FEWEST_EVENTS,
    )
    dim: int = dimension(LayerSettings.dim)
    epochs: int = setting(int, 9, "timed epochs, whose median counts", low=1)
    threads: int = setting(int, 1, "threads per rank", low=1)
    exchange: str = setting(str, Run.exchange, "as in train", choices=EXCHANGES)
    rate: float | None = setting(float, None, "plan with this many events a second a rank", above=0)
    latency: float | None = setting(float, None, "plan with this latency, in seconds", above=0)
    bandwidth: float | None = setting(
        float, None, "plan with a host's bytes a second, divided by its ranks", above=0
    )
