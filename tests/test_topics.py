"""Keywords, topics and hierarchies of terms, against scikit-learn and brute force."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from conftest import load_examples
from scipy.stats import chi2_contingency
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

import dbmine
from dbmine.learners.terms import term_relations

THEMES = [[f"{stem}{at}" for at in range(8)] for stem in ("fig", "oak", "tin")]
_random = random.Random(5)
LABELS = [0] * 30 + [1] * 20 + [2] * 10
DOCUMENTS = [
    _random.choices(THEMES[label], range(8, 0, -1), k=_random.randint(5, 12)) + _random.choices(THEMES[at % 3], k=1)
    for at, label in enumerate(LABELS)
]
STATEMENTS = [
    "KEYWORDS ACCORDING TO label USING mutual_information",
    "KEYWORDS",
    "KEYWORDS PER label USING chi_square",
    "KEYWORDS PER id USING term_strength",
    "TOPICS USING lda WITH k 3, iterations 3",
    "TOPICS WITH k 3 DISPLAY AS documents ORDER BY id",
    "TERM HIERARCHY",
]
every = pytest.mark.parametrize("statement", STATEMENTS)


def find(statement, source="t", text="body"):
    head, order, keys = statement.partition(" ORDER BY ")
    return f"FIND {head} RELATED TO {text} FROM {source}{order}{keys}"


def fill(runner, documents, labels=None):
    rows = [
        {"id": at, "label": labels[at] if labels else 0, "body": " ".join(each)} for at, each in enumerate(documents)
    ]
    runner.db.connection.execute("CREATE OR REPLACE TABLE t AS SELECT unnest(?, recursive := true)", [rows])


@pytest.fixture
def corpus(runner):
    fill(runner, DOCUMENTS, LABELS)
    return runner


def matrix(kind=TfidfVectorizer, **cuts):
    vectorizer = kind(analyzer=list, **cuts)
    return vectorizer.fit_transform(DOCUMENTS).toarray(), list(vectorizer.get_feature_names_out())


def scores(runner, statement):
    return {row[:-3]: row[-3] for row in runner.rows(find(statement))}


@pytest.mark.parametrize(("settings", "cuts"), [("", {}), ("WITH min_documents 9, max_share 40%", {"min_df": 9, "max_df": 0.4})])  # fmt: skip
def test_tfidf_is_scikit_learns(corpus, settings, cuts):
    weights, terms = matrix(**cuts)
    expected = {(row, terms[column]): weights[row, column] for row, column in zip(*weights.nonzero(), strict=True)}
    assert scores(corpus, f"KEYWORDS PER id {settings}") == pytest.approx(expected)
    assert [each.startswith("Left out of 24 terms") for each in corpus.notices] == [True] * bool(cuts)
    means = {(term,): mean for term, mean in zip(terms, weights.mean(axis=0), strict=True)}
    assert scores(corpus, f"KEYWORDS {settings}") == pytest.approx(means)
    means = {(label, term): weights[np.equal(LABELS, label), at].mean() for label in range(3) for at, term in enumerate(terms)}  # fmt: skip
    expected = {key: mean for key, mean in means.items() if mean}
    assert scores(corpus, f"KEYWORDS ACCORDING TO label USING tfidf {settings}") == pytest.approx(expected)


def test_frequency_and_counts(corpus):
    having, counts = Counter(t for each in DOCUMENTS for t in set(each)), Counter(t for each in DOCUMENTS for t in each)
    expected = [(term, having[term] / 60, counts[term], having[term]) for term in counts]
    assert corpus.rows(find("KEYWORDS USING frequency")) == sorted(expected, key=lambda row: (-row[1], row[0]))


@pytest.mark.parametrize("clause", ["ACCORDING TO", "PER"])
@pytest.mark.parametrize("method", ["chi_square", "mutual_information"])
def test_contrasts_are_those_of_the_two_by_two_table(corpus, method, clause):
    pairs = list(zip(LABELS, DOCUMENTS, strict=True))
    cases = [(label, [term]) for label, each in pairs for term in each] if clause == "PER" else pairs
    expected = {}
    for label in range(3):
        for term in matrix()[1]:
            table = np.zeros((2, 2), int)
            for own, terms in cases:
                table[int(own == label), int(term in terms)] += 1
            if table[1, 1] * table[0, 0] > table[0, 1] * table[1, 0]:
                bits = mutual_info_score(None, None, contingency=table) / np.log(2)
                expected[label, term] = chi2_contingency(table, False).statistic if method == "chi_square" else bits
    assert scores(corpus, f"KEYWORDS {clause} label USING {method}") == pytest.approx(expected)


def test_term_strength_is_brute_forces(corpus, monkeypatch):
    monkeypatch.setattr(term_relations, "_BLOCK", 500)
    weights, terms = matrix()
    related = [(x, y) for x in range(60) for y in range(60) if x != y and weights[x] @ weights[y] >= 0.6]

    def strength(term, labels):
        tried = [term in DOCUMENTS[y] for x, y in related if term in DOCUMENTS[x] and LABELS[x] in labels]
        return sum(tried) / max(len(tried), 1)

    using = "USING term_strength WITH similarity 0.6, min_documents 1"
    assert scores(corpus, f"KEYWORDS {using}") == pytest.approx({(t,): strength(t, range(3)) for t in terms})
    expected = {(label, t): strength(t, [label]) for label, each in zip(LABELS, DOCUMENTS, strict=True) for t in each}
    assert scores(corpus, f"KEYWORDS ACCORDING TO label {using}") == pytest.approx(expected)
    expected = {(at, t): strength(t, range(3)) for at, each in enumerate(DOCUMENTS) for t in each}
    assert scores(corpus, f"KEYWORDS PER id {using}") == pytest.approx(expected)


@pytest.mark.parametrize("statement", ["KEYWORDS ACCORDING TO label", "KEYWORDS PER id", "TOPICS WITH k 3"])
def test_top_is_of_each_owner_and_comes_after_such_that(corpus, statement):
    statement += " FOR EACH id % 2 AS half SUCH THAT term[-1] <> half::VARCHAR"
    seen = Counter()
    expected = [row for row in corpus.rows(find(statement)) if seen.update([row[:2]]) or seen[row[:2]] <= 2]
    assert corpus.rows(find(f"{statement} TOP 2")) == expected != []


def test_top_by_another_column(corpus):
    rows = corpus.rows(find("KEYWORDS PER label TOP 1 BY count ORDER BY label"))
    counts = [Counter(t for at, each in enumerate(DOCUMENTS) for t in each if LABELS[at] == own) for own in range(3)]
    assert [row[3] for row in rows] == [max(each.values()) for each in counts]


@pytest.mark.parametrize("statement", ["KEYWORDS", "KEYWORDS ACCORDING TO label", "TOPICS WITH k 3", "TERM HIERARCHY"])
def test_rows_of_a_key_and_lists_are_documents_as_text_is(corpus, statement):
    corpus.setup("CREATE TABLE words AS SELECT id, label, unnest(string_split(body, ' ')) AS body FROM t")
    expected = corpus.rows(find(statement))
    assert corpus.rows(find(statement, text="string_split(body, ' ') || [NULL]")) == expected
    assert corpus.rows(find(statement, text="body, ''")) == expected
    assert corpus.rows(f"FIND {statement} FROM (SELECT 'elm' AS kind, * FROM t)") == expected
    assert "The text is body. RELATED TO names another column." in corpus.notices
    if statement != "KEYWORDS":
        assert corpus.rows(find(f"{statement} PER id", "words")) == expected


def test_one_class_has_no_contrast(corpus):
    assert corpus.rows(find("KEYWORDS ACCORDING TO nullif(label > 0, true)")) == []
    assert sorted(corpus.notices) == [
        "Left out for a NULL in ACCORDING TO: 30 rows.",
        "No term is commoner in one class or document than in the rest.",
    ]


def test_negations_are_no_keywords(runner):
    fill(runner, [["not", "red", "no", "wine"]])
    assert [row[0] for row in runner.rows(find("KEYWORDS"))] == ["red", "wine"]


def test_ngrams(runner):
    fill(runner, [["red", "wine"], ["red", "wine", "gum"]])
    rows = runner.rows(find("KEYWORDS USING frequency TOP 3", text="terms(body, ngrams := 2)"))
    assert rows == [(term, 1, 2, 2) for term in ("red", "red wine", "wine")]


@pytest.mark.parametrize("method", ["nmf", "lda"])
def test_topics_are_scikit_learns_and_find_the_themes(corpus, method):
    vectors, terms = matrix(TfidfVectorizer if method == "nmf" else CountVectorizer)
    peer = NMF(3, init="nndsvda", tol=1e-8) if method == "nmf" else LatentDirichletAllocation(3, max_iter=30)
    amounts = peer.set_params(random_state=0).fit_transform(vectors)
    totals = peer.components_.sum(axis=1)
    amounts = amounts * (totals if method == "nmf" else 1)
    order = np.argsort(-np.bincount(amounts.argmax(axis=1)))
    weights = np.zeros((3, len(terms)))
    for topic, term, weight in corpus.rows(find(f"TOPICS USING {method} WITH k 3 TOP 100")):
        weights[topic, terms.index(term)] = weight
    assert weights == pytest.approx((peer.components_ / totals[:, None])[order], abs=0.01)
    rows = corpus.rows(find(f"TOPICS USING {method} WITH k 3 DISPLAY AS documents"))
    assert [(row[0], row[3]) for row in rows] == list(enumerate(LABELS))
    assert [row[4] for row in rows] == [max(row[5]) for row in rows]
    assert np.array([row[5] for row in rows]) == pytest.approx((amounts.T / amounts.sum(axis=1)).T[:, order], abs=0.05)


def test_topics_say_what_they_chose(corpus):
    assert max(Counter(row[0] for row in corpus.rows(find("TOPICS"))).values()) == 10
    assert [each[:10] for each in corpus.notices] == ["k is 10. W", "Each topic"]
    fill(corpus, [["fig", "oak"], ["tin"]])
    assert {row[0] for row in corpus.rows(find("TOPICS WITH k 5 TOP 3"))} == {0, 1}
    assert corpus.notices == ["The documents have only enough for 2 topics, not 5."]


@pytest.mark.parametrize("seed", range(12))
def test_few_and_equal_documents_have_sound_topics(db, seed):
    chance = random.Random(seed)
    kinds = [" ".join(chance.sample(THEMES[0], chance.randint(1, 4))) for _ in range(chance.randint(1, 3))]
    db.sql("CREATE TABLE t AS SELECT unnest($1) AS body", [kinds * chance.randint(2, 4)])
    rows = db.sql("FIND TOPICS FROM t WITH k 4 DISPLAY AS documents").fetchall()
    assert [sum(row[3]) for row in rows] == pytest.approx([1] * len(rows))
    assert len({row[:2] for row in rows}) == len(set(kinds))


def test_every_row_is_displayed_with_its_documents_topic(runner):
    runner.setup("CREATE TABLE t AS FROM (VALUES (1, 'fig'), (2, 'oak'), (NULL, 'oak'), (1, NULL), (3, ''), (4, 'fig')) v(topic, body)")  # fmt: skip
    statement = "TOPICS PER topic WITH k 2, prefix 'x_' DISPLAY AS documents"
    assert [row[2] for row in runner.rows(find(statement))] == [0, 1, None, 0, None, 0]
    assert runner.notices == ["Left out for a NULL in PER: 1 row."]
    assert [row[:2] for row in runner.rows(find(f"{statement} TOP 4"))] == [
        (1, "fig"),
        (2, "oak"),
        (1, None),
        (4, "fig"),
    ]


@pytest.mark.parametrize("confidence", ["0.8", "0.5", "1"])
def test_the_hierarchy_is_brute_forces(corpus, confidence, monkeypatch):
    monkeypatch.setattr(term_relations, "_BLOCK", 200)
    having = {term: {at for at, each in enumerate(DOCUMENTS) if term in each} for term in matrix(min_df=2)[1]}
    links = {}
    for term, own in having.items():
        above = [(len(its), -len(own & its), other) for other, its in having.items() if len(its) > len(own)]
        _, both, parent = min((each for each in above if -each[1] >= Fraction(confidence) * len(own)), default=(0, 0, None))  # fmt: skip
        links[term] = (term, parent, parent and -both / len(own), len(own))

    def path(term):
        return [*path(links[term][1]), term] if term else []

    expected = [(*link, len(path(term)) - 1, path(term)) for term, link in links.items()]
    assert sorted(corpus.rows(find(f"TERM HIERARCHY WITH confidence {confidence}"))) == expected
    assert any(link[1] for link in links.values())


def test_a_word_in_most_documents_is_no_root_unless_it_is_asked_for(runner):
    fill(runner, [["news", "pet", "dog"], ["news", "pet"], ["news", "oak"], ["news"]] * 25)
    assert [row[-1] for row in runner.rows(find("TERM HIERARCHY"))] == [["pet"], ["pet", "dog"], ["oak"]]
    assert "1 too common" in runner.notices[0]
    assert {row[-1][0] for row in runner.rows(find("TERM HIERARCHY WITH max_share 100%"))} == {"news"}


def test_the_hierarchy_serves_use_hierarchy(runner):
    texts = ["pet dog collie", "pet dog pug", "pet cat", "pet", "tree oak", "tree"] * 2 + ["pet dog"]
    fill(runner, map(str.split, texts))
    runner.setup("""
        FIND TERM HIERARCHY AS links RELATED TO body FROM t;
        DEFINE HIERARCHY broader AS [term, parent] FROM links;
        DEFINE HIERARCHY themes AS [term, path[2] AS branch, path[1] AS root] FROM links;
        CREATE TABLE seen AS SELECT unnest(['collie', 'pug', 'cat', 'oak', 'tree']) AS word
    """)
    rolled = "FIND ITEMSETS RELATED TO [word] AS word FROM seen USE HIERARCHY {} WITH count 1, level {}".format
    assert {row[0][0].split()[0]: row[2] for row in runner.rows(rolled("broader", 1))} == {
        "dog": 2,
        "pet": 1,
        "tree": 2,
    }
    assert {row[0][0].split()[0]: row[2] for row in runner.rows(rolled("themes", 2))} == {"pet": 3, "tree": 2}


@every
def test_degenerate_inputs_give_the_usual_columns(corpus, statement):
    usual = corpus.relation(find(statement))
    for source in ("FROM t LIMIT 0", "SELECT * REPLACE (NULL AS body) FROM t", "SELECT * REPLACE ('' AS body) FROM t"):
        result = corpus.relation(find(statement, f"({source})"))
        assert result.columns == usual.columns
        assert [row for row in result.fetchall() if row[-3:] != (None,) * 3] == []
    assert corpus.relation(find(statement, "(FROM t LIMIT 1)")).types == usual.types


@every
def test_order_threads_settings_and_other_groups_change_nothing(corpus, statement):
    expected = corpus.rows(find(statement))
    corpus.setup("""
        CREATE TABLE both_parts AS SELECT 'a' AS part, * FROM t
        UNION ALL SELECT 'b', * REPLACE (body || ' elm' AS body) FROM t WHERE id < 40
        UNION ALL SELECT '0', 1, 1, NULL;
        CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(id);
        SET threads = 1; SET default_order = 'desc'; SET integer_division = true; SET default_null_order = 'nulls_first';
        SET arrow_output_version = '1.4'; SET produce_arrow_string_view = true
    """)
    statement += " ASC" * statement.endswith("BY id")
    assert corpus.rows(find(statement)) == expected != []
    grouped = (
        statement.replace(" ORDER", " FOR EACH part ORDER") if "ORDER" in statement else f"{statement} FOR EACH part"
    )
    assert [row[1:] for row in corpus.rows(find(grouped, "both_parts")) if row[0] == "a"] == expected


@pytest.mark.parametrize("task", ["KEYWORDS", "TOPICS WITH k 1", "TERM HIERARCHY"])
def test_any_script_and_any_name(runner, task):
    odd = '"it\'s ""x"" {0} FROM _counts"'
    runner.setup(
        f"CREATE TABLE _rows AS SELECT 'Café 데이터 🙂' COLLATE NOCASE AS {odd}, i AS document FROM range(3) r(i)"
    )
    result = runner.relation(find(f"{task} PER document AS c0", "_rows", odd))
    assert set(result["term"].fetchall()) == {("café",), ("데이터",), ("🙂",)}
    assert runner.relation(find(f"KEYWORDS PER {odd} TOP 1", "_rows", odd)).columns[0] == 'it\'s "x" {0} FROM _counts'


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("KEYWORDS RELATED TO id FROM t", "takes text or a list of terms, and id is INTEGER"),
        ("TOPICS FROM (SELECT body AS a, body AS b FROM t)", "It could be a, b"),
        ("TERM HIERARCHY FROM range(3)", "No column is text"),
        ("KEYWORDS FROM t USING chi_square", "needs ACCORDING TO or PER"),
        ("KEYWORDS FROM t WITH similarity 0.5", "It is for USING term_strength"),
        ("KEYWORDS FROM t PER id AS score", "has a column score already"),
        ("KEYWORDS FROM t PER id % 2 ACCORDING TO label", "A document has one class"),
        ("TOPICS FROM t WITH prefix 'x'", "prefix is for DISPLAY AS documents"),
        ("TOPICS FROM (SELECT body, 1 AS topic FROM t) DISPLAY AS documents", "WITH prefix"),
        ("TERM HIERARCHY FROM t", "Comparing the terms takes .* Raise min_documents"),
        ("KEYWORDS FROM t USING term_strength", "Comparing the documents takes"),
    ],
)
def test_refusals(corpus, statement, message, monkeypatch):
    monkeypatch.setattr(term_relations, "_MAX_PRODUCTS", 100)
    with pytest.raises(corpus.error, match=message):
        corpus.rows(f"FIND {statement}")


@pytest.mark.parametrize(
    ("statement", "shown"),
    [
        ("KEYWORDS", "month"),
        ("KEYWORDS PER review_id", "The first 12 of 600 values of review_id"),
        ("KEYWORDS ACCORDING TO stars > 3 FOR EACH product TOP 3", "class = true"),
        ("TOPICS WITH k 2", "topic = 1"),
        ("TOPICS WITH k 2, prefix 'x_' DISPLAY AS documents", "topic 1"),
        ("TERM HIERARCHY", "boil"),
        ("TERM HIERARCHY SUCH THAT depth = 0", "No term subsumes another."),
    ],
)
def test_pictures(db, statement, shown):
    load_examples(db)
    db.sql("ALTER TABLE reviews ADD COLUMN weight INTEGER")  # as a column of the result is called
    assert f">{shown}<" in str(db.sql(find(f"{statement}{' DISPLAY AS' * ('DISPLAY' not in statement)} chart", "reviews")).rendered(".svg"))  # fmt: skip


def test_reuters(data):
    with dbmine.connect() as db:
        db.sql(f"CREATE TABLE t AS FROM '{data}/text/reuters_r8.csv.gz'")
        best = {row[0]: row[1] for row in db.sql(find("KEYWORDS ACCORDING TO label TOP 1", text="text")).fetchall()}
        assert best.items() >= {"crude": "oil", "grain": "grain", "trade": "trade", "interest": "rate"}.items()
        rows = db.sql(find("TOPICS WITH k 8 DISPLAY AS documents", text="text")).project("label, topic").fetchall()
        assert normalized_mutual_info_score(*zip(*rows, strict=True)) == pytest.approx(0.38, abs=0.02)
