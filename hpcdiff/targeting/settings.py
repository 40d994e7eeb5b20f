"""The options of `seeds` and `block`."""

from dataclasses import replace

from hpcdiff.parameters import SEED, Parameter
from hpcdiff.simulation.model import GRAPH_OPTIONS
from hpcdiff.spread.cascade_options import CHANCE, DELAYS, STARTS

_P = replace(CHANCE, help=CHANCE.help + " (the default of lt, where these are weights)")
_CANDIDATES = Parameter("candidates", object, None, "a table of the nodes that may be picked")
_RUNNING = (
    Parameter("runs", int, None, "fresh runs for the report (default: enough for ±1%)", 2, 10**7),
    Parameter("threads", int, 1, "threads on each rank", low=1),
    SEED,
)

SEEDS = (
    *GRAPH_OPTIONS,
    _P,
    Parameter("model", str, "ic", "how it spreads", choices=("ic", "asic", "lt")),
    Parameter("horizon", float, None, "the deadline: the last step, or time, that counts", low=0),
    *(replace(each, default=None, help=f"asic only: {each.summary}") for each in DELAYS),
    _CANDIDATES,
    Parameter("costs", object, None, "a table of node,cost; only its nodes may be picked"),
    Parameter("budget", float, None, "the most that the picks may cost, in place of k", above=0),
    Parameter("audience", object, None, "a table of node,weight; other nodes count for nothing"),
    Parameter("epsilon", float, 0.02, "smaller is slower, and closer to the best", 0, 0.3, 0),
    *_RUNNING,
)

BLOCK = (
    *GRAPH_OPTIONS,
    _P,
    Parameter("model", str, "ic", "how it spreads", choices=("ic", "asic", "lt")),
    *STARTS,
    _CANDIDATES,
    Parameter("samples", int, None, "runs to choose by (default: by their noise)", 1, 10**8),
    *_RUNNING,
)
