"""A user's score for every item, and the best of them. Only one user's scores are held at a time."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.ratings.sparse import Sparse


class Scoring(NamedTuple):
    """A deviation is a rating less the biases, or 1 where there are no ratings."""

    user_biases: Array  # with the mean
    item_biases: Array
    user_factors: Array  # [user, factor]
    item_factors: Array  # [factor, item]; a multiple of four factors
    deviations: Sparse  # users by items
    like_users: Sparse  # each user's neighbours
    like_items: Sparse  # for each item, those that have it as a neighbour
    shrinkage: float  # what is added to their weights to average them; 0 to sum them
    popularity: Array  # if lists go by appeal, or else empty
    lowest: float  # of the ratings
    highest: float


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
def _vote(model: Scoring, user: int, sums: Array, weights: Array) -> None:
    own, users, items = model.deviations, model.like_users, model.like_items
    for cell in range(own.starts[user], own.starts[user + 1]):
        for at in range(unsigned(items.starts[own.columns[cell]]), unsigned(items.starts[own.columns[cell] + 1])):
            sums[unsigned(items.columns[at])] += items.values[at] * np.float64(own.values[cell])
            weights[unsigned(items.columns[at])] += items.values[at]
    for cell in range(users.starts[user], users.starts[user + 1]):
        for at in range(unsigned(own.starts[users.columns[cell]]), unsigned(own.starts[users.columns[cell] + 1])):
            sums[unsigned(own.columns[at])] += users.values[cell] * np.float64(own.values[at])
            weights[unsigned(own.columns[at])] += users.values[cell]


@step
def _score(model: Scoring, user: int, scores: Array, products: Array, sums: Array, weights: Array) -> None:
    """`weights` gets those of the votes. `products` and `sums` are room for work, and are all 0 before and after."""
    own, items, bias = model.user_factors, model.item_factors, model.user_biases[user]
    for f in range(0, len(items), 4):
        a, b, c, d = own[user, f], own[user, f + 1], own[user, f + 2], own[user, f + 3]
        for item in range(len(scores)):
            products[item] += (
                a * items[f, item] + b * items[f + 1, item] + c * items[f + 2, item] + d * items[f + 3, item]
            )
    for item in range(len(scores)):
        scores[item], products[item] = model.item_biases[item] + bias + products[item], 0
    if len(model.like_users.values) or len(model.like_items.values):
        weights[:] = 0
        _vote(model, user, sums, weights)
        for item in range(len(scores)):
            scores[item] += sums[item] / (weights[item] + model.shrinkage) if model.shrinkage else sums[item]
            sums[item] = 0


@step
def _appeal(model: Scoring, scores: Array, weights: Array, appeal: Array) -> None:
    """How likely the user is to take an item up, times the square of how well they would rate it."""
    span = model.highest - model.lowest
    for item in range(len(scores)):
        liking = min(max(scores[item] - model.lowest, 0.0), span) / span if span else 1.0
        appeal[item] = model.popularity[item] * (weights[item] + model.shrinkage) * liking * liking


@kernel
def best_items(
    model: Scoring, users: Array, barred: Array, banned: Sparse, fallback: Array, best: Array, best_scores: Array
) -> None:
    """Each user's best items, but for those `barred` for all and `banned` for one.

    Any `fallback` stands in for scores that are not above 0.
    """
    width = len(model.item_biases)
    scores, products, sums, weights = np.zeros(width), np.zeros(width, np.float32), np.zeros(width), np.zeros(width)
    keys = np.zeros(width) if len(model.popularity) else scores
    for row, user in enumerate(users):
        _score(model, user, scores, products, sums, weights)
        for item in range(len(fallback)):
            scores[item] = scores[item] if scores[item] > 0 else fallback[item]
        if len(model.popularity):
            _appeal(model, scores, weights, keys)
        for item in barred:
            keys[item] = -np.inf
        for cell in range(banned.starts[user], banned.starts[user + 1]):
            keys[banned.columns[cell]] = -np.inf
        kept, kept_scores, size, least = best[row], best_scores[row], 0, -np.inf
        for item in range(width):
            if keys[item] > least:
                size = keep_best(kept, kept_scores, size, item, keys[item])
                least = kept_scores[size - 1] if size == len(kept) else least
        for at in range(size):
            kept_scores[at] = scores[kept[at]]


@kernel
def score_cells(model: Scoring, users: Array, cells: Sparse, found: Array) -> None:
    width = len(model.item_biases)
    scores, products, sums, weights = np.zeros(width), np.zeros(width, np.float32), np.zeros(width), np.zeros(width)
    for user in users:
        _score(model, user, scores, products, sums, weights)
        for cell in range(cells.starts[user], cells.starts[user + 1]):
            found[cell] = scores[cells.columns[cell]]
