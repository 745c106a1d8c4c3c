"""Attributes as baskets. SQL brings each column to a number or to text, and a kernel judges and bins them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from dbmine.plan import Column, Fitting, Kernel, Routine, Sql
from dbmine.prepare import types
from dbmine.prepare.baskets import BASKETS, Baskets, keyed_rows
from dbmine.prepare.fitted_attributes import fitted_steps
from dbmine.prepare.items import ITEMS
from dbmine.prepare.weights import Weight
from dbmine.quoting import listed


def _routine(name: str, *keys: str) -> Routine:
    baskets = dict.fromkeys(keys, "BIGINT") | {"item": "INTEGER"}
    items = {
        "code": "INTEGER",
        "label": "VARCHAR",
        "attribute": "VARCHAR",
        "first_bin": "INTEGER",
        "last_bin": "INTEGER",
    }
    return Routine(name, "dbmine.kernels.attributes.items:itemize", None, {"baskets": baskets, "items": items})


ITEMIZE, ITEMIZE_WEIGHTED = _routine("itemize", "basket"), _routine("itemize_weighted", "basket", "weight")
_DESCRIBE = Routine("describe", "dbmine.kernels.attributes.fitting:describe", None, {"fit": {"fit": "VARCHAR"}})
_DESCRIBE_IN_PARTS = replace(_DESCRIBE, in_parts="dbmine.learners.survey.parted_fitting:describe")


@dataclass(frozen=True)
class Reading:
    """How to read attributes."""

    bins: int
    flags: bool | None  # whether a flag is one item, present where true; None leaves that to whether all are flags
    drop_ids: bool
    target: Column | None  # one more attribute, which is never an id or a bare flag, and stays text if it is text
    are_items: bool  # the attributes' values are items, and are never binned
    ranges: bool = False  # each run of neighbouring bins is an item too
    is_grouped: bool = False  # under FOR EACH


def attribute_baskets(
    related: Sequence[Column], per: Sequence[Column], weight: Weight | None, reading: Reading, rows: str
) -> Baskets:
    forms = {column: _plain_form(column) for column in related}
    if reading.are_items:
        forms = {column: form if form[0] == "list" else _as_category(column) for column, form in forms.items()}
    if target := reading.target:
        forms[target] = _as_category(target) if target.type == "VARCHAR" else _plain_form(target)
    keys = ["basket"] * bool(per) + ["weight"] * bool(weight)
    values = listed(["_group", *keys, *(f"{value} AS {column.sql}" for column, (_, value) in forms.items())])
    attributes = [(column.sql, column.name, kind) for column, (kind, _) in forms.items()]
    options = {
        "attributes": attributes,
        "bins": reading.bins,
        "flags": reading.flags,
        "drop_ids": reading.drop_ids,
        "target": target.name if target else None,
    }
    inputs = (*keys, *(column.sql for column in forms))
    fitting = Fitting(_DESCRIBE if reading.is_grouped else _DESCRIBE_IN_PARTS, partial(fitted_steps, attributes, keys))
    steps = (
        *(keyed_rows(per, weight, rows) if keys else ()),
        Sql("_attributes", f"SELECT {values} FROM {'_keyed' if keys else rows}"),
        Kernel(
            "_itemized",
            ITEMIZE_WEIGHTED if weight else ITEMIZE,
            "_attributes",
            inputs,
            options=options | ({"ranges": True} if reading.ranges else {}),
            fitting=None if reading.ranges else fitting,
        ),
        Sql(ITEMS, f"SELECT code, label, attribute{', first_bin, last_bin' * reading.ranges} FROM _itemized_items"),
        Sql(BASKETS, "FROM _itemized_baskets"),
    )
    return Baskets(steps, "INTEGER", is_coded=True)


def _as_category(column: Column) -> tuple[str, str]:
    if column.is_collated:
        return "other", f'min({column.sql} COLLATE "binary") OVER (PARTITION BY {column.sql})'
    return "other", f"{types.present(column.sql, column.type)}::VARCHAR"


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
        forever = f"CASE WHEN {value} = 'infinity' THEN {2**63 - 1} WHEN {value} = '-infinity' THEN {1 - 2**63} END"
        return "moment", f"coalesce(epoch_us({value}::TIMESTAMP), {forever})"
    if type_name == "TIME":
        return "time", f"epoch_us({value})"
    if type_name == "BOOLEAN":
        return "flag", f"{value}::TINYINT"
    return {"VARCHAR": "text", "UUID": "uuid"}.get(type_name, "other"), _as_category(column)[1]
