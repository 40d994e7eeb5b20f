"""Tweets gathered into cells, one for each topic and time bin, and the measures of topics."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.topic_graphs import gather_cells
from hpcdiff.aliases import Columns
from hpcdiff.errors import require

MOST_TWEETS = 2 * 10**9  # Kernels number tweets and cells with 32 bits.


@dataclass(frozen=True)
class Cells:
    """Only cells with tweets exist. They are in order of topic, then of time."""

    topics: np.ndarray  # the numbers of those that have tweets
    offset: np.ndarray  # each one's first cell, and an end
    bin: np.ndarray  # starts at time bin × width
    tweets: np.ndarray
    users: np.ndarray  # distinct tweeters: the topic's evolution
    new_users: np.ndarray
    members: np.ndarray  # the distinct tweeters of each cell in turn
    width: float

    @classmethod
    def gather(cls, user: np.ndarray, topic: np.ndarray, time: np.ndarray, width: float) -> Cells:
        """The cells of tweets that are in order of time. Users and topics are int32 numbers."""
        require(len(user) <= MOST_TWEETS, f"the limit is {MOST_TWEETS:,} tweets")
        bins, bin_offset = _bins(time, width)
        counts = (int(numbers.max(initial=0)) + 1 for numbers in (user, topic))
        offset, rows, members = gather_cells(user, topic, bin_offset, *counts)
        place, tweets, users, new = rows.T.copy()
        topics = np.flatnonzero(np.diff(offset))
        offset = np.append(offset[topics], offset[-1])
        return cls(topics, offset, bins[place], tweets, users, new, members, float(width))

    def of_topics(self, wanted: range) -> Cells:
        first, end = np.searchsorted(self.topics, [wanted.start, wanted.stop])
        offset = self.offset[first : end + 1]
        bins, tweets, users, new = (
            column[offset[0] : offset[-1]]
            for column in (self.bin, self.tweets, self.users, self.new_users)
        )
        members = self.members[self.users[: offset[0]].sum() :][: users.sum()]
        topics, offset = self.topics[first:end], offset - offset[0]
        return Cells(topics, offset, bins, tweets, users, new, members, self.width)

    @property
    def time(self) -> np.ndarray:
        return self.bin * self.width

    def spread_over_cells(self, per_topic: np.ndarray) -> np.ndarray:
        return per_topic.repeat(np.diff(self.offset))

    def running_total(self, per_cell: np.ndarray) -> np.ndarray:
        """Sums so far, which start again with each topic."""
        total = np.cumsum(per_cell)
        return total - self.spread_over_cells((total - per_cell)[self.offset[:-1]])

    def at_peak(self) -> np.ndarray:
        """Each topic's first cell among those with most users."""
        peak = np.maximum.reduceat(self.users, self.offset[:-1])
        highest = np.flatnonzero(self.users == self.spread_over_cells(peak))
        return highest[np.searchsorted(highest, self.offset[:-1])]

    def measures(self) -> Columns:
        """A row for each topic. Times are the starts of bins, and lifetimes count bins."""
        first, last, at_peak = self.offset[:-1], self.offset[1:] - 1, self.at_peak()
        return {
            "first_time": self.time[first],
            "peak_time": self.time[at_peak],
            "tweets": np.add.reduceat(self.tweets, first),
            "peak": self.users[at_peak],
            "spread": np.add.reduceat(self.new_users, first),
            "lifetime": self.bin[last] - self.bin[first] + 1,
        }


def _bins(time: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """The bins that hold tweets, and where each begins among them."""
    farthest = max(-time[0], time[-1]) if len(time) else 0
    require(farthest < 1e14 * width, "the bin is too narrow for times this large")
    bins, starts, previous = [np.zeros(0)], [], -np.inf
    for start in range(0, len(time), 2**16):  # Pieces stay in the cache.
        piece = time[start : start + 2**16] / width
        if width % 1:
            piece += np.abs(piece) * 2.0**-51  # 0.3 / 0.1 falls just short of 3.
        np.floor(piece, out=piece)
        begins = np.flatnonzero(np.append(piece[0] > previous, piece[1:] > piece[:-1]))
        bins.append(piece[begins])
        starts.append(start + begins)
        previous = piece[-1]
    return np.concatenate(bins).astype(np.int64), np.concatenate([*starts, [len(time)]])
