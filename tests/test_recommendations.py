"""Recommenders, against dense arithmetic, and the kernel's scores against those of SQL."""

import numpy as np
import pytest
from conftest import stock

import dbmine

RATED = "RELATED TO item PER who ACCORDING TO rating FROM t"
METHODS = ["item_based", "user_based", "hybrid", "factorization", "popularity", "content", "trust", "zero_injection"]
TABLES = """
    CREATE TABLE t AS
    SELECT who, 'i' || lpad(i::VARCHAR, 2, '0') AS item, i % 3 AS genre, 1 + (who % 3 = i % 3)::INTEGER * 2 + hash(who * 99 + i + 7) % 200 / 100 AS rating
    FROM range(30) a(who), range(20) b(i) WHERE hash(who * 20 + i) % 10 < 3 + 3 * (who % 3 = i % 3)::INTEGER;
    CREATE TABLE links AS SELECT who, (who + 3) % 30 AS other FROM range(30) a(who)
"""


def find(method, is_rated=True, more=""):
    rows = RATED.replace("item", "item, genre" if method == "content" else "item").replace(
        "ACCORDING TO rating" * (not is_rated), "", not is_rated
    )
    settings = {"trust": "WITH trust 'links'", "factorization": "WITH penalty 3", "zero_injection": "WITH penalty 3"}
    return f"FIND RECOMMENDATIONS {rows} USING {method} {settings.get(method, '')} {more}"


@pytest.fixture
def shop(db):
    db.sql(TABLES)
    return db


def dense(db, query):
    matrix = np.full((30, 20), np.nan)
    for who, item, value in db.sql(query).fetchall():
        matrix[who, int(item[1:])] = value
    return matrix


def parts(db, kind, columns="value"):
    return db.sql(f"SELECT {columns} FROM (DESCRIBE MODEL m) WHERE kind = '{kind}' ORDER BY who, what").fetchall()


def pearson(rows):
    known, rows = np.isfinite(rows) * 1.0, np.nan_to_num(rows)
    squares = rows**2 @ known.T
    found = rows @ rows.T / np.sqrt(np.maximum(squares * squares.T, 1e-30)) * np.minimum(known @ known.T / 5, 1)
    return np.maximum(found, 0) * (1 - np.eye(len(rows)))


@pytest.mark.parametrize(
    ("method", "items", "users"), [("item_based", 1, 0), ("user_based", 0, 1), ("hybrid", 1, 1), ("trust", 0, 0)]
)
def test_neighbours_with_ratings(shop, method, items, users):
    ratings = dense(shop, "SELECT who, item, rating FROM t")
    who, what = np.nonzero(known := np.isfinite(ratings))
    design, mean = np.hstack([np.eye(30)[who], np.eye(20)[what]]), np.nanmean(ratings)
    biases = np.linalg.solve(design.T @ design + 3 * np.eye(50), design.T @ (ratings[known] - mean))
    base = mean + biases[:30, None] + biases[30:]
    deviations, of_items, of_users = (
        np.nan_to_num(ratings - base),
        items * pearson((ratings - base).T),
        users * pearson(ratings - base),
    )
    if method == "trust":
        of_users = 0.1 * np.roll(np.eye(30), 3, axis=1) + 0.025 * np.roll(np.eye(30), 6, axis=1)
    more = "WITH significance 5" * (method != "trust")
    expected = base + (deviations @ of_items + of_users @ deviations) / (known @ of_items + of_users @ known + 0.5)
    found = dense(shop, f"SELECT who, item, score FROM ({find(method, more=more)} TOP 20)")
    assert (np.isnan(found) == known).all()
    assert found[~known] == pytest.approx(expected.clip(np.nanmin(ratings), np.nanmax(ratings))[~known], abs=5e-3)


def test_neighbours_without_ratings(shop):
    has = np.isfinite(dense(shop, "SELECT who, item, rating FROM t")) * 1.0
    cosines = has.T @ has / np.sqrt(np.outer(has.sum(0), has.sum(0))) * (1 - np.eye(20))
    found = dense(
        shop, f"SELECT who, item, score FROM ({find('item_based', False, 'WITH significance 1, repeats true TOP 20')})"
    )
    assert found == pytest.approx(has @ cosines, rel=1e-5)


