"""From rows of text to documents, and how often each has each term."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from dbmine.kernels.attributes.names import is_named_as_prose
from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Kernel, Routine, Sql, Step
from dbmine.prepare.groups import GROUPS
from dbmine.prepare.types import element_type, present
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.task import Findings, Request

MEMBERS = "_members"  # the rows, each with its `document`: a number that no other group has
DOCUMENTS = "_documents"  # _group, document, and the columns of PER and ACCORDING TO
VOCABULARY = "_vocabulary"  # the terms that pass the cuts: _group, term, df, occurrences, and the group's n documents
COUNTS = "_counts"  # _group, document, term and count, of those terms


class Floor(NamedTuple):
    """A default of min_documents."""

    sql: str  # over `n`
    words: str


ANY_TERM = Floor("1", "1")
NO_SINGLES = Floor("CASE WHEN n < 100 THEN 1 ELSE 2 END", "2, or 1 with under 100 documents")
ONE_PERCENT = Floor("greatest(2, (n + 99) // 100)", "1% of the documents, and at least 2")  # ratios of few are chance
HALF = "50%, or 100% with under 100 documents"  # the default of max_share where a task declares none


def corpus_steps(request: Request, floor: Floor) -> list[Step]:
    counts = sql(
        """
        SELECT _group, document, term, count(*) AS count
        FROM (SELECT _group, document, unnest({terms}) AS term FROM {members})
        WHERE term IS NOT NULL
        GROUP BY ALL
        """,
        terms=_terms(request),
        members=MEMBERS,
    )
    given = request.settings["max_share"]
    most = Fraction(given or 1 / 2).limit_denominator(10**9)
    terms = sql(
        """
        SELECT *, df < {fewest} AS is_rare, df * {most.denominator} > n * {most.numerator}{if_many} AS is_common
        FROM (SELECT _group, term, count(*) AS df, sum(count)::BIGINT AS occurrences FROM _all_counts GROUP BY ALL)
        JOIN (SELECT _group, count(*) AS n FROM {documents} GROUP BY ALL) USING (_group)
        """,
        fewest=request.settings["min_documents"] or floor.sql,
        most=most,
        if_many=" AND n >= 100" * (not given),
        documents=DOCUMENTS,
    )
    is_cut = request.is_given("min_documents") or floor != ANY_TERM or most < 1
    kept = f"FROM _all_counts SEMI JOIN {VOCABULARY} USING (_group, term)" if is_cut else "FROM _all_counts"
    rules = f" min_documents is {floor.words}." * (not request.is_given("min_documents"))
    return [
        *_document_steps(request),
        Sql("_all_counts", counts),
        Sql("_all_terms", terms),
        *([_cuts(rules + f" max_share is {HALF}." * (not given))] if is_cut else []),
        Sql(VOCABULARY, "SELECT _group, term, df, occurrences, n FROM _all_terms WHERE NOT (is_rare OR is_common)"),
        Sql(COUNTS, kept),
    ]


def on_counts(routine: Routine, **options: object) -> Kernel:
    """Later steps read its output `x` as `_mined_x`."""
    return Kernel("_mined", routine, COUNTS, ("document", "term", "count"), options=options)


def best_of_each(request: Request, findings: Findings, owner: Sequence[str], best: str, top: int | None) -> Findings:
    """Keeps the `top` terms of each owner, such as a class or a topic, among those that pass SUCH THAT."""
    find, found = request.find, findings.steps[-1].name
    findings = replace(findings, ranking=(*(f"{each} ASC" for each in owner), f"{best} DESC", "term ASC"))
    if not top or not owner:
        return findings
    order = [f"{best} DESC", "term ASC"]
    if measure := find.sql(Clause.TOP):
        order.insert(0, f"({measure}) {find.top_order or 'DESC'} NULLS LAST")
    if condition := find.sql(Clause.SUCH_THAT):  # the planner drops the rows that fail it
        order.insert(0, f"({condition}) IS TRUE DESC")
    selected = "*"
    if each := request.listed(Clause.FOR_EACH):
        leading = listed(f"g.{column.sql} AS {name(column.name)}" for column in each)
        found = f"(SELECT {leading}, f.* FROM {found} f JOIN {GROUPS} g USING (_group))"
        selected = listed(["_group", *map(name, findings.columns or ())])
    place = f"row_number() OVER (PARTITION BY _group, {listed(owner)} ORDER BY {listed(order)})"
    step = Sql("_best", f"SELECT {selected} FROM {found} QUALIFY {place} <= {top}")
    return replace(findings, steps=(*findings.steps, step), has_top=True)


def choice_of_text(request: Request) -> tuple[str, ...]:
    """A notice, if one of several columns that could be the text was taken."""
    chosen = _texts(request)
    is_choice = len(chosen) < sum(map(_has_terms, request.listed(Clause.RELATED_TO)))
    return (f"The text is {chosen[0].name}. RELATED TO names another column.",) * is_choice


def _texts(request: Request) -> tuple[Column, ...]:
    columns, given = request.listed(Clause.RELATED_TO), request.find.listed(Clause.RELATED_TO)
    if not given or any(each.has_star for each in given):
        columns = tuple(filter(_has_terms, columns))
        columns = tuple(each for each in columns if is_named_as_prose(each.name)) or columns
        if len(columns) != 1:
            has = f"It could be {listed(each.name for each in columns)}." if columns else "No column is text."
            raise request.refuse(f"Say which column has the text, with RELATED TO. {has}", Clause.RELATED_TO)
    for column in columns:
        if not _has_terms(column):
            message = f"RELATED TO takes text or a list of terms, and {column.name} is {column.type}."
            raise request.refuse(message, Clause.RELATED_TO)
    return columns


def _terms(request: Request) -> str:
    columns = _texts(request)
    lists = [f"{each.sql}::VARCHAR[]" if element_type(each.type) else _words(each) for each in columns]
    return lists[0] if len(lists) == 1 else f"list_concat({listed(lists)})"


def _words(column: Column) -> str:
    """Negations tell of a class, but of no topic."""
    return f"list_filter(terms({_plain(column)}), lambda _term: _term NOT IN ('no', 'not'))"


def _has_terms(column: Column) -> bool:
    return column.type in ("VARCHAR", '"NULL"') or column.type.startswith("ENUM") or bool(element_type(column.type))


def _plain(column: Column) -> str:
    """Under a collation, different spellings would be one term, shown as whichever came first."""
    return f"decode(encode({column.sql}))" if column.is_collated else f"{column.sql}::VARCHAR"


def _document_steps(request: Request) -> list[Step]:
    keys, target = request.listed(Clause.PER), request.single(Clause.ACCORDING_TO)
    needed = [*keys, *([target] if target else [])]
    known = " AND ".join(f"{present(each.sql, each.type)} IS NOT NULL" for each in needed) or "true"
    document = f"min(_row) OVER (PARTITION BY _group, {listed(each.sql for each in keys)})" if keys else "_row"
    own = [f"min({each.sql}) AS {each.sql}" if keys else each.sql for each in needed]
    steps: list[Step] = [
        Sql(MEMBERS, f"SELECT *, {document} AS document FROM {request.rows} WHERE {known}"),
        Sql(DOCUMENTS, f"SELECT {listed(['_group', 'document', *own])} FROM {MEMBERS}{' GROUP BY ALL' * bool(keys)}"),
    ]
    if needed:
        clauses = " or ".join(each.value for each in (Clause.PER, Clause.ACCORDING_TO) if request.listed(each))
        message = f"format('Left out for a NULL in {clauses}: {{:,}} row{{}}.', count(*), if(count(*) = 1, '', 's'))"
        steps.append(
            Check("_nulls", f"SELECT false, {message} FROM {request.rows} WHERE NOT ({known}) HAVING count(*) > 0")
        )
    if keys and target:
        message = literal(
            f"{target.name} differs among the rows of one PER key. A document has one class: add it to PER."
        )
        mixed = f"SELECT document FROM {MEMBERS} GROUP BY document HAVING count(DISTINCT {target.sql}) > 1"
        steps.append(Check("_one_class", f"SELECT DISTINCT true, {message} FROM ({mixed})"))
    return steps


def _cuts(rules: str) -> Check:
    query = sql(
        """
        SELECT false, format('Left out of {{:,}} terms: {{:,}} too rare and {{:,}} too common.{{}}',
                             count(*), count(*) FILTER (is_rare), count(*) FILTER (is_common AND NOT is_rare), {rules})
        FROM _all_terms
        HAVING bool_or(is_rare OR is_common)
        """,
        rules=literal(rules),
    )
    return Check("_cuts", query)
