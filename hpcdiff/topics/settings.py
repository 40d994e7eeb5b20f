"""The options of an analysis of topics."""

from dataclasses import dataclass

from hpcdiff.aliases import ColumnName
from hpcdiff.durations import Duration, any_duration
from hpcdiff.io.read_options import TableOptions, column_setting
from hpcdiff.parameters import Checked, setting


@dataclass(kw_only=True, eq=False)
class Measuring(Checked):
    bin: Duration | None = setting(
        any_duration, None, "the time bin (default: the simulation's; 1d; or 1 for bare numbers)"
    )
    next_bin_only: bool = setting(
        bool, False, "in the cumulative graph, link only tweets that are one bin apart"
    )
    point: int = setting(int, 0, "the point of a sweep's results")
    run: int = setting(int, 0, "the run at that point")


@dataclass(kw_only=True, eq=False)
class Reading(TableOptions):
    directed: bool | None = setting(bool, None, "in --graph, `u v` lets u inform v")
    graph_seed: int = setting(int, 0, "the seed of a random --graph")
    user_column: ColumnName | None = column_setting("user")
    topic_column: ColumnName | None = column_setting("topic")
    time_column: ColumnName | None = column_setting("time")
    follower_column: ColumnName | None = column_setting("follower")
    followee_column: ColumnName | None = column_setting("followee")
