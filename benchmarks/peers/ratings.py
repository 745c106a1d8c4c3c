"""Peers for recommendations: ten new items for each user. None fits biases, so they do less."""

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from benchmarks import recommending
from benchmarks.peers.reading import by_query

_TOP, _NEIGHBOURS, _BLOCK = 10, 100, 1000


def _ranking(name, scorer):
    """`scorer` gives two matrices whose product is the scores of users by items."""

    def peer(db, _):
        rows = db.connection.sql("FROM train").to_arrow_table().to_pandas(strings_to_categorical=True)
        ratings = sparse.csr_matrix((rows["rating"], (rows["who"].cat.codes, rows["item"])))
        left, right = scorer(ratings, rows, db)
        blocks = (slice(at, at + _BLOCK) for at in range(0, ratings.shape[0], _BLOCK))
        return [_best(left[block] @ right, ratings[block]) for block in blocks]

    return name, peer


def _best(scores, known):
    costs = -(scores.toarray() if sparse.issparse(scores) else scores)
    costs[known.nonzero()] = np.inf
    best = costs.argpartition(_TOP)[:, :_TOP]
    return np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(), 1)


def _similarities(ratings):
    model = CosineRecommender(_NEIGHBOURS)
    model.fit(ratings, show_progress=False)
    return model.similarity


def _by_items(ratings, *_):
    return ratings, _similarities(ratings)


def _by_users(ratings, *_):
    return _similarities(ratings.T.tocsr()), ratings


def _by_both(ratings, *_):
    lefts, rights = zip(_by_items(ratings), _by_users(ratings), strict=True)
    return sparse.hstack(lefts, "csr"), sparse.vstack(rights, "csr")


def _by_content(ratings, rows, _):
    """With one category for an item, a user's ridge regression is a shrunken mean for each."""
    genres = sparse.csr_matrix((np.ones(len(rows), bool), (rows["item"], rows["genre"].cat.codes))).toarray() * 1.0
    return ratings @ genres / ((ratings != 0) @ genres + 1), genres.T


def _by_trust(ratings, rows, db):
    users = rows["who"].cat.categories
    pairs = [users.get_indexer(each) for each in db.connection.sql("FROM trusts").fetchnumpy().values()]
    trust = sparse.csr_matrix((np.full(len(pairs[0]), 0.1), pairs), (len(users), len(users)))
    return trust + 2.5 * trust @ trust, ratings


_POPULAR = """
    WITH ranked AS (SELECT item, sum(rating) AS score FROM train GROUP BY item ORDER BY score DESC LIMIT 100),
        lists AS (SELECT list(item ORDER BY score DESC) AS best FROM ranked)
    SELECT who, unnest([each FOR each IN best IF each NOT IN seen][:10])
    FROM (SELECT who, list(item) AS seen FROM train GROUP BY who), lists
"""
RECOMMENDERS = {
    "item_based": _ranking("implicit", _by_items),
    "user_based": _ranking("implicit", _by_users),
    "hybrid": _ranking("implicit", _by_both),
    "content": _ranking("SciPy", _by_content),
    "trust": _ranking("SciPy", _by_trust),
    "popularity": by_query(_POPULAR),
    "factorization": ("implicit", lambda db, _: recommending.by_implicit(db)),
}
