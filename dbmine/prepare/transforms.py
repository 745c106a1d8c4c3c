"""A transform is something fitted to each attribute, and expressions that read it. One query applies it to any rows."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbmine.plan import Column
from dbmine.prepare import types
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


def digits_column(column: str) -> str:
    return f"{column}_digits"


def long_digits(column: Column) -> dict[str, str]:
    """A column for a routine, if the type needs one: as text, the positions that a DOUBLE may not hold exactly."""
    value = column.sql
    if column.type in ("TIMESTAMP", "TIMESTAMP_MS", "TIMESTAMP WITH TIME ZONE"):
        value, limit = f"epoch_us({value})", f"{2**53}"
    elif column.type == "BIGINT" or not types.is_narrow(column.type):
        limit = f"1e{15 - types.decimals(column.type)}"
    else:
        return {}
    return {digits_column(column.sql): f"CASE WHEN abs({value}::DOUBLE) >= {limit} THEN {value}::VARCHAR END"}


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

    own = {kind: [each for each in outputs if each.kind == kind] for kind in (REPLACED, ADDED, DROPPED, SHARED)}
    if shared := [f"{each.value} AS {name(each.name)}" for each in own[SHARED]]:
        joined = f"(SELECT {listed([f'{NEW}.*', *wanted, *shared])}\nFROM {joined}) {NEW}"
    left_out = [*(name(each.name) for each in (*own[DROPPED], *own[SHARED])), *(wanted if shared else ())]
    # DuckDB copies a star's whole REPLACE list for each column, so the list has only names.
    changed = {f"_dbmine_changed_{at}": each for at, each in enumerate(own[REPLACED], 1)}
    made = [f"{each.value} AS {alias}" for alias, each in changed.items()]
    made += [f"{each.value} AS {name(each.name)}" for each in own[ADDED]]
    inner = f"SELECT {listed([f'{NEW}.*' + _clause('EXCLUDE', left_out), *made])}\nFROM {joined}"
    star = "*" + _clause("EXCLUDE", [*changed, *["_dbmine_turn"] * bool(keys)])
    star += _clause("REPLACE", [f"{alias} AS {name(each.name)}" for alias, each in changed.items()])
    return f"SELECT {star}\nFROM ({inner})" + "\nORDER BY _dbmine_turn ASC" * bool(keys)


def _clause(word: str, parts: Sequence[str]) -> str:
    return f" {word} ({listed(parts)})" * bool(parts)
