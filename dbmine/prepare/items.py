"""The table of items: each one's code, its label, and values such as its price."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.plan import Check, Column, Sql, Step, Tally
from dbmine.quoting import listed, literal, sql

ITEMS = "_items"  # code, label, attribute, and any values. Codes count from 1, in the order of the labels


@dataclass(frozen=True)
class ItemValue:
    column: Column  # ITEMS has it under the same name as the input does
    aggregate: str | None  # None if all rows of an item must agree


def item_steps(column: Column, is_labeled: bool, values: Sequence[ItemValue]) -> list[Step]:
    """Steps from `_entries`, which has `_group`, `item`, and `label` and the values if there are any.

    With values, an item has a row and a code for each `_group` that it occurs in.
    """
    steps = _given_labels() if is_labeled else _own_labels(column)
    attribute = f"{literal(column.name)} AS attribute"
    if not values:
        return [*steps, Sql(ITEMS, f"SELECT item, code, label, {attribute} FROM _labels")]
    needs_only_extremes = all(value.aggregate in (None, "min", "max") for value in values)
    steps += [_extremes(values)] * needs_only_extremes
    items = sql(
        """
        SELECT v.*, label, {attribute}, row_number() OVER (ORDER BY _group ASC, code ASC)::INTEGER AS code
        FROM (SELECT _group, item, {aggregates} FROM {entries} GROUP BY _group, item) v
        JOIN _labels USING (item)
        """,
        attribute=attribute,
        entries="_extremes" if needs_only_extremes else "_entries",
        aggregates=listed(_aggregates(value) for value in values),
    )
    checks = [_agreement(value.column) for value in values if value.aggregate is None]
    return [*steps, Sql(ITEMS, items), *checks]


def _extremes(values: Sequence[ItemValue]) -> Tally:
    ends = listed(f"unnest([min({own}), max({own})]) AS {own}" for own in (value.column.sql for value in values))
    return Tally("_extremes", f"SELECT _group, item, {ends} FROM _entries GROUP BY _group, item")


def _aggregates(value: ItemValue) -> str:
    own = value.column.sql
    if value.aggregate is None:
        return f"min({own}) AS {own}, max({own}) AS {own}_most"
    # In order, so that a sum of floats and a tie for the mode come out the same every time.
    is_orderless = value.aggregate in ("min", "max", "median")
    return f"{value.aggregate}({own}{'' if is_orderless else f' ORDER BY {own} ASC'}) AS {own}"


def _agreement(column: Column) -> Check:
    query = sql(
        """
        SELECT true, format('{{0}} differs between the rows of the item {{1}}, from {{2}} to {{3}}. '
                            'Say which to take, as in total(median({{0}})).', {name}, label::VARCHAR, {own}, {own}_most)
        FROM {items}
        WHERE {own} <> {own}_most
        ORDER BY code ASC
        LIMIT 1
        """,
        name=literal(column.name),
        own=column.sql,
        items=ITEMS,
    )
    return Check(f"_agreement_{column.sql}", query)


def _own_labels(column: Column) -> list[Step]:
    # Of the spellings that a collation holds equal, always show the same one.
    first, label = ('min(item COLLATE "binary")', "min(label)") if column.is_collated else ("item", "item")
    code = "row_number() OVER (ORDER BY item ASC)::INTEGER"
    return [
        Tally("_seen_items", f"SELECT item, {first} AS label FROM _entries WHERE item IS NOT NULL GROUP BY item"),
        Sql("_labels", f"SELECT item, {label} AS label, {code} AS code FROM _seen_items GROUP BY item"),
    ]


def _given_labels() -> list[Step]:
    commonest = sql(
        """
        SELECT item, coalesce(first(label ORDER BY label IS NULL, uses DESC, label ASC), item::VARCHAR) AS label
        FROM (
            SELECT item, nullif(trim(label::VARCHAR), '') AS label, sum(uses) AS uses
            FROM _label_uses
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
        FROM _labels
        WHERE is_shared
        HAVING count(*) > 0
        """,
    )
    uses = Tally(
        "_label_uses", "SELECT item, label, count(*) AS uses FROM _entries WHERE item IS NOT NULL GROUP BY ALL"
    )
    return [uses, Sql("_commonest_labels", commonest), Sql("_labels", items), Check("_shared_labels", shared)]
