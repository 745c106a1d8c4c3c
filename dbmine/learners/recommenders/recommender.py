"""Every method's model has one form: biases, plus a product of factors, plus what neighbours say."""

from dataclasses import dataclass

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.ratings.ranking import Scoring, best_by_factors, best_by_votes, score_cells
from dbmine.kernels.ratings.sparse import Sparse, nothing, transposed

_BLOCK = 2**22  # scores that make a part of the work
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Recommender:
    """With no ratings, the biases are 0 and the items' `popularity` stands in where nothing else speaks."""

    deviations: Sparse  # users by items
    popularity: Array  # the share of the users who have each item
    bounds: tuple[float, float] | None  # of the ratings, if there are any
    mean: float
    user_biases: Array
    item_biases: Array
    user_factors: Array
    item_factors: Array
    like_users: Sparse  # each one's neighbours
    like_items: Sparse
    shrinkage: float
    is_personal: bool = True  # or else the fallback is all that it has, and is marked only for unknown users
    by_appeal: bool = False  # lists go by that, and not by the expected rating alone

    @property
    def is_known(self) -> Array:
        """Whether there is anything to go by, for each user."""
        return np.diff(self.deviations.starts) + np.diff(self.like_users.starts) > 0

    def ranked(
        self, users: Array, top: int, repeats: bool, job: Job, barred: Array = _NONE
    ) -> tuple[Array, Array, Array]:
        """For each user and rank: the item or -1, its score, and whether it is a fallback."""
        top = max(min(top, len(self.popularity)), 1)
        job.need(len(users) * top * 120, "Give a lower TOP")
        items, scores = np.full((len(users), top), -1, np.int32), np.zeros((len(users), top))
        banned, model = nothing(len(self.user_biases)) if repeats else self.deviations, self._scoring()
        fallback = np.empty(0) if self.bounds else self.popularity - 2
        best_items = best_by_factors if self.item_factors.size else best_by_votes

        def rank(part: tuple[int, int]) -> None:
            own = slice(*part)
            best_items(model, users[own], barred, banned, fallback, items[own], scores[own])

        job.map(rank, self._blocks(len(users), job), progress=0.5)
        is_new = np.broadcast_to(~self.is_known[users, None], items.shape)
        if self.bounds:
            return items, scores.clip(*self.bounds), is_new
        return items, np.where(scores < 0, self.popularity[items], scores), is_new | (scores < 0) & self.is_personal

    def predicted(self, cells: Sparse, job: Job) -> Array:
        """The ratings that it expects in the cells of a matrix of the same shape."""
        assert self.bounds
        users, model, found = np.flatnonzero(np.diff(cells.starts)), self._scoring(), np.empty(len(cells.values))
        job.map(lambda part: score_cells(model, users[slice(*part)], cells, found), self._blocks(len(users), job))
        return found.clip(*self.bounds)

    def _blocks(self, users: int, job: Job) -> list[tuple[int, int]]:
        return spans(users, min(users, max(job.parts_for(users, 200), 1 + users * len(self.popularity) // _BLOCK)))

    def _scoring(self) -> Scoring:
        users, items = (
            np.pad(each, ((0, 0), (0, -each.shape[1] % 4))) for each in (self.user_factors, self.item_factors)
        )
        return Scoring(
            self.mean + self.user_biases,
            self.item_biases,
            users,
            np.ascontiguousarray(items.T),
            self.deviations,
            self.like_users,
            transposed(self.like_items, len(self.popularity)),
            self.shrinkage if self.bounds else 0.0,
            self.popularity if self.by_appeal else np.empty(0),
            np.argsort(-(self.item_biases if self.bounds and not self.by_appeal else self.popularity)),
            *(self.bounds or (0.0, 0.0)),
        )
