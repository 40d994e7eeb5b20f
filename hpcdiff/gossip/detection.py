"""Finding rapid propagations of information (RPIs) in call records."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from hpcdiff._ext import call_trees as kernel
from hpcdiff.durations import Duration, in_time_unit
from hpcdiff.errors import require
from hpcdiff.gossip.labels import Sweep, label_calls
from hpcdiff.gossip.ordering import CALL, order_calls
from hpcdiff.gossip.propagations import Propagations
from hpcdiff.gossip.records import Calls, read_calls
from hpcdiff.parallel.exchange import to_root
from hpcdiff.parallel.world import World, joined
from hpcdiff.simulation.parameters import Parameter

Columns = dict[str, np.ndarray]

_CHECKS = (
    Parameter("min_calls", int, 5, "", low=1, high=2**31 - 1),
    Parameter("min_subscribers", int, 5, "", low=2, high=2**31 - 1),
    Parameter("push", bool, False, ""),
    Parameter("keep_missed", bool, False, ""),
)


@dataclass(frozen=True)
class Rules:
    """What counts as an RPI."""

    gap: Duration = "20m"  # a call follows another that ended less than this before
    min_calls: int = 5
    min_subscribers: int = 5
    push: bool = False  # the subscriber whom two calls share must place the second
    keep_missed: bool = False  # calls with a negative duration count as lasting no time

    def __post_init__(self) -> None:
        require(in_time_unit(self.gap, "s") > 0, "the gap must be longer than 0")
        for check in _CHECKS:
            object.__setattr__(self, check.name, check.checked(getattr(self, check.name)))

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> "Rules":
        """Remove the rules from a function's keywords, which leaves the reader's."""
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})


@dataclass(frozen=True)
class Trees:
    """The RPIs that start in one rank's stretch of time."""

    rpis: Columns
    nodes: Columns
    calls: np.ndarray  # each RPI's calls in turn


def detect_gossip(source: Any, *, comm: Any = None, **options: Any) -> Propagations | None:
    """The RPIs in `source`, on the root; other ranks get None.

    `source` is whatever `read_calls` takes or returns. The options are those of `read_calls`,
    and gap, min_calls, min_subscribers, push and keep_missed.
    """
    rules = Rules.take_from(options)
    with joined(comm) as world:
        calls = read_calls(source, world, **options)
        ordered, records = order(world, calls, rules)
        trees = find_trees(world, ordered, calls, rules)
        del ordered
        found = collect(world, trees, calls, rules, records)
        return found if world.is_root else None


def order(world: World, calls: Calls, rules: Rules) -> tuple[np.ndarray, dict[str, Any]]:
    in_time_unit(rules.gap, calls.time_unit)  # A missing unit is reported before the work.
    ordered, met = order_calls(world, calls.timed(), calls.codes, rules.keep_missed)
    return ordered, {
        "rows": met.pop("rows"),
        "subscribers": calls.subscribers,
        "durations": "duration" in calls.columns,
        **met,
    }


def find_trees(world: World, ordered: np.ndarray, calls: Calls, rules: Rules) -> Trees:
    sweep = Sweep(calls.codes, in_time_unit(rules.gap, calls.time_unit), rules.push)
    labelled = label_calls(world, ordered, sweep)
    places = np.zeros(len(ordered), np.int32)
    for _, labels in labelled:
        kernel.count_labels(labels, places)
    sizes = kernel.plan_groups(places, max(rules.min_calls, rules.min_subscribers - 1))
    grouped = np.empty(sizes.sum(), CALL)
    for part, labels in labelled:
        kernel.fill_groups(part, labels, places, grouped)
    del labelled, labels, places
    rpis, nodes = kernel.grow_trees(grouped, sizes, rules.min_subscribers)
    return Trees(rpis, nodes, grouped[: rpis["calls"].sum()])


def collect(
    world: World, trees: Trees, calls: Calls, rules: Rules, records: dict[str, Any]
) -> Propagations:
    """All RPIs on the root, and none elsewhere."""
    rpis, nodes = (
        {name: to_root(world, column) for name, column in columns.items()}
        for columns in (trees.rpis, trees.nodes)
    )
    settings = {**asdict(rules), "gap": in_time_unit(rules.gap, calls.time_unit)}
    return Propagations(rpis, nodes, records, settings, calls.time_unit, calls.ids)
