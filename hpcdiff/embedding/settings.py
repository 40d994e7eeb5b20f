"""What users may set: the cascade-layer model's parameters, and how any model's run is driven."""

from dataclasses import dataclass
from typing import Any

from hpcdiff.durations import Duration, any_duration, positive_duration
from hpcdiff.parameters import Checked, setting

MAX_DIM = 4096
EXCHANGES = "overlapped", "blocking"


def dimension(default: int) -> Any:
    return setting(int, default, "length of the vectors", low=1, high=MAX_DIM)


@dataclass(kw_only=True, eq=False)
class _ModelSettings(Checked):
    dim: int = dimension(128)
    holdout: float = setting(
        float, 0.0, "share of the data kept out of training and scored", low=0, high=0.5
    )


@dataclass(kw_only=True, eq=False)
class LayerSettings(_ModelSettings):
    """A pair's rate is `rate` * sigmoid(A_u . M_c + the node's offset + `bias`)."""

    step: float = setting(float, 3.0, "length of a row's first step", above=0)
    l2: float | None = setting(
        float,
        None,
        "penalty on squared lengths (default: chosen from the data, for each row)",
        low=0,
    )
    rate: float = setting(float, 1.0, "the highest rate, per observation window", above=0)
    bias: float = setting(float, -6.0, "offset inside the sigmoid", low=-20, high=20)
    silence: float = setting(float, 80.0, "total weight of the silent pairs, per response", above=0)
    clock: str = setting(
        str,
        "quantile",
        "measure delays by their quantile, or linear as published",
        choices=("quantile", "linear"),
    )


@dataclass(kw_only=True, eq=False)
class PairwiseSettings(_ModelSettings):
    """The rate from u to v is influence_u . selectivity_v, plus a small fixed background."""

    step: float = setting(float, 5.0, "times that the first epoch renews a node's vectors", above=0)
    window: Duration | None = setting(
        positive_duration,
        None,
        "how long each cascade is watched from its start (default: the longest delay)",
    )
    prior: float = setting(float, 1.0, "events without any response credited to each node", above=0)
    smoothing: float = setting(
        float, 0.3, "responses credited to each node, spread over the topics", above=0
    )


@dataclass(kw_only=True, eq=False)
class Run(Checked):
    """`epochs` and `tolerance` say where training ends; the rest never changes its course."""

    epochs: int | None = setting(
        int, None, "run exactly this many epochs (default: chosen from the data)", low=1
    )
    tolerance: float | None = setting(
        float,
        None,
        "run until an epoch gains less, in nats per event (pairwise default: 0.001)",
        above=0,
    )
    threads: int = setting(int, 1, "threads per rank, at most the cores that it was given", low=1)
    exchange: str = setting(
        str,
        "overlapped",
        "refresh ghosts while computing, or after it (blocking) for comparison",
        choices=EXCHANGES,
    )
    progress: bool = setting(bool, False, "show the epochs on standard error")


@dataclass(kw_only=True, eq=False)
class Restarts(Checked):
    """Saving a run that has an output file."""

    resume: bool = setting(bool, False, "continue from the checkpoint, if there is one")
    checkpoint_every: Duration = setting(any_duration, "10m", "time between checkpoints")
    max_time: Duration | None = setting(any_duration, None, "stop before this much wall time")


type ModelSettings = LayerSettings | PairwiseSettings
MODELS: dict[str, type[ModelSettings]] = {"cascade": LayerSettings, "pairwise": PairwiseSettings}
