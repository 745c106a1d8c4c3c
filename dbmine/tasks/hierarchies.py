"""Which column each hierarchy of a statement is for, and SHOW HIERARCHIES."""

from dataclasses import replace

from dbmine.catalog.hierarchies import TABLES, Hierarchy, open_hierarchy
from dbmine.catalog.tables import Place
from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause, Verb
from dbmine.plan import Check, Column, Sql
from dbmine.quoting import literal, sql
from dbmine.tasks.models.listing import SHOW, rows_or_none
from dbmine.tasks.task import Findings, Request


def hierarchies_of(request: Request) -> dict[Column, Hierarchy]:
    """Without FOR, it is the column that is named as one of its levels or as it is; or else the only one."""
    columns, found = {column.name.lower(): column for column in request.listed(Clause.RELATED_TO)}, {}
    for name, word in request.find.hierarchies:
        hierarchy = open_hierarchy(request.catalog, name)
        names = [word.text] if word else [*hierarchy.levels, name.name, *[*columns][: len(columns) == 1]]
        column = next((columns[each.lower()] for each in names if each.lower() in columns), None)
        target = request.single(Clause.ACCORDING_TO)
        if column is None and target and target.name.lower() in map(str.lower, names):
            raise StatementError(
                f"A hierarchy is for an attribute under RELATED TO, and {target.name} is under ACCORDING TO.",
                (word or name).position,
            )
        if column is None and word:
            raise StatementError(
                f"{word.text} is not among the attributes.{did_you_mean(word.text, columns)}", word.position
            )
        if column is None:
            raise StatementError(
                f"Say which attribute this is for: USE HIERARCHY {name.name} FOR column.", name.position
            )
        if column in found:
            raise StatementError(f"{column.name} has a hierarchy already.", name.position)
        found[column] = hierarchy
    return found


def lacking(hierarchy: Hierarchy, values: str) -> str:
    """A query for those of the values, which are `v` in both, that are no members."""
    return (
        f"FROM (SELECT DISTINCT v FROM ({values}) WHERE v IS NOT NULL) own "
        f"WHERE NOT EXISTS (FROM ({hierarchy.members}) m WHERE {hierarchy.match('own.v', 'm')})"
    )


def strays(column: Column, hierarchy: Hierarchy, values: str) -> Check:
    """`values` is a query for the column's, as `v`."""
    query = sql(
        """
        SELECT false, format('{{}} lacks {{:,}} of the values of {{}}, such as ''{{}}''. They are kept as they are.',
                             {hierarchy}, count(*), {column}, min(v::VARCHAR))
        FROM ({lacking})
        HAVING count(*) > 0
        """,
        hierarchy=literal(f"The hierarchy {hierarchy.place.model}"),
        column=literal(column.name),
        lacking=lacking(hierarchy, values),
    )
    return Check(f"_strays_{column.sql}", query)


def _plan_show(request: Request) -> Findings:
    return Findings(
        (
            Sql(
                "_found",
                f"FROM {rows_or_none(request, Place(request.catalog.current_database()), 'hierarchies', TABLES)}",
            ),
        )
    )


SHOW_HIERARCHIES = replace(
    SHOW,
    phrases=(Verb.SHOW_HIERARCHIES.value.lower(),),
    help="the current database's concept hierarchies",
    example="SHOW HIERARCHIES",
    columns={"name": "the hierarchy's", "levels": "their names, the finest first", "statement": "that defined it"},
    plan=_plan_show,
)
