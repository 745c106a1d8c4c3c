"""Where a new row has each column of a statement: under its name, or as the expression that made it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from dbmine.errors import StatementError
from dbmine.language.syntax import Clause, Expression
from dbmine.language.tokens import Kind, Token, tokenize
from dbmine.plan import Column
from dbmine.quoting import name
from dbmine.tasks.task import Request

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TEXT_TYPES = ("VARCHAR", "TEXT", "STRING")


@dataclass(frozen=True)
class Source:
    sql: str  # a quoted name, or an expression in brackets
    subject: str  # the same as a person would write it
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
    sources = {each: _source(request, each, made_by.get(each) or between.get(each.name.lower())) for each in columns}
    uses = Counter(
        source.sql for column, source in sources.items() if column in made_by and "." in made_by[column].text
    )
    return {column: _by_name(column, True) if uses[source.sql] > 1 else source for column, source in sources.items()}


def source_of(request: Request, clause: Clause, column: Column) -> Source:
    return _source(request, column, request.find.listed(clause)[request.listed(clause).index(column)])


def _source(request: Request, column: Column, expression: Expression | None) -> Source:
    """The rows of a GROUP BY are the cases, so new ones come grouped too, and have each column by its name."""
    from_clause = request.find.listed(Clause.FROM)
    if expression is None or any(each.is_grouped for each in from_clause):
        return _by_name(column, expression is not None)
    tables = {word.lower() for each in from_clause for word in each.names}
    tokens, text = tokenize(expression.text), expression.text
    for table, dot in reversed(list(pairwise(tokens))):
        if dot.word == "." and table.identifier.lower() in tables:
            text = text[: table.start] + text[dot.end :]
    if request.is_stored and any(token.word == "OVER" for token in tokens):
        message = "A model scores each row by itself, so it cannot hold a window. Compute it in a subquery of FROM."
        raise StatementError(message, expression.position)
    tokens = tokenize(text)
    if (
        len(tokens) == 1
        and tokens[0].kind in (Kind.NAME, Kind.KEYWORD)
        and tokens[0].word not in ("TRUE", "FALSE", "NULL")
    ):
        return _by_name(Column(tokens[0].identifier, column.type, column.is_collated), True)
    is_call = tokens[1:2] != [] and tokens[1].word == "(" and _closes_last(tokens[1:])
    is_cast = len(tokens) > 2 and tokens[-1 - is_call].word in _TEXT_TYPES
    return Source(f"({text})", text if is_call else f"({text})", True, is_cast)


def _by_name(column: Column, is_named: bool) -> Source:
    is_bare = _BARE.fullmatch(column.name) and tokenize(column.name)[0].kind is Kind.NAME
    subject = column.name if is_bare else name(column.name)
    return Source(name(column.name), f'{subject} COLLATE "binary"' if column.is_collated else subject, is_named)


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
