"""A transform is something fitted to each attribute, and expressions that read it. One query applies it to any rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbmine.prepare.values import NEW
from dbmine.quoting import listed, name

# What is fitted has a row for each attribute's `position`, from 1, with these columns.
FITTED = {"numbers": "DOUBLE[]", "texts": "VARCHAR[]", "matrix": "DOUBLE[][]"}
REPLACED, ADDED, DROPPED = "replaced", "added", "dropped"

_FIT = "_dbmine_fit"


class Output(NamedTuple):
    name: str
    value: str  # SQL over NEW and what `fitted` gives
    kind: str = REPLACED


def fitted(column: str, position: int) -> str:
    return f"{_FIT}._dbmine_{column}_{position}"


def transformed(
    rows: str, fit: str, attributes: int, outputs: Sequence[Output], keys: Mapping[str, str], unknown: str = ""
) -> str:
    """`keys` has columns of `fit`, each with the SQL over NEW that it must equal. `unknown` is for no match."""
    text = " ".join(output.value for output in outputs)
    wanted = [(column, at) for at in range(1, attributes + 1) for column in FITTED if f"{fitted(column, at)}" in text]
    picked = [f"_dbmine_{column}[{at}] AS _dbmine_{column}_{at}" for column, at in wanted]
    lists = [f"list({column} ORDER BY position ASC) AS _dbmine_{column}" for column in FITTED]
    pivoted = (
        f"(SELECT {listed([*keys, 'true AS _dbmine_is_known', *picked])} "
        f"FROM (SELECT {listed([*keys, *lists])} FROM ({fit}) GROUP BY ALL)) {_FIT}"
    )
    own = {kind: [each for each in outputs if each.kind == kind] for kind in (REPLACED, ADDED, DROPPED)}
    left_out = [*(name(each.name) for each in own[DROPPED]), *["_dbmine_turn"] * bool(keys)]
    selected = f"{NEW}.*" + f" EXCLUDE ({listed(left_out)})" * bool(left_out)
    selected += f" REPLACE ({listed(f'{each.value} AS {name(each.name)}' for each in own[REPLACED])})" * bool(
        own[REPLACED]
    )
    selected = listed([selected, *(f"{each.value} AS {name(each.name)}" for each in own[ADDED])])
    if not keys:
        return f"SELECT {selected}\nFROM (FROM {rows}) {NEW}" + f"\nCROSS JOIN {pivoted}" * bool(wanted)
    same = " AND ".join(f"{_FIT}.{column} IS NOT DISTINCT FROM {value}" for column, value in keys.items())
    known = f"\nWHERE coalesce({_FIT}._dbmine_is_known, {unknown})" * bool(unknown)
    numbered = f"(SELECT *, row_number() OVER () AS _dbmine_turn FROM {rows}) {NEW}"
    return f"SELECT {selected}\nFROM {numbered}\nLEFT JOIN {pivoted} ON {same}{known}\nORDER BY {NEW}._dbmine_turn ASC"
