"""What the statements for keywords, topics and hierarchies of terms take and give."""

from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.tasks.settings import POSITIVE_SHARE, PREFIX, SEED, Setting, whole
from dbmine.tasks.task import Task
from dbmine.tasks.topics.corpus import HALF, NO_SINGLES, ONE_PERCENT
from dbmine.tasks.topics.keywords import RELATED, plan_keywords
from dbmine.tasks.topics.plans import SUBSUMPTION, TOPIC_SHARES, TOPIC_TERMS, plan_hierarchy, plan_topics

_CLAUSES = {
    Clause.RELATED_TO: "text, or a list of terms such as terms(body, ngrams := 2)",
    Clause.PER: "rows with the same key make one document; by default each row is one",
}


def _cuts(fewest: str, most: Fraction | None = Fraction(1)) -> tuple[Setting, Setting]:
    common = "a term in a larger share of the documents is left out" + f"; default {HALF}" * (not most)
    return (
        Setting("min_documents", whole(1, 2**62), f"a term in fewer documents is left out; default {fewest}"),
        Setting("max_share", POSITIVE_SHARE, common, most),
    )


KEYWORDS = Task(
    phrases=("keywords",),
    help="the terms that mark each document, each class or all the text",
    example="FIND KEYWORDS RELATED TO body ACCORDING TO product FROM reviews TOP 5",
    clauses=_CLAUSES
    | {Clause.PER: "rows with the same key make one document, which gets its own keywords unless there are classes"}
    | {Clause.ACCORDING_TO: "each class gets its own keywords"},
    settings=(
        *_cuts(f"1; for term_strength, {ONE_PERCENT.words}"),
        Setting(
            "similarity", POSITIVE_SHARE, "term_strength: the cosine from which documents are related; default 0.3"
        ),
    ),
    algorithms={
        "tfidf": "TF-IDF; for a class or the whole, its mean over the documents",
        "frequency": "the share of the documents that have the term",
        "chi_square": "of the term and the class or document; the default with ACCORDING TO",
        "mutual_information": "of the term and the class or document, in bits",
        "term_strength": "the chance that a document has the term if a related one does",
    },
    columns={
        "class": "with ACCORDING TO; with PER alone, its columns stand here",
        "term": "a word, or another element of the list",
        "score": "by the method; TOP keeps the highest of each class or document",
        "count": "how often the term occurs in the class, the document or the whole",
        "documents": "how many have the term: of the class, or else of all",
    },
    ranking=("score DESC", "term ASC"),
    is_ranked=True,
    routines=(RELATED,),
    plan=plan_keywords,
    is_numbered=True,
)

TOPICS = Task(
    phrases=("topics",),
    help="the terms of each topic, or the topics of each document",
    example="FIND TOPICS RELATED TO body FROM reviews WITH k 4 TOP 5",
    clauses=_CLAUSES | {Clause.DISPLAY_AS: "another table than the terms"},
    settings=(
        Setting("k", whole(1, 1000), "how many topics; default 10"),
        *_cuts(NO_SINGLES.words),
        Setting("iterations", whole(1, 100_000), "the most of nmf, default 200; those of lda, default 30"),
        SEED,
        PREFIX,
    ),
    algorithms={
        "nmf": "non-negative matrix factorization of TF-IDF weights",
        "lda": "latent Dirichlet allocation of counts",
    },
    columns={
        "topic": "from 0, the one with the most documents first",
        "term": "TOP keeps the heaviest of each topic; default 10",
        "weight": "the term's share of the topic",
        "share": "documents: how much of the document its main topic makes up",
        "shares": "documents: that of each topic, as a list",
    },
    ranking=("topic ASC", "weight DESC", "term ASC"),
    is_ranked=True,
    routines=(TOPIC_TERMS, TOPIC_SHARES),
    plan=plan_topics,
    displays={"documents": "the rows, each with its main topic and the shares of all"},
    keeps_rows=True,
)

TERM_HIERARCHY = Task(
    phrases=("term hierarchy",),
    help="each term under a more general one, which most of its documents also have",
    example="FIND TERM HIERARCHY RELATED TO body FROM reviews",
    clauses=_CLAUSES,
    settings=(
        Setting("confidence", POSITIVE_SHARE, "the share of a term's documents that have its parent", Fraction(4, 5)),
        *_cuts(ONE_PERCENT.words, None),
    ),
    algorithms={"subsumption": "Sanderson and Croft's, with the most specific subsumer as the parent"},
    columns={
        "term": "each that passes the cuts; the commonest first",
        "parent": "NULL for a root",
        "confidence": "the share of the term's documents that have the parent",
        "documents": "how many have the term",
        "depth": "0 for a root",
        "path": "the terms from its root down to it",
    },
    ranking=("documents DESC", "term ASC"),
    is_ranked=True,
    routines=(SUBSUMPTION,),
    plan=plan_hierarchy,
    is_numbered=True,
)

TOPIC_TASKS: tuple[Task, ...] = (KEYWORDS, TOPICS, TERM_HIERARCHY)
