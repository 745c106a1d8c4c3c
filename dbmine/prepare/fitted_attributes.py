"""Attributes as items in plain SQL, given the ids, flags and bins that a kernel has fitted."""

import json
from collections.abc import Sequence
from typing import Any

from dbmine.plan import Check, Sql, Tally
from dbmine.prepare.groups import GROUPS
from dbmine.prepare.values import TRIMMED
from dbmine.quoting import listed, literal


def fitted_steps(
    attributes: Sequence[tuple[str, str, str]],
    keys: Sequence[str],
    fit: list[tuple[Any, ...]],
    groups: list[str] | None,
) -> list[Sql | Check]:
    """The outputs of the kernel `_itemized`. `attributes` has the column, name and kind of each in `_attributes`.

    Each of the two makes the cells anew: a step that both read would be held, and is many times as long as the input.
    """
    fitted = json.loads(fit[0][0])
    plain, lists = ["{'attribute': NULL::VARCHAR, 'label': NULL::VARCHAR}"], []  # a basket with no item counts too
    for column, name, kind in (each for each in attributes if each[0] in fitted):
        label = _label("_element" if kind == "list" else column, name, kind, fitted[column], groups)
        cell = f"{{'attribute': {literal(name)}, 'label': {label}}}"
        if kind == "list":
            lists.append(f"list_transform({column}, lambda _element: {cell})")
        else:
            plain.append(cell)
    cells = f"unnest(list_concat([{listed(plain[1:] or plain)}], {listed(lists or ['NULL'])}), recursive := true)"
    source = f"_attributes JOIN (SELECT _group, _name FROM {GROUPS}) USING (_group)" if groups else "_attributes"
    if "basket" in keys:
        source = numbered = f"{source} WHERE basket IS NOT NULL"
    else:
        numbered = f"(SELECT *, row_number() OVER () AS basket FROM {source})"
    carried = listed(["_group", "basket", *(key for key in keys if key != "basket")])
    singles = (name for column, name, kind in attributes if column in fitted and kind != "list")
    items = "SELECT DISTINCT label, attribute FROM _labels WHERE label IS NOT NULL"
    order = "row_number() OVER (ORDER BY label ASC, attribute ASC)::INTEGER"
    return [
        Tally("_labels", f"SELECT *, count(*) AS size FROM (SELECT {cells} FROM {source}) GROUP BY ALL"),
        *([_same_rows(fitted["rows"], next(singles, None))] if fitted["rows"] is not None else ()),
        Sql("_itemized_items", f"SELECT {order} AS code, * FROM ({items})"),
        Sql("_cells", f"SELECT {carried}, {cells} FROM {numbered}"),
        Sql(
            "_itemized_baskets",
            f"SELECT {carried}, code AS item FROM _cells LEFT JOIN _itemized_items USING (label, attribute)",
        ),
    ]


def _same_rows(rows: int, attribute: str | None) -> Check:
    """Each row has one cell of the attribute."""
    message = (
        "The input is too large for memory, so it is read more than once, and it gave other rows the second time, "
        "as a pipe or a sample does. Put it in a table first."
    )
    cells = f"FROM _labels WHERE attribute IS NOT DISTINCT FROM {'NULL' if attribute is None else literal(attribute)}"
    return Check("_same_rows", f"SELECT true, {literal(message)} {cells} HAVING coalesce(sum(size), 0) <> {rows}")


def _label(column: str, name: str, kind: str, fit: list[Any], groups: list[str] | None) -> str:
    is_bare, cuts = fit
    text = TRIMMED.format(column) if kind == "text" else column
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
