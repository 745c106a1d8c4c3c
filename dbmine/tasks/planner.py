"""A whole statement's plan: the input and its groups, the task's own steps, and then filter, rank and order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbmine.catalog.reading import Catalog
from dbmine.errors import StatementError
from dbmine.language.syntax import ON_THE_RESULT, Clause
from dbmine.language.tokens import end_of_path, tokenize
from dbmine.plan import Check, Column, InOrder, Kernel, Plan, Sorted, Sql, Step, Tally, Top
from dbmine.prepare.groups import GROUPS, ROWS, grouped_rows
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.request import input_query, with_input
from dbmine.tasks.task import Findings, Request

MAX_COLUMNS = 10_000  # DuckDB plans wide queries slowly, and cannot be interrupted meanwhile
_SHAPING = frozenset({Clause.FOR_EACH, Clause.SUCH_THAT, Clause.TOP, Clause.ORDER_BY, Clause.LIMIT, Clause.ANALYZE})


def plan_statement(request: Request, schema: Sequence[Column], catalog: Catalog, source: str = "") -> Plan:
    """`schema` is that of the statement's input query, and `source` a query for its rows if they are held already."""
    if len(schema) > MAX_COLUMNS:
        message = f"The input has {len(schema):,} columns, and at most {MAX_COLUMNS:,} are taken."
        raise request.refuse(f"{message} Read fewer, or put numbers in one list.", Clause.FROM)
    request = with_input(replace(request, given_catalog=catalog), schema)
    each = request.listed(Clause.FOR_EACH)
    used = [column for columns in request.columns.values() for column in columns]
    rows = grouped_rows(
        source or input_query(request), len(schema), used, each, request.task.keeps_rows or request.task.is_numbered
    )
    findings = request.task.plan(request)
    if request.is_stored and not findings.knowledge:
        raise StatementError(f"{request.task.name} cannot be a model, as it scores no rows.", request.find.position)
    columns = findings.columns or tuple(request.task.columns)
    _refuse_clashes(request, columns, findings.are_rows)
    steps = (
        *rows,
        *findings.steps,
        *_result(replace(request, top=None) if findings.has_top else request, findings, columns),
    )
    _refuse_hidden_tables(request, steps)
    is_shaped = request.task.is_ranked or not _SHAPING.isdisjoint(request.find.clauses)
    reread = frozenset([ROWS] if findings.surveys_rows and request.scans_a_table else [])
    groups = GROUPS if each else None
    key = findings.key or tuple(column.sql for column in request.listed(Clause.PER))
    return Plan(
        steps, findings.notices, groups, findings.remarks, not is_shaped, findings.knowledge, reread, key, len(schema)
    )


def _refuse_clashes(request: Request, columns: Sequence[str], are_rows: bool) -> None:
    """A result of rows has the input's columns, any of which may make the groups under its own name."""
    taken, own = {"_group", "_place"}, {each.lower() for each in columns}
    for expression, column in zip(request.find.listed(Clause.FOR_EACH), request.listed(Clause.FOR_EACH), strict=True):
        is_own = are_rows and (not expression.alias or _last_name(expression.unaliased) == column.name.lower())
        if column.name.lower() in (taken if is_own else taken | own):
            raise StatementError(
                f"The result has a column {column.name} already. Give this one another name with AS.",
                expression.position,
            )
        taken.add(column.name.lower())


def _last_name(text: str) -> str | None:
    """Of a column, which may be qualified."""
    last = end_of_path(tokenize(text))
    return last.identifier.lower() if last else None


def _refuse_hidden_tables(request: Request, steps: Sequence[Step]) -> None:
    """A subquery in a clause about the result stands after the steps, and would read one that has its table's name."""
    own = {each for step in steps for each in (step.name, *(step.outputs if isinstance(step, Kernel) else ()))}
    for expression in (each for clause in ON_THE_RESULT for each in request.find.listed(clause)):
        words = {token.identifier.lower() for token in tokenize(expression.sql)}
        if "from" in words and (hidden := words & own):
            message = f"{min(hidden)} is the name of one of dbmine's own steps here. Rename yours, with no _ in front."
            raise StatementError(message, expression.position)


