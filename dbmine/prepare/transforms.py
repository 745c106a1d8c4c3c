"""A transform is something fitted to each attribute, and expressions that read it. One query applies it to any rows."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.prepare.values import NEW
from dbmine.quoting import aliased, listed, name

# What is fitted has a row for each attribute's `position`, from 1, with these columns.
FITTED = {"numbers": "DOUBLE[]", "texts": "VARCHAR[]", "matrix": "DOUBLE[][]"}
REPLACED, ADDED, DROPPED = "replaced", "added", "dropped"
SHARED = "shared"  # computed once for each row, for later outputs to read by its bare name
MODEL_CATEGORIES = 30  # of an attribute, that an imputation's model knows
NOT_BLANK = r"[^\s\pZ]"  # text that has no such character is a gap

_FIT = "_dbmine_fit"
_FITTED = re.compile(rf"\b_dbmine_({'|'.join(FITTED)})_(\d+)\b((?:\[[\d:]+\])*)")


class Output(NamedTuple):
    name: str
    value: str  # SQL over a row and what `fitted` gives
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


def projected(rows: str, fit: str, outputs: Sequence[Output], columns: Mapping[str, str], is_grouped: bool) -> str:
    """For rows whose columns are known. `columns` has SQL for each of the result's, unless an output gives it."""
    pivot, picked, outputs = _pivoted(fit, outputs, ["_group"] * is_grouped)
    joined = f"\nJOIN {pivot} USING (_group)" if is_grouped else f"\nCROSS JOIN {pivot}"
    values = {**columns, **{each.name: each.value for each in outputs if each.kind in (REPLACED, ADDED)}}
    return f"SELECT {aliased(values)}\nFROM {_with_shared(rows + joined * bool(picked), '*', outputs)}"


def transformed(rows: str, fit: str, outputs: Sequence[Output], keys: Mapping[str, str], unknown: str) -> str:
    """For any rows. `keys` has columns of `fit`, each with the SQL over NEW that it must equal, or else `unknown`."""
    pivot, picked, outputs = _pivoted(fit, outputs, [*keys])
    keys = keys if picked else {}
    if keys:
        same = " AND ".join(f"{_FIT}.{column} IS NOT DISTINCT FROM {value}" for column, value in keys.items())
        joined = f"(SELECT *, row_number() OVER () AS _dbmine_turn FROM {rows}) {NEW}\nLEFT JOIN {pivot} ON {same}"
        joined += f"\nWHERE coalesce({_FIT}._dbmine_is_known, {unknown})"
    else:
        joined = f"(FROM {rows}) {NEW}" + f"\nCROSS JOIN {pivot}" * bool(picked)

    own = {kind: [each for each in outputs if each.kind == kind] for kind in (REPLACED, ADDED, DROPPED, SHARED)}
    joined = _with_shared(joined, listed([f"{NEW}.*", *picked]), outputs)
    left_out = [*(name(each.name) for each in (*own[DROPPED], *own[SHARED])), *(picked if own[SHARED] else ())]
    # DuckDB copies a star's whole REPLACE list for each column, so the list has only names.
    changed = {f"_dbmine_changed_{at}": each for at, each in enumerate(own[REPLACED], 1)}
    made = [f"{each.value} AS {alias}" for alias, each in changed.items()]
    made += [f"{each.value} AS {name(each.name)}" for each in own[ADDED]]
    inner = f"SELECT {listed([f'{NEW}.*' + _clause('EXCLUDE', left_out), *made])}\nFROM {joined}"
    star = "*" + _clause("EXCLUDE", [*changed, *["_dbmine_turn"] * bool(keys)])
    star += _clause("REPLACE", [f"{alias} AS {name(each.name)}" for alias, each in changed.items()])
    return f"SELECT {star}\nFROM ({inner})" + "\nORDER BY _dbmine_turn ASC" * bool(keys)


def _pivoted(fit: str, outputs: Sequence[Output], keys: Sequence[str]) -> tuple[str, list[str], list[Output]]:
    """A table with a column for each thing that the outputs read of the fit; their names; and outputs that use those.

    Elements at fixed places are picked here, as a join would copy the whole lists for each row.
    """
    picked: dict[str, str] = {}

    def pick(match: re.Match[str]) -> str:
        column = re.sub("[\\[:]", "_", match[0]).replace("]", "")
        picked[column] = f"_dbmine_{match[1]}[{match[2]}]{match[3]} AS {column}"
        return column

    outputs = [each._replace(value=_FITTED.sub(pick, each.value)) for each in outputs]
    lists = [f"list({column} ORDER BY position ASC) AS _dbmine_{column}" for column in FITTED]
    pivot = (
        f"(SELECT {listed([*keys, 'true AS _dbmine_is_known', *picked.values()])} "
        f"FROM (SELECT {listed([*keys, *lists])} FROM ({fit}) GROUP BY ALL)) {_FIT}"
    )
    return pivot, [*picked], outputs


def _with_shared(source: str, kept: str, outputs: Sequence[Output]) -> str:
    """One that reads another goes in a later SELECT, or DuckDB would compute that again at each mention."""
    layers: list[dict[str, str]] = []
    for each in (each for each in outputs if each.kind == SHARED):
        if not layers or not layers[-1].keys().isdisjoint(re.findall(r"\w+", each.value)):
            layers.append({})
        layers[-1][each.name] = each.value
    for at, layer in enumerate(layers):
        source = f"(SELECT {'*' if at else kept}, {aliased(layer)}\nFROM {source}) {NEW}"
    return source


def _clause(word: str, parts: Sequence[str]) -> str:
    return f" {word} ({listed(parts)})" * bool(parts)
