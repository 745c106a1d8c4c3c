"""terms(), and classes, clusters and associations from its lists."""

import gzip
import random
import re
import unicodedata

import duckdb
import numpy as np
import pytest
from conftest import ROOT, stock
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import dbmine
from dbmine.catalog.macros import inlined
from dbmine.models.rows import TERM_FORMS

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")

REVIEWS = f"CREATE TABLE reviews AS FROM '{ROOT}/examples/reviews.csv'"
CLASSIFY = "FIND CLASSIFICATION RELATED TO words ACCORDING TO label FROM t"
METHODS = ("naive_bayes", "logistic", "svm", "knn")
TERMS = [
    ("NULL", None),
    ("NULL, ngrams := 2", None),
    ("''", []),
    ("' ... the', stem := true, ngrams := 3", []),
    ("'The CAFE' || chr(769) || ', the café'", ["café", "café"]),
    ("'배터리가 좋아요!👍🏽❤️ 🇰🇷'", ["배터리가", "좋아요", "👍🏽", "❤", "🇰🇷"]),
    ("'Don\u2019t ''x_ray'' 42', stop_words := []", ["don't", "x", "ray", "42"]),
    ("'a b, (c) d', ngrams := 2, stop_words => ['B', '(']", ["a", "c", "d", "a c", "c d"]),
    ("'It ISN\u2019T good: no, I cannot; it won''t'", ["not", "good", "no", "not", "not"]),
    ("'it ''s the lens ''s cap , and does n''t fit the ''slot'' '", ["lens's", "cap", "not", "fit", "slot"]),
    ("'press ''s'' to ''re-run'' or ''dé'' '", ["press", "s", "re", "run", "dé"]),
    ("'we ca n''t', stop_words := []", ["we", "can't"]),
    ("'the red fox', stop_words := english_stop_words() || ['red']", ["fox"]),
    ("'batteries boxes loved charging stopped king', true", ["battery", "box", "love", "charge", "stop", "king"]),
]


def documents(db, classes=3):
    """Makes the tables t and new, whose rows have words that t lacks."""
    chance = random.Random(classes)
    rows = [
        (at, at % classes, [f"w{int(chance.expovariate(0.05)) + 6 * (at % classes)}" for _ in range(8 + at % 9)])
        for at in range(200)
    ]
    db.connection.execute("CREATE TABLE every (id INTEGER, label INTEGER, words VARCHAR[])")
    db.connection.executemany("INSERT INTO every VALUES (?, ?, ?)", rows)
    db.sql("CREATE TABLE t AS FROM every WHERE id < 160; CREATE TABLE new AS FROM every WHERE id >= 160")
    return [row[2] for row in rows[:160]], [row[1] for row in rows[:160]], [row[2] for row in rows[160:]]


def tf_idf():
    return TfidfVectorizer(analyzer=list, sublinear_tf=True)


@pytest.mark.parametrize(("arguments", "expected"), TERMS)
def test_terms_with_and_without_the_macro(db, arguments, expected):
    assert db.sql(f"SELECT terms({arguments})").fetchall()[0] == (expected,)
    assert duckdb.connect().sql(f"SELECT {inlined(f'terms({arguments})')}").fetchall()[0] == (expected,)


def test_terms_agree_with_a_regular_expression(db):
    chance = random.Random(0)
    texts = ["".join(chance.choices("aB1 '_.,-\n" + "É한" * (at % 2), k=12)) for at in range(2000)]
    found = db.connection.execute("SELECT terms(x, stop_words := []) FROM unnest(?) u(x)", [texts]).fetchall()
    words = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
    assert found == [(words.findall(unicodedata.normalize("NFC", text.lower())),) for text in texts]
    with pytest.raises(duckdb.Error, match="from 1 to 5"):
        db.connection.sql("SELECT terms('x', ngrams := 0)").fetchall()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_classifiers_agree_with_scikit_learn(runner, method, classes):
    words, labels, new = documents(runner.db, classes)
    vectorizer = CountVectorizer(analyzer=list) if method == "naive_bayes" else tf_idf()
    peer = {
        "naive_bayes": MultinomialNB(),
        "logistic": LogisticRegression(C=100, tol=1e-9, max_iter=5000),
        "svm": LinearSVC(dual=False),
        "knn": KNeighborsClassifier(15, metric="cosine", weights=lambda distances: 1 - distances),
    }[method].fit(vectorizer.fit_transform(words), labels)
    runner.setup(f"CREATE MODEL m AS {CLASSIFY} USING {method}")
    found = runner.relation("APPLY MODEL m TO new").select("prediction, probability").fetchall()
    assert [row[0] for row in found] == peer.predict(vectorizer.transform(new)).tolist()
    if method != "svm":
        shares = peer.predict_proba(vectorizer.transform(new))
        expected = shares[:, 1] if classes == 2 else shares.max(axis=1)
        assert [row[1] for row in found] == pytest.approx(expected, abs=5e-3 if method == "logistic" else 1e-9)


