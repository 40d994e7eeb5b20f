"""The options of `generate sbm`."""

from hpcdiff.parameters import SEED, Parameter

CASES = {"easy": (0.1, 0.0002, 5000), "hard": (0.08, 0.0005, 2000)}  # p in, p out, cascades

_CASE = "easy: p in 0.1, p out 0.0002; hard: 0.08 and 0.0005"
_CHANCE = "chance of an edge {} (default: keeps the case's mean degree)"
_CUT = "time at which a cascade stops, or inf; an edge takes 1 on average"
_MOST = 2**31 - 1
OPTIONS = (
    Parameter("case", str, "easy", _CASE, choices=tuple(CASES)),
    Parameter("blocks", int, 100, "number of blocks", 1, _MOST),
    Parameter("block_size", int, 100, "nodes in each block", 1, _MOST),
    Parameter("p_in", float, None, _CHANCE.format("within a block")),
    Parameter("p_out", float, None, _CHANCE.format("between blocks")),
    Parameter("cascades", int, None, "their number (default: 5000 if easy, else 2000)", 1, _MOST),
    Parameter("cut", float, 0.45, _CUT, low=0, choices=("inf",)),
    SEED,
)
