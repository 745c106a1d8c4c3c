"""A transform is something fitted to each attribute, and expressions that read it. One query applies it to any rows."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbmine.prepare.values import NEW
from dbmine.quoting import listed, name

# What is fitted has a row for each attribute's `position`, from 1, with these columns.
FITTED = {"numbers": "DOUBLE[]", "texts": "VARCHAR[]", "matrix": "DOUBLE[][]"}
REPLACED, ADDED, DROPPED = "replaced", "added", "dropped"
SHARED = "shared"  # computed once for each row, for other outputs to read by its bare name

_FIT = "_dbmine_fit"
_FITTED = re.compile(rf"\b_dbmine_({'|'.join(FITTED)})_(\d+)\b")


class Output(NamedTuple):
    name: str
    value: str  # SQL over NEW and what `fitted` gives
    kind: str = REPLACED


def fitted(column: str, position: int) -> str:
    return f"_dbmine_{column}_{position}"


def transformed(rows: str, fit: str, outputs: Sequence[Output], keys: Mapping[str, str], unknown: str = "") -> str:
    """`keys` has columns of `fit`, each with the SQL over NEW that it must equal. `unknown` is for no match."""
    wanted = {fitted(*each): each for output in outputs for each in _FITTED.findall(output.value)}
    picked = [f"_dbmine_{column}[{at}] AS {own}" for own, (column, at) in wanted.items()]
    lists = [f"list({column} ORDER BY position ASC) AS _dbmine_{column}" for column in FITTED]
    keys = keys if wanted else {}
    pivoted = (
        f"(SELECT {listed([*keys, 'true AS _dbmine_is_known', *picked])} "
        f"FROM (SELECT {listed([*keys, *lists])} FROM ({fit}) GROUP BY ALL)) {_FIT}"
    )
    if keys:
        same = " AND ".join(f"{_FIT}.{column} IS NOT DISTINCT FROM {value}" for column, value in keys.items())
        joined = f"(SELECT *, row_number() OVER () AS _dbmine_turn FROM {rows}) {NEW}\nLEFT JOIN {pivoted} ON {same}"
        joined += f"\nWHERE coalesce({_FIT}._dbmine_is_known, {unknown})" * bool(unknown)
    else:
        joined = f"(FROM {rows}) {NEW}" + f"\nCROSS JOIN {pivoted}" * bool(wanted)

    def made(kind: str) -> list[str]:
        return [f"{each.value} AS {name(each.name)}" for each in outputs if each.kind == kind]

    left_out = [
        *(name(each.name) for each in outputs if each.kind in (DROPPED, SHARED)),
        *["_dbmine_turn"] * bool(keys),
    ]
    if made(SHARED):
        joined = f"(SELECT {listed([f'{NEW}.*', *wanted, *made(SHARED)])}\nFROM {joined}) {NEW}"
        left_out += wanted
    star = f"{NEW}.*" + f" EXCLUDE ({listed(left_out)})" * bool(left_out)
    star += f" REPLACE ({listed(made(REPLACED))})" * bool(made(REPLACED))
    order = f"\nORDER BY {NEW}._dbmine_turn ASC" * bool(keys)
    return f"SELECT {listed([star, *made(ADDED)])}\nFROM {joined}{order}"
