"""DuckDB's own syntax tree of a query, as it writes it in JSON."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import duckdb

from dbmine.errors import SqlError

Node = dict[str, Any]


def tree_of(query: str) -> Node:
    tree = json.loads(_value("json_serialize_sql(?)", query))
    if tree["error"]:
        raise SqlError(tree["error_message"])
    node: Node = tree["statements"][0]["node"]
    return node


def text_of(expression: Node) -> str:
    tree = {"error": False, "statements": [{"node": tree_of("SELECT 1") | {"select_list": [expression]}}]}
    return _value("json_deserialize_sql(?)", json.dumps(tree)).removeprefix("SELECT ")


def nodes(tree: Any, is_leaf: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    pending = [tree]
    while pending:
        each = pending.pop()
        if isinstance(each, list):
            pending += each
        elif isinstance(each, dict):
            yield each
            pending += () if is_leaf(each) else each.values()


def column_name(expression: Node) -> str | None:
    return expression["column_names"][-1].lower() if expression["class"] == "COLUMN_REF" else None


def tables_in(tree: Node) -> set[tuple[str, ...]]:
    """The parts of each one's name."""
    return {tuple(node["qualified_name"]["path"]) for node in nodes(tree) if node.get("type") == "BASE_TABLE"}


@cache
def aggregates() -> frozenset[str]:
    """With the macros that call one, such as geomean."""
    own = {name for name, kind, _, _ in _functions() if kind == "aggregate"}
    macros = ((name, body) for name, kind, body, _ in _functions() if kind == "macro" and "SELECT" not in body)
    return frozenset(own | {name for name, body in macros if not own.isdisjoint(re.findall(r'(\w+)"?\(', body))})


@cache
def unrepeatable() -> frozenset[str]:
    return frozenset(name for name, _, _, stability in _functions() if stability == "VOLATILE") - {"error"}


@cache
def _functions() -> list[tuple[Any, ...]]:
    with _database().cursor() as cursor:
        columns = "function_name, function_type, macro_definition, stability"
        return cursor.sql(f"SELECT DISTINCT {columns} FROM duckdb_functions()").fetchall()


def _value(call: str, argument: str) -> str:
    with _database().cursor() as cursor:
        return str(cursor.sql(f"SELECT {call}", params=[argument]).fetchall()[0][0])


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})
