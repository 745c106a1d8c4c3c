"""Every shape of input as (basket, item) rows that a kernel can take."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.plan import LABEL_TYPES, Check, Column, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type, elements, present
from dbmine.quoting import listed, sql

BASKETS = "_baskets"  # _group, basket, item. A basket with no item has a row whose item is NULL
ITEMS = "_items"  # code, label. Codes count from 1, in the order of the labels


@dataclass(frozen=True)
class Baskets:
    steps: tuple[Step, ...]
    item_type: str
    is_coded: bool  # BASKETS holds codes of ITEMS, and not the items themselves

    def labels(self, codes: str) -> str:
        """SQL for a list of BASKETS' items as the user knows them. The query reads `label_source` too."""
        return f"list_transform({codes}, lambda code: _labels[code])" if self.is_coded else codes

    @property
    def label_source(self) -> str:
        return f", (SELECT list(label ORDER BY code) AS _labels FROM {ITEMS})" if self.is_coded else ""


def holds_items(related: Sequence[Column], per: Sequence[Column]) -> bool:
    """Whether the input's values are items as they stand, and not attributes."""
    return len(related) == 1 and (bool(per) or element_type(related[0].type) is not None)


def item_baskets(column: Column, per: Sequence[Column], label: Column | None) -> Baskets:
    """From a row per basket and item, or from a list per row."""
    steps = keyed_rows(per)
    item_type = element_type(column.type) or column.type
    item = elements(column.sql) if element_type(column.type) else column.sql
    if item_type == '"NULL"':
        item, item_type = f"{item}::VARCHAR", "VARCHAR"
    if item_type in LABEL_TYPES and not column.is_collated and label is None:
        return Baskets((*steps, Sql(BASKETS, f"SELECT _group, basket, {item} AS item FROM _keyed")), item_type, False)

    carried = ""
    if label:
        carried = f", unnest({label.sql}) AS label" if element_type(column.type) else f", {label.sql} AS label"
    entries = f"SELECT _group, basket, {item} AS item{carried} FROM _keyed"
    steps.append(Sql("_entries", f"SELECT * REPLACE ({present('item', item_type)} AS item) FROM ({entries})"))
    steps += _labeled_items() if label else [_own_labels(column)]
    steps.append(Sql(BASKETS, f"SELECT _group, basket, code AS item FROM _entries LEFT JOIN {ITEMS} USING (item)"))
    return Baskets(tuple(steps), "INTEGER", True)


def keyed_rows(per: Sequence[Column]) -> list[Step]:
    """Steps up to `_keyed`: the rows with a `basket` column, which is NULL where any part of the key is."""
    if not per:
        return [Sql("_keyed", f"SELECT *, row_number() OVER () AS basket FROM {ROWS}")]
    if len(per) == 1 and per[0].type in LABEL_TYPES and not per[0].is_collated:
        return [Sql("_keyed", f"SELECT *, {per[0].sql} AS basket FROM {ROWS}")]
    keys = listed(column.sql for column in per)
    known = " AND ".join(f"{present(column.sql, column.type)} IS NOT NULL" for column in per)
    return [
        Sql(
            "_keys", f"SELECT *, row_number() OVER () AS basket FROM (SELECT DISTINCT {keys} FROM {ROWS} WHERE {known})"
        ),
        Sql("_keyed", f"FROM {ROWS} LEFT JOIN _keys USING ({keys})"),
    ]


def _own_labels(column: Column) -> Sql:
    # Of the spellings that a collation holds equal, always show the same one.
    label = 'min(item COLLATE "binary")' if column.is_collated else "item"
    return Sql(
        ITEMS,
        sql(
            """
            SELECT item, {label} AS label, row_number() OVER (ORDER BY item ASC)::INTEGER AS code
            FROM _entries
            WHERE item IS NOT NULL
            GROUP BY item
            """,
            label=label,
        ),
    )


def _labeled_items() -> list[Step]:
    commonest = sql(
        """
        SELECT item, coalesce(first(label ORDER BY label IS NULL, uses DESC, label ASC), item::VARCHAR) AS label
        FROM (
            SELECT item, CASE WHEN trim(label::VARCHAR) <> '' THEN label::VARCHAR END AS label, sum(uses) AS uses
            FROM (SELECT item, label, count(*) AS uses FROM _entries WHERE item IS NOT NULL GROUP BY ALL)
            GROUP BY ALL
        )
        GROUP BY item
        """
    )
    items = sql(
        """
        SELECT *, row_number() OVER (ORDER BY label ASC, item ASC)::INTEGER AS code
        FROM (
            SELECT item, count(*) OVER (PARTITION BY c.label) > 1 AS is_shared,
                   CASE WHEN is_shared THEN format('{{}} ({{}})', c.label, item::VARCHAR) ELSE c.label END AS label
            FROM _commonest_labels c
        )
        """
    )
    shared = sql(
        """
        SELECT false, format('{{:,}} items share their label with another, so each is shown with its own value too, '
                             'such as {{}}.', count(*), min(label))
        FROM {items}
        WHERE is_shared
        HAVING count(*) > 0
        """,
        items=ITEMS,
    )
    return [Sql("_commonest_labels", commonest), Sql(ITEMS, items), Check("_shared_labels", shared)]
