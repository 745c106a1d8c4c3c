"""The methods. Each begins with the biases, and adds neighbours or factors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.ratings.factors import solve
from dbmine.kernels.ratings.neighbours import nearest
from dbmine.kernels.ratings.sparse import Sparse, as_scipy, by_rows, nothing, transposed
from dbmine.learners.recommenders.recommender import Recommender

_USER_PENALTY, _ITEM_PENALTY = 3, 3  # ratings at the mean that each bias begins with
_CONFIDENCE = 4.0  # what a purchase weighs beyond an empty cell
_TRUST, _SECOND_HAND = 0.1, 0.25  # the similarity that trust is worth, and the share of it that is passed on
_ZEROS = 2  # that are injected for each rating


@dataclass(frozen=True)
class Lesson:
    cells: Sparse  # users by items: the ratings, or ones
    items: int
    is_rated: bool
    settings: Mapping[str, Any]
    job: Job
    features: Any = None  # SciPy's matrix of items by the values of their attributes
    trust: Any = None  # and of users by those whom they trust

    @property
    def users(self) -> int:
        return len(self.cells.starts) - 1


def biases(lesson: Lesson) -> Recommender:
    cells, users, items = lesson.cells, lesson.users, lesson.items
    rows, counts = cells.rows, np.bincount(cells.columns, minlength=items)
    mean, by_user, by_item, bounds = 0.0, np.zeros(users), np.zeros(items), None
    if lesson.is_rated:
        ratings = cells.values.astype(float)
        mean, bounds = float(ratings.mean()), (float(ratings.min()), float(ratings.max()))
        matrix = as_scipy(cells._replace(values=np.ones(len(rows))), items)
        user_sums, item_sums = (
            np.bincount(rows, ratings - mean, users),
            np.bincount(cells.columns, ratings - mean, items),
        )
        for _ in range(10):
            by_item = (item_sums - by_user @ matrix) / (counts + _ITEM_PENALTY)
            by_user = (user_sums - matrix @ by_item) / (np.diff(cells.starts) + _USER_PENALTY)
        cells = cells._replace(values=(ratings - mean - by_user[rows] - by_item[cells.columns]).astype(np.float32))
    factors = np.empty((users, 0), np.float32), np.empty((items, 0), np.float32)
    popularity = counts / max(int(np.count_nonzero(np.diff(cells.starts))), 1)
    return Recommender(
        cells,
        popularity,
        bounds,
        mean,
        by_user,
        by_item,
        *factors,
        nothing(users),
        nothing(items),
        lesson.settings["shrinkage"],
        by_appeal=lesson.is_rated and lesson.settings["by_appeal"],
    )


def similar(lesson: Lesson, base: Recommender, of_items: bool) -> Sparse:
    settings = lesson.settings
    is_pearson = lesson.is_rated and settings["similarity"] != "cosine"
    cells, width = base.deviations if is_pearson else lesson.cells, lesson.items
    if of_items:
        cells, width = transposed(cells, width), lesson.users
    significance = settings["significance"] or (50 if lesson.is_rated else 10)
    return nearest(cells, width, settings["neighbors"], significance, is_pearson, lesson.job)


def _by_neighbours(lesson: Lesson, users: bool, items: bool) -> Recommender:
    base = biases(lesson)
    return replace(
        base,
        like_users=similar(lesson, base, of_items=False) if users else base.like_users,
        like_items=similar(lesson, base, of_items=True) if items else base.like_items,
    )


def _trusted(lesson: Lesson) -> Sparse:
    """Those whom a user trusts, and less so those whom they trust."""
    direct = lesson.trust
    lesson.job.need((direct @ direct.sum(axis=1)).sum() * 40, "Use fewer links of trust")
    reach = (direct + _SECOND_HAND * ((direct @ direct > 0) > direct)).tocoo()
    reach.data[reach.row == reach.col] = 0
    reach.eliminate_zeros()
    return by_rows(reach * _TRUST)


def _standardized(base: Recommender) -> tuple[Sparse, float]:
    """So that a penalty means the same on any scale of ratings."""
    cells = base.deviations
    scale = float(np.sqrt(np.square(cells.values, dtype=float).mean())) or 1.0
    return cells._replace(values=cells.values / np.float32(scale)), scale


def _factorized(lesson: Lesson) -> Recommender:
    base, settings, job = biases(lesson), lesson.settings, lesson.job
    width, penalty, pull = settings["factors"], settings["penalty"] or (14 if lesson.is_rated else 30), settings["pull"]
    job.need((lesson.users + lesson.items) * width * 16, "Set fewer factors")
    cells, scale = _standardized(base)
    flipped, confidence = transposed(cells, lesson.items), 0 if lesson.is_rated else _CONFIDENCE
    users = np.zeros((lesson.users, width), np.float32)
    items = np.random.default_rng(settings["seed"]).normal(0, 0.1, (lesson.items, width)).astype(np.float32)
    items[base.popularity == 0] = 0
    if pull:
        near = as_scipy(similar(lesson, base, False) if lesson.trust is None else _trusted(lesson), lesson.users)
        near = near / np.maximum(near.sum(axis=1), 1e-9)[:, None]
    for _ in job.rounds(settings["iterations"]):
        solve(cells, users, items, penalty + pull, confidence, pull * (near @ users) if pull else None, 3, job)
        solve(flipped, items, users, penalty, confidence, None, 3, job)
    return replace(base, user_factors=users * np.float32(scale), item_factors=items)


def _by_content(lesson: Lesson) -> Recommender:
    """An item's factors are its attributes, weighted by TF-IDF, and each user's are a ridge regression on those."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    base, width = biases(lesson), lesson.settings["factors"]
    if not lesson.features.nnz:
        return base
    features = TfidfTransformer().fit_transform(lesson.features)
    if features.shape[1] > width:
        features = features @ randomized_svd(features, width, random_state=lesson.settings["seed"])[2].T
    items = np.ascontiguousarray(features if isinstance(features, np.ndarray) else features.toarray(), np.float32)
    users, (cells, scale) = np.zeros((lesson.users, items.shape[1]), np.float32), _standardized(base)
    confidence = 0 if lesson.is_rated else _CONFIDENCE
    solve(cells, users, items, lesson.settings["penalty"] or 5, confidence, None, 20, lesson.job)
    return replace(base, user_factors=users * np.float32(scale), item_factors=items)


