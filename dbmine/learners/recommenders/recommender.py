"""Every method's model has one form: biases, plus a product of factors, plus what neighbours say."""

from dataclasses import dataclass

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.ratings.ranking import Votes, add_votes, best_items
from dbmine.kernels.ratings.sparse import Sparse, nothing, transposed

_BLOCK = 2**19  # scores that a thread holds at a time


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
    is_personal: bool = True  # or else the fallback is all that it has, and is not marked as one

    @property
    def is_known(self) -> Array:
        """Whether there is anything to go by, for each user."""
        return np.diff(self.deviations.starts) + np.diff(self.like_users.starts) > 0

    def ranked(self, users: Array, top: int, repeats: bool, job: Job) -> tuple[Array, Array, Array]:
        """For each user and rank: the item or -1, its score, and whether it is a fallback."""
        top = max(min(top, len(self.popularity)), 1)
        job.need(len(users) * top * 120, "Give a lower TOP")
        items, scores = np.full((len(users), top), -1, np.int32), np.zeros((len(users), top))
        banned, votes = nothing(len(self.user_biases)) if repeats else self.deviations, self._votes()

        def rank(part: tuple[int, int]) -> None:
            own = slice(*part)
            block = self._scores(users[own], votes)
            if not self.bounds:
                block = np.where(block > 0, block, self.popularity - 2)
            best_items(block, users[own], banned, items[own], scores[own])

        job.map(rank, self._blocks(len(users)), progress=0.5)
        if self.bounds:
            is_fallback = np.broadcast_to(~self.is_known[users, None], items.shape)
            return items, scores.clip(*self.bounds), is_fallback & self.is_personal
        return items, np.where(scores < 0, self.popularity[items], scores), (scores < 0) & self.is_personal

    def predicted(self, cells: Sparse, job: Job) -> Array:
        """The ratings that it expects in the cells of a matrix of the same shape."""
        assert self.bounds
        users, votes, rows = np.flatnonzero(np.diff(cells.starts)), self._votes(), cells.rows
        found = np.empty(len(rows))

        def predict(part: tuple[int, int]) -> None:
            own = users[slice(*part)]
            span = slice(cells.starts[own[0]], cells.starts[own[-1] + 1])
            found[span] = self._scores(own, votes)[np.searchsorted(own, rows[span]), cells.columns[span]]

        job.map(predict, self._blocks(len(users)))
        return found.clip(*self.bounds)

    def _blocks(self, users: int) -> list[tuple[int, int]]:
        return spans(users, min(users, 1 + users * len(self.popularity) // _BLOCK))

    def _votes(self) -> Votes:
        like_items = transposed(self.like_items, len(self.popularity))
        return Votes(self.deviations, self.like_users, like_items, self.shrinkage if self.bounds else 0.0)

    def _scores(self, users: Array, votes: Votes) -> Array:
        scores: Array = self.item_biases + (self.mean + self.user_biases[users, None])
        if self.item_factors.shape[1]:
            scores += self.user_factors[users] @ self.item_factors.T
        if len(self.like_users.values) or len(self.like_items.values):
            add_votes(votes, users, scores)
        return scores
