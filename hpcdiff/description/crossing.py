"""How often cascades cross from one group of nodes to another, and how large those grow."""

import numpy as np

from hpcdiff.io.labels import Labels

EARLY_REPORTS = 5
_MOST_GROUPS_COUNTED = 5
_GROUPS_LISTED = 10


class Crossing:
    """Only labelled nodes tell of groups; a cascade's size counts all of its nodes."""

    def __init__(self, offset: np.ndarray, node: np.ndarray, labels: Labels) -> None:
        group = labels.code[node]
        known = group >= 0
        labelled = np.add.reduceat(known, offset[:-1], dtype=np.int64)
        group, self._labels = group[known], labels
        self.sizes, self._labelled = np.diff(offset)[labelled > 0], labelled[labelled > 0]
        first = np.cumsum(self._labelled) - self._labelled
        self._home = group[first]
        self._group_events = np.bincount(group, minlength=len(labels.names))

        pairs = np.repeat(np.arange(len(first)) << 32, self._labelled) | group
        pairs.sort()
        self.groups = np.add.reduceat(np.append(True, pairs[1:] != pairs[:-1]), first, dtype=int)

        long_enough = self._labelled >= EARLY_REPORTS
        early = group[first[long_enough, None] + np.arange(EARLY_REPORTS)]
        self._crossed_early = (early != early[:, :1]).any(axis=1)
        self._early_sizes = self.sizes[long_enough]

    def report(self) -> dict[str, object]:
        counted = np.minimum(self.groups, _MOST_GROUPS_COUNTED)
        early = self._crossed_early
        return {
            "groups": int(np.count_nonzero(self._group_events)),
            **self._labels.coverage(),
            "cascades_with_labels": len(self.sizes),
            "share_crossing": float(np.mean(self.groups > 1)),
            "share_crossing_by_chance": self._chance_of_crossing(),
            "by_groups_reached": [
                {"groups": f"{n}+" if n == _MOST_GROUPS_COUNTED else str(n)}
                | _sizes(self.sizes, counted == n)
                for n in np.unique(counted).tolist()
            ],
            f"by_first_{EARLY_REPORTS}_reports": [
                {"start": name} | _sizes(self._early_sizes, chosen)
                for name, chosen in (("in one group", ~early), ("across groups", early))
                if chosen.any()
            ],
            "by_first_group": self._by_home(),
        }

    def _chance_of_crossing(self) -> float:
        """If each report came from a group drawn in proportion to the groups' reports."""
        shares, groups = np.unique(self._group_events / self._labelled.sum(), return_counts=True)
        reports, cascades = np.unique(self._labelled, return_counts=True)
        staying = [groups @ shares**count for count in reports]
        return max(0.0, 1 - float(cascades @ staying) / len(self.sizes))

    def _by_home(self) -> list[dict[str, object]]:
        started = np.bincount(self._home)
        rows = []
        for group in np.argsort(-started, kind="stable")[:_GROUPS_LISTED]:
            if started[group]:
                sizes, crossed = (a[self._home == group] for a in (self.sizes, self.groups > 1))
                rows.append(
                    {
                        "group": self._labels.names[group],
                        "cascades": len(sizes),
                        "share_crossing": float(crossed.mean()),
                        "median_size_staying": _median(sizes[~crossed]),
                        "median_size_crossing": _median(sizes[crossed]),
                    }
                )
        return rows


def _sizes(sizes: np.ndarray, chosen: np.ndarray) -> dict[str, object]:
    return {
        "cascades": int(chosen.sum()),
        "share": float(chosen.mean()),
        "median_size": _median(sizes[chosen]),
        "mean_size": float(sizes[chosen].mean()),
    }


def _median(values: np.ndarray) -> float | None:
    return float(np.median(values)) if len(values) else None
