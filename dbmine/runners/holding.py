"""Where a statement's intermediate rows stay: in memory, or if they may be too many for that in temporary tables.

DuckDB spills a table as its memory_limit demands, but not a result that it has handed over.
"""

import re
import uuid
from contextlib import suppress
from dataclasses import replace

import duckdb

from dbmine.plan import Plan, Sql
from dbmine.runners import rendering
from dbmine.runners.client import Client, Relation, held

_CELL_BYTES = 64  # generous, as text may be long and steps may multiply the rows


def is_large(plan: Plan, client: Client) -> bool:
    """By DuckDB's estimate for the step that reads the input."""
    first = plan.steps[0]
    if not isinstance(first, Sql):
        return False
    # Not Relation.explain: DuckDB runs a query that has side effects as soon as it is a relation.
    brief = replace(client, is_brief=True)
    [(_, tree)] = brief.read(first.query, Relation.fetchall, lead="EXPLAIN (FORMAT json) ")
    rows = max(map(int, re.findall(r'"Estimated Cardinality": "(\d+)"', tree)), default=0)
    [limit] = client.look_up("SELECT current_setting('memory_limit')")
    return rows * plan.width * _CELL_BYTES > rendering.size(limit)


def in_table(query: str, client: Client) -> Relation:
    """The query's rows, until the statement ends."""
    table = f"temp.main._dbmine_{uuid.uuid4().hex}"
    client.tables.append(table)
    client.read(query, held, lead=f"CREATE TEMP TABLE {table} AS ")
    return client.connection.sql(f"FROM {table}")


def drop_tables(client: Client) -> None:
    while client.tables:
        with suppress(duckdb.TransactionException, duckdb.ConnectionException):  # then they are gone with it
            client.connection.execute(f"DROP TABLE IF EXISTS {client.tables.pop()}").complete()
