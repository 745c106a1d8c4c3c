"""Attributes as items in plain SQL, given the ids, flags and bins that a kernel has fitted."""

import json
from collections.abc import Sequence
from typing import Any

from dbmine.plan import Sql
from dbmine.prepare.groups import GROUPS
from dbmine.prepare.values import TRIMMED
from dbmine.quoting import listed, literal


def fitted_steps(
    attributes: Sequence[tuple[str, str, str]],
    keys: Sequence[str],
    fit: list[tuple[Any, ...]],
    groups: list[str] | None,
) -> list[Sql]:
    """The outputs of the kernel `_itemized`. `attributes` has the column, name and kind of each in `_attributes`."""
    fitted = json.loads(fit[0][0])
    carried = listed(["_group", "basket", *(key for key in keys if key != "basket")])
    cells = [f"SELECT {carried}, NULL::VARCHAR AS attribute, NULL::VARCHAR AS label FROM _numbered"]
    cells += [
        f"SELECT {carried}, {literal(name)}, {_label(column, name, kind, fitted[column], groups)} FROM _numbered"
        for column, name, kind in attributes
        if column in fitted
    ]
    source = f"_attributes JOIN (SELECT _group, _name FROM {GROUPS}) USING (_group)" if groups else "_attributes"
    items = "SELECT DISTINCT label, attribute FROM _cells WHERE label IS NOT NULL"
    return [
        Sql("_numbered", f"SELECT *{'' if 'basket' in keys else ', row_number() OVER () AS basket'} FROM {source}"),
        Sql("_cells", "\nUNION ALL\n".join(cells)),
        Sql(
            "_itemized_items",
            f"SELECT row_number() OVER (ORDER BY label ASC, attribute ASC)::INTEGER AS code, * FROM ({items})",
        ),
        Sql(
            "_itemized_baskets",
            f"SELECT {carried}, code AS item FROM _cells LEFT JOIN _itemized_items USING (label, attribute)",
        ),
    ]


def _label(column: str, name: str, kind: str, fit: list[Any], groups: list[str] | None) -> str:
    is_bare, cuts = fit
    text = TRIMMED.format(column) if kind == "text" else f"unnest({column})" if kind == "list" else column
    position = f"try_cast({text} AS DOUBLE)" if kind in ("text", "digits") else column
    if is_bare:
        return f"CASE WHEN {position} = 1 THEN {literal(name)} END"
    if cuts:
        text, *by_group = (_item(position, *each) for each in cuts)
        if groups:
            cases = " ".join(
                f"WHEN {literal(group)} THEN {item}" for group, item in zip(groups, [text, *by_group], strict=False)
            )
            text = f"CASE _name {cases} ELSE error('No bins were fitted for ' || _name || '. Run EXPLAIN again.') END"
        text = f"CASE WHEN NOT isnan({position}::DOUBLE) THEN {text} END"
    return f"{literal(name + '=')} || {text}"


def _item(position: str, lows: list[int | float], texts: list[str], are_bins: bool) -> str:
    bounds = [f"'{low!r}'::DOUBLE" if isinstance(low, float) else str(low) for low in lows]
    if are_bins:
        cases = [
            f"WHEN {position} < {high} THEN {literal(text)}" for high, text in zip(bounds[1:], texts, strict=False)
        ]
        return f"CASE {' '.join(cases)} ELSE {literal(texts[-1])} END"
    cases = [f"WHEN {position} = {value} THEN {literal(text)}" for value, text in zip(bounds, texts, strict=True)]
    return f"CASE {' '.join(cases)} ELSE {position}::VARCHAR END" if cases else f"{position}::VARCHAR"