def test_the_result_has_each_term_with_its_class(runner):
    runner.setup("CREATE TABLE t AS FROM (VALUES (['a', 'a', NULL, 'b'], 'x'), (['b', 'c'], 'y')) v(words, label)")
    terms, classes, leads, counts = zip(*sorted(runner.rows(CLASSIFY)), strict=True)
    assert (terms, classes, counts) == (("a", "b", "c"), ("x", "y", "y"), (2, 1, 1))
    assert leads == pytest.approx(np.log([(3 / 6) / (1 / 5), (2 / 5) / (2 / 6), (2 / 5) / (1 / 6)]))


@pytest.mark.parametrize("method", ["naive_bayes", "logistic", "knn"])
def test_a_weight_is_as_many_rows(db, method):
    documents(db)
    weighted = db.sql(f"{CLASSIFY} WEIGHTED BY 1 + id % 2 USING {method}").fetchall()
    db.sql("INSERT INTO t FROM t WHERE id % 2 = 1")
    repeated = db.sql(f"{CLASSIFY} USING {method}").fetchall()
    assert {row[0]: row[3] for row in weighted} == {row[0]: row[3] for row in repeated}
    assert {row[0]: row[2] for row in weighted} == pytest.approx({row[0]: row[2] for row in repeated}, abs=0.02)


def test_copies_stay_in_one_fold(db):
    db.sql("CREATE TABLE t AS SELECT ['w' || i % 100] AS words, i % 2 AS label FROM range(400) r(i)")
    assert db.sql(f"EVALUATE {CLASSIFY}").fetchall()[0][1] <= 0.5


@pytest.mark.parametrize(
    "statement",
    [
        f"EVALUATE {CLASSIFY} USING knn WITH folds 3",
        f"{CLASSIFY} FOR EACH id % 2 AS half USING svm WITH balance true TOP 4",
        f"{CLASSIFY} USING auto WITH folds 2",
        "FIND CLUSTERS RELATED TO words FROM t FOR EACH label WITH k 3 DISPLAY AS summary",
    ],
)
def test_order_and_threads_do_not_matter(runner, statement):
    documents(runner.db)
    first = runner.rows(statement)
    runner.setup("CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(id); SET threads = 1")
    assert first
    assert runner.rows(statement) == [
        tuple(pytest.approx(x) if isinstance(x, float) else x for x in row) for row in first
    ]


@pytest.mark.parametrize("method", METHODS)
def test_awkward_text(runner, method):
    runner.setup(f"""
        CREATE TABLE t AS FROM (VALUES ('좋아요 👍', 'up'), ('très bon 👍', 'up'), ('bon', 'up'), ('싫어요 l''eau', 'down'),
            ('👎 싫어요', 'down'), ('', 'up'), (NULL, 'up')) v("the ""text\"\"", label);
        CREATE MODEL m AS FIND CLASSIFICATION RELATED TO terms("the ""text\"\"") ACCORDING TO label FROM t USING {method};
        CREATE TABLE new AS SELECT unnest(['👍 new', '싫어요', '', NULL, 'unseen']) AS "the ""text\"\""
    """)
    found = runner.relation("APPLY MODEL m TO new WITH reasons true").select("prediction, reasons").fetchall()
    assert found == [("up", ["👍"]), ("down", ["싫어요"]), *[("up", [])] * 3]


def test_few_rows(runner):
    runner.setup("CREATE TABLE t (words VARCHAR[], label VARCHAR)")
    clusters = "FIND CLUSTERS RELATED TO words FROM t"
    assert runner.rows(CLASSIFY) == runner.rows(clusters) == []
    runner.setup("INSERT INTO t VALUES (NULL, 'x')")
    for statement in (CLASSIFY, clusters):
        with pytest.raises(runner.error, match="No row has a term"):
            runner.rows(statement)
    runner.setup("INSERT INTO t VALUES (['a'], 'x')")
    assert [row[1] for row in runner.rows(CLASSIFY)] == ["x"]
    assert [row[-1] for row in runner.rows(f"{clusters} WITH k 3")] == [-1, 0]
    assert any("only 1 cluster" in notice for notice in runner.notices)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"{CLASSIFY} USING forest", "forest cannot learn from a list of text. Write USING naive_bayes"),
        (f"{CLASSIFY} USING svm WITH kernel rbf", "the kernel is linear"),
        (f"{CLASSIFY} USING knn WITH scaling none", "scaling does not apply"),
        ("FIND CLUSTERS RELATED TO words FROM t USING dbscan", "Write USING kmeans"),
        ("FIND CLUSTERS RELATED TO words, id FROM t", "must be the only attribute"),
        ("FIND OUTLIERS RELATED TO words FROM t", "A list of text is for"),
        ("FIND REGRESSION RELATED TO words ACCORDING TO id FROM t", "A list of text is for"),
    ],
)
def test_refusals(db, statement, message):
    db.sql("CREATE TABLE t (id INTEGER, words VARCHAR[], label VARCHAR)")
    with pytest.raises(dbmine.Error, match=message):
        db.sql(statement)


