"""Users and items as codes, which count from 0 in each group in the order of their values."""

from collections.abc import Sequence

from dbmine.catalog.recommenders import as_key
from dbmine.language.origins import marked
from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Sql, Step
from dbmine.prepare.events import Clock
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type, elements, present
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.task import Request

CELLS, USERS, ITEMS, LINKS = "_cells", "_users", "_items", "_links"


def cell_steps(request: Request) -> tuple[list[Step], tuple[str, ...]]:
    """Steps up to CELLS, and its columns."""
    item, per = request.listed(Clause.RELATED_TO)[0], request.listed(Clause.PER)
    rating, over = request.number(Clause.ACCORDING_TO), request.single(Clause.OVER)
    if over and not Clock(over).is_valid:
        raise request.refuse(f"OVER needs a time or a number, and {over.name} is {over.type}.", Clause.OVER)
    rows = ROWS
    steps: list[Step] = []
    if element_type(item.type):
        rows = "_spread"
        steps.append(Sql(rows, f"SELECT * REPLACE ({elements(item.sql)} AS {item.sql}) FROM {ROWS}"))
    values = {"who": "coalesce(who, -1)", "what": "coalesce(what, -1)"}
    values |= {"rating": f"{rating.sql}::DOUBLE"} if rating else {}
    values |= {"time": f"({Clock(over).time})::DOUBLE"} if over else {}
    joins = " ".join(
        f"LEFT JOIN {table} USING (_group, {listed(each.sql for each in columns)})"
        for table, columns in ((USERS, per), (ITEMS, [item]))
    )
    selected = listed(f"{value} AS {column}" for column, value in values.items())
    return [
        *steps,
        _coded(USERS, "who", per, rows),
        _coded(ITEMS, "what", [item], rows),
        Sql(CELLS, f"SELECT _group, {selected} FROM {rows} {joins}"),
    ], tuple(values)


def _coded(table: str, code: str, columns: Sequence[Column], rows: str) -> Sql:
    known = " AND ".join(f"{present(each.sql, each.type)} IS NOT NULL" for each in columns)
    order = listed(f"{each.sql} ASC" for each in columns)
    return Sql(
        table,
        f"SELECT *, (row_number() OVER (PARTITION BY _group ORDER BY {order}) - 1)::INTEGER AS {code}\n"
        f"FROM (SELECT DISTINCT _group, {listed(each.sql for each in columns)} FROM {rows} WHERE {known})",
    )


def trust_checks(request: Request) -> list[Check]:
    """It is the first to read the table, so its name is marked for DuckDB's errors."""
    given = (value for word, value in request.find.settings if word.text.lower() == "trust" and value.value)
    fault = literal("The trust table needs two columns: who trusts, and whom.")
    tables = (f"query_table({marked(literal(str(each.value)), each.position)})" for each in given)
    return [Check("_trust", f"SELECT true, {fault} FROM (DESCRIBE FROM {each}) HAVING count(*) < 2") for each in tables]


def link_step(request: Request, barred: str) -> Sql | None:
    """Lists of [group, item, feature], of [group, truster, trustee], and of [group, item, 0] from `barred`."""
    item, *attributes = request.listed(Clause.RELATED_TO)
    links = [f"(SELECT flatten(list([_group, what, 0])) FROM ({barred})) AS barred"] if barred else []
    if attributes:
        values = " UNION ALL ".join(
            f"SELECT DISTINCT _group, {item.sql}, {at} AS place, "
            f"{f'unnest({each.sql})' if element_type(each.type) else each.sql}::VARCHAR AS value FROM {ROWS}"
            for at, each in enumerate(attributes)
        )
        feature = "dense_rank() OVER (PARTITION BY _group ORDER BY place ASC, value ASC) - 1"
        known = f"FROM ({values}) JOIN {ITEMS} USING (_group, {item.sql}) WHERE value IS NOT NULL"
        links.append(
            f"(SELECT flatten(list(link)) FROM (SELECT [_group, what, {feature}] AS link {known})) AS features"
        )
    if trust := request.settings["trust"]:
        user = request.listed(Clause.PER)[0]
        pairs = sql(  # in two steps, or DuckDB may first pair all the users of a group
            """
            WITH _trusting AS MATERIALIZED (
                SELECT a._group, a.who, links.trustee
                FROM (SELECT {truster} AS truster, {trustee} AS trustee FROM query_table({table}) t(_from, _to)) links
                JOIN {users} a ON a.{key} = links.truster
            )
            SELECT DISTINCT a._group, a.who, b.who AS whom
            FROM _trusting a JOIN {users} b ON b.{key} = a.trustee AND b._group = a._group
            """,
            table=literal(trust),
            truster=as_key("_from", user.type),
            trustee=as_key("_to", user.type),
            users=USERS,
            key=user.sql,
        )
        links.append(f"(SELECT flatten(list([_group, who, whom])) FROM ({pairs})) AS trust")
    return Sql(LINKS, f"SELECT {listed(links)}") if links else None
