"""The score of each term for its owner: a document, a class or the whole collection."""

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Routine, Sql, Step
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.task import Findings, Request
from dbmine.tasks.topics.corpus import (
    ANY_TERM,
    COUNTS,
    DOCUMENTS,
    ONE_PERCENT,
    VOCABULARY,
    best_of_each,
    choice_of_text,
    corpus_steps,
    on_counts,
)

RELATED = Routine(
    "related_documents",
    "dbmine.learners.terms.term_relations:related_documents",
    None,
    {"pairs": {"document": "BIGINT", "term": "VARCHAR", "related": "BIGINT", "sharing": "BIGINT"}},
)
COLUMNS = ("term", "score", "count", "documents")
_UNIT = 2**40  # weights are added as whole numbers of this, so that sums and ties are the same in any order
_SIMILARITY = 0.3

# Of `cases`, `size` are the owner's, `having_term` have the term, and `hits` are both. A cell is observed and expected.
_CELLS = (
    ("hits", "size * having_term"),
    ("(size - hits)", "size * (cases - having_term)"),
    ("(having_term - hits)", "(cases - size) * having_term"),
    ("(cases - size - having_term + hits)", "(cases - size) * (cases - having_term)"),
)
_CONTRASTS = {
    "chi_square": "cases * (hits * cases - size * having_term) ** 2 "
    "/ (size * having_term * (cases - size) * (cases - having_term))",
    "mutual_information": " + ".join(
        f"(CASE WHEN {seen} > 0 THEN {seen} / cases * log2({seen} * cases / ({margins})) ELSE 0 END)"
        for seen, margins in _CELLS
    ),
}


def plan_keywords(request: Request) -> Findings:
    target, method = request.single(Clause.ACCORDING_TO), _method(request)
    owners = {"class": target.sql} if target else {each.name: each.sql for each in request.listed(Clause.PER)}
    names = ["class"] if target else [each.name for each in request.listed(Clause.PER)]
    request.refuse_clash([*names, *COLUMNS], "Give the key another name with AS.")
    steps = [*corpus_steps(request, ONE_PERCENT if method == "term_strength" else ANY_TERM), *_weights(request, method)]
    steps += _by_document(list(owners.values()), method) if owners and not target else _by_class(owners, method)
    selected = [*(f"{value} AS {name(column)}" for column, value in owners.items()), *COLUMNS]
    steps += [
        Sql("_keywords", f"SELECT _group, {listed(selected)} FROM _scores"),
        # This second reader also has the scores held. Under a LIMIT, DuckDB takes seconds to optimize their query.
        Check("_any_keyword", f"SELECT false, {literal(_why_none(method))} WHERE NOT EXISTS (FROM _keywords)"),
        Sql("_found", "FROM _keywords"),
    ]
    is_chosen = method == "term_strength" and not request.is_given("similarity")
    notices = (f"Documents count as related from similarity {_SIMILARITY}.",) * is_chosen
    findings = Findings(tuple(steps), choice_of_text(request) + notices, columns=(*owners, *COLUMNS))
    return best_of_each(request, findings, list(map(name, owners)), "score", request.top)


def _method(request: Request) -> str:
    clauses = request.find.clauses
    method = "chi_square" if Clause.ACCORDING_TO in clauses and Clause.USING not in clauses else request.algorithm
    if method in _CONTRASTS and Clause.ACCORDING_TO not in clauses and Clause.PER not in clauses:
        message = f"{method} sets a class or a document against the rest, and needs ACCORDING TO or PER."
        raise request.refuse(message, Clause.USING)
    if request.is_given("similarity") and method != "term_strength":
        raise request.refuse(f"{method} has no setting similarity. It is for USING term_strength.", "similarity")
    return method


def _why_none(method: str) -> str:
    if method in _CONTRASTS:
        return "No term is commoner in one class or document than in the rest."
    return "No document has a term that passes the cuts."