def test_a_column_named_text_is_no_cast(db):
    db.sql("CREATE TABLE t AS SELECT repeat('x', i) AS text, i > 50 AS is_long FROM range(100) r(i)")
    rules = db.sql("FIND CLASSIFICATION RELATED TO length(text) ACCORDING TO is_long FROM t").fetchall()
    assert sorted(row[0].split()[1] for row in rules) == ["<", ">="]


def test_clusters_find_the_products(runner):
    runner.setup(REVIEWS)
    find = "FIND CLUSTERS RELATED TO terms(body) FROM reviews"
    products, words, labels = zip(
        *runner.relation(find).select("product, terms(body), cluster").fetchall(), strict=True
    )
    assert adjusted_rand_score(products, labels) > 0.95
    width = silhouette_score(tf_idf().fit_transform(words), labels, metric="cosine")
    assert dict(runner.rows(f"EVALUATE {find}"))["silhouette"] == pytest.approx(width)
    runner.setup(f"CREATE MODEL m AS {find}")
    assert tuple(row[-1] for row in runner.rows("APPLY MODEL m TO reviews")) == labels
    assert dict(runner.rows("EVALUATE MODEL m ON reviews"))["silhouette"] == pytest.approx(width)
    summary = runner.rows(f"{find} DISPLAY AS summary")
    assert [row[1] for row in summary] == sorted(np.bincount(labels), reverse=True)
    assert sorted(len({"zoom", "boil", "bass"} & set(row[4])) for row in summary) == [1, 1, 1]


def test_keyword_associations(runner):
    runner.setup(REVIEWS)
    sets = [set(row[0]) for row in runner.db.sql("SELECT terms(body) FROM reviews").fetchall()]
    rules = runner.relation("FIND ASSOCIATION RULES RELATED TO terms(body) FROM reviews TOP 10")
    found = rules.select("antecedent || consequent, count").fetchall()
    assert [count for _, count in found] == [sum(set(terms) <= each for each in sets) for terms, _ in found] != []


def test_models_score_in_the_stock_command(tmp_path):
    path, related = str(tmp_path / "text.duckdb"), "RELATED TO terms(body, stem := true, ngrams := 2)"
    with dbmine.connect(path) as db:
        db.sql(f"""{REVIEWS}; CREATE MODEL c AS FIND CLUSTERS {related} FROM reviews WITH k 4;
            CREATE MODEL m AS FIND CLASSIFICATION {related} ACCORDING TO stars FROM reviews FOR EACH product""")
        wanted = {"m": "prediction", "c": "cluster"}
        ours = {
            model: db.sql(f"APPLY MODEL {model} TO reviews").select(own).fetchall() for model, own in wanted.items()
        }
    for model, own in wanted.items():
        assert [(row[own],) for row in stock(path, f"SELECT {own} FROM apply_{model}('reviews')")] == ours[model]
    with duckdb.connect(path) as connection:
        dbmine.install(connection, persist=True)
    assert stock(path, "SELECT terms('The foxes', stem := true)[1] AS term") == [{"term": "fox"}]


@pytest.mark.parametrize("method", ["naive_bayes", "svm"])
def test_accuracy_on_public_data(db, data, method):
    find = "FIND CLASSIFICATION RELATED TO terms(text) ACCORDING TO label FROM"
    assert db.sql(f"EVALUATE {find} '{data}/text/sms_spam.csv.gz' USING {method}").fetchall()[0][1] >= 0.98
    db.sql(f"CREATE TABLE r8 AS FROM '{data}/text/reuters_r8.csv.gz'")
    db.sql(f"CREATE MODEL m AS {find} r8 WHERE split = 'train' USING {method}")
    assert db.sql("EVALUATE MODEL m ON r8 WHERE split = 'test'").fetchall()[0][1] >= 0.95


def test_stored_models_of_format_1_score_as_they_did(tmp_path):
    """The fixture has what each model gave when it was made. It is never made anew."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/formats/1-text.duckdb.gz").read_bytes()))
    with dbmine.connect(str(path)) as db:
        assert {form for (form,) in db.sql("SELECT form FROM dbmine.model_parts").fetchall()} == set(TERM_FORMS)
        for model in ("bayes", "svm", "knn", "groups"):
            own = "cluster" if model == "groups" else "prediction, round(probability, 9)"
            then = db.sql(f"SELECT {own} FROM scored_{model}").fetchall()
            assert db.sql(f"APPLY MODEL {model} TO reviews").select(own).fetchall() == then


def test_a_model_names_the_method_that_text_gets(db):
    db.sql(f"{REVIEWS}; CREATE MODEL m AS FIND CLASSIFICATION RELATED TO terms(body) ACCORDING TO product FROM reviews")
    assert db.sql("SELECT method FROM (SHOW MODELS)").fetchall() == [("naive_bayes",)]


def test_clusters_of_documents_are_drawn_by_size(db):
    find = "FIND CLUSTERS RELATED TO terms(body) FROM example('reviews') WITH k 3 DISPLAY AS"
    assert db.sql(f"{find} chart").chart.to_dict() == db.sql(f"{find} bars").chart.to_dict()
