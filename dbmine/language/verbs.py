"""The words that begin DMQL's statements, and the name of a model after them."""

import math
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import duckdb

from dbmine.errors import StatementError
from dbmine.language.syntax import ModelName, Parameters, Verb
from dbmine.language.tokens import Kind, Tokens
from dbmine.language.values import parameter
from dbmine.language.words import read_name
from dbmine.quoting import literal

FIND = ("FIND", "MINE")
FIRST_WORDS = frozenset({*FIND, *(verb.value.split()[0] for verb in Verb)})
_WITHOUT_A_MODEL = (Verb.FIND, Verb.EVALUATE, Verb.SHOW, Verb.SHOW_HIERARCHIES, Verb.GENERALIZE)
_BEFORE_THE_ROWS = {Verb.APPLY: "TO", Verb.EVALUATE_MODEL: "ON"}


def verb_at(tokens: Tokens, at: int) -> Verb | None:
    """DESCRIBE model, with no name after it, is SQL about a table."""
    if tokens[at].word in FIND:
        return Verb.FIND
    if tokens[at].word == "EVALUATE" and tokens[at + 1].word in FIND:
        return Verb.EVALUATE
    verb = next((verb for verb in Verb if tokens.spell(at, *verb.value.split())), None)
    return verb if verb in _WITHOUT_A_MODEL or tokens[at + 2].kind in (Kind.NAME, Kind.KEYWORD) else None


def read_model_name(tokens: Tokens, at: int) -> tuple[ModelName, int]:
    """`name` or `database.name`, and the index after it."""
    last = at + 2 * (tokens[at + 1].word == ".")
    first = read_name(tokens, at)
    return ModelName(read_name(tokens, last).text, first.text if last > at else None, first.position), last + 1


def read_head(tokens: Tokens, begin: int, verb: Verb) -> tuple[ModelName | None, int]:
    """A statement's model, and where the rest begins. The word before its rows counts as FROM from here on."""
    at = begin + len(verb.value.split())
    if verb in _WITHOUT_A_MODEL:
        if verb is Verb.GENERALIZE and tokens[at].word == "INTO":
            tokens.all[at] = replace(tokens[at], word="AS")
        return None, at
    model, at = read_model_name(tokens, at)
    if word := _BEFORE_THE_ROWS.get(verb):
        if tokens[at].word != word:
            raise StatementError(
                f"Did not expect {tokens[at]} here. The form is {verb.value} name {word} rows.", tokens[at].start
            )
        tokens.all[at] = replace(tokens[at], word="FROM")
    return model, at


def with_values(tokens: Tokens, begin: int, end: int, parameters: Parameters) -> str:
    """The text of a range, with each parameter's value written out."""
    text, start = tokens.source(begin, end), tokens[begin].start
    for token in reversed(tokens.all[begin:end]):
        if token.kind is Kind.PARAMETER:
            value = _written(parameter(token, parameters))
            text = text[: token.start - start] + value + text[token.end - start :]
    return text


def _written(value: Any) -> str:
    """In its own type, and as a setting can take it if it is a number from 0, text or a truth."""
    value = value.item() if hasattr(value, "item") else float(value) if isinstance(value, Fraction) else value
    if isinstance(value, str) or (isinstance(value, int) and value >= 0):
        return literal(value)
    if isinstance(value, timedelta):
        return f"INTERVAL '{value.days} days {value.seconds} seconds {value.microseconds} microseconds'"
    if isinstance(value, float):
        return f"{value + 0!r}{'e0' * ('e' not in repr(value))}" if 0 <= value < math.inf else f"('{value!r}'::DOUBLE)"
    return str(value) if isinstance(value, Decimal) and value >= 0 else f"({duckdb.ConstantExpression(value)})"
