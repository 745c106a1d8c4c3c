import math
import re
from collections import Counter

import duckdb
import numpy as np
import pytest
from conftest import ROOT
from sklearn.feature_extraction.text import TfidfVectorizer
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import dbmine
from dbmine.quoting import literal, values
from dbmine.tasks.opinions.sentences import sentences

REVIEWS = f"'{ROOT}/examples/reviews.csv'"
LEXICON = SentimentIntensityAnalyzer().lexicon
every = pytest.mark.parametrize("task", ["SENTIMENT", "OPINIONS", "SUMMARY"])


def texts(*rows):
    return f"FROM ({values([row] for row in rows)}) t(body)"


def scores(runner, rows, clauses=""):
    return [row[-1] for row in runner.rows(f"FIND SENTIMENT {texts(*rows)} {clauses}")]


def score(*valences):
    return pytest.approx(sum(valences) / (sum(map(abs, valences)) + 2), abs=1e-3)


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Kim paid $3.5 for it.", "Mrs. Lee did not!", "Why?"],
        ["J. K. Rowling wrote it, e.g. in 1997.", "So did I.", "See example.com for No. 5."],
        ['He said "stop."', "Pens, ink etc. are in the U.S. office.", "Pens, ink etc.", "Élan is next."],
        ["배터리가 좋아요.", "화면은 3.5인치입니다!", "정말?"],
        ["wow ! ! !", "it works ...", "fine 😀"],
    ],
)
def test_sentences_are_split_where_they_end(parts):
    assert [
        each for each in duckdb.sql(f"SELECT {sentences(literal(' '.join(parts)))}").fetchall()[0][0] if each
    ] == parts


@pytest.mark.parametrize(
    ("text", "parts"),
    [("좋아요.배송도 빨라요", ["좋아요.", "배송도 빨라요"]), ("很好。谢谢", ["很好。", "谢谢"]), ("Title\r\n\r\nA line\nwraps", ["Title", "A line wraps"])],
)  # fmt: skip
def test_ends_without_a_space(text, parts):
    assert [each for each in duckdb.sql(f"SELECT {sentences(literal(text))}").fetchall()[0][0] if each] == parts


def test_the_lexicon_with_negation_and_contrast(runner):
    good, bad = LEXICON["good"], LEXICON["bad"]
    expected = {
        "GOOD!": score(good),
        "not good": score(-0.75 * good),
        "It isn\u2019t very bad": score(-0.75 * bad),
        "Not red, good": score(-1, good),
        "not only good": score(good),
        "good but bad": score(good / 2, bad),
        "Good. But bad.": score(good, bad),
        "It doesn't work": score(-1),
        "a table": 0,
        "": 0,
        None: None,
    }
    assert scores(runner, expected, "USING lexicon") == list(expected.values())
    assert any("NULL for want of text: 1 row." in each for each in runner.notices)
    assert any("sentiment of 0: 2 documents" in each for each in runner.notices)


def test_emoji_korean_and_the_users_words(runner):
    signs = {"😀": 1, "😡": -1, "👍🏽": 1, "정말 좋아요": 1, "안 좋아요": -1, "좋지 않아요": -1, "최악이다": -1, "Génial": 1, "décevant": -1, "killer": 0}  # fmt: skip
    found = scores(runner, signs, "WITH positive 'génial, it''s', negative 'Décevant', neutral 'killer'")
    assert list(np.sign(found)) == list(signs.values())


def test_pmi_is_as_counted(runner):
    rows = ["good crisp"] * 6 + ["bad crisp", "bad soggy", "bad soggy", "bad soggy", "crisp", "soggy"]
    share = (6 + 1) / (10 + 2)
    pmi = [math.log2((good / share + 4) / (bad / (1 - share) + 4)) for good, bad in ((6, 1), (0, 3))]
    assert scores(runner, rows, "USING pmi")[-2:] == [score(each) for each in pmi]


def test_sentiment_keeps_the_rows_and_follows_the_stars(runner):
    found = runner.rows(f"FIND SENTIMENT FROM {REVIEWS}")
    assert runner.notices == ["The text is body. RELATED TO names another column."]
    assert [row[:-1] for row in found] == runner.db.sql(f"FROM {REVIEWS}").fetchall()
    assert sum((row[2] > 3) == (row[-1] > 0) for row in found) > 0.95 * len(found)
    best = runner.rows(f"FIND SENTIMENT RELATED TO body FROM {REVIEWS} WITH prefix 'x_' TOP 3")
    assert [row[-1] for row in best] == sorted((row[-1] for row in found), reverse=True)[:3]


