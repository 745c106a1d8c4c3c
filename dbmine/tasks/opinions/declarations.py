"""Sentiment, opinions and summaries."""

from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.tasks.opinions import plans
from dbmine.tasks.settings import PREFIX, SHARE, TEXT, Setting
from dbmine.tasks.task import Task

_RELATED = {Clause.RELATED_TO: "the text; default: the only text column, or the one named like body, text or comment"}
_WORDS = (
    Setting("positive", TEXT, "more words that praise, as in 'sturdy, crisp'"),
    Setting("negative", TEXT, "more words that blame"),
    Setting("neutral", TEXT, "words that do neither here, whatever the lexicon says"),
)
_ORIENTATIONS = {
    "hybrid": "the lexicon, and for other words their PMI with its words in your documents",
    "lexicon": "the words of VADER; a row's score does not depend on other rows",
    "pmi": "a few seed words, and for other words their PMI with the seeds in your documents",
}

SENTIMENT = Task(
    phrases=("sentiment",),
    help="the rows, with how positive their text is",
    example="FIND SENTIMENT RELATED TO body FROM reviews",
    clauses=_RELATED,
    settings=(*_WORDS, PREFIX),
    algorithms=_ORIENTATIONS,
    columns={"sentiment": "from -1 to 1; 0 is neutral"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(plans.SCORE,),
    plan=plans.plan_sentiment,
    keeps_rows=True,
)

OPINIONS = Task(
    phrases=("opinions",),
    help="the features that reviews speak of, with the sentences for and against each",
    example="FIND OPINIONS RELATED TO body FROM reviews",
    clauses=_RELATED,
    settings=(
        Setting("features", TEXT, "those to look for, as in 'battery life, screen'; default: the frequent nouns"),
        Setting("support", SHARE, "the least share of the sentences that name a feature", Fraction(1, 100)),
        *_WORDS,
    ),
    algorithms=_ORIENTATIONS | {"lexicon": "the words of VADER"},
    columns={
        "feature": "a word or a phrase",
        "positive": "how many sentences praise it",
        "negative": "how many blame it",
        "sentence": "a sample, from the larger side",
    },
    ranking=("positive + negative DESC", "feature ASC"),
    is_ranked=True,
    routines=(plans.TALLY,),
    plan=plans.plan_opinions,
    is_numbered=True,
)

SUMMARY = Task(
    phrases=("extractive summary", "summary"),  # the first names its function, and DuckDB has a summary()
    help=f"the key sentences of a text: {plans.SENTENCES}, or as many as TOP says",
    example="FIND SUMMARY RELATED TO body PER product FROM reviews",
    clauses=_RELATED | {Clause.PER: "what gets a summary of its own; default: all the rows get one"},
    settings=(),
    algorithms={
        "clusters": "the sentence at the centre of each cluster of sentences, by TF-IDF",
        "centroid": "the sentences nearest to the centre of all, even if they say the same",
    },
    columns={
        "sentence": "as it was written",
        "rank": "from 1, in each summary",
        "score": "its cosine with its cluster's centre, times the cluster's share of the sentences",
    },
    ranking=("_place ASC", "rank ASC"),
    is_ranked=True,
    routines=(plans.SUMMARIZE,),
    plan=plans.plan_summary,
)

OPINION_TASKS: tuple[Task, ...] = (SENTIMENT, OPINIONS, SUMMARY)