def _result(request: Request, findings: Findings, own: Sequence[str]) -> Iterator[Step]:
    find, task, each = request.find, request.task, request.listed(Clause.FOR_EACH)
    found = findings.steps[-1].name
    apart = [column for column in each if column.name.lower() not in map(str.lower, own)]
    if apart:
        leading = listed(f"g.{column.sql} AS {name(column.name)}" for column in apart)
        yield Sql("_by_group", f"SELECT {leading}, f.* FROM {found} f JOIN {GROUPS} g USING (_group)")
        found = "_by_group"
    analyzed = {} if findings.has_analysis else _analyzed(request)
    if computed := [f"{value} AS {name(column)}" for column, value in analyzed.items() if value]:
        yield Sql("_analyzed", f"SELECT *, {listed(computed)} FROM {found}")
        found = "_analyzed"
    if condition := find.sql(Clause.SUCH_THAT):
        yield Sql("_kept", f"FROM {found} WHERE {condition}")
        yield from _none_kept(found)
        found = "_kept"
    if findings.cut_groups:
        yield _deep_enough(found, findings.cut_groups, request.top or 0)

    ranking = [*findings.ties, *(task.ranking if findings.ranking is None else findings.ranking)]
    if measure := find.sql(Clause.TOP):
        is_rising = request.top_measure in task.lowest_first
        ranking.insert(0, f"({measure}) {find.top_order or ('ASC' if is_rising else 'DESC')} NULLS LAST")
    if request.top and each:
        best = f"row_number() OVER (PARTITION BY _group ORDER BY {listed(ranking)}) <= {request.top}"
        yield Sql("_top", f"FROM {found} QUALIFY {best}")
    elif request.top:
        yield Top("_top", f"FROM {found} ORDER BY {listed(ranking)} LIMIT {request.top}")

    columns = listed(map(name, [*(column.name for column in apart), *own, *analyzed]))
    query = f"SELECT {columns}\nFROM {'_top' if request.top else found}"
    # The ranking also settles ties in the user's order, and which rows a LIMIT keeps.
    order = ["_group ASC", *ranking] if each and (request.top or not findings.are_rows) else ranking
    given, limit = find.sql(Clause.ORDER_BY), find.sql(Clause.LIMIT)
    if given and find.listed(Clause.ORDER_BY)[0].text.upper().split()[0] == "ALL":
        order = [given]
    elif given:
        order = [given, *order]
    elif not (limit or request.top or task.is_ranked):
        order = []
    if not order:
        yield Sql("_result", f"{query}\n{limit}".rstrip())
    elif findings.are_rows and order == ["_place ASC"] and not (limit or request.top):
        yield InOrder("_result", f"{query}\nORDER BY _place ASC", f"SELECT {columns}, _place\nFROM {found}")
    else:
        yield Sorted("_result", f"{query}\nORDER BY {listed(order)}\n{limit}".rstrip())


def _analyzed(request: Request) -> dict[str, str | None]:
    """The columns that ANALYZE adds, each with its SQL unless the task has it as a measure."""
    taken = {*request.task.columns, *(column.name.lower() for column in request.listed(Clause.FOR_EACH))}
    analyzed: dict[str, str | None] = {}
    for each in request.find.listed(Clause.ANALYZE):
        column = each.alias or each.text
        if column.lower() in request.task.columns and not each.alias:
            continue
        if column.lower() in taken or (each.alias and column.lower() in request.task.measures):
            raise StatementError(f"{column} is the name of a column or a measure already.", each.position)
        taken.add(column.lower())
        is_measure = column.lower() in request.task.measures
        analyzed[column.lower() if is_measure else column] = None if is_measure else each.unaliased
    return analyzed


def _deep_enough(kept: str, cut_groups: str, top: int) -> Check:
    message = (
        f"Fewer than {top:,} of the most frequent results pass SUCH THAT, so the top ones lie deeper. "
        "Give support or count."
    )
    query = sql(
        """
        SELECT DISTINCT true, {message}
        FROM ({cut_groups})
        ANTI JOIN (SELECT _group FROM {kept} GROUP BY _group HAVING count(*) >= {top}) USING (_group)
        """,
        message=literal(message),
        cut_groups=cut_groups,
        kept=kept,
        top=top,
    )
    return Check("_deep_enough", query)


def _none_kept(found: str) -> Iterator[Step]:
    yield Tally("_kept_counts", f"SELECT count(*) AS found, EXISTS (FROM _kept) AS has_kept FROM {found}")
    query = """
        SELECT false, format('SUCH THAT kept none of the {{:,}} rows that were found.', sum(found)::BIGINT)
        FROM _kept_counts
        HAVING sum(found) > 0 AND NOT bool_or(has_kept)
        """
    yield Check("_none_kept", sql(query))
