"""Recommenders beside scikit-surprise and implicit, from a table of ratings to predictions or lists."""

import warnings

import numpy as np
import pyarrow as pa

import dbmine
from benchmarks.timing import best_time

_FILES = {"FilmTrust": "filmtrust_ratings", "MovieTweetings": "movietweetings_ratings"}
_NDCG = """
    SELECT avg(coalesce(gain, 0) / list_sum([1 / log2(place + 2) FOR place IN range(least(wanted, 10))]))
    FROM (SELECT who, count(*) AS wanted FROM test SEMI JOIN train USING (who) GROUP BY who)
    LEFT JOIN (SELECT who, sum(1 / log2(rank + 1)) AS gain FROM found SEMI JOIN test USING (who, item) GROUP BY who)
        USING (who)
"""


def planted(size):
    """Ratings of 10,000 items of unequal fame, 100 for each user, from 8 factors and noise."""
    rng = np.random.default_rng(0)
    who, item = np.arange(size) // 100, (10_000 * rng.random(size) ** 2).astype(np.int64)
    users, items = rng.normal(0, 0.5, (8, size // 100)), rng.normal(0, 0.5, (8, 10_000))
    rating = (
        3.2
        + items[0, item]
        + rng.normal(0, 0.6, size)
        + sum(a[who] * b[item] for a, b in zip(users, items, strict=True))
    )
    return pa.table({"who": who, "item": item, "rating": rating.round().clip(1, 5)})


def _surprise(db, method):
    import surprise

    train = db.sql("FROM train").df()
    reader = surprise.Reader(rating_scale=(train.rating.min(), train.rating.max()))
    options = {"name": "pearson_baseline", "user_based": method == "user_based"}
    model = (
        surprise.SVD(32, random_state=0)
        if method == "factorization"
        else surprise.KNNBaseline(sim_options=options, verbose=False)
    )
    model.fit(surprise.Dataset.load_from_df(train, reader).build_full_trainset())
    return np.sqrt(np.mean([(each.est - each.r_ui) ** 2 for each in model.test(db.sql("FROM test").fetchall())]))


def _ours(db, method):
    find = f"FIND RECOMMENDATIONS RELATED TO item PER who ACCORDING TO rating FROM train USING {method}"
    return db.sql(f"CREATE OR REPLACE MODEL m AS {find}; EVALUATE MODEL m ON test").fetchall()[1][1]


def by_implicit(db):
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    rows = db.sql("SELECT who, item FROM train").fetchnumpy()
    (users, who), (items, what) = (np.unique(rows[each], return_inverse=True) for each in ("who", "item"))
    matrix = csr_matrix((np.ones(len(who), np.float32), (who, what)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(32, regularization=30, alpha=5, iterations=10, random_state=0)
        model.fit(matrix, show_progress=False)
        best = model.recommend(np.arange(len(users)), matrix, N=10)[0]
    return pa.table(
        {"who": users.repeat(10), "item": items[best.ravel()], "rank": np.tile(np.arange(1, 11), len(users))}
    )


def _ndcg(db, found):
    db.connection.register("found", found)
    return db.sql(_NDCG).fetchall()[0][0]


def rows(data):
    """For each race: its name, our seconds and quality, and the peer's name, seconds and quality."""
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    sources = {
        name: f"SELECT user_id AS who, movie_id AS item, rating FROM '{data}/ratings/{file}.csv.gz'"
        for name, file in _FILES.items()
    }
    for name, source in (sources | {"10M generated": "FROM planted"}).items():
        if name not in _FILES:
            db.connection.register("planted", planted(10**7))
        for table, test in (("train", ">"), ("test", "=")):
            db.sql(f"""
                CREATE OR REPLACE TABLE {table} AS SELECT who, item, avg(rating) AS rating FROM ({source})
                WHERE hash(who * 1000003 + item) % 5 {test} 0 GROUP BY ALL
            """)
        methods = {"FilmTrust": ["item_based", "user_based"], "MovieTweetings": ["item_based"]}.get(name, [])
        runs = 3 if name in _FILES else 1
        for method in (*methods, "factorization"):
            ours, theirs = (
                best_time(lambda way=way, method=method: way(db, method), runs) for way in (_ours, _surprise)
            )
            yield f"{name}, {method}, RMSE", *ours, "scikit-surprise", *theirs
        lists = "FIND RECOMMENDATIONS RELATED TO item PER who FROM train USING factorization"
        ours, theirs = (
            best_time(lambda lists=lists: db.sql(lists).to_arrow_table(), runs),
            best_time(lambda: by_implicit(db), runs),
        )
        yield f"{name}, one-class, NDCG at 10", ours[0], _ndcg(db, ours[1]), "implicit", theirs[0], _ndcg(db, theirs[1])
