"""The topic kernels' algorithms in plain Python."""

import random
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from math import exp, log, log1p
from typing import Any

Tweet = tuple[int, int, float]  # user, topic, time


def tweets(follows: list[list[int]], values: dict[str, Any], rng: random.Random) -> list[Tweet]:
    """As in the kernel, weights are stored relative to an epoch and need no decaying."""
    alpha, beta, duration = values["global_decay"], values["local_decay"], values["duration"]
    draw, users = rng.random, len(follows)
    rate, log_weight = (
        users * values["tweet_rate"],
        log(values["global_weight"] / values["local_weight"]),
    )
    weight, newest = [0.0] * users, [None] * users
    weight_of, made = weight.__getitem__, []
    log_global, birth = [log_weight], rng.expovariate(values["topic_rate"])
    now = epoch = 0.0
    while (now := now - log(1 - draw()) / rate) < duration:
        while birth <= now:
            born = log_weight + alpha * birth
            log_global.append(max(born, log_global[-1]) + log1p(exp(-abs(born - log_global[-1]))))
            birth += rng.expovariate(values["topic_rate"])
        if beta * (now - epoch) > 200:
            shrink, epoch = exp(beta * (epoch - now)), now
            weight[:] = [each * shrink for each in weight]
        reader, age = int(draw() * users), beta * (now - epoch)
        row = follows[reader]
        sums = list(
            accumulate(map(weight_of, row), initial=exp(log_global[-1] - alpha * now + age))
        )
        if place := bisect_right(sums, draw() * sums[-1]):
            topic, left, previous = newest[row[place - 1]]
            x = draw()
            while x < left:
                topic, older, previous = previous
                left *= older
        else:
            topic = bisect_right(log_global, log_global[-1] + log(draw()))
        total = weight[reader] + exp(age)
        newest[reader] = topic, weight[reader] / total, newest[reader]
        weight[reader] = total
        made.append((reader, topic, now))
    return made


def cells(made: list[Tweet]) -> dict[int, dict[int, set[int]]]:
    """Each topic's tweeters in each unit bin."""
    by_topic: Any = defaultdict(lambda: defaultdict(set))
    for user, topic, time in made:
        by_topic[topic][int(time)].add(user)
    return by_topic


def measures(made: list[Tweet]) -> dict[int, tuple[int, int, int]]:
    """Each topic's peak, spread and lifetime."""
    return {
        topic: (
            max(map(len, bins.values())),
            len(set().union(*bins.values())),
            max(bins) - min(bins) + 1,
        )
        for topic, bins in cells(made).items()
    }


class Forest:
    def __init__(self) -> None:
        self.parent: dict[int, int] = {}
        self.size: dict[int, int] = {}  # of each root
        self.largest = 1

    def plant(self, users: set[int]) -> None:
        for user in users:
            self.parent[user], self.size[user] = user, 1

    def find(self, user: int) -> int:
        parent = self.parent
        while (above := parent[user]) != user:
            parent[user] = user = parent[above]
        return user

    def link(self, follows: list[list[int]], users: set[int], to: set[int]) -> int:
        arcs, parent, size, find = 0, self.parent, self.size, self.find
        for user in users:
            if linked := to.intersection(follows[user]):
                arcs += len(linked)
                root = find(user)
                for other in linked:
                    if parent[other] != root and (other := find(other)) != root:
                        if size[other] > size[root]:
                            root, other = other, root
                        parent[other] = root
                        size[root] += size.pop(other)
                self.largest = max(self.largest, size[root])
        return arcs


def induced(follows: list[list[int]], once: list[list[int]], users: set[int]) -> tuple[Any, ...]:
    forest = Forest()
    forest.plant(users)
    inside, arcs = 2 * forest.link(once, users, users), sum(len(follows[user]) for user in users)
    return len(forest.size), sorted(forest.size.values())[-3:], 1 - inside / max(arcs, 1)


def graphs(follows: list[list[int]], made: list[Tweet]) -> dict[int, list[Any]]:
    """Each topic's evolving and cumulative graphs, bin by bin, and then its lifetime graph."""
    rows: dict[int, list[Any]] = {}
    once = [[other for other in row if other < user] for user, row in enumerate(follows)]
    for topic, bins in cells(made).items():
        forest, adopters, rows[topic] = Forest(), set(), []
        for users in bins.values():
            forest.plant(users - adopters)
            if len(forest.size) > 1:
                forest.link(follows, users, adopters)
            adopters |= users
            rows[topic].append((induced(follows, once, users), forest.largest / len(adopters)))
        rows[topic].append(induced(follows, once, adopters))
    return rows