@pytest.mark.parametrize("is_rated", [True, False])
def test_factors_solve_their_equations(shop, is_rated):
    shop.sql(f"CREATE MODEL m AS {find('factorization', is_rated, 'WITH factors 3, iterations 60')}")
    users, items = (np.array(parts(shop, kind, "factors"))[:, 0] for kind in ("user", "item"))
    cells = dense(shop, "SELECT who, what, value FROM (DESCRIBE MODEL m) WHERE kind = 'deviation'")
    scale = np.sqrt(np.nanmean(cells**2))
    weights, users = np.isfinite(cells) * (1 if is_rated else 4) + (not is_rated), users / scale
    assert np.abs(items).max() > 0.3
    for item, own in enumerate(items):
        weighted = users.T * weights[:, item]
        assert own == pytest.approx(
            np.linalg.solve(weighted @ users + 3 * np.eye(3), weighted @ np.nan_to_num(cells[:, item] / scale)),
            abs=1e-3,
        )


@pytest.mark.parametrize(
    ("method", "is_rated"), [(each, True) for each in METHODS] + [(each, False) for each in METHODS[:-1]]
)
def test_a_model_scores_as_the_statement_does(shop, method, is_rated):
    shop.sql(f"CREATE MODEL m AS {find(method, is_rated, 'WITH reasons true')}")
    found = shop.sql(find(method, is_rated, "WITH reasons true TOP 20")).fetchall()
    applied = shop.sql("APPLY MODEL m TO (SELECT DISTINCT who FROM t) TOP 20 WITH reasons true").fetchall()
    assert {row[:2]: (pytest.approx(row[2], abs=1e-5), *row[4:]) for row in found} == {
        row[:2]: (row[2], *row[4:]) for row in applied
    }
    assert [row[2] for row in applied] == pytest.approx([row[2] for row in found], abs=1e-5)
    shop.sql(f"CREATE TABLE pairs AS SELECT who, item FROM ({find(method, is_rated, 'TOP 20')})")
    assert [row[2] for row in shop.sql("FROM apply_m('pairs')").fetchall()] == pytest.approx(
        [row[2] for row in found], abs=1e-5
    )


@pytest.mark.parametrize("method", [each for each in METHODS if each not in ("popularity", "trust")])
def test_the_planted_taste_is_found_whatever_the_order(runner, method):
    runner.setup(TABLES.replace("range(30)", "range(300)").replace("range(20)", "range(60)").replace("* 20", "* 60"))
    found = runner.rows(find(method, more="TOP 1"))
    assert np.mean([who % 3 == int(item[1:]) % 3 for who, item, *_ in found]) > 0.6
    runner.setup(
        "SET threads = 1; SET default_order = 'desc'; CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(rating)"
    )
    assert runner.rows(find(method, more="TOP 1")) == found


def test_cold_start(tmp_path):
    with dbmine.connect(tmp_path / "a.duckdb") as db:
        db.sql(f"""
            CREATE TABLE t AS FROM (VALUES (1,'fig',5),(1,'rye',3),(2,'fig',4),(2,'oat',1),(3,'fig',5),(3,'rye',2)) v(who, item, rating);
            CREATE MODEL m AS FIND RECOMMENDATIONS {RATED};
            CREATE TABLE asked AS FROM (VALUES ('1'), ('1.4'), ('99')) v(who)
        """)
        assert db.sql("APPLY MODEL m TO (SELECT 99 AS who, 'tea' AS item)").fetchall() == [
            (99, "tea", pytest.approx(10 / 3), True)
        ]
        [mae, _] = db.sql("EVALUATE MODEL m ON (SELECT 99 AS who, 'tea' AS item, 5 AS rating)").fetchall()
        assert mae == ("mae", pytest.approx(5 / 3), pytest.approx(5 / 3))
    found = stock(tmp_path / "a.duckdb", "SELECT who, item, is_fallback FROM apply_m('asked', top := 5)")
    new = [(who, item, True) for who in ("1.4", "99") for item in ("fig", "rye", "oat")]
    assert [tuple(row.values()) for row in found] == [("1", "oat", False), *new]


