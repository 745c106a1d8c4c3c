"""The macros of sql/, as statements and as text that needs no macro."""

import functools
from collections.abc import Mapping
from importlib import resources
from itertools import groupby

from dbmine.language.tokens import Token, tokenize
from dbmine.quoting import literal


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
