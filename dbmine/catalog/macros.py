"""The macros of sql/, as statements and as text that needs no macro."""

import functools
from collections.abc import Mapping, Sequence
from importlib import resources
from itertools import groupby

from dbmine.language.tokens import Token, tokenize
from dbmine.quoting import literal

_INLINED = "terms.sql"  # models carry these macros' bodies


def scripts() -> dict[str, str]:
    """By the file's name. A macro may call earlier ones."""
    files = sorted(resources.files("dbmine_sql").iterdir(), key=lambda each: each.name)
    return {each.name: each.read_text(encoding="utf-8") for each in files if each.name.endswith(".sql")}


def example_macro() -> str:
    folder = literal(f"{resources.files('dbmine_examples')}/")
    return f"CREATE OR REPLACE TEMP MACRO example(name) AS TABLE FROM read_csv({folder} || name || '.csv')"


def statements(script: str) -> list[list[Token]]:
    return [list(own) for is_end, own in groupby(tokenize(script), lambda token: token.word == ";") if not is_end]


@functools.cache
def _bodies(file: str) -> dict[str, list[Token]]:
    bodies = {}
    for tokens in statements(scripts()[file]):
        words = [token.word for token in tokens]
        begin = words.index("AS") + 1
        bodies[tokens[words.index("MACRO") + 1].text] = tokens[begin + (words[begin] == "TABLE") :]
    return bodies


def body(file: str, macro: str, arguments: Mapping[str, str]) -> str:
    """With its arguments in place, for a client that does not have the macro."""
    return " ".join(arguments.get(token.text, token.text) for token in _bodies(file)[macro])


def inlined(expression: str) -> str:
    """With the bodies of `terms` and its kin in place of their calls, for a client that has no macro."""
    tokens, pieces, copied = tokenize(expression), [], 0
    for at, token in enumerate(tokens[:-1]):
        macro = token.text.strip('"').lower()
        if token.start < copied or tokens[at + 1].word != "(" or macro not in _bodies(_INLINED):
            continue
        given, end = _arguments(tokens[at + 1 :])
        arguments = _parameters(macro) | {
            own or parameter: value for parameter, (own, value) in zip(_parameters(macro), given, strict=False)
        }
        own_body = body(_INLINED, macro, {parameter: f"({value})" for parameter, value in arguments.items()})
        pieces += [expression[copied : token.start], f"({inlined(own_body)})"]
        copied = end
    return "".join(pieces) + expression[copied:]


@functools.cache
def _parameters(macro: str) -> dict[str, str]:
    """Each with its default, if it has one."""
    heads = (
        tokens[[token.word for token in tokens].index("MACRO") + 1 :] for tokens in statements(scripts()[_INLINED])
    )
    head = next(tokens for tokens in heads if tokens[0].text == macro)
    return {own or value: value for own, value in _arguments(head[1:])[0]}


def _arguments(tokens: Sequence[Token]) -> tuple[list[tuple[str, str]], int]:
    """Of the brackets that the tokens begin with: each one's name, if it has one, and its text; and where they end."""
    given: list[list[str]] = [[]]
    depth = 0
    for token in tokens[1:]:
        depth += (token.word in ("(", "[", "{")) - (token.word in (")", "]", "}"))
        if depth < 0:
            break
        if not depth and token.word == ",":
            given.append([])
        else:
            given[-1].append(token.text)
    named = [
        (own[0].strip('"').lower(), own[2:]) if own[1:2] in ([":="], ["=>"]) else ("", own) for own in given if own
    ]
    return [(own, " ".join(value)) for own, value in named], token.end
