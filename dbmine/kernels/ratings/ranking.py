"""The best items for each user, by factors or by votes. Only one user's scores are held at a time."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.ratings.sparse import Sparse

_SUM, _WEIGHT = 0, 1  # of an item's votes, side by side for the cache's sake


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
    order: Array  # the items by falling popularity, or by falling bias if lists go by the expected rating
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
def _vote(model: Scoring, user: int, votes: Array, voted: Array) -> int:
    """Adds to each item's votes, which begin at 0. Gives the number of items that it has listed in `voted`."""
    own, count = model.deviations, 0
    for cell in range(own.starts[user], own.starts[user + 1]):
        count = _spread(model.like_items, own.columns[cell], own.values[cell], True, votes, voted, count)
    near = model.like_users
    for cell in range(near.starts[user], near.starts[user + 1]):
        count = _spread(own, near.columns[cell], near.values[cell], False, votes, voted, count)
    return count


@step
def _spread(cells: Sparse, row: int, factor: float, are_weights: bool, votes: Array, voted: Array, count: int) -> int:
    """A vote is a similarity times a deviation. The cells hold one of those, and `factor` is the other."""
    for at in range(unsigned(cells.starts[row]), unsigned(cells.starts[row + 1])):
        item = unsigned(cells.columns[at])
        voted[unsigned(count)] = item
        count += votes[item, _WEIGHT] == 0
        votes[item, _SUM] += np.float64(factor) * cells.values[at]
        votes[item, _WEIGHT] += cells.values[at] if are_weights else factor
    return count


@step
def _product(model: Scoring, user: int, scores: Array, products: Array) -> None:
    """Every item's score by factors. `products` is room for work, and is all 0 before and after."""
    own, items, bias = model.user_factors, model.item_factors, model.user_biases[user]
    for f in range(0, len(items), 4):
        a, b, c, d = own[user, f], own[user, f + 1], own[user, f + 2], own[user, f + 3]
        for item in range(len(scores)):
            products[item] += (
                a * items[f, item] + b * items[f + 1, item] + c * items[f + 2, item] + d * items[f + 3, item]
            )
    for item in range(len(scores)):
        scores[item], products[item] = model.item_biases[item] + bias + products[item], 0


@step
def _voted(model: Scoring, user: int, item: int, total: float, weight: float) -> float:
    """An item's score by its votes."""
    votes = total / (weight + model.shrinkage) if model.shrinkage else total
    return float(model.item_biases[item] + model.user_biases[user] + votes)


@step
def _appeal(model: Scoring, item: int, score: float, weight: float) -> float:
    """How likely the user is to take an item up, times the square of how well they would rate it."""
    span = model.highest - model.lowest
    liking = min(max(score - model.lowest, 0.0), span) / span if span else 1.0
    return float(model.popularity[item] * (weight + model.shrinkage) * liking * liking)


@kernel
def best_by_factors(
    model: Scoring, users: Array, barred: Array, banned: Sparse, fallback: Array, best: Array, best_scores: Array
) -> None:
    """Each user's best items, but for those `barred` for all and `banned` for one.

    Any `fallback` stands in for scores that are not above 0.
    """
    width = len(model.item_biases)
    scores, products = np.zeros(width), np.zeros(width, np.float32)
    keys = np.zeros(width) if len(model.popularity) else scores
    for row, user in enumerate(users):
        _product(model, user, scores, products)
        for item in range(len(fallback)):
            scores[item] = scores[item] if scores[item] > 0 else fallback[item]
        for item in range(len(model.popularity)):
            keys[item] = _appeal(model, item, scores[item], 0.0)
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


@step
def _judged(model: Scoring, user: int, item: int, total: float, weight: float, fallback: Array) -> tuple[float, float]:
    """Its score, and what it is ranked by."""
    score = _voted(model, user, item, total, weight)
    score = fallback[item] if len(fallback) and score <= 0 else score
    return score, _appeal(model, item, score, weight) if len(model.popularity) else score


@kernel
def best_by_votes(
    model: Scoring, users: Array, barred: Array, banned: Sparse, fallback: Array, best: Array, best_scores: Array
) -> None:
    """The same with no factors. Items with no vote are tried in an order in which none after some one can be listed."""
    width, highest_bias, is_by_appeal = len(model.item_biases), model.item_biases.max(), len(model.popularity) > 0
    votes, voted = np.zeros((width, 2)), np.empty(width + 1, np.int32)
    closed = np.full(width, -1)  # to the rows of `users` up to this
    closed[barred] = len(users)
    order = model.order[closed[model.order] < 0]
    for row, user in enumerate(users):
        for item in banned.columns[banned.starts[user] : banned.starts[user + 1]]:
            closed[item] = max(closed[item], row)
        count = _vote(model, user, votes, voted)
        kept, keys, size, least = best[row], best_scores[row], 0, -np.inf
        for at in range(unsigned(count)):
            item = unsigned(voted[at])
            if is_by_appeal and model.popularity[item] * (votes[item, _WEIGHT] + model.shrinkage) < least:
                continue
            key = _judged(model, user, item, votes[item, _SUM], votes[item, _WEIGHT], fallback)[1]
            if key >= least and closed[item] < row:
                size = keep_best(kept, keys, size, voted[at], key)
                least = keys[size - 1] if size == len(kept) else least
        for item in order:
            key = _judged(model, user, item, 0.0, 0.0, fallback)[1]
            if (_appeal(model, item, highest_bias + model.user_biases[user], 0.0) if is_by_appeal else key) < least:
                break
            if key >= least and closed[item] < row and not votes[item, _WEIGHT]:
                size = keep_best(kept, keys, size, item, key)
                least = keys[size - 1] if size == len(kept) else least
        for at in range(size):
            keys[at] = _judged(model, user, kept[at], votes[kept[at], _SUM], votes[kept[at], _WEIGHT], fallback)[0]
        for item in voted[:count]:
            votes[item, _SUM] = votes[item, _WEIGHT] = 0


@kernel
def score_cells(model: Scoring, users: Array, cells: Sparse, found: Array) -> None:
    width = len(model.item_biases)
    votes, voted = np.zeros((width, 2)), np.empty(width + 1, np.int32)
    for user in users:
        count = _vote(model, user, votes, voted)
        for cell in range(cells.starts[user], cells.starts[user + 1]):
            item = cells.columns[cell]
            found[cell] = _voted(model, user, item, votes[item, _SUM], votes[item, _WEIGHT])
            for factor in range(len(model.item_factors)):
                found[cell] += model.user_factors[user, factor] * model.item_factors[factor, item]
        for item in voted[:count]:
            votes[item, _SUM] = votes[item, _WEIGHT] = 0