def _weights(request: Request, method: str) -> list[Step]:
    """Steps up to `_weights`: COUNTS, with what the method needs of each document and term."""
    if method == "term_strength":
        kernel = on_counts(RELATED, similarity=float(request.settings["similarity"] or _SIMILARITY))
        return [kernel, Sql("_weights", f"FROM {COUNTS} LEFT JOIN _mined_pairs USING (_group, document, term)")]
    if method != "tfidf":
        return [Sql("_weights", f"FROM {COUNTS}")]
    rarity = f"SELECT _group, term, ln((1 + n) / (1 + df)::DOUBLE) + 1 AS idf FROM {VOCABULARY}"
    weights = sql(
        """
        SELECT _group, document, term, count, count * idf / length AS weight
        FROM _rarities JOIN (
            SELECT document,
                   sqrt(sum((count * count)::HUGEINT * (idf * idf * {unit})::BIGINT)::DOUBLE / {unit}) AS length
            FROM _rarities GROUP BY document
        ) USING (document)
        """,
        unit=_UNIT,
    )
    return [Sql("_rarities", f"FROM {COUNTS} JOIN ({rarity}) USING (_group, term)"), Sql("_weights", weights)]


def _by_class(owners: dict[str, str], method: str) -> list[Step]:
    """The whole collection is one class. The cases are documents."""
    keys = listed(["_group", *owners.values()])
    sums = {"tfidf": f"sum((weight * {_UNIT})::BIGINT)::DOUBLE / {_UNIT}", "term_strength": _strength("")}
    tallies = sql(
        """
        SELECT *, documents::DOUBLE AS hits, df::DOUBLE AS having_term, n::DOUBLE AS cases
        FROM (
            SELECT {keys}, term, sum(count)::BIGINT AS count, count(*) AS documents, {total} AS total
            FROM _weights {classes} GROUP BY ALL
        )
        JOIN (SELECT {keys}, count(*)::DOUBLE AS size FROM {documents} GROUP BY ALL) USING ({keys})
        JOIN {vocabulary} USING (_group, term)
        """,
        keys=keys,
        total=sums.get(method, "NULL"),
        classes=f"JOIN {DOCUMENTS} USING (_group, document)" * bool(owners),
        documents=DOCUMENTS,
        vocabulary=VOCABULARY,
    )
    return _scored(tallies, method, {"tfidf": "total / size", "frequency": "hits / size", "term_strength": "total"})


def _by_document(keys: list[str], method: str) -> list[Step]:
    """The cases are occurrences of terms."""
    contrast = (
        ", count::DOUBLE AS hits, occurrences::DOUBLE AS having_term, "
        "(sum(count) OVER (PARTITION BY document))::DOUBLE AS size, "
        "(sum(count) OVER (PARTITION BY _group))::DOUBLE AS cases"
    )
    tallies = sql(
        """
        SELECT *, df AS documents{more}
        FROM _weights JOIN {vocabulary} USING (_group, term)
        JOIN (SELECT document, {keys} FROM {documents}) USING (document)
        """,
        more=contrast * (method in _CONTRASTS),
        vocabulary=VOCABULARY,
        keys=listed(keys),
        documents=DOCUMENTS,
    )
    strength = _strength(" OVER (PARTITION BY _group, term)")
    return _scored(tallies, method, {"tfidf": "weight", "frequency": "df / n::DOUBLE", "term_strength": strength})


def _strength(window: str) -> str:
    return f"coalesce((sum(sharing){window})::DOUBLE / sum(related){window}, 0)"


def _scored(tallies: str, method: str, scores: dict[str, str]) -> list[Step]:
    """A contrast is as large for a term that its owner avoids, which is no keyword of it."""
    typical = " WHERE hits * cases > size * having_term" * (method in _CONTRASTS)
    score = (scores | _CONTRASTS)[method]
    return [Sql("_tallies", tallies), Sql("_scores", f"SELECT *, {score} AS score FROM _tallies{typical}")]