def test_opinions_are_those_that_the_example_was_written_with(runner):
    expected = Counter()
    for product, body in runner.db.sql(f"SELECT product, body FROM {REVIEWS}").fetchall():
        for feature, verdict in re.findall(r"[Tt]he (\w+) (?:is )?([\w ]+)\.", body):
            expected[product, feature, verdict in ("great", "excellent", "solid", "wonderful", "very good", "not bad at all")] += 1  # fmt: skip
    found = runner.rows(f"FIND OPINIONS RELATED TO body FOR EACH product FROM {REVIEWS} WITH negative 'flimsy' SUCH THAT feature <> product")  # fmt: skip
    assert {row[:4] for row in found} == {(*key[:2], expected[*key[:2], True], expected[*key[:2], False]) for key in expected}  # fmt: skip
    assert all(feature in sentence for _, feature, _, _, sentence in found)


def test_each_feature_gets_the_opinion_nearest_to_it(runner):
    rows = texts("The screen is great but the battery life is awful.", "Great screens, poor battery life.", "The battery life is not good. The screen is bad!")  # fmt: skip
    expected = [("battery life", 0, 3, "Great screens, poor battery life."), ("screen", 2, 1, "Great screens, poor battery life.")]  # fmt: skip
    assert runner.rows(f"FIND OPINIONS {rows}") == expected
    assert runner.rows(f"FIND OPINIONS {rows} WITH features 'battery, battery life, screen, it''s'") == expected
    assert runner.notices == ["No sentence has an opinion of: battery, it's."]


def test_features_in_korean_and_with_accents(runner):
    rows = texts("배터리가 좋아요. 화면은 별로예요.", "배터리는 최고! 화면이 안 좋아요.", "The café 😀", "The café is nice")  # fmt: skip
    expected = [("café", 2, 0), ("배터리", 2, 0), ("화면", 0, 2)]
    assert [row[:3] for row in runner.rows(f"FIND OPINIONS {rows}")] == expected
    assert [row[:3] for row in runner.rows(f"FIND OPINIONS {rows} WITH features '화면, café, 배터리'")] == expected


def test_a_summary_has_a_sentence_of_each_subject(runner):
    cats, rain = ["Cats purr.", "Cats purr loudly.", "Old cats purr.", "Cats nap."], ["비가 온다.", "비가 많이 온다.", "오늘 비가 온다."]  # fmt: skip
    found = runner.rows(f"FIND SUMMARY {texts(' '.join(cats + rain), 'So it is.')} TOP 2")
    assert [row[1] for row in found] == [1, 2]
    assert found[0][0] in cats[1:3]  # the bare ones are more central, and say less
    assert found[1][0] in rain[1:]


def test_a_summary_tells_a_denial_from_what_it_denies(runner):
    rows = texts("It is not good.", "It is very good.", "It is very good.")
    assert [row[0] for row in runner.rows(f"FIND SUMMARY {rows}")] == ["It is very good.", "It is not good."]


def test_such_that_chooses_the_sentences_to_summarize(runner):
    rows = texts("Cats purr.", "Cats purr loudly.", "Old cats purr.", "Dogs bark.")
    assert runner.rows(f"FIND SUMMARY {rows} TOP 1")[0][0] != "Dogs bark."
    assert runner.rows(f"FIND SUMMARY {rows} SUCH THAT sentence LIKE 'D%' TOP 1") == [
        ("Dogs bark.", 1, pytest.approx(1))
    ]


def test_centrality_is_the_cosine_of_scikit_learns_vectors(runner):
    rng = np.random.default_rng(0)
    rows = [" ".join(f"w{word}" for word in rng.integers(0, 12, 5)) for _ in range(30)] * 2
    vectors = TfidfVectorizer().fit_transform(rows).toarray()
    centre = vectors.sum(axis=0)
    cosines = dict(zip(rows, vectors @ centre / np.linalg.norm(centre), strict=True))
    best = sorted(cosines, key=cosines.get, reverse=True)[:5]
    expected = [(each, rank, pytest.approx(cosines[each])) for rank, each in enumerate(best, 1)]
    assert runner.rows(f"FIND SUMMARY {texts(*rows)} USING centroid TOP 5") == expected


