"""The options of `next predict`."""

from dataclasses import dataclass

from hpcdiff.parameters import Checked, setting


@dataclass(kw_only=True, eq=False)
class Listing(Checked):
    top: int = setting(int, 20, "nodes to list for each cascade", low=1)
    holdout: float = setting(
        float, 0.0, "hide this share of the later responses, and report recall", low=0, high=0.5
    )
    seed: int | None = setting(int, None, "picks the hidden ones (default: the model's)", low=0)
    threads: int | None = setting(
        int, None, "threads per rank (default: all the cores that it was given)", low=1
    )