def test_repeated_rows_missing_values_and_groups(runner):
    runner.setup(
        "CREATE TABLE t AS FROM (VALUES ('a', 1, 'x', 1), ('a', 1, 'x', 5), ('a', 2, NULL, NULL), ('b', 2, 'y', 4), ('b', 3, 'y', 'nan'::DOUBLE), ('c', 4, NULL, 1)) v(g, who, item, rating)"
    )
    assert runner.rows(f"FIND RECOMMENDATIONS {RATED} FOR EACH g") == [
        ("a", 2, "x", 3, 1, True),
        ("b", 3, "y", 4, 1, True),
    ]
    assert "3 of the rows" in runner.notices[0]
    assert (
        runner.rows(f"FIND RECOMMENDATIONS {RATED} WHERE false")
        == runner.rows(f"EVALUATE FIND RECOMMENDATIONS {RATED} WHERE g = 'b'")
        == []
    )
    lists = "(VALUES (1, ['x', 'y']), (2, ['x']), (3, []), (4, ['z'])) v(who, items)"
    found = runner.rows(f"FIND RECOMMENDATIONS RELATED TO items PER who FROM {lists} WITH reasons true TOP 1")
    assert [(row[1], *row[4:]) for row in found] == [
        ("z", True, None),
        ("y", False, "because you liked x"),
        ("x", True, None),
        ("x", True, None),
    ]


def test_the_metrics_are_those_of_the_lists(shop):
    shop.sql(
        "CREATE TABLE timed AS SELECT *, (hash(who, item) % 5)::INTEGER // 4 AS day FROM t; CREATE OR REPLACE TABLE t AS FROM timed WHERE day = 0"
    )
    measured = shop.sql(f"EVALUATE FIND RECOMMENDATIONS {RATED}imed OVER day WITH holdout 40% TOP 3").fetchall()
    ratings, scores = (
        dense(shop, "SELECT who, item, rating FROM timed WHERE day = 1"),
        dense(shop, f"SELECT who, item, score FROM ({find('item_based', more='TOP 20')})"),
    )
    ranks = dense(shop, f"SELECT who, item, rank FROM ({find('item_based', more='TOP 3')})")
    [(mean,)] = shop.sql("SELECT avg(rating) FROM t").fetchall()
    liked = ratings >= mean
    liked, ranks = liked[liked.any(1)], ranks[liked.any(1)]
    hits, ideal = liked & (ranks <= 3), np.cumsum(1 / np.log2([2, 3, 4]))[np.minimum(liked.sum(1), 3) - 1]
    expected = [
        np.nanmean(abs(scores - ratings)),
        np.nanmean((scores - ratings) ** 2) ** 0.5,
        hits.sum(1).mean() / 3,
        (hits.sum(1) / liked.sum(1)).mean(),
    ]
    expected += [(np.nansum(hits / np.log2(ranks + 1), axis=1) / ideal).mean(), (ranks <= 3).any(0).mean()]
    assert [row[1] for row in measured] == pytest.approx(expected, abs=1e-5)
    assert measured[0][2] == pytest.approx(np.nanmean(abs(mean - ratings)), abs=1e-5)


@pytest.mark.parametrize("is_rated", [True, False])
def test_popularity_is_a_fallback_for_a_user_with_nothing(shop, is_rated):
    shop.sql(f"INSERT INTO t (who) VALUES (99); CREATE MODEL m AS {find('popularity', is_rated)}")
    for statement in (find("popularity", is_rated), "APPLY MODEL m TO t TOP 10"):
        assert shop.sql(f"SELECT DISTINCT who FROM ({statement}) WHERE is_fallback").fetchall() == [(99,)]


def test_a_reason_is_an_item_that_the_user_liked(shop):
    shop.sql(f"UPDATE t SET rating = rating - 10 WHERE item < 'i05'; CREATE MODEL m AS {find('item_based')}")
    for statement in (find("item_based"), "APPLY MODEL m TO t"):
        given = f"({statement} WITH reasons true TOP 20) f JOIN t ON t.who = f.who AND t.item = f.reasons[-3:]"
        assert shop.sql(f"SELECT min(rating) FROM {given}").fetchall()[0][0] > 0


def test_trust_is_read_in_the_type_of_the_users(runner):
    runner.setup(TABLES)
    expected = runner.rows(find("trust"))
    runner.setup(
        "CREATE OR REPLACE TABLE links AS SELECT who::VARCHAR, other::VARCHAR FROM links "
        "UNION ALL VALUES ('ann', '1'), ('1.4', '2')"
    )
    assert runner.rows(find("trust")) == expected
    runner.setup("DELETE FROM links")
    runner.rows(find("trust"))
    assert "No row of the trust table" in runner.notices[-1]


