"""Hierarchies as SciPy has them: a row for each merge, with its two nodes, its height and its size.

The points are the nodes from 0, and each merge makes the next.
"""

import heapq

import numpy as np

from dbmine.kernels.job import Array, Job


def diana(distances: Array, job: Job) -> Array:
    """Divisive analysis (Kaufman and Rousseeuw 1990): the widest cluster is split next, at its diameter."""
    count = len(distances)
    merges, step = np.empty((count - 1, 4)), count - 1
    waiting = [(-distances.max(), 0, 0, np.arange(count), distances)] if count > 1 else []
    while waiting:
        job.check()
        width, parent, side, rows, own = heapq.heappop(waiting)
        step -= 1
        merges[step, 2:] = -width, len(rows)
        if len(rows) < count:
            merges[parent, side] = count + step
        is_splinter = _splinter(own) if width else np.arange(len(rows)) < len(rows) // 2
        for side, part in enumerate(map(np.flatnonzero, (~is_splinter, is_splinter))):
            merges[step, side] = rows[part[0]]
            if len(part) > 1:
                among = own[np.ix_(part, part)]
                heapq.heappush(waiting, (-among.max(), step, side, rows[part], among))
    return merges


def _splinter(distances: Array) -> Array:
    """The furthest point leaves, and then whichever is nearer on average to those that left, for as long as one is."""
    to_all, count = distances.sum(axis=1), len(distances)
    has_left, to_leavers, leaver = np.zeros(count, bool), np.zeros(count), int(to_all.argmax())
    for size in range(1, count):
        has_left[leaver] = True
        to_leavers += distances[leaver]
        pulls = np.where(has_left, 0, (to_all - to_leavers) / max(count - size - 1, 1) - to_leavers / size)
        if pulls[leaver := int(pulls.argmax())] <= 0:
            break
    return has_left


def cut(merges: Array, k: int) -> Array:
    """Each point's cluster, as any number, before the last k - 1 merges."""
    count = len(merges) + 1
    tops = np.arange(2 * count - 1)
    for step, (one, other) in reversed(list(enumerate(merges[: count - k, :2].astype(int).tolist()))):
        tops[one] = tops[other] = tops[count + step]
    return tops[:count]
