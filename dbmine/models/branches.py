"""One expression for the parts of a model that has many. DuckDB takes 10 ms or so to bind each branch of a CASE.

Parts whose SQL differs only in its numbers and arrays share a branch, which looks those up by the row's part.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from dbmine.models.forms.form import Scope

_FEWEST = 20  # parts. For fewer, looking up costs more than it saves
_LONGEST = 50_000  # characters of an array that is looked up, as a row may get a copy of it
# Quoted text is matched only so that nothing in it is. `number` always writes an exponent.
_TOKENS = re.compile(r"""('[^']*'|"[^"]*"|\b_dbmine_array_\d+|(?<![\w.])-?\d+(?:\.\d+)?e[-+]?\d+\b)""")


def by_part(part: str, values: Sequence[str], scope: Scope) -> str:
    """`part` is SQL for a place in `values`, from 0, or NULL."""
    pieces = [_TOKENS.split(value) for value in values]
    alike: dict[tuple[str, ...], list[int]] = {}
    for index, tokens in enumerate(pieces):
        shape = tuple(_kind(each, scope) if at % 2 else each for at, each in enumerate(tokens))
        alike.setdefault(shape, []).append(index)
    groups = [own for each in alike.values() for own in ([each] if len(each) >= _FEWEST else [[at] for at in each])]
    if len(groups) == len(values):
        return _branched(part, values)
    branches, ranks = np.empty((2, len(values)), int)
    for branch, own in enumerate(groups):
        branches[own], ranks[own] = branch, np.arange(len(own)) + 1
    chosen, rank = (f"{scope.array(each)}[{part} + 1]" for each in (branches, ranks))
    shared = (
        "".join(_looked_up(each, rank, scope) for each in zip(*(pieces[at] for at in own), strict=True))
        for own in groups
    )
    return _branched(chosen, shared)


def _branched(chosen: str, values: Iterable[str]) -> str:
    return f"CASE {' '.join(f'WHEN {chosen} = {index} THEN {value}' for index, value in enumerate(values))} END"


def _kind(token: str, scope: Scope) -> str:
    """Tokens of one kind can take each other's place."""
    if token in scope.texts:
        return scope.types[token] if len(scope.texts[token]) <= _LONGEST else scope.texts[token]
    return token if token[0] in "'\"" else "DOUBLE"


def _looked_up(tokens: Sequence[str], rank: str, scope: Scope) -> str:
    texts = [scope.texts.get(each, each) for each in tokens]
    if len(set(texts)) == 1:
        return tokens[0]
    table = scope.named(f"[{','.join(texts)}]", f"{_kind(tokens[0], scope)}[]")
    return f"{table}[{rank}]"
