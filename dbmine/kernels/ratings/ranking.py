"""A user's score for every item, and the best of them. Only one user's scores are held at a time."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.ratings.sparse import Sparse


class Votes(NamedTuple):
    """What neighbours say. A deviation is a rating less the biases, or 1 where there are no ratings."""

    deviations: Sparse  # users by items
    like_users: Sparse  # each user's neighbours
    like_items: Sparse  # for each item, those that have it as a neighbour
    shrinkage: float  # what is added to their weights to average them; 0 to sum them


@step
def keep_best(best: Array, scores: Array, size: int, candidate: int, score: float | np.float32) -> int:
    """Insert into a list that is best first, where the lower number wins a tie. Gives its new size."""
    at = size
    while at and (score > scores[at - 1] or (score == scores[at - 1] and candidate < best[at - 1])):
        if at < len(best):
            best[at], scores[at] = best[at - 1], scores[at - 1]
        at -= 1
    if at < len(best):
        best[at], scores[at] = candidate, score
    return min(size + 1, len(best))


@step
def _vote(votes: Votes, user: int, sums: Array, weights: Array) -> None:
    own, users, items = votes.deviations, votes.like_users, votes.like_items
    for cell in range(own.starts[user], own.starts[user + 1]):
        for at in range(unsigned(items.starts[own.columns[cell]]), unsigned(items.starts[own.columns[cell] + 1])):
            sums[unsigned(items.columns[at])] += items.values[at] * np.float64(own.values[cell])
            weights[unsigned(items.columns[at])] += items.values[at]
    for cell in range(users.starts[user], users.starts[user + 1]):
        for at in range(unsigned(own.starts[users.columns[cell]]), unsigned(own.starts[users.columns[cell] + 1])):
            sums[unsigned(own.columns[at])] += users.values[cell] * np.float64(own.values[at])
            weights[unsigned(own.columns[at])] += users.values[cell]


@kernel
def add_votes(votes: Votes, users: Array, scores: Array) -> None:
    """scores[row, item] gets what the neighbours of users[row] say."""
    sums, weights = np.zeros(scores.shape[1]), np.zeros(scores.shape[1])
    for row, user in enumerate(users):
        _vote(votes, user, sums, weights)
        for item in range(len(sums)):
            scores[row, item] += sums[item] / (weights[item] + votes.shrinkage) if votes.shrinkage else sums[item]
            sums[item] = weights[item] = 0


@kernel
def best_items(scores: Array, users: Array, banned: Sparse, best: Array, best_scores: Array) -> None:
    """Each row's best items that are not banned for its user. Places that are left stay as they are."""
    for row, user in enumerate(users):
        for cell in range(banned.starts[user], banned.starts[user + 1]):
            scores[row, banned.columns[cell]] = -np.inf
        own, kept, kept_scores, size, least = scores[row], best[row], best_scores[row], 0, -np.inf
        for item in range(len(own)):
            if own[item] > least:
                size = keep_best(kept, kept_scores, size, item, own[item])
                least = kept_scores[size - 1] if size == len(kept) else least
