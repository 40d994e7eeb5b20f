"""The options of `hpcdiff network`."""

from dataclasses import dataclass

from hpcdiff.durations import Duration, positive_duration
from hpcdiff.parameters import Checked, seed_setting, setting


@dataclass(kw_only=True, eq=False)
class NetworkSettings(Checked):
    directed: bool | None = setting(
        bool, None, "in the graph and the truth, an edge `u v` lets u inform v, but not v u"
    )
    window: Duration | None = setting(
        positive_duration, None, "how long each cascade was watched (default: the longest's length)"
    )
    holdout: float = setting(
        float, 0.15, "share of the cascades that choose the prior and the stop", above=0, high=0.5
    )
    confidence: float = setting(
        float, 0.05, "list the arcs at least this likely to exist", low=0.01, high=1
    )
    span: int = setting(
        int, 512, "seek a response's source among this many events before it", low=1, high=2**31
    )
    rounds: int = setting(int, 12, "the most rounds of seeking and weighing arcs", low=1)
    thorough: bool = setting(bool, False, "seek arcs harder, in several times as long")
    threads: int = setting(int, 1, "threads on each rank", low=1)
    seed: int = seed_setting()
