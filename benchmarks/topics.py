"""Keywords and topics of Reuters R8, beside scikit-learn from the same table."""

import sys
import warnings

import numpy as np
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score

import dbmine
from benchmarks.timing import best_time


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()
    db.sql(f"CREATE TABLE r8 AS FROM '{data}/text/reuters_r8.csv.gz'; CREATE TABLE many AS FROM r8, range(13)")
    [(stop_words,)] = db.sql("SELECT english_stop_words() || ['no', 'not', 'cannot']").fetchall()
    words = {"stop_words": stop_words, "token_pattern": r"[\w']+"}

    def column(query):
        return db.connection.sql(query).to_arrow_table()[0].to_pylist()

    def race(statement, peer, runs):
        stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), runs)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), runs)
        seconds, theirs = best_time(peer, runs)
        return (stepwise, inline, "scikit-learn", seconds), ours, theirs

    def means():
        return np.asarray(TfidfVectorizer(**words).fit_transform(column("SELECT text FROM many")).mean(axis=0))[0]

    times, ours, theirs = race("FIND KEYWORDS RELATED TO text FROM many", means, 2)
    if not np.allclose(ours["score"].to_numpy(), np.sort(theirs)[::-1]):
        sys.exit("The keywords differ from scikit-learn's.")
    yield "keywords by TF-IDF, 100k documents", *times

    labels = column("SELECT label FROM r8")
    peers = {
        "nmf": (TfidfVectorizer, NMF(8, init="nndsvda", random_state=0), ""),
        "lda": (CountVectorizer, LatentDirichletAllocation(8, max_iter=5, random_state=0), ", iterations 5"),
    }
    for method, (vectorizer, model, settings) in peers.items():

        def topics(vectorizer=vectorizer, model=model):
            counts = vectorizer(min_df=2, **words).fit_transform(column("SELECT text FROM r8"))
            return model.fit_transform(counts).argmax(axis=1)

        statement = f"FIND TOPICS RELATED TO text FROM r8 USING {method} WITH k 8{settings} DISPLAY AS documents"
        times, ours, theirs = race(statement, topics, 1 if settings else 3)
        own, other = (normalized_mutual_info_score(labels, each) for each in (ours["topic"].to_pylist(), theirs))
        if own < other - 0.03:
            sys.exit(f"The topics of {method} agree less with the classes than scikit-learn's: {own} and {other}.")
        yield f"8 topics by {method.upper()}, R8", *times
