"""RPIs by their definition: a graph of calls, split into trees by depth-first search."""

from collections import Counter, defaultdict


def clean(rows, keep_missed=False):
    """(start, caller, callee, end) in order, from rows of (caller, callee, start, duration)."""
    ends = {}
    for caller, callee, start, duration in rows:
        if caller != callee and (duration >= 0 or keep_missed):
            key = start, caller, callee
            ends[key] = max(ends.get(key, start), start + duration)
    return sorted((*key, end) for key, end in ends.items())


def search(calls, gap, push=False):
    """The calls of each tree, in order."""
    follows, later = defaultdict(list), defaultdict(list)
    for row, (_, caller, callee, end) in reversed(list(enumerate(calls))):
        for who in caller, callee:
            for other in reversed(later[who]):
                if calls[other][0] - end >= gap:
                    break
                if calls[other][0] >= end:
                    follows[row].append(other)
        for who in [caller] if push else [caller, callee]:
            later[who].append(row)
    visited = set()
    for first in range(len(calls)):
        stack, tree = [first], []
        while stack:
            if (row := stack.pop()) not in visited:
                visited.add(row)
                tree.append(row)
                stack += follows[row]
        if tree:
            yield [calls[row] for row in sorted(tree)]


def classify(parents):
    """`parents` maps each node to its parent, and the root to None."""
    children, n = Counter(parents.values()), len(parents)
    (root,) = (node for node, parent in parents.items() if parent is None)
    below = [node for node, parent in parents.items() if parent == root]
    branching = {node for node in parents if children[node] > 1}
    if len(below) == n - 1:
        return "star", root
    if len(below) == 1 and children[below[0]] == n - 2:
        return "initial_call_star", below[0]
    if len(below) == n - 2:
        return "star_node", root
    return "string" if not branching else "star_strings" if branching == {root} else "other", None


def find_rpis(rows, gap, min_calls=5, min_subscribers=5, push=False, keep_missed=False):
    rpis = []
    for tree in search(clean(rows, keep_missed), gap, push):
        parents = {tree[0][1]: None}
        for _, caller, callee, _ in tree:
            if (caller in parents) != (callee in parents):
                parents |= {callee: caller} if caller in parents else {caller: callee}
        if len(tree) >= min_calls and len(parents) >= min_subscribers:
            span = tree[0][0], max(call[3] for call in tree)
            rpis.append((len(tree), *classify(parents), *span, list(parents.items())))
    return rpis


def as_rpis(found):
    """hpcdiff's result in the form of find_rpis, for ids that are whole numbers."""

    def number(text):
        return None if text is None else int(text)

    trees = defaultdict(list)
    for row in found.trees().to_pylist():
        trees[row["cascade"]].append((number(row["node"]), number(row["parent"])))
    return [
        (r["calls"], r["topology"], number(r["leader"]), r["start"], r["end"], trees[r["rpi"]])
        for r in found.table().to_pylist()
    ]