def test_each_document_gets_its_own_sentences(runner):
    bodies = dict(runner.db.sql(f"SELECT review_id, body FROM {REVIEWS}").fetchall())
    found = runner.rows(f"FIND SUMMARY RELATED TO body PER review_id FROM {REVIEWS} TOP 2")
    assert [(row[0], row[2]) for row in found] == [(key, rank) for key in bodies for rank in (1, 2)]
    assert all(sentence in bodies[key] and 0 < score <= 1 for key, sentence, _, score in found)
    short = "FROM (VALUES (1, 'So it is.'), (NULL, 'Été 😀. Été 😀.'), (2, '')) t(id, body)"
    assert runner.rows(f"FIND SUMMARY PER id {short} TOP 1000000") == [(1, "So it is.", 1, 1), (None, "Été 😀.", 1, 1)]


@every
def test_degenerate_inputs(runner, task):
    find = f"FIND {task} RELATED TO body {{}} FROM (SELECT 1 AS g, {{}})"
    one = runner.relation(find.format("", "'The lid is good.' AS body"))
    assert len(one.fetchall()) == (task != "OPINIONS")
    for source, size in (("'a' AS body WHERE false", 0), ("NULL AS body FROM range(3)", 3), ("'' AS body", 1)):
        result = runner.relation(find.format("", source))
        assert (result.columns, len(result.fetchall())) == (one.columns, size * (task == "SENTIMENT"))
    assert runner.rows(find.format("FOR EACH g", "'a' AS body WHERE false")) == []


@every
def test_names_order_threads_and_settings_change_nothing(runner, task):
    runner.setup(f"SET threads = 2; CREATE TABLE t AS SELECT product, body FROM {REVIEWS}")
    plain = runner.rows(f"FIND {task} RELATED TO body FOR EACH product FROM t")
    runner.setup("""
        CREATE TABLE "_rows; --" AS FROM t t("c0", "it's ""x"" {0}") ORDER BY hash(#2);
        SET threads = 1; SET default_order = 'desc'; SET integer_division = true; SET arrow_large_buffer_size = true;
        SET arrow_output_version = '1.4'; SET produce_arrow_string_view = true
    """)
    odd = runner.rows(f'''FIND {task} RELATED TO "it's ""x"" {{0}}" FOR EACH c0 FROM "_rows; --"''')
    assert sorted(odd) == sorted(plain) != []


@every
def test_a_group_is_mined_as_if_alone(runner, task):
    find = f"FIND {task} RELATED TO body FOR EACH product FROM {REVIEWS}"
    among = [row for row in runner.rows(f"{find} TOP 4") if "kettle" in row[:2]]
    assert among == runner.rows(f"{find} WHERE product = 'kettle' TOP 4")
    assert len(among) == 4


def test_refusals(runner):
    for statement, message in [
        ("SENTIMENT RELATED TO stars FROM {}", "needs text, and stars is BIGINT"),
        ("SUMMARY RELATED TO product, body FROM {}", "one column of text, as in RELATED TO body"),
        ("SENTIMENT RELATED TO body FROM (SELECT *, 1 AS sentiment FROM {})", "WITH prefix"),
        ("SENTIMENT RELATED TO body FROM {} WITH positive 'Odd', negative 'odd'", "odd is in more than one"),
        ("OPINIONS RELATED TO body FROM {} WITH features ' , '", "names none"),
        ("OPINIONS RELATED TO body FROM {} WITH features 'lid', support 1%", "only one"),
        ("SUMMARY RELATED TO body PER stars AS rank FROM {}", "another name"),
        ("SUMMARY RELATED TO body FROM {} TOP 2 BY score", "takes no BY"),
    ]:
        with pytest.raises(runner.error, match=message):
            runner.rows("FIND " + statement.format(REVIEWS))


def test_quality_on_public_labels(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import opinions as quality

    with dbmine.connect() as db:
        default, *others = (quality.sentiment_quality(db, data, each) for each in (*quality.ALGORITHMS, "vaderSentiment"))  # fmt: skip
        assert min(default) > 0.81
        assert all(default[at] > other[at] for other in others for at in (0, 1))
        precision, _, recall, right, by_guessing = quality.opinion_quality(db, data, "hybrid")
        assert precision > 0.55
        assert recall > 0.45
        assert right > by_guessing
        assert quality.summary_quality(db, data, "clusters") > quality.summary_quality(db, data, "random")
