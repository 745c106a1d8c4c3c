"""How a model gets each of a statement's columns from a new row: by its name, or by the expression that made it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dbmine.catalog.macros import inlined
from dbmine.errors import StatementError
from dbmine.language.syntax import Clause, Expression
from dbmine.language.tokens import Kind, Token, tokenize
from dbmine.plan import Column, Sql
from dbmine.prepare.values import new_column, typed_column
from dbmine.quoting import literal, name, values
from dbmine.tasks.task import Request

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TEXT_TYPES = ("VARCHAR", "TEXT", "STRING")
_NOT_OF_THE_ROW = {"SUBQUERY": "a subquery", "WINDOW": "a window", "POSITIONAL_REFERENCE": "a column's number"}
_WAY_OUT = "Compute it in a subquery of FROM, under a name that new rows will have."


@dataclass(frozen=True)
class Source:
    sql: str  # over a new row. Only a stored model needs it, and otherwise that of an expression is empty
    subject: str  # for conditions, which a person reads and which run on the statement's FROM
    is_named: bool = False  # the statement names it, and not by a star
    is_cast_to_text: bool = False


def sources_of(request: Request) -> dict[Column, Source]:
    """Those of RELATED TO."""
    given, columns = request.find.listed(Clause.RELATED_TO), request.listed(Clause.RELATED_TO)
    stars = [at for at, each in enumerate(given) if each.has_star] or [len(given)]
    for star in (each for each in given if each.has_star and request.is_stored):
        if _changes_values(star):
            raise StatementError(
                "A model cannot repeat this on new rows. Write its expressions one by one, each with AS.", star.position
            )
    made_by = dict(zip(columns, given[: stars[0]], strict=False))
    made_by |= zip(reversed(columns), reversed(given[stars[-1] + 1 :]), strict=False)
    between = {(each.alias or each.text).lower(): each for each in given[stars[0] : stars[-1]]}
    return {each: _source(request, each, made_by.get(each) or between.get(each.name.lower())) for each in columns}


def source_of(request: Request, clause: Clause, column: Column) -> Source:
    return _source(request, column, request.find.listed(clause)[request.listed(clause).index(column)])


def rule_columns(request: Request, rows: Iterable[Iterable[str | int]]) -> Sql:
    """The step that keeps these columns of a model of rules, and what each item is LABELED BY. It follows `_labels`."""
    query = f"FROM ({values(rows)}) columns(role, position, name, source, kind)"
    if Clause.LABELED_BY in request.find.clauses:
        query += """
            UNION ALL BY NAME
            SELECT 'labeling' AS role, unnest([0, 1]) AS position, unnest(['codes', 'labels']) AS name, '' AS source,
                   unnest([list(item::VARCHAR ORDER BY code ASC), list(label ORDER BY code ASC)]) AS categories
            FROM _labels
        """
    return Sql("_model_columns", query)


def _source(request: Request, column: Column, expression: Expression | None) -> Source:
    """The rows of a GROUP BY are the cases, so new ones come grouped too, and have each column by its name."""
    if expression is None or request.find.grouping:
        return _by_name(column.name, column, expression is not None)
    tokens, text = tokenize(expression.text), expression.text
    repeated = _repeated(request, expression) if request.is_stored else ""
    if (
        len(tokens) == 1
        and tokens[0].kind in (Kind.NAME, Kind.KEYWORD)
        and tokens[0].word not in ("TRUE", "FALSE", "NULL")
    ):
        return _by_name(tokens[0].identifier, column, is_named=True)
    is_call = len(tokens) > 1 and tokens[1].word == "(" and _closes_last(tokens[1:])
    is_path = all(token.word == "." for token in tokens[1::2])
    is_cast = len(tokens) > 2 and tokens[-1 - is_call].word in _TEXT_TYPES and tokens[-2 - is_call].word in ("::", "AS")
    return Source(repeated, text if is_call or is_path else f"({text})", True, is_cast)


def _by_name(own: str, column: Column, is_named: bool) -> Source:
    subject = own if _BARE.fullmatch(own) and tokenize(own)[0].kind is Kind.NAME else name(own)
    return Source(new_column(own), f'{subject} COLLATE "binary"' if column.is_collated else subject, is_named)


def _repeated(request: Request, expression: Expression) -> str:
    """The expression with each column taken from the new row, in the type that it had in training."""

    def refuse(what: str) -> StatementError:
        return StatementError(f"A model cannot repeat {what} on new rows. {_WAY_OUT}", expression.position)

    query = f"SELECT {expression.text}".encode()
    [tree] = request.catalog.read(f"SELECT json_serialize_sql({literal(query.decode())})::VARCHAR")[0].to_pylist()
    nodes = list(_nodes(json.loads(tree)))
    for node in nodes:
        if what := _NOT_OF_THE_ROW.get(node["class"]) or (
            "a variable" if node.get("function_name") == "getvariable" else ""
        ):
            raise refuse(what)
    lambdas = [node["lhs"] for node in nodes if node.get("syntax_type") == "LAMBDA_KEYWORD"]
    parameters = {each["column_names"][0].lower() for each in _nodes(lambdas) if "column_names" in each}
    columns = {column.name.lower(): column for column in request.from_columns}
    aliases = {each.alias.lower() for listed in request.find.expressions.values() for each in listed if each.alias}
    references = {node["query_location"]: node for node in nodes if node["class"] == "COLUMN_REF"}
    for begin, node in sorted(references.items(), reverse=True):
        path = [part.lower() for part in node["column_names"]]
        at = next((at for at, part in enumerate(path) if part in columns), None)  # after any table, before any field
        if path[0] in parameters or (at is None and path[0] not in aliases):
            continue
        if at is None:
            raise refuse(f"the alias {path[0]}")
        if at and f"{path[at]}_1" in columns:
            raise refuse(f"{'.'.join(path)}, as FROM has two columns of that name,")
        column, end = columns[path[at]], begin + node["query_location_length"]
        is_whole = len(nodes) == 1 and at == len(path) - 1
        value = new_column(column.name) if is_whole else typed_column(column)
        fields = "".join(f"[{literal(field)}]" for field in path[at + 1 :])
        query = query[:begin] + (value + fields).encode() + query[end:]
    return f"({inlined(query.decode().removeprefix('SELECT '))})"


def _nodes(tree: Any) -> Iterator[Mapping[str, Any]]:
    """The expressions in DuckDB's syntax tree."""
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)


def _closes_last(tokens: list[Token]) -> bool:
    depths = [0]
    for token in tokens:
        depths.append(depths[-1] + (token.word == "(") - (token.word == ")"))
    return 0 not in depths[1:-1]


def _changes_values(star: Expression) -> bool:
    tokens = tokenize(star.text)
    is_columns = any(token.word == "COLUMNS" for token in tokens)
    is_whole = tokens[0].word == "COLUMNS" and _closes_last(tokens[1:]) and not star.alias
    return any(token.word in ("REPLACE", "RENAME") for token in tokens) or (is_columns and not is_whole)