@pytest.mark.parametrize(("repeats", "recall"), [("false", 1), ("true", 0.5)])
def test_an_item_that_cannot_be_listed_is_not_missed(db, repeats, recall):
    rows = "(VALUES (1, 'x', 0), (2, 'x', 0), (2, 'y', 0), (1, 'x', 1), (1, 'y', 1)) v(who, item, day)"
    statement = f"EVALUATE FIND RECOMMENDATIONS RELATED TO item PER who OVER day FROM {rows} USING popularity"
    assert db.sql(f"{statement} WITH holdout 40%, repeats {repeats} TOP 1").fetchall()[1][1:] == (recall, recall)


@pytest.mark.parametrize(("rating", "message"), [("rating + 1e9", "Subtract 1000000001"), ("rating * 1e20", "Scale")])
def test_ratings_that_cannot_be_held_are_refused(shop, rating, message):
    with pytest.raises(dbmine.DataError, match=message):
        shop.sql(f"FIND RECOMMENDATIONS RELATED TO item PER who ACCORDING TO {rating} AS r FROM t").fetchall()


def test_a_model_refuses_too_high_a_top(shop):
    shop.sql(f"CREATE MODEL m AS {find('popularity')}")
    with pytest.raises(dbmine.StatementError, match="lower TOP"):
        shop.sql("APPLY MODEL m TO t TOP 1000000")


@pytest.mark.parametrize("method", ["item_based", "user_based", "factorization"])
def test_filmtrust_beats_its_baselines(db, data, method):
    rows = f"RELATED TO movie_id PER user_id FROM '{data}/ratings/filmtrust_ratings.csv.gz' USING {method}"
    found = db.sql(f"EVALUATE FIND RECOMMENDATIONS {rows} ACCORDING TO rating").fetchall()
    (_, rmse, guess), (_, ndcg, popular) = found[1], found[4]
    assert rmse < 0.8 < guess
    assert ndcg > popular * (1 if method == "item_based" else 0.95)


@pytest.mark.parametrize("condition", ["item > 'i09'", "score < 3", "item[2:]::INTEGER % 2 = who % 2"])
def test_such_that_chooses_before_lists_are_cut(runner, condition):
    runner.setup(f"{TABLES}; CREATE MODEL m AS {find('item_based')}")
    expected = runner.rows(
        f"SELECT who, item, row_number() OVER (PARTITION BY who ORDER BY rank) AS place "
        f"FROM ({find('item_based')} TOP 20) WHERE {condition} QUALIFY place <= 2 ORDER BY who, place"
    )
    assert len(expected) > 50
    for statement in (find("item_based"), f"{find('item_based')} FOR EACH 1 AS g", "APPLY MODEL m TO t"):
        assert (
            runner.rows(f"SELECT who, item, rank FROM ({statement} SUCH THAT {condition} TOP 2) ORDER BY who, rank")
            == expected
        )
        assert not runner.notices


def test_such_that_says_where_it_did_not_reach(runner):
    runner.setup("CREATE TABLE t AS SELECT i % 2 AS who, i AS item FROM range(2100) r(i)")
    assert len(runner.rows("FIND RECOMMENDATIONS RELATED TO item PER who FROM t SUCH THAT item > 2089")) == 10
    assert len(runner.rows("FIND RECOMMENDATIONS RELATED TO item PER who FROM t SUCH THAT item + who > 1995")) < 20
    assert "best 1,000 items of each user, which leaves 2" in runner.notices[0]


def test_lists_by_rating_alone(shop):
    rising = "SELECT count(*) FROM (FROM ({}) QUALIFY score > lag(score) OVER (PARTITION BY who ORDER BY rank))"
    assert shop.sql(rising.format(find("item_based", more="WITH by_rating true"))).fetchall() == [(0,)]
    assert shop.sql(rising.format(find("item_based"))).fetchall() != [(0,)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FIND RECOMMENDATIONS RELATED TO item FROM t", "RELATED TO item PER user"),
        ("FIND RECOMMENDATIONS PER who FROM t", "takes one item"),
        (f"FIND RECOMMENDATIONS {RATED} USING trust", "who trusts whom"),
        (f"FIND RECOMMENDATIONS {RATED} WITH factors 3", "factors is for USING factorization"),
        (f"CREATE MODEL m AS FIND RECOMMENDATIONS {RATED} FOR EACH genre", "no FOR EACH"),
    ],
)
def test_refusals(shop, statement, message):
    with pytest.raises(dbmine.StatementError, match=message):
        shop.sql(statement)
