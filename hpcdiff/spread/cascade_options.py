"""The parameters that spreading models, `seeds` and `block` share."""

from hpcdiff.parameters import Parameter

CHANCE = Parameter(
    "p",
    float,
    None,
    "the chance that an edge passes it on: a number, `edge` for each edge's weight, "
    "or `weighted-cascade` for 1 / the receiver's in-degree",
    low=0,
    high=1,
    choices=("edge", "weighted-cascade"),
    required=True,
)
DELAYS = (
    Parameter(
        "delay",
        float,
        1.0,
        "the mean time that an edge takes (1 / its rate), or `edge` for each edge's delay",
        low=0,
        choices=("edge",),
    ),
    Parameter("delays", str, "exponential", "how delays vary", choices=("exponential", "fixed")),
)
STARTS = (
    Parameter("start", list, None, "ids of the nodes that start every run"),
    Parameter("start_file", object, None, "a table whose `node` column lists them"),
    Parameter("starters", int, None, "how many nodes start, if none is named (default: 1)", low=1),
    Parameter(
        "start_by",
        str,
        None,
        "draw them afresh for each run, or take those of highest out-degree (default: random)",
        choices=("random", "degree"),
    ),
)
REMOVALS = (
    Parameter("remove", list, None, "ids of nodes that lose all their edges"),
    Parameter("remove_file", object, None, "a table whose `node` column lists them"),
)
