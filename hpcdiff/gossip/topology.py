"""The classes of cascade trees, in the order of their codes in ext/calls.pxd."""

# Shares among the RPIs of the operator in Dyagilev, Mannor and Yom-Tov's talk (2010).
PUBLISHED_SHARES = {
    "star": 0.34,
    "initial_call_star": 0.14,
    "star_node": 0.18,
    "string": 0.04,
    "star_strings": 0.11,
    "other": 0.19,
}
TOPOLOGIES = tuple(PUBLISHED_SHARES)
