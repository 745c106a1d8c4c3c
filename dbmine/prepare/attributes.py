"""Attributes as baskets. SQL brings each column to a number or to text, and a kernel judges and bins them."""

from collections.abc import Sequence

from dbmine.plan import Column, Kernel, Routine, Sql
from dbmine.prepare import types
from dbmine.prepare.baskets import BASKETS, ITEMS, Baskets, keyed_rows
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed

ITEMIZE = Routine(
    "itemize",
    "dbmine.kernels.attributes.items:itemize",
    None,
    {
        "baskets": {"basket": "BIGINT", "item": "INTEGER"},
        "items": {"code": "INTEGER", "label": "VARCHAR", "attribute": "VARCHAR"},
    },
)


def attribute_baskets(
    related: Sequence[Column], per: Sequence[Column], bins: int, flags: bool | None, drop_ids: bool
) -> Baskets:
    """`flags` says whether a flag is one item, present where true; None leaves that to whether all are flags."""
    forms = {column.sql: _plain_form(column) for column in related}
    keys = ["basket"] if per else []
    values = listed(["_group", *keys, *(f"{value} AS {name}" for name, (_, value) in forms.items())])
    attributes = [(column.sql, column.name, forms[column.sql][0]) for column in related]
    options = {"attributes": attributes, "bins": bins, "flags": flags, "drop_ids": drop_ids}
    steps = (
        *(keyed_rows(per) if per else ()),
        Sql("_attributes", f"SELECT {values} FROM {'_keyed' if per else ROWS}"),
        Kernel("_itemized", ITEMIZE, "_attributes", (*keys, *forms), options=options),
        Sql(ITEMS, "SELECT code, label, attribute FROM _itemized_items"),
        Sql(BASKETS, "FROM _itemized_baskets"),
    )
    return Baskets(steps, "INTEGER", is_coded=True)


def _plain_form(column: Column) -> tuple[str, str]:
    """The kind of attribute that the kernel is to read, and SQL for its value."""
    value, type_name = column.sql, column.type
    if types.element_type(type_name):
        return "list", f"{value}::VARCHAR[]"
    if types.is_number(type_name) and not types.is_narrow(type_name):
        return "digits", f"{value}::VARCHAR"
    if types.is_whole(type_name):
        return "number", f"{value}::BIGINT"
    if types.is_number(type_name):
        return "number", f"{value}::VARCHAR::DOUBLE" if type_name == "FLOAT" else f"{value}::DOUBLE"
    if types.is_moment(type_name):
        return "moment", f"epoch_us({value}::TIMESTAMP)"
    if type_name == "TIME":
        return "time", f"epoch_us({value})"
    if type_name == "BOOLEAN":
        return "flag", f"{value}::TINYINT"
    if column.is_collated:
        return "text", f'min({value} COLLATE "binary") OVER (PARTITION BY {value})'
    return {"VARCHAR": "text", "UUID": "uuid"}.get(type_name, "other"), f"{value}::VARCHAR"
