"""Sentiment beside VADER's own program, and the quality figures of docs/opinions.md.

`python -m benchmarks.opinions DATA` prints the figures.
"""

import csv
import gzip
import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import dbmine
from benchmarks.timing import best_time

ALGORITHMS = ("hybrid", "lexicon", "pmi")


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()
    db.sql(f"CREATE TABLE t AS SELECT label, text FROM '{data}/text/sentiment_sentences.csv.gz', range(50)")
    statement, analyzer = "FIND SENTIMENT RELATED TO text FROM t", SentimentIntensityAnalyzer()
    stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 3)
    inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 2)
    labels, texts = ours["label"].to_pylist(), ours["text"].to_pylist()
    seconds, theirs = best_time(lambda: [analyzer.polarity_scores(text)["compound"] for text in texts], 1)
    if accuracy(labels, ours["sentiment"].to_pylist()) < accuracy(labels, theirs):
        sys.exit(f"{statement} is less accurate than VADER")
    yield "sentiment, 150k sentences", stepwise, inline, "vaderSentiment", seconds


def accuracy(labels, scores):
    """A score of 0 is half right, as a coin would be."""
    right = [0.5 if score == 0 else (score > 0) == bool(label) for label, score in zip(labels, scores, strict=True)]
    return sum(right) / len(right)


def labelled(data):
    """Each of Hu and Liu's sentences, with the sign of each feature that its labels say it names."""
    with gzip.open(Path(data, "text/customer_reviews.csv.gz"), "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            marks = re.findall(r"([^,\[\]]+)\[([+-])\d?\]((?:\[\w+\])*)", row["features"])
            named = {name.strip(): sign == "+" for name, sign, more in marks if not re.search(r"\[[up]\]", more)}
            yield row | {"named": named, "signs": {sign == "+" for _, sign, _ in marks}}


def sentiment_quality(db, data, algorithm):
    """Accuracy on Kotzias's sentences, and on those of Hu and Liu whose labels are all of one sign."""
    analyzer = SentimentIntensityAnalyzer()
    results = []
    for text, file in (("text", "sentiment_sentences"), ("sentence", "customer_reviews")):
        source = f"FROM '{data}/text/{file}.csv.gz'"
        if algorithm in ALGORITHMS:
            results.append(db.sql(f"FIND SENTIMENT RELATED TO {text} {source} USING {algorithm}").fetchall())
        else:
            found = db.sql(f"SELECT *, coalesce({text}, '') {source}").fetchall()
            results.append([(*row, analyzer.polarity_scores(row[-1])["compound"]) for row in found])
    pairs = [
        (*each["signs"], row[-1])
        for each, row in zip(labelled(data), results[1], strict=True)
        if len(each["signs"]) == 1
    ]
    return accuracy(*zip(*((row[1], row[-1]) for row in results[0]), strict=True)), accuracy(*zip(*pairs, strict=True))


def opinion_quality(db, data, algorithm):
    """Precision of the features; their recall by kinds and by mentions; how often the larger side is the labels'."""
    votes = defaultdict(Counter)
    for row in labelled(data):
        for name, is_positive in row["named"].items():
            votes[row["product"], name.removesuffix("s")][is_positive] += 1
    # A review is one document, of all its sentences.
    source = f"FROM '{data}/text/customer_reviews.csv.gz'"
    reviews = f"SELECT product, string_agg(sentence, ' . ') AS body {source} GROUP BY product, review"
    found = db.sql(f"FIND OPINIONS RELATED TO body FOR EACH product FROM ({reviews}) USING {algorithm}").fetchall()
    ours = {(product, feature.removesuffix("s")): good - bad for product, feature, good, bad, _ in found}
    hits = ours.keys() & votes.keys()
    clear = {key: lead for key in hits if votes[key].total() >= 3 and (lead := votes[key][True] - votes[key][False])}
    return (
        len(hits) / len(ours),
        len(hits) / len(votes),
        sum(votes[key].total() for key in hits) / sum(each.total() for each in votes.values()),
        sum(lead * ours[key] > 0 for key, lead in clear.items()) / len(clear),
        sum(lead > 0 for lead in clear.values()) / len(clear),  # by always saying "positive"
    )


def summary_quality(db, data, algorithm):
    """Of ten sentences for each product: the share of labelled mentions whose feature one of them has in its text."""
    source = f"FROM '{data}/text/customer_reviews.csv.gz'"
    find = f"FIND SUMMARY RELATED TO sentence PER product {source} USING {algorithm} TOP 10"
    turn = "row_number() OVER (PARTITION BY product ORDER BY hash(sentence || {}))"
    drawn = [f"SELECT product, sentence {source} QUALIFY {turn.format(seed)} <= 10" for seed in range(20)]
    mentions = [(row["product"], name) for row in labelled(data) for name in row["named"]]
    shares = []
    for statement in drawn if algorithm == "random" else [find]:
        said = defaultdict(str)
        for product, sentence, *_ in db.sql(statement).fetchall():
            said[product] += f" {sentence} "
        shares.append(sum(f" {name} " in said[product] for product, name in mentions) / len(mentions))
    return (sum(shares) / len(shares),)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dbmine.Notice)
    for measure, algorithms in (
        (sentiment_quality, (*ALGORITHMS, "vaderSentiment")),
        (opinion_quality, ALGORITHMS),
        (summary_quality, ("clusters", "centroid", "random")),
    ):
        print(measure.__doc__)
        for algorithm in algorithms:
            print(f"  {algorithm:15}", *(f"{each:7.1%}" for each in measure(dbmine.connect(), sys.argv[1], algorithm)))
