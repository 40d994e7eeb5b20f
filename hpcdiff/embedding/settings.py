"""What users may set: the cascade-layer model's parameters, and how any model's run is driven."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from hpcdiff.durations import Duration, parse_duration
from hpcdiff.errors import require

MAX_DIM = 4096


def setting(default: Any, kind: type, summary: str, allowed: str, test: Callable[..., bool]) -> Any:
    """A dataclass field that also serves as a command-line option. None means "not given"."""
    metadata = {"kind": kind, "summary": summary, "allowed": allowed, "test": test}
    return field(default=default, metadata=metadata)


def positive(default: float | None, summary: str) -> Any:
    return setting(default, float, summary, "a positive number", lambda x: 0 < x < math.inf)


def dimension(default: int) -> Any:
    allowed = f"a whole number from 1 to {MAX_DIM}"
    return setting(default, int, "length of the vectors", allowed, lambda x: 1 <= x <= MAX_DIM)


def held_out_share() -> Any:
    summary = "share of the data kept out of training and scored"
    return setting(0.0, float, summary, "from 0 to 0.5", lambda x: 0 <= x <= 0.5)


class Checked:
    """Checks a frozen dataclass's `setting` fields, and makes NumPy numbers plain."""

    def __post_init__(self: Any) -> None:
        abstract = {int: numbers.Integral, float: numbers.Real, str: object}
        for item in fields(self):
            value, rule = getattr(self, item.name), item.metadata
            if rule and not (value is None and item.default is None):
                valid = isinstance(value, abstract.get(rule["kind"], rule["kind"]))
                message = f"{item.name} must be {rule['allowed']}, not {value!r}"
                require(valid and rule["test"](value), message)
                if rule["kind"] is not str:
                    object.__setattr__(self, item.name, rule["kind"](value))


@dataclass(frozen=True)
class LayerSettings(Checked):
    """A pair's rate is `rate` * sigmoid(A_u . M_c + `bias`)."""

    dim: int = dimension(128)
    holdout: float = held_out_share()
    step: float = positive(1.5, "length of a row's first step")
    l2: float | None = setting(
        None,
        float,
        "penalty on squared lengths (default: set from the data's density)",
        "a number that is not negative",
        lambda x: 0 <= x < math.inf,
    )
    rate: float = positive(2.0, "the highest rate, per observation window")
    bias: float = setting(
        -4.5, float, "offset inside the sigmoid", "from -20 to 20", lambda x: abs(x) <= 20
    )
    silence: float = positive(10.0, "total weight of a row's silent pairs, per response")
    clock: str = setting(
        "quantile",
        str,
        "measure delays by their quantile, or linear as published",
        "quantile or linear",
        lambda x: x in ("quantile", "linear"),
    )


@dataclass(frozen=True)
class PairwiseSettings(Checked):
    """The rate from u to v is influence_u . selectivity_v, plus a small fixed background."""

    dim: int = dimension(128)
    holdout: float = held_out_share()
    step: float = positive(5.0, "times that the first epoch renews a node's vectors")
    window: Duration | None = setting(
        None,
        str,
        "how long each cascade is watched from its start (default: the longest delay)",
        "a duration above zero",
        lambda x: parse_duration(x)[0] > 0,
    )
    prior: float = positive(1.0, "events without any response credited to each node")
    smoothing: float = positive(0.3, "responses credited to each node, spread over the topics")


@dataclass(frozen=True)
class Run(Checked):
    """`epochs` and `tolerance` say where training ends; the rest never changes its course."""

    epochs: int | None = setting(
        None,
        int,
        "run exactly this many epochs (default: until converged)",
        "a whole number from 1 up",
        lambda x: x >= 1,
    )
    tolerance: float = positive(1e-3, "converged when an epoch gains less, in nats per event")
    threads: int = setting(
        1,
        int,
        "threads per rank, at most the cores that it was given",
        "a whole number from 1 up",
        lambda x: x >= 1,
    )
    exchange: str = setting(
        "overlapped",
        str,
        "refresh ghosts while computing, or after it (blocking) for comparison",
        "overlapped or blocking",
        lambda x: x in ("overlapped", "blocking"),
    )
    resume: bool = False
    checkpoint_every: Duration = "10m"
    max_time: Duration | None = None
    progress: bool = False


@dataclass(frozen=True)
class ModelEntry:
    settings: Any
    learner: str  # imported only when chosen
    spreads_over_ranks: bool


MODELS = {
    "cascade": ModelEntry(LayerSettings, "hpcdiff.embedding.layer:LayerLearner", True),
    "pairwise": ModelEntry(PairwiseSettings, "hpcdiff.embedding.pairwise:PairwiseLearner", False),
}
