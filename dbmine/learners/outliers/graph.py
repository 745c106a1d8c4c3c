"""How central points are on the graph of their nearest neighbours.

`targets` and `weights` are [point, edge]. `order` has the points such that near ones are mostly together, as in a k-d
tree, which keeps a round's reads in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbmine.kernels.job import Array, Job, spans

_RESTART = 0.15
_WALK_ROUNDS = 26  # each leaves 0.56 of the error
_ROUNDS = 60
_GRAIN = 100_000  # edges


def visits(targets: Array, weights: Array, order: Array, job: Job) -> Array:
    """Of a walk that takes edges either way, and now and then starts again anywhere (Moonesinghe and Tan 2006).

    Chebyshev's weights speed up the rounds (Golub and Varga 1961).
    """
    edges = _edges(targets, weights, order)
    along, shares = _product(edges + edges.T, job), np.ones(len(order))
    degrees, before, pace = along(shares), shares, 2.0
    for turn in range(_WALK_ROUNDS):
        after = _RESTART + (1 - _RESTART) * along(shares / degrees)
        if turn:
            pace = 1 / (1 - (1 - _RESTART) ** 2 * pace / 4)
            after = before + pace * (after - before)
        before, shares = shares, after
    return shares[np.argsort(order)]


def proximities(targets: Array, weights: Array, order: Array, job: Job) -> Array:
    """A point's centrality comes from the centre-proximity of those that point to it, and that from the centrality of
    those it points to (Bae et al. 2012)."""
    edges, shares = _edges(targets, weights, order), np.ones(len(order))
    forth, back = _product(edges, job), _product(edges.T.tocsr(), job)
    outs, ins = forth(shares), np.maximum(back(shares), 1e-300)
    for _ in range(_ROUNDS):
        shares = forth(back(shares / outs) / ins)
    return shares[np.argsort(order)]


def _edges(targets: Array, weights: Array, order: Array) -> Any:
    from scipy import sparse

    kind = np.int32 if targets.size < 2**31 else np.int64
    columns = np.argsort(order).astype(kind).take(targets.take(order, axis=0)).ravel()
    offsets = np.arange(len(order) + 1, dtype=kind) * targets.shape[1]
    return sparse.csr_array((weights.take(order, axis=0).ravel(), columns, offsets), (len(order),) * 2)


def _product(matrix: Any, job: Job) -> Callable[[Array], Array]:
    """Each thread has some of the rows."""
    parts = [matrix[begin:end] for begin, end in spans(matrix.shape[0], job.parts_for(matrix.nnz, _GRAIN))]
    return lambda vector: np.concatenate(job.map(lambda part: part @ vector, parts))
