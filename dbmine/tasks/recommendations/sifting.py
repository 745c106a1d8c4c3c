"""SUCH THAT chooses among the items before each list is cut to its TOP, unless it is about the lists themselves."""

from collections.abc import Iterable

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Sql, Step
from dbmine.prepare.groups import GROUPS
from dbmine.quoting import aliased, name, sql
from dbmine.tasks.recommendations.inputs import ITEMS
from dbmine.tasks.task import Request

_SHORT = """
    SELECT false, format(
        'SUCH THAT chose among the best {{:,}} items of each user, which leaves {{:,}} with fewer than {top}. '
        'APPLY MODEL chooses among all.', max(depth), count(*)
    )
    FROM (SELECT _group, who AS _who, rank AS depth FROM _fitted_found WHERE is_cut = 1)
    ANTI JOIN (SELECT _group, _who FROM _sifted GROUP BY ALL HAVING count(*) = {top}) USING (_group, _who)
    HAVING count(*) > 0
"""


def sifted_by(request: Request, columns: Iterable[str]) -> set[str]:
    """Those of the columns that the condition reads, in lower case. None, if it needs the finished lists."""
    names = {each.lower() for given in request.find.listed(Clause.SUCH_THAT) for each in given.names}
    analyzed = ((each.alias or each.text) for each in request.find.listed(Clause.ANALYZE))
    of_lists = {each.lower() for each in (f"{request.settings.get('prefix') or ''}rank", *analyzed)}
    return set() if names & of_lists else names & {each.lower() for each in columns}


def chosen_by(request: Request, columns: Iterable[str]) -> set[str]:
    """The same for a stored model, whose reasons too are only found for the finished lists."""
    read = sifted_by(request, columns)
    return set() if f"{request.settings['prefix'] or ''}reasons".lower() in read else read


def barred_items(request: Request) -> str:
    """A query for the `_group` and `what` of those that fail a condition on the item alone."""
    item = request.listed(Clause.RELATED_TO)[0]
    items = f"SELECT _group, what AS _what, {item.sql} AS {name(item.name)} FROM {ITEMS}"
    return (
        f"SELECT _group, _what AS what FROM ({_with_groups(request, items)}) WHERE ({_condition(request)}) IS NOT TRUE"
    )


def sifting_steps(request: Request, ranked: str, rank: str, top: int) -> list[Step]:
    """From the query of lists that are longer than `top`, to `_found`."""
    place = "row_number() OVER (PARTITION BY _group, _who ORDER BY _place ASC)"
    passed = f"SELECT _group, _place FROM ({_with_groups(request, 'FROM _ranked')}) WHERE {_condition(request)}"
    kept = f"FROM _ranked SEMI JOIN ({passed}) USING (_group, _place)"
    return [
        Sql("_ranked", ranked),
        Sql("_sifted", f"SELECT * REPLACE ({place} AS {name(rank)}) {kept} QUALIFY {place} <= {top}"),
        Check("_short", sql(_SHORT, top=top)),
        Sql("_found", "FROM _sifted"),
    ]


def _condition(request: Request) -> str:
    return request.find.sql(Clause.SUCH_THAT)


def _with_groups(request: Request, query: str) -> str:
    each = {column.name: f"g.{column.sql}" for column in request.listed(Clause.FOR_EACH)}
    return f"SELECT r.*, {aliased(each)} FROM ({query}) r JOIN {GROUPS} g USING (_group)" if each else query
