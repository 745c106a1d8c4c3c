"""From a column of text to a trained naive Bayes, beside scikit-learn's vectorizer and classifier."""

import sys
import warnings

import dbmine
from benchmarks.timing import best_time

_DOCUMENTS = 500_000
# Each is a real text with two words added, so that they differ and the vocabulary grows as a large corpus's does.
_COPIES = """
    CREATE OR REPLACE TABLE t AS
    SELECT label, text || ' ref' || hash(i) % 50000 || ' no' || i % 997 AS body
    FROM range({documents}) r(i) JOIN source ON source.rowid = i % {sources}
"""
_FIND = "FIND CLASSIFICATION RELATED TO terms(body) ACCORDING TO label FROM t"


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()
    db.sql("SET enable_progress_bar = false")
    stop_words = [word for word in db.sql("SELECT english_stop_words()").fetchall()[0][0] if "'" not in word]
    for name, file in {"messages": "sms_spam", "news": "reuters_r8"}.items():
        db.sql(
            f"CREATE OR REPLACE TABLE source AS SELECT label, left(text, 300) AS text FROM '{data}/text/{file}.csv.gz'"
        )
        db.sql(_COPIES.format(documents=_DOCUMENTS, sources=len(db.sql("FROM source").fetchall())))
        labels, bodies = db.sql("FROM t").to_arrow_table().to_pydict().values()
        stepwise, _ = best_time(lambda: db.sql(_FIND).to_arrow_table(), 3)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[_FIND]).to_arrow_table(), 2)
        peer = make_pipeline(CountVectorizer(stop_words=stop_words), MultinomialNB())
        seconds, _ = best_time(lambda: peer.fit(bodies, labels), 1)  # noqa: B023
        db.sql(f"CREATE OR REPLACE MODEL m AS {_FIND}")
        ours = db.sql("EVALUATE MODEL m ON (FROM t LIMIT 5000)").fetchall()[0][1]
        if ours < (theirs := peer.score(bodies[:5000], labels[:5000])) - 0.005:
            sys.exit(f"On {name}, naive Bayes is {ours:.1%} accurate, and scikit-learn's {theirs:.1%}.")
        yield f"text to naive Bayes, 500k {name}", stepwise, inline, "scikit-learn", seconds
