"""What a scaling study may be asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from hpcdiff.embedding.settings import EXCHANGES, LayerSettings, Run, dimension
from hpcdiff.parameters import Checked, setting

STUDIES = ("strong", "weak", "dim", "nodes", "cascades", "plan")
FEWEST_EVENTS = 1000


@dataclass(kw_only=True, eq=False)
class StudyOptions(Checked):
    studies: Sequence[str] | str | None = None  # by default all, or those that apply to given data
    ranks: Sequence[int] | int | None = None  # by default, doubling up to the cores at hand
    plan_ranks: Sequence[int] | int | None = None
    launcher: str | None = None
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
        float, None, "plan with this many bytes a second for each rank", above=0
    )
