"""T-BaSIC's parameters."""

from collections.abc import Iterable
from dataclasses import dataclass

from hpcdiff.aliases import ColumnName
from hpcdiff.durations import SECONDS, Duration, parse_duration
from hpcdiff.errors import require
from hpcdiff.io.read_options import TableOptions, column_setting
from hpcdiff.parameters import Checked, Parameter, declared, setting

MOST_BINS = 100_000
THREADS = 2  # Each may hold arrays as large as the graph.

_DELAYS = "fixed", "exponential"


def duration(value: Duration) -> str:
    amount, unit = parse_duration(value)
    require(unit and amount > 0, f"{value!r} must be above zero and have a unit, like 6h or 1d")
    return f"{amount:.15g}{unit}"


def seconds(value: Duration) -> float:
    amount, unit = parse_duration(duration(value))
    return amount * SECONDS[str(unit)]


def keyword_text(keywords: str | Iterable[str]) -> str:
    """A list of keywords, spelt as on the command line."""
    if isinstance(keywords, str):
        return keywords
    return ",".join('"' + str(keyword).replace('"', " ") + '"' for keyword in keywords)


@dataclass(kw_only=True, eq=False)
class FitSettings(Checked):
    history: Duration = setting(
        duration, "30.4d", "the time before a topic that gives the attributes"
    )
    bin: Duration = setting(duration, "1d", "the width of each bin of volume")
    horizon: Duration | None = setting(
        duration,
        None,
        "how far to forecast (default: until 95% of training posts are in; 10 to 240 bins)",
    )
    first_users: int | None = setting(
        int, None, "the most users to start from (default: all who post in the first bin)", low=1
    )
    match: str = setting(
        str, "all", "how many of a topic's keywords a post must hold", choices=("all", "any")
    )
    delays: str = setting(
        str,
        "auto",
        "fixed as published, exponential as in AsIC, or whichever is nearer the data",
        choices=("auto", *_DELAYS),
    )
    balanced: bool = setting(bool, False, "keep the inflated probabilities of equal classes")
    max_instances: int = setting(int, 400_000, "the most instances to train on", low=2)


@dataclass(kw_only=True, eq=False)
class CorpusOptions(TableOptions):
    around: list[str] | None = setting(list, None, "keep only the followers near these users")
    hops: int | None = setting(int, None, "how near (default: 2)", low=1)
    user_column: ColumnName | None = column_setting("user")
    time_column: ColumnName | None = column_setting("time")
    text_column: ColumnName | None = column_setting("text")
    topic_column: ColumnName | None = column_setting("topic")
    mentions_column: ColumnName | None = column_setting("mentions")
    follower_column: ColumnName | None = column_setting("follower")
    followee_column: ColumnName | None = column_setting("followee")


FIT, READING = declared(FitSettings), declared(CorpusOptions)
MATCH = next(parameter for parameter in FIT if parameter.name == "match")

FORECAST = (
    Parameter("topic", str, None, "the topic's label, or its name among `topics`"),
    Parameter("keywords", keyword_text, None, "the topic's keywords, such as iphone,release"),
    Parameter("start", list, None, "ids of the first users (default: found in the posts)"),
    Parameter(
        "at",
        str,
        None,
        "when the topic starts (default: its first post, or with start the last post of all)",
    ),
    Parameter("observe", duration, None, "the time in which to find first users (default: a bin)"),
    Parameter("first_users", int, None, "the most first users to take (default: as fitted)", low=1),
    Parameter("bin", duration, None, "the width of each bin of volume (default: as fitted)"),
    Parameter("horizon", duration, None, "how far to forecast (default: as fitted)"),
    Parameter("delay_scale", float, None, "σ, in hours (default: as fitted)", low=0),
    Parameter("delays", str, None, "how delays vary (default: as fitted)", choices=_DELAYS),
    Parameter("odds", float, 1.0, "a factor on every edge's odds of diffusion", above=0),
)

GENERATE = (
    Parameter("users", int, 5000, "number of users", low=10, high=10**9),
    Parameter("follows_per_user", float, 12.0, "how many users each follows, on average", low=1),
    Parameter("posts_per_day", float, 2.0, "a user's posts on no topic, on average", low=0.01),
    Parameter("topics", int, 40, "number of topics", low=1, high=100_000),
    Parameter("first_users", int, 100, "users who start a topic, on average", low=1),
    Parameter("repeats", float, 0.3, "an adopter's further posts, on average", low=0, high=100),
    Parameter("delay_scale", float, 10.0, "σ, in hours", above=0),
    Parameter("delays", str, "fixed", "how delays vary", choices=_DELAYS),
)
