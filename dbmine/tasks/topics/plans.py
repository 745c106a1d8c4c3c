"""Topics and hierarchies of terms: a routine gets the counts, as a sparse matrix."""

from dbmine.language.syntax import Clause
from dbmine.plan import Routine, Sql, Step
from dbmine.quoting import aliased, name, sql
from dbmine.tasks.task import Findings, Request
from dbmine.tasks.topics.corpus import (
    MEMBERS,
    NO_SINGLES,
    ONE_PERCENT,
    best_of_each,
    choice_of_text,
    corpus_steps,
    on_counts,
)

_TOPIC_TERMS = {"topic": "INTEGER", "term": "VARCHAR", "weight": "DOUBLE"}
_SHARES = {"topic": "INTEGER", "share": "DOUBLE", "shares": "DOUBLE[]"}
_LINKS = {"term": "VARCHAR", "parent": "VARCHAR", "confidence": "DOUBLE", "documents": "BIGINT", "path": "VARCHAR[]"}
TOPIC_TERMS = Routine("topic_terms", "dbmine.learners.terms.topics:terms_of_topics", None, {"terms": _TOPIC_TERMS})
TOPIC_SHARES = Routine(
    "topic_shares",
    "dbmine.learners.terms.topics:topics_of_documents",
    None,
    {"shares": {"document": "BIGINT", **_SHARES}},
)
SUBSUMPTION = Routine("term_parents", "dbmine.learners.terms.term_relations:parents", None, {"links": _LINKS})
_TOPICS = _TERMS = 10
_ITERATIONS = {"nmf": 200, "lda": 30}


def plan_topics(request: Request) -> Findings:
    settings, method = request.settings, request.algorithm
    kernel = on_counts(
        TOPIC_SHARES if request.display else TOPIC_TERMS,
        method=method,
        k=settings["k"] or _TOPICS,
        iterations=settings["iterations"] or _ITERATIONS[method],
        seed=settings["seed"],
    )
    steps = (*corpus_steps(request, NO_SINGLES), kernel)
    notices = choice_of_text(request)
    notices += (f"k is {_TOPICS}. Write WITH k for another number of topics.",) * (not settings["k"])
    if request.display:
        return _documents(request, steps, notices)
    if request.is_given("prefix"):
        raise request.refuse("prefix is for DISPLAY AS documents.", "prefix")
    is_cut = not request.top and Clause.SUCH_THAT not in request.find.clauses
    notices += (f"Each topic shows its {_TERMS} heaviest terms. Write TOP for another number.",) * is_cut
    findings = Findings((*steps, Sql("_found", "FROM _mined_terms")), notices, columns=tuple(_TOPIC_TERMS))
    return best_of_each(request, findings, ["topic"], "weight", _TERMS if is_cut else request.top)


def _documents(request: Request, steps: tuple[Step, ...], notices: tuple[str, ...]) -> Findings:
    own, prefix = request.listed(Clause.FROM), request.settings["prefix"] or ""
    request.refuse_clash([*(column.name for column in own), *(prefix + column for column in _SHARES)])
    values = {column.name: f"r.{column.sql}" for column in own} | {prefix + each: f"s.{each}" for each in _SHARES}
    found = sql(
        """
        SELECT r._group, r._row AS _place, {selected}
        FROM {rows} r
        LEFT JOIN (SELECT _row, document FROM {members}) m ON m._row = r._row
        LEFT JOIN _mined_shares s ON s.document = m.document
        """,
        selected=aliased(values),
        rows=request.rows,
        members=MEMBERS,
    )
    return Findings(
        (*steps, Sql("_found", found)),
        notices,
        ties=(f"{name(prefix + 'share')} DESC NULLS LAST",) * bool(request.top),
        columns=tuple(values),
        ranking=("_place ASC",),
        are_rows=True,
    )


def plan_hierarchy(request: Request) -> Findings:
    confidence = request.settings["confidence"].limit_denominator(10**9)
    steps = (
        *corpus_steps(request, ONE_PERCENT),
        on_counts(SUBSUMPTION, confidence=confidence.as_integer_ratio()),
        Sql("_found", "SELECT *, (len(path) - 1)::INTEGER AS depth FROM _mined_links"),
    )
    return Findings(steps, choice_of_text(request))
