"""Finding rapid propagations of information (RPIs) in call records."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

import hpcdiff._ext.call_trees as kernel
from hpcdiff.aliases import Columns
from hpcdiff.arguments import public
from hpcdiff.durations import Duration, in_time_unit, positive_duration
from hpcdiff.errors import require
from hpcdiff.gossip.labels import Sweep, label_calls
from hpcdiff.gossip.ordering import Stretch, order_calls
from hpcdiff.gossip.propagations import Propagations
from hpcdiff.gossip.records import CallOptions, Calls, CallSource, read_calls
from hpcdiff.parallel.exchange import to_root
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import Checked, setting, split_options


@dataclass(kw_only=True, eq=False)
class Rules(Checked):
    """What counts as an RPI."""

    gap: Duration = setting(
        positive_duration, "20m", "a call follows one that ended less than this before"
    )
    min_calls: int = setting(int, 5, "the fewest calls", low=1, high=2**31 - 1)
    min_subscribers: int = setting(int, 5, "the fewest people", low=2, high=2**31 - 1)
    push: bool = setting(bool, False, "only the one who places a call passes information")
    keep_missed: bool = setting(bool, False, "use calls with a negative duration, as of no length")


def rules_and_reading(options: dict[str, object]) -> tuple[Rules, dict[str, Any]]:
    rules, reading = split_options(options, Rules, CallOptions)
    return Rules(**rules), reading


@dataclass(frozen=True)
class Trees:
    """The RPIs that start in one rank's stretch of time."""

    rpis: Columns
    nodes: Columns
    rows: np.ndarray  # of their calls, among the stretch's calls followed by `late`
    late: np.ndarray  # calls from later stretches

    def calls(self, own: np.ndarray) -> np.ndarray:
        here = self.rows < len(own)
        return np.r_[own.take(self.rows[here]), self.late.take(self.rows[~here] - len(own))]


@public
def detect_gossip(
    source: CallSource, *, comm: Comm = None, **options: object
) -> Propagations | None:
    """The RPIs in `source`, on the root; other ranks get None.

    `source` is whatever `read_calls` takes or returns. The options are those of `read_calls`,
    and gap, min_calls, min_subscribers, push and keep_missed.
    """
    rules, reading = rules_and_reading(options)
    with joined(comm) as world:
        calls = read_calls(source, world, **reading)
        ordered, records = order(world, calls, rules)
        trees = find_trees(world, ordered, calls, rules)
        del ordered
        found = collect(world, trees, calls, rules, records)
        return found if world.is_root else None


def order(world: World, calls: Calls, rules: Rules) -> tuple[Stretch, dict[str, int]]:
    in_time_unit(rules.gap, calls.time_unit)  # A missing unit is reported before the work.
    ordered = order_calls(world, calls.timed(), calls.codes, rules.keep_missed)
    known = {"subscribers": calls.subscribers, "durations": "duration" in calls.columns}
    return ordered, {**ordered.report, **known, **calls.unused}


def find_trees(world: World, ordered: Stretch, calls: Calls, rules: Rules) -> Trees:
    gap = in_time_unit(rules.gap, calls.time_unit)
    own, sweep = ordered.calls, Sweep(calls.codes, gap, rules.push, ordered.longest)
    labels, late, late_labels = label_calls(world, own, sweep)
    require(len(own) + len(late) < 2**31, "the trees hold too many calls; use a shorter gap")
    places = np.zeros(len(own), np.int32)
    kernel.count_labels(labels, places)
    kernel.count_labels(late_labels, places)
    sizes = kernel.plan_groups(places, max(rules.min_calls, rules.min_subscribers - 1))
    rows = np.empty(sizes.sum(), np.int32)
    kernel.fill_groups(labels, 0, places, rows)
    kernel.fill_groups(late_labels, len(own), places, rows)
    del labels, places
    rpis, nodes = kernel.grow_trees(own, late, rows, sizes, rules.min_subscribers, calls.codes)
    return Trees(rpis, nodes, rows[: rpis["calls"].sum()], late)


def collect(
    world: World, trees: Trees, calls: Calls, rules: Rules, records: dict[str, int]
) -> Propagations:
    """All RPIs on the root, and none elsewhere."""
    rpis, nodes = (
        {name: to_root(world, column) for name, column in columns.items()}
        for columns in (trees.rpis, trees.nodes)
    )
    settings = {**asdict(rules), "gap": in_time_unit(rules.gap, calls.time_unit)}
    return Propagations(rpis, nodes, records, settings, calls.time_unit, calls.ids)