def _with_zeros(lesson: Lesson) -> Recommender:
    """After Hwang and others 2016. Of two unrated items drawn at random, the less suitable gets the lowest rating."""
    cells, rng = lesson.cells, np.random.default_rng(lesson.settings["seed"])
    lesson.job.need(len(cells.values) * _ZEROS * 150, "Use fewer ratings")
    taste = _factorized(replace(lesson, cells=cells._replace(values=np.ones_like(cells.values)), is_rated=False))
    users = cells.rows.repeat(_ZEROS).astype(np.int64)
    drawn = rng.integers(lesson.items, size=(2, len(users)))
    liking = np.zeros(drawn.shape, np.float32)
    for of_users, of_items in zip(taste.user_factors.T, taste.item_factors.T, strict=True):
        liking += of_users[users] * of_items[drawn]
    rated = cells.rows.astype(np.int64) * lesson.items + cells.columns
    zeros = np.setdiff1d(users * lesson.items + np.where(liking[0] < liking[1], *drawn), rated)
    values = np.append(cells.values, np.full(len(zeros), cells.values.min()))
    injected = matrix_of(*np.divmod(np.append(rated, zeros), lesson.items), values, lesson.users, lesson.items)
    return replace(_factorized(replace(lesson, cells=injected)), deviations=biases(lesson).deviations)


def matrix_of(rows: Array, columns: Array, values: Array, height: int, width: int) -> Sparse:
    """A cell that comes several times has their mean."""
    from scipy.sparse import coo_array

    sums = coo_array((values.astype(float) + 1j, (rows, columns)), (height, width)).tocsr()  # and counts, in one pass
    sums.data = sums.data.real / sums.data.imag
    return by_rows(sums)


FITS: Mapping[str, Callable[[Lesson], Recommender]] = {
    "factorization": _factorized,
    "item_based": lambda lesson: _by_neighbours(lesson, users=False, items=True),
    "user_based": lambda lesson: _by_neighbours(lesson, users=True, items=False),
    "hybrid": lambda lesson: _by_neighbours(lesson, users=True, items=True),
    "popularity": lambda lesson: replace(biases(lesson), is_personal=False),
    "content": _by_content,
    "trust": lambda lesson: replace(biases(lesson), like_users=_trusted(lesson)),
    "zero_injection": _with_zeros,
}
