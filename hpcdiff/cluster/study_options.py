"""What a scaling study may be asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from hpcdiff.embedding.settings import Checked, LayerSettings, Run, dimension, positive, setting

STUDIES = ("strong", "weak", "dim", "nodes", "cascades", "plan")
FEWEST_EVENTS = 1000


@dataclass(frozen=True)
class StudyOptions(Checked):
    studies: Sequence[str] | str | None = None  # by default all, or those that apply to given data
    ranks: Sequence[int] | int | None = None  # by default, doubling up to the cores at hand
    plan_ranks: Sequence[int] | int | None = None
    launcher: str | None = None
    events: int | None = setting(
        None,
        int,
        "size of the generated data (default: 2 M, or 250,000 a rank if that is more)",
        f"a whole number from {FEWEST_EVENTS} up",
        lambda x: x >= FEWEST_EVENTS,
    )
    dim: int = dimension(LayerSettings.dim)
    epochs: int = setting(
        9, int, "timed epochs, whose median counts", "a whole number from 1 up", lambda x: x >= 1
    )
    threads: int = setting(1, int, "threads per rank", "a whole number from 1 up", lambda x: x >= 1)
    exchange: str = Run.exchange
    rate: float | None = positive(None, "plan with this many events a second on one rank")
    latency: float | None = positive(None, "plan with this latency, in seconds")
    bandwidth: float | None = positive(None, "plan with this many bytes a second for each rank")
