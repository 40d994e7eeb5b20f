"""The 13 attributes of a sender and a follower, from what they posted before a topic began."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.tbasic import LOPSIDED, SLOTS, Timelines, compare_pairs
from hpcdiff.parallel.threads import in_threads
from hpcdiff.tbasic.corpus import Corpus, offsets_of, pair_keys
from hpcdiff.tbasic.model import ATTRIBUTES
from hpcdiff.tbasic.settings import THREADS
from hpcdiff.tbasic.topics import Topics

HOUR, DAY = 3600.0, 86400.0
SLOT_HOURS = 24 / SLOTS
MONTH = 30.4 * DAY
_MENTIONS_PER_MONTH = 200
_PARTS = 16

PERSONAL = "I", "dTR", "mR", "hK"
SOCIAL = [column for column, name in enumerate(ATTRIBUTES) if not name.startswith(("hK", "A_"))]


def slot_of(seconds: np.ndarray) -> np.ndarray:
    return (np.floor(seconds / (SLOT_HOURS * HOUR)).astype(np.int64) % SLOTS).astype(np.int32)


@dataclass(frozen=True)
class Profiles:
    """Users as they were before a topic, one a row."""

    user: np.ndarray
    personal: np.ndarray  # [row, PERSONAL]
    by_slot: np.ndarray  # A, as [row, slot]
    mentioned_offset: np.ndarray
    mentioned: np.ndarray
    mention_codes: int

    @property
    def activity(self) -> np.ndarray:
        return self.personal[:, 0]

    def compare(self, offset: np.ndarray, receiver: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """H, and hM as two bits, for row u with each row receiver[offset[u]:offset[u + 1]]."""
        sets = self.mentioned_offset, self.mentioned, self.mention_codes
        jaccard, ties = compare_pairs(self.user, *sets, offset, receiver)
        # Seen from the other end, a user who mentions thousands is read once, not once a pair.
        pairs = np.flatnonzero(ties == LOPSIDED)
        if len(pairs):
            pairs = pairs[np.argsort(receiver[pairs])]
            sender = (np.searchsorted(offset, pairs, "right") - 1).astype(np.int32)
            by_receiver = offsets_of(receiver[pairs], len(self.user))
            jaccard[pairs], back = compare_pairs(self.user, *sets, by_receiver, sender)
            ties[pairs] = back >> 1 | (back & 1) << 1
        return jaccard, ties


class History:
    """What each user did and when. Only the posts marked `visible` count."""

    def __init__(
        self, corpus: Corpus, topics: Topics, length: float, visible: np.ndarray | None = None
    ) -> None:
        self.topics, self._length, self._codes = topics, length, corpus.mention_codes
        self.users = len(corpus.ids)
        self._first_time = corpus.time[0 if visible is None else visible.argmax()]
        self._end = np.nextafter(corpus.time[-1], np.inf)

        def timelines(user: np.ndarray, post: np.ndarray, value: np.ndarray) -> Timelines:
            known = user < self.users
            rows = np.flatnonzero(known if visible is None else known & visible[post])
            user = user[rows]
            keys = pair_keys(user, rows)
            keys.sort()
            rows = keys.astype(np.int32)
            return Timelines(offsets_of(user, self.users), corpus.time[post[rows]], value[rows])

        kind = slot_of(corpus.time)
        kind[corpus.mention_post] += SLOTS  # A repeated index adds once.
        naming, named = corpus.mention_post, corpus.mention_user
        self._posts, self._sent, self._received, self._used = in_threads(
            timelines,
            (corpus.user, corpus.user[naming], named, corpus.user[topics.use_post]),
            (np.arange(len(kind), dtype=np.int32), naming, naming, topics.use_post),
            (kind, named, np.zeros_like(named), topics.use_keyword),
            threads=THREADS,
        )

    def profiles(
        self, user: np.ndarray, topic: np.ndarray | int, start: np.ndarray | float
    ) -> Profiles:
        """Each user in the history's length before `start`, the start of `topic`."""
        start = np.minimum(start, self._end)  # A future topic has the latest history there is.
        # The caps follow the time that the posts cover, which is less near their beginning.
        covered = np.minimum(np.maximum(start - self._first_time, DAY), self._length)
        window = user, *(np.broadcast_to(t, len(user)) for t in (start - self._length, start))
        counts = self._posts.tally(*window, 2 * SLOTS).astype(np.float64)
        by_slot = counts[:, :SLOTS] + counts[:, SLOTS:]
        posts = np.einsum("ij->i", by_slot)
        divisor = np.maximum(posts, 1)
        by_slot /= divisor[:, None]
        received = self._received.tally(*window, 1)[:, 0]
        keywords = self.topics.keyword_offset, self.topics.keyword
        personal = np.empty((len(user), len(PERSONAL)), order="F")
        personal[:, 0] = np.minimum(1, posts / (covered / HOUR))
        personal[:, 1] = np.einsum("ij->i", counts[:, SLOTS:]) / divisor
        personal[:, 2] = np.minimum(1, received / (_MENTIONS_PER_MONTH * covered / MONTH))
        group = np.broadcast_to(np.asarray(topic, np.int32), len(user))
        personal[:, 3] = self._used.has_any(*window, group, *keywords)
        offset, mentioned = self._sent.distinct(*window, self._codes)
        return Profiles(user, personal, by_slot, offset, mentioned, self._codes)

    def attributes(
        self,
        sender: np.ndarray,
        receiver: np.ndarray,
        topic: np.ndarray,
        time: np.ndarray,
        starts: np.ndarray,
    ) -> np.ndarray:
        """[pair, ATTRIBUTES] for attempts at `time`. `starts` has one time for each topic."""
        values = np.empty((len(sender), len(ATTRIBUTES)))

        def fill(pairs: np.ndarray) -> None:
            keys = [pair_keys(end[pairs], topic[pairs]) for end in (sender, receiver)]
            people, rows = np.unique(np.concatenate(keys), return_inverse=True)
            user, topic_of_row = (people >> 32).astype(np.int32), people.astype(np.int32)
            profiles = self.profiles(user, topic_of_row, starts[topic_of_row])
            u, v = np.split(rows.astype(np.int32), 2)
            order = np.argsort(u)
            u, v, pairs = u[order], v[order], pairs[order]
            jaccard, ties = profiles.compare(offsets_of(u, len(people)), v)
            slot = slot_of(time[pairs])
            of_sender = profiles.personal[u], profiles.by_slot[u, slot], ties & 1
            of_receiver = profiles.personal[v], profiles.by_slot[v, slot], ties >> 1
            values[pairs] = np.column_stack([*of_sender, *of_receiver, jaccard])

        # A user's mentions are held once for each topic, so topics are taken a part at a time.
        part = topic % _PARTS
        in_threads(fill, (np.flatnonzero(part == k) for k in np.unique(part)), threads=THREADS)
        return values
