"""The macros of sql/, as statements and as text that needs no macro."""

import functools
from collections.abc import Iterator, Mapping
from importlib import resources
from itertools import groupby
from typing import NamedTuple

from dbmine.language.tokens import Token, Tokens, tokenize
from dbmine.quoting import literal

_INLINED = "terms.sql"  # models carry these macros' bodies


def scripts() -> dict[str, str]:
    """By the file's name. A macro may call earlier ones."""
    files = sorted(resources.files("dbmine_sql").iterdir(), key=lambda each: each.name)
    return {each.name: each.read_text(encoding="utf-8") for each in files if each.name.endswith(".sql")}


def example_macro() -> str:
    folder = literal(f"{resources.files('dbmine_examples')}/")
    return f"CREATE OR REPLACE TEMP MACRO example(name) AS TABLE FROM read_csv({folder} || name || '.csv')"


class Macro(NamedTuple):
    name: str
    definition: str  # from its name on
    parameters: dict[str, str]  # each with its default, or else its own name
    is_table: bool
    body: list[Token]


def macros_in(script: str) -> list[Macro]:
    statements = groupby(tokenize(script), lambda token: token.word == ";")
    return [_macro(Tokens(script, list(own))) for is_end, own in statements if not is_end]


def _macro(tokens: Tokens) -> Macro:
    at = next(at for at, token in enumerate(tokens.all) if token.word == "MACRO") + 1
    parameters = {own or value: value for own, value in _arguments(tokens, at + 1)}
    begin = tokens.closer[at + 1] + 2  # after AS
    is_table = tokens[begin].word == "TABLE"
    return Macro(tokens[at].text, tokens.source(at, len(tokens)), parameters, is_table, tokens.all[begin + is_table :])


@functools.cache
def _macros_of(file: str) -> dict[str, Macro]:
    return {macro.name: macro for macro in macros_in(scripts()[file])}


def body(file: str, macro: str, arguments: Mapping[str, str]) -> str:
    """With its arguments in place, for a client that does not have the macro."""
    return " ".join(arguments.get(token.text, token.text) for token in _macros_of(file)[macro].body)


def inlined(expression: str) -> str:
    """With the bodies of `terms` and its kin in place of their calls, for a client that has no macro."""
    if not (every := tokenize(expression)):
        return expression
    tokens, pieces, copied = Tokens(expression, every), [], 0
    for at, token in enumerate(every):
        macro = _macros_of(_INLINED).get(token.text.strip('"').lower())
        if token.start < copied or tokens[at + 1].word != "(" or not macro:
            continue
        given = zip(macro.parameters, _arguments(tokens, at + 1), strict=False)
        arguments = macro.parameters | {own or parameter: value for parameter, (own, value) in given}
        own_body = body(_INLINED, macro.name, {parameter: f"({value})" for parameter, value in arguments.items()})
        pieces += [expression[copied : token.start], f"({inlined(own_body)})"]
        copied = tokens[tokens.closer[at + 1]].end
    return "".join(pieces) + expression[copied:]


def _arguments(tokens: Tokens, opener: int) -> Iterator[tuple[str, str]]:
    """Each one's name, if it has one, and its text."""
    close = tokens.closer[opener]
    for begin, end in tokens.between_commas(opener + 1, close) if close > opener + 1 else ():
        is_named = tokens[begin + 1].word in (":=", "=>")
        value = " ".join(token.text for token in tokens.all[begin + 2 * is_named : end])
        yield tokens[begin].identifier.lower() * is_named, value
