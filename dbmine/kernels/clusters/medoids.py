"""Partitioning around medoids (Kaufman and Rousseeuw 1990), with the swaps of Schubert and Rousseeuw (2021)."""

import numpy as np

from dbmine.kernels.jit import reordering, step, unsigned
from dbmine.kernels.job import Array


@reordering
def pam(distances: Array, k: int, stop: Array) -> Array:
    """Medoids that no one swap improves. At least k of the points differ."""
    count, medoids = len(distances), np.zeros(k, np.int64)
    nearest, second, labels = np.full(count, np.inf), np.empty(count), np.empty(count, np.int64)
    for size in range(k):
        least = np.inf
        for candidate in range(count * (not stop[0])):
            total = 0.0
            for row in range(count):
                total += min(nearest[row], distances[candidate, row])
            if total < least and nearest[candidate] > 0:
                least, medoids[size] = total, candidate
        for row in range(count):
            nearest[row] = min(nearest[row], distances[medoids[size], row])
    total, changes = _assign(distances, medoids, nearest, second, labels), np.empty(k)
    candidate, in_vain, losses = 0, 0, np.empty(count)
    while in_vain < count and not stop[0]:
        gain = 0.0  # of the rows that would come to the candidate, whichever medoid goes
        for row in range(count):
            own = distances[candidate, row]
            gain += max(nearest[row] - own, 0.0)
            losses[row] = max(min(own, second[row]) - nearest[row], 0.0)  # if its own goes
        changes[:] = 0
        for row in range(count):
            changes[unsigned(labels[row])] += losses[row]
        leaving, in_vain = np.argmin(changes), in_vain + 1
        if gain - changes[leaving] > 1e-12 * total:
            medoids[leaving], in_vain = candidate, 0
            total = _assign(distances, medoids, nearest, second, labels)
        candidate = (candidate + 1) % count
    return medoids


@step
def _assign(distances: Array, medoids: Array, nearest: Array, second: Array, labels: Array) -> float:
    nearest[:], second[:], labels[:], total = np.inf, np.inf, 0, 0.0
    for label, medoid in enumerate(medoids):
        for row in range(len(nearest)):
            own, before = distances[unsigned(medoid), row], nearest[row]
            labels[row] = label if own < before else labels[row]
            nearest[row], second[row] = min(own, before), min(second[row], max(own, before))
    for own in nearest:
        total += own
    return total
