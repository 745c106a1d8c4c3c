"""Rows of a basket and an item, or a list per row, as (basket, item) rows that a kernel can take."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.plan import LABEL_TYPES, Column, Sql, Step
from dbmine.prepare.items import ITEMS, ItemValue, item_steps
from dbmine.prepare.types import element_type, elements, present
from dbmine.prepare.weights import Weight
from dbmine.quoting import listed

BASKETS = "_baskets"  # _group, basket, item, and perhaps weight. A basket with no item has a row whose item is NULL


@dataclass(frozen=True)
class Baskets:
    steps: tuple[Step, ...]
    item_type: str
    is_coded: bool  # BASKETS holds codes of ITEMS, and not the items themselves

    def look_up(self, items: str, column: str = "label") -> str:
        """SQL for a column of ITEMS for each of a list of BASKETS' items. The query reads `lookups` too."""
        return f"list_transform({items}, lambda code: _{column}_list[code])" if self.is_coded else items

    def lookups(self, columns: Sequence[str]) -> str:
        lists = listed(f"list({column} ORDER BY code ASC) AS _{column}_list" for column in columns)
        return f", (SELECT {lists} FROM {ITEMS})" if self.is_coded else ""


def holds_items(related: Sequence[Column], per: Sequence[Column]) -> bool:
    """Whether the input's values are items as they stand, and not attributes."""
    return len(related) == 1 and (bool(per) or element_type(related[0].type) is not None)


def item_baskets(
    column: Column,
    per: Sequence[Column],
    weight: Weight | None,
    label: Column | None,
    values: Sequence[ItemValue],
    needs_items: bool,
    rows: str,
    carried: Sequence[str] = (),
) -> Baskets:
    """If the items are a list, so are the label and the values. `needs_items` asks for ITEMS whatever the type.

    BASKETS also gets the `carried` columns of the rows.
    """
    steps = keyed_rows(per, weight, rows)
    keys = listed(["_group", "basket", *["weight"] * bool(weight), *carried])
    is_list = element_type(column.type) is not None
    item_type = element_type(column.type) or column.type
    item = elements(column.sql) if is_list else column.sql
    if item_type == '"NULL"':
        item, item_type = f"{item}::VARCHAR", "VARCHAR"
    if item_type in LABEL_TYPES and not (column.is_collated or label or values or needs_items):
        return Baskets((*steps, Sql(BASKETS, f"SELECT {keys}, {item} AS item FROM _keyed")), item_type, False)

    others = {value.column.sql: value.column for value in values} | ({"label": label} if label else {})
    spread = [f"{f'unnest({each.sql})' if is_list else each.sql} AS {name}" for name, each in others.items()]
    cleaned = [
        f"{present(name, (is_list and element_type(each.type)) or each.type)} AS {name}"
        for name, each in ({"item": column} | others).items()
    ]
    entries = f"SELECT {listed([keys, f'{item} AS item', *spread])} FROM _keyed"
    steps.append(Sql("_entries", f"SELECT * REPLACE ({listed(cleaned)}) FROM ({entries})"))
    steps += item_steps(column, label is not None, values)
    same = "_group, item" if values else "item"
    steps.append(Sql(BASKETS, f"SELECT {keys}, code AS item FROM _entries LEFT JOIN {ITEMS} USING ({same})"))
    return Baskets(tuple(steps), "INTEGER", True)


def keyed_rows(per: Sequence[Column], weight: Weight | None, rows: str) -> list[Step]:
    """Steps up to `_keyed`: the rows with any `weight`, and a `basket` that is NULL where any part of the key is."""
    columns = f"*, {weight.sql} AS weight" if weight else "*"
    steps: list[Step]
    if not per:
        steps = [Sql("_keyed", f"SELECT {columns}, row_number() OVER () AS basket FROM {rows}")]
    elif len(per) == 1 and per[0].type in LABEL_TYPES and not per[0].is_collated:
        steps = [Sql("_keyed", f"SELECT {columns}, {per[0].sql} AS basket FROM {rows}")]
    else:
        keys = listed(column.sql for column in per)
        known = " AND ".join(f"{present(column.sql, column.type)} IS NOT NULL" for column in per)
        steps = [
            Sql(
                "_keys",
                f"SELECT *, row_number() OVER () AS basket FROM (SELECT DISTINCT {keys} FROM {rows} WHERE {known})",
            ),
            Sql("_keyed", f"SELECT {columns} FROM {rows} LEFT JOIN _keys USING ({keys})"),
        ]
    return [*steps, *weight.checks("_keyed")] if weight else steps
